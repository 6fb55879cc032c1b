//! Decides which of a TLAS's instances are merged, and has their tree built.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use rayon::prelude::*;

use super::placed::Placed;
use super::{BlasHandle, HostScene, SceneError, TlasHandle, TlasOptions};
use crate::build::{Member, Sources, merge};
use crate::format::RowIndex;
use crate::format::{InstanceRecord, MergedTree, ROW_BYTES, Reader, TreeError, require};
use crate::limits::MAX_COORDINATE;
use crate::{Aabb, Blas, BuildOptions, Instance, InstanceFlags};

/// About what a merged record takes with its share of the nodes, and what a trimmed tree adds to that.
const RECORD_BYTES: u64 = 112;
const TRIMMED_BYTES: u64 = 48;

/// Merging takes no scene past this, so that one which fits WebGPU's default binding of 128 MiB still does.
const DEFAULT_ROOM_BYTES: u64 = 120 << 20;
const DEFAULT_BINDING_BYTES: u64 = 128 << 20;

/// Rounding to world space may move a corner by this share of the size of its mesh's usual record.
const MOST_ROUNDING: f32 = 1.0 / 256.0;

/// A transformed instance around the origin is vast if it reaches this many times as far as the one that
/// reaches least. Rounding its corners would cost the small things on it their accuracy.
const VAST: f32 = 256.0;

/// This many members are sparse if a ray through their box enters fewer than so many of them.
const MANY_MEMBERS: usize = 256;
const LEAST_COVER: f64 = 1.5;

/// Whether members with these `boxes` are sparse. A ray that must also search a larger tree of other instances
/// then takes more steps for the second search than it is spared.
pub(super) fn are_sparse(boxes: impl ExactSizeIterator<Item = Aabb>) -> bool {
    let count = boxes.len();
    let (area, whole) = boxes.fold((0.0, Aabb::EMPTY), |(area, whole), bounds| {
        (area + bounds.half_area(), whole.union(bounds))
    });
    count >= MANY_MEMBERS && area < LEAST_COVER * whole.half_area()
}

/// The instances of a TLAS, checked.
#[derive(Clone, Copy)]
pub(super) struct Listing<'a> {
    pub instances: &'a [Instance<BlasHandle>],
    pub placed: &'a [Option<Placed>],
}

/// An instance that could be merged.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub index: u32,
    pub size_bytes: u64,
    area: f64,
}

/// The records of each BLAS that some instances use.
pub(super) struct Meshes(BTreeMap<BlasHandle, Sources>);

impl Meshes {
    fn members(
        &self,
        instances: &[Instance<BlasHandle>],
        indices: impl Iterator<Item = u32>,
    ) -> Option<Vec<Member<'_>>> {
        let member = |index: u32| {
            let Instance { blas, transform, mask, flags, .. } = *instances.get(index as usize)?;
            Some(Member { index, sources: self.0.get(&blas?)?, transform, mask, flags })
        };
        indices.map(member).collect()
    }
}

/// The usual length of a mesh's records.
fn usual_size(sources: &Sources, reader: Reader<'_>) -> f32 {
    let sample = sources.records.iter().step_by(sources.records.len() / 64 + 1);
    let mut sizes: Vec<_> = sample
        .map(|&record| Aabb::of_points(sources.corners(reader, record)).extent().max_element())
        .collect();
    sizes.sort_by(f32::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
}

/// Keeps what fits in `room`, in rising order. Rays enter an instance in proportion to its area, so the
/// most area for each byte goes first.
fn keep_best(mut room: u64, candidates: &mut Vec<Candidate>) {
    let worth = |candidate: &Candidate| candidate.area / candidate.size_bytes as f64;
    candidates.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    candidates.retain(|candidate| {
        room.checked_sub(candidate.size_bytes).map(|rest| room = rest).is_some()
    });
    candidates.sort_by_key(|candidate| candidate.index);
}

fn reach(bounds: Aabb) -> f32 {
    bounds.min.abs().max(bounds.max.abs()).max_element()
}

impl MergedTree {
    /// The tree that a TLAS of these `instances` would build in a scene of these `blases` alone.
    pub(crate) fn build(
        blases: &[Blas],
        instances: &[Instance<usize>],
        options: TlasOptions,
        progress: &(dyn Fn(f32) -> ControlFlow<()> + Sync),
    ) -> Result<Option<Self>, SceneError> {
        let mut scene = HostScene::new();
        let resolved = Instance::resolve(instances, &scene.add_all(blases, [])?.0)?;
        let (placed, room) = (scene.homes(&resolved, false)?.placed, scene.merge_room(options, 0));
        let choice = scene.choose_members(
            Listing { instances: &resolved, placed: &placed },
            &BTreeSet::new(),
            room,
        );
        let tree = scene.build_merged(&resolved, &choice, (options, room), Some(progress))?;
        Ok(tree.map(|tree| tree.stamped(instances, blases)))
    }
}

impl HostScene {
    /// The indices of the static instances that are now in a TLAS's merged tree.
    pub fn merged_instances(&self, tlas: TlasHandle) -> Result<Vec<usize>, SceneError> {
        Ok(self
            .tlas(tlas)?
            .merged
            .iter()
            .flat_map(|merged| merged.held())
            .map(|index| index as usize)
            .collect())
    }

    /// The bytes that a merged tree may take, if it replaces one of `freed_bytes`.
    pub(super) fn merge_room(&self, options: TlasOptions, freed_bytes: u64) -> u64 {
        match self.live_bytes().saturating_sub(freed_bytes) {
            size @ ..=DEFAULT_BINDING_BYTES => {
                options.merge_budget_bytes.min(DEFAULT_ROOM_BYTES.saturating_sub(size))
            }
            _ => options.merge_budget_bytes,
        }
    }

    /// The BLASes of some instances, but for those that cannot be merged or take more than `room`.
    fn meshes(
        &self,
        listing: Listing<'_>,
        indices: impl Iterator<Item = u32>,
        room: u64,
    ) -> Meshes {
        let handles: BTreeSet<_> =
            indices.filter_map(|index| listing.instances.get(index as usize)?.blas).collect();
        let sources = handles.into_par_iter().filter_map(|handle| {
            let entry = &self.blases[&handle];
            let fits = u64::from(entry.parts.leaf_span().count) * ROW_BYTES as u64 <= room;
            (fits && !entry.parts.updatable && entry.has_triangles(self.reader()))
                .then(|| (handle, Sources::new(self.reader(), entry.rows.start, &entry.parts)))
        });
        Meshes(sources.collect())
    }

    /// The instances to merge within `room`, in rising order, and their meshes. None has `moved`.
    pub(super) fn choose_members(
        &self,
        listing: Listing<'_>,
        moved: &BTreeSet<u32>,
        room: u64,
    ) -> (Vec<Candidate>, Meshes) {
        let (Listing { instances, placed }, reader) = (listing, self.reader());
        let is_static = |&index: &u32| {
            let instance = &instances[index as usize];
            instance.flags.contains(InstanceFlags::STATIC)
                && instance.mask != 0
                && !moved.contains(&index)
        };
        let mut statics: Vec<_> = (0..instances.len() as u32).filter(is_static).collect();
        statics.retain(|&index| placed[index as usize].is_some());
        if statics.len() < 2 || room == 0 {
            return (Vec::new(), Meshes(BTreeMap::new()));
        }
        let meshes = self.meshes(listing, statics.iter().copied(), room);
        let sizes: BTreeMap<_, _> =
            meshes.0.iter().map(|(&blas, sources)| (blas, usual_size(sources, reader))).collect();
        let bounds_of =
            |placed: &Option<Placed>| placed.map(|placed| placed.bounds(placed.root, reader, 0.0));
        let boxes: Vec<_> = placed.par_iter().with_min_len(256).map(bounds_of).collect();
        let least_reach = boxes.iter().flatten().copied().map(reach).fold(f32::MAX, f32::min);

        let candidate = |&index: &u32| {
            let (blas, bounds, placed) =
                (instances[index as usize].blas?, boxes[index as usize]?, placed[index as usize]?);
            let (records, parts) =
                (meshes.0.get(&blas)?.records.len() as u64, self.blases[&blas].parts);
            let keeps_shape = reach(bounds) * f32::EPSILON / 2.0
                <= MOST_ROUNDING * sizes[&blas] * placed.least_scale();
            let distance = bounds.min.max(-bounds.max).max_element();
            let is_vast = reach(bounds) > VAST * least_reach.max(distance);
            let is_accurate = placed.is_identity()
                || (keeps_shape && !is_vast && reach(bounds) <= MAX_COORDINATE);
            let each = RECORD_BYTES + u64::from(parts.has_trimmed()) * TRIMMED_BYTES;
            let size_bytes = records * each + size_of::<InstanceRecord>() as u64;
            is_accurate.then_some(Candidate { index, size_bytes, area: bounds.half_area() })
        };
        let mut chosen: Vec<_> = statics.iter().filter_map(candidate).collect();
        let area: f64 = chosen.iter().map(|candidate| candidate.area).sum();
        keep_best(room, &mut chosen);
        // Every ray searches the merged tree. That does not pay if it spares them few instances.
        let is_outnumbered = boxes.iter().flatten().count() > 2 * chosen.len();
        let chosen_boxes =
            chosen.iter().map(|candidate| boxes[candidate.index as usize].unwrap_or(Aabb::EMPTY));
        if chosen.len() < 2
            || (is_outnumbered && are_sparse(chosen_boxes))
            || 2.0 * chosen.iter().map(|candidate| candidate.area).sum::<f64>() < area
        {
            chosen.clear();
        }
        (chosen, meshes)
    }

    /// The tree over the `chosen`. If it turns out not to fit in `room`, it is built again with no
    /// splits, and then with fewer members.
    pub(super) fn build_merged(
        &self,
        instances: &[Instance<BlasHandle>],
        (chosen, meshes): &(Vec<Candidate>, Meshes),
        (options, room): (TlasOptions, u64),
        progress: Option<&(dyn Fn(f32) -> ControlFlow<()> + Sync)>,
    ) -> Result<Option<MergedTree>, SceneError> {
        let estimate = |chosen: &[Candidate]| {
            chosen.iter().map(|candidate| candidate.size_bytes).sum::<u64>() as f32
        };
        let (mut chosen, mut split_budget) =
            (chosen.clone(), (room as f32 / estimate(chosen) - 1.0).clamp(0.0, 1.0));
        while let Some(members) = meshes
            .members(instances, chosen.iter().map(|candidate| candidate.index))
            .filter(|members| members.len() > 1)
        {
            let options = BuildOptions {
                builder: options.builder,
                split_budget,
                progress,
                ..BuildOptions::default()
            };
            let tree = merge(self.reader(), &members, &options)?;
            if tree.size_bytes() <= room {
                return Ok(Some(tree));
            }
            if std::mem::take(&mut split_budget) < 0.1 {
                let share = 0.95 * room as f32 / tree.size_bytes() as f32;
                keep_best((estimate(&chosen) * share) as u64, &mut chosen);
            }
        }
        Ok(None)
    }

    /// Checks that `tree` is the merged tree of some of the instances, all of which can be hit.
    pub(super) fn check_merged(
        &self,
        tree: &MergedTree,
        listing: Listing<'_>,
    ) -> Result<(), TreeError> {
        let is_live = |&index: &u32| {
            listing.placed.get(index as usize).is_some_and(Option::is_some)
                && listing.instances[index as usize].mask != 0
        };
        let meshes = self.meshes(listing, tree.members.iter().copied(), u64::MAX);
        let members =
            meshes.members(listing.instances, tree.members.iter().copied()).unwrap_or_default();
        let rows: usize = members.iter().map(|member| member.sources.records.len()).sum();
        let fits = !members.is_empty()
            && tree.members.is_sorted_by(|a, b| a < b)
            && tree.members.iter().all(is_live)
            && rows <= tree.tree.rows.len();
        require(fits, RowIndex::ZERO, "the merged tree names an instance that it cannot hold")?;
        tree.check(self.reader(), &members)
    }
}
