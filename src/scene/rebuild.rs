//! Gives a TLAS a new list of instances, and builds what that takes: on the host or the GPU, with the old
//! merged tree or a new one.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rayon::prelude::*;

use super::instance_tree::{InstanceTree, Planned};
use super::instances::home;
use super::merged::Merged;
use super::merging::Listing;
use super::on_gpu::GpuPart;
use super::open::{Piece, opened};
use super::placed::Placed;
use super::roster::Roster;
use super::store::bytes_of;
use super::tlas::{Home, Tlas};
use super::{BlasHandle, HostScene, SceneError, TlasHandle};
use crate::format::{InstanceRecord, MergedTree, ROW_BYTES};
use crate::limits::MAX_INSTANCES;
use crate::{Builder, Instance, InstanceFlags};

/// A merged tree is kept while it lacks at most one part in this many of what could be merged, and
/// while at most one part in this many of its members have left.
const TOLERANCE: u64 = 4;

/// Instances that all change twice within this many steps of upkeep are on the move.
const SETTLING_STEPS: u64 = 64;

/// What becomes of a TLAS's merged tree.
enum Merge<'a> {
    Keep,
    Replace(Option<Cow<'a, MergedTree>>),
}

/// The instances of a TLAS once they are checked: those that the host can place, and those that the
/// GPU is to keep.
pub(super) struct Homes {
    pub placed: Vec<Option<Placed>>,
    on_gpu: Vec<u32>,
}

impl Tlas {
    /// The static ones among new `instances` that have changed, now or before. They are likely to again, and each
    /// time would undo the merge. But if most change, as the flag tells, and did not of late, that is a new layout.
    fn moved_among(
        &self,
        instances: &[Instance<BlasHandle>],
        upkeeps: u64,
    ) -> (BTreeSet<u32>, bool) {
        let pairs = (0..).zip(self.instances.iter().zip(instances));
        let statics = pairs.filter(|(_, (old, new))| {
            new.flags.contains(InstanceFlags::STATIC) && old.blas == new.blas
        });
        let is_mass = 2 * statics.clone().filter(|(_, (old, new))| old != new).count()
            > statics.clone().count();
        let is_new_layout =
            is_mass && self.laid_out_at.is_none_or(|then| upkeeps >= then + SETTLING_STEPS);
        let moved = statics.filter(|&(index, (old, new))| {
            !is_new_layout && (old != new || self.roster.seats[index as usize].has_moved)
        });
        (moved.map(|(index, _)| index).collect(), is_mass)
    }
}

impl HostScene {
    /// Replaces all the instances of a TLAS with any number of others, and rebuilds it. The TLAS's handle and
    /// id stay valid, and the handles of its old instances do not.
    ///
    /// The merged tree is kept if its instances are unchanged and at the same indices, unless it now lacks
    /// over a quarter of what could be merged.
    pub fn set_instances(
        &mut self,
        tlas: TlasHandle,
        instances: &[Instance<BlasHandle>],
    ) -> Result<(), SceneError> {
        let homes = self.homes(instances, self.tlas(tlas)?.prefers_gpu)?;
        self.build_tlas(tlas, instances, &homes, None)
    }

    pub(super) fn homes(
        &self,
        instances: &[Instance<BlasHandle>],
        prefers_gpu: bool,
    ) -> Result<Homes, SceneError> {
        if instances.len() > MAX_INSTANCES {
            return Err(SceneError::TooManyInstances { count: instances.len() });
        }
        let homes = instances.par_iter().enumerate().with_min_len(256);
        let homes: Vec<_> = homes
            .map(|(index, instance)| home(&self.blases, prefers_gpu, index, instance))
            .collect();
        let on_gpu = (0..)
            .zip(&homes)
            .filter(|(_, home)| matches!(home, Ok(Home::Gpu { .. })))
            .map(|(index, _)| index)
            .collect();
        let placed = homes
            .into_iter()
            .map(|home| Ok(home?.placed().copied()))
            .collect::<Result<_, SceneError>>()?;
        Ok(Homes { placed, on_gpu })
    }

    /// The merged tree of these very instances may have been `built` earlier. On an error nothing has changed.
    pub(super) fn build_tlas(
        &mut self,
        handle: TlasHandle,
        instances: &[Instance<BlasHandle>],
        Homes { placed, on_gpu }: &Homes,
        built: Option<&MergedTree>,
    ) -> Result<(), SceneError> {
        let (tlas, listing, reader) =
            (self.tlas(handle)?, Listing { instances, placed }, self.reader());
        let (moved, is_mass_change) = tlas.moved_among(instances, self.upkeeps);
        let merge = self.merge(tlas, listing, &moved, built)?;
        let is_merged = |index: u32| match &merge {
            Merge::Keep => tlas.merged.as_ref().is_some_and(|merged| merged.holds(index)),
            Merge::Replace(tree) => {
                tree.as_ref().is_some_and(|tree| tree.members.binary_search(&index).is_ok())
            }
        };
        let piece = |(index, placed): (usize, &Option<Placed>)| {
            let placed = placed.as_ref().filter(|_| !is_merged(index as u32))?;
            Some(Piece::new(index as u32, placed, placed.root, reader, 0.0))
        };
        let whole: Vec<_> =
            placed.par_iter().enumerate().with_min_len(256).filter_map(piece).collect();
        let has_gpu_part = tlas.prefers_gpu || !on_gpu.is_empty();
        let extra = if has_gpu_part { 0 } else { tlas.options.extra_leaves(whole.len()) };
        let opened = opened(&whole, placed, reader, extra);

        let leaves = whole.len() + opened.as_ref().map_or(0, |(pieces, _)| pieces.len()) + 2;
        let merged_bytes =
            if let Merge::Replace(Some(tree)) = &merge { tree.size_bytes() } else { 0 };
        let rows = 2 * leaves * InstanceRecord::ROWS as usize + GpuPart::rows_for(on_gpu.len());
        self.store.check_room(rows + merged_bytes as usize / ROW_BYTES)?;

        let (tlas, store) =
            (self.tlases.get_mut(&handle).ok_or(SceneError::StaleTlas)?, &mut self.store);
        let laid_out_at = tlas.laid_out_at;
        tlas.clear(store);
        if let Merge::Replace(tree) = merge {
            tlas.free_merged(store);
            tlas.merged = tree.map(|tree| Merged::place(&tree, listing, handle, store));
        }
        tlas.laid_out_at = if is_mass_change { Some(self.upkeeps) } else { laid_out_at };
        (tlas.instances, tlas.roster) = (instances.to_vec(), Roster::new(instances));
        moved.into_iter().for_each(|index| tlas.roster.seats[index as usize].has_moved = true);
        tlas.merged
            .iter()
            .flat_map(Merged::held)
            .for_each(|index| tlas.roster.seats[index as usize].is_member = true);

        let merged_leaf = tlas.merged.as_ref().map(|merged| merged.leaf(store.reader()));
        let mut plant = |mut pieces: Vec<Piece>, builder| {
            pieces.extend(merged_leaf.map(|(piece, _)| piece));
            let record = |&Piece { instance, subtree, .. }: &Piece| match placed
                .get(instance as usize)
            {
                Some(Some(placed)) => {
                    placed.record(instance as usize, &instances[instance as usize], subtree.link)
                }
                _ => merged_leaf.expect("only the merged tree is no instance").1,
            };
            InstanceTree::store(&Planned::new(pieces, builder), record, store)
        };
        tlas.tree =
            plant(whole, if opened.is_some() { Builder::Runtime } else { tlas.options.builder });
        tlas.opened = opened.map(|(pieces, within)| (plant(pieces, tlas.options.builder), within));
        if has_gpu_part {
            tlas.move_gpu_part(on_gpu.len() as u32, None, store);
        }
        tlas.on_gpu.iter_mut().for_each(|part| {
            on_gpu.iter().for_each(|&index| {
                part.set(
                    (index, &instances[index as usize]),
                    &Home::Gpu { size: 0.0 },
                    instances,
                    store,
                )
            })
        });
        tlas.write_top(true, store);
        Ok(())
    }

    fn merge<'a>(
        &self,
        tlas: &Tlas,
        listing: Listing<'_>,
        moved: &BTreeSet<u32>,
        built: Option<&'a MergedTree>,
    ) -> Result<Merge<'a>, SceneError> {
        let (old, instances) = (tlas.merged.as_ref(), listing.instances);
        let room = self.merge_room(tlas.options, old.map_or(0, |old| bytes_of(old.rows.count)));
        if let Some(tree) = built.filter(|tree| tree.size_bytes() <= room) {
            return Ok(Merge::Replace(Some(Cow::Borrowed(tree))));
        }
        let is_same =
            |index: u32| instances.get(index as usize) == tlas.instances.get(index as usize);
        let is_full = |old: &Merged| {
            (old.members.len() - old.held_count) as u64 * TOLERANCE <= old.members.len() as u64
        };
        let intact = old.filter(|old| old.held().all(is_same) && is_full(old));
        let is_new = |(index, instance): (u32, &Instance<_>)| {
            instance.flags.contains(InstanceFlags::STATIC)
                && !is_same(index)
                && !moved.contains(&index)
        };
        // Those that `add_instance` brought are the same as before, and yet new to the merged tree.
        if intact.is_some() && !tlas.roster.has_seated() && !(0..).zip(instances).any(is_new) {
            return Ok(Merge::Keep);
        }
        let choice = self.choose_members(listing, moved, room);
        if let Some(old) = intact {
            let bytes = |lacking: bool| {
                let counted =
                    choice.0.iter().filter(|candidate| !(lacking && old.holds(candidate.index)));
                counted.map(|candidate| candidate.size_bytes).sum::<u64>()
            };
            if bytes(true) * TOLERANCE <= bytes(false) {
                return Ok(Merge::Keep);
            }
        }
        Ok(Merge::Replace(
            self.build_merged(instances, &choice, (tlas.options, room), None)?.map(Cow::Owned),
        ))
    }
}
