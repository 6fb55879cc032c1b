//! The tree of one TLAS in the store: building it, and keeping it right as instances change.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytemuck::Zeroable;
use glam::Vec3;

use super::on_gpu::GpuTlas;
use super::open::{Piece, pieces};
use super::placed::Placed;
use super::store::Store;
use super::{BlasHandle, SceneError, TlasOptions};
use crate::build::{BoxChild, BoxTree, nodes_over_boxes};
use crate::format::{InstanceRecord, Kind, Link, Node, Row, TlasHeader};
use crate::limits::MAX_COORDINATE;
use crate::{Aabb, Instance};

/// A tree is rebuilt once refits have raised its cost by this factor.
const DECAY_LIMIT: f64 = 1.3;

/// A rebuild waits for changes to one instance in this many, so that they pay for it.
const CHANGES_PER_REBUILD: usize = 8;

pub(crate) struct Tlas {
    pub instances: Vec<Instance<BlasHandle>>,
    /// The indices of the instances of each BLAS that can be refitted.
    pub updatable_users: BTreeMap<BlasHandle, BTreeSet<u32>>,
    /// Rises whenever an instance changes.
    pub revision: u64,
    pub options: TlasOptions,
    /// Whether the GPU builds the tree even if the host could.
    pub prefers_gpu: bool,
    /// Set while the GPU keeps the tree. The host's rows and the fields below are then not current.
    pub on_gpu: Option<GpuTlas>,
    pub header_row: u32,
    /// The nodes, then the records in the order of their instances.
    pub rows: Range<u32>,
    pub bounds: Aabb,
    pub stack_need: u32,
    /// The row of each instance's first record, and the end of the last.
    record_rows: Vec<u32>,
    /// As in the header, and the tree of whole instances that goes with it.
    opened_within: f32,
    whole: Option<Box<Tlas>>,
    areas: Areas,
    built_cost: f64,
    changes: usize,
}

/// The summed areas of the boxes of nodes and of leaves.
#[derive(Default)]
struct Areas {
    nodes: f64,
    leaves: f64,
}

impl Areas {
    fn add(&mut self, kind: Kind, area: f64) {
        *if kind == Kind::Instance { &mut self.leaves } else { &mut self.nodes } += area;
    }

    /// The boxes that a ray meets for each instance that it meets.
    fn cost(&self) -> f64 {
        1.0 + self.nodes / self.leaves.max(f64::MIN_POSITIVE)
    }
}

impl Tlas {
    /// A TLAS with no instances, whose header is not yet written.
    pub fn new(header_row: u32, options: TlasOptions, prefers_gpu: bool) -> Self {
        Self {
            instances: Vec::new(),
            updatable_users: BTreeMap::new(),
            revision: 0,
            options,
            prefers_gpu,
            on_gpu: None,
            header_row,
            rows: 0..0,
            bounds: Aabb::EMPTY,
            stack_need: 0,
            record_rows: Vec::new(),
            opened_within: 0.0,
            whole: None,
            areas: Areas::default(),
            built_cost: 1.0,
            changes: 0,
        }
    }

    /// Builds the tree of `instances` on the host. On an error nothing has changed.
    pub(super) fn build(
        &mut self,
        instances: &[Instance<BlasHandle>],
        placed: &[Option<Placed>],
        store: &mut Store,
    ) -> Result<(), SceneError> {
        let extra = self.options.extra_leaves(instances.len());
        let (pieces, opened_within) = pieces(placed, store.rows(), extra);
        // A lone instance needs no node: the header leads straight to it.
        let tree = (pieces.len() > 1).then(|| {
            let boxes: Vec<_> = pieces.iter().map(|piece| stand_in(piece, instances)).collect();
            nodes_over_boxes(&boxes, self.options.builder)
        });
        let node_rows = tree.as_ref().map_or(0, |tree| tree.nodes.len()) * Node::ROWS as usize;
        let count = node_rows + pieces.len() * InstanceRecord::ROWS as usize;
        let next_row: Row = store.rows()[self.header_row as usize + 1];
        let whole = (opened_within > 0.0).then(|| self.build_whole(instances, placed, store));
        let whole = whole.transpose()?;
        // The room to spare lets most rebuilds stay in place.
        if let Err(error) = store.reallocate(&mut self.rows, count, node_rows / 8) {
            whole.into_iter().for_each(|whole| store.free(whole.rows));
            store.update(self.header_row + 1, &next_row);
            return Err(error);
        }
        self.drop_whole(store);
        (self.opened_within, self.whole) = (opened_within, whole);

        let start = self.rows.start;
        let first_record = start + node_rows as u32;
        let rows = store.overwrite(start..start + count as u32);
        let (nodes, records) = rows.split_at_mut(node_rows);
        let records: &mut [InstanceRecord] = bytemuck::cast_slice_mut(records);
        self.record_rows.clear();
        for (n, (record, piece)) in records.iter_mut().zip(&pieces).enumerate() {
            let index = piece.instance as usize;
            let entry = placed[index].as_ref().zip(piece.subtree.map(|subtree| subtree.link));
            *record = entry.map_or(unused_record(), |(placed, entry)| {
                placed.record(index, &instances[index], entry)
            });
            if self.record_rows.len() == index {
                self.record_rows.push(first_record + n as u32 * InstanceRecord::ROWS);
            }
        }
        self.record_rows.push(start + count as u32);

        self.areas = Areas::default();
        let (root, bounds) = match (&tree, pieces.first()) {
            (Some(tree), _) => {
                self.write_nodes(tree, &pieces, nodes, records);
                (Kind::TlasNode, Node::at(nodes, 0).bounds())
            }
            (None, Some(piece)) => (Kind::Instance, piece.bounds),
            (None, None) => (Kind::Nothing, Aabb::EMPTY),
        };
        self.write_header(Link::new(root, 0, start), bounds, store);
        self.stack_need = tree.map_or(0, |tree| tree.stack_need);
        self.stack_need = self.whole.iter().fold(self.stack_need, |most, w| most.max(w.stack_need));
        self.built_cost = self.areas.cost();
        self.changes = 0;
        self.on_gpu = None;
        Ok(())
    }

    fn build_whole(
        &self,
        instances: &[Instance<BlasHandle>],
        placed: &[Option<Placed>],
        store: &mut Store,
    ) -> Result<Box<Self>, SceneError> {
        let mut whole = Self::new(self.header_row + 1, TlasOptions::default(), false);
        whole.build(instances, placed, store)?;
        whole.instances = instances.to_vec();
        Ok(Box::new(whole))
    }

    /// Frees the tree of whole instances, if there is one.
    pub(super) fn drop_whole(&mut self, store: &mut Store) {
        self.whole.take().into_iter().for_each(|whole| store.free(whole.rows));
    }

    /// Writes children before parents, so that each box can be taken from the node below.
    fn write_nodes(
        &mut self,
        tree: &BoxTree,
        pieces: &[Piece],
        rows: &mut [Row],
        records: &mut [InstanceRecord],
    ) {
        let first_record = rows.len() as u32;
        for (index, built) in tree.nodes.iter().enumerate().rev() {
            let row = index as u32 * Node::ROWS;
            let mut node = Node::EMPTY;
            for (slot, child) in built.children.iter().enumerate() {
                let (kind, child_row, bounds) = match *child {
                    BoxChild::None => continue,
                    BoxChild::Node(child) => {
                        let child_row = child * Node::ROWS;
                        let child = Node::at_mut(rows, child_row);
                        child.parent = Link::parent(Kind::TlasNode, child_row, row, slot);
                        (Kind::TlasNode, child_row, child.bounds())
                    }
                    BoxChild::Item(item) => {
                        records[item as usize].parent =
                            Link::parent(Kind::TlasNode, 0, self.rows.start + row, slot);
                        let child_row = first_record + item * InstanceRecord::ROWS;
                        (Kind::Instance, child_row, pieces[item as usize].bounds)
                    }
                };
                node.children[slot] = Link::new(kind, row, child_row);
                node.set_child_bounds(slot, bounds);
                self.areas.add(kind, bounds.half_area());
            }
            *Node::at_mut(rows, row) = node;
        }
    }

    fn write_header(&mut self, root: Link, bounds: Aabb, store: &mut Store) {
        self.bounds = bounds;
        let size = bounds.extent().max_element();
        let header =
            TlasHeader { root, size, opened_within: self.opened_within, ..TlasHeader::EMPTY };
        if self.on_gpu.is_some() {
            store.put(self.header_row, &header);
        }
        store.update(self.header_row, &header);
    }

    /// Replaces one instance and refits the boxes above it.
    pub(super) fn set(
        &mut self,
        index: usize,
        instance: Instance<BlasHandle>,
        placed: Option<Placed>,
        store: &mut Store,
    ) {
        let old = std::mem::replace(&mut self.instances[index], instance);
        self.revision += 1;
        if let Some(on_gpu) = &mut self.on_gpu {
            on_gpu.set(index, instance, store);
            return on_gpu.touch(1);
        }
        if let Some(whole) = &mut self.whole {
            whole.set(index, instance, placed, store);
        }
        let first = self.record_rows[index];
        // An opened instance keeps its subtrees while it keeps its BLAS and stays alive. Otherwise
        // its first leaf takes the whole BLAS, and the others lie unused until the next rebuild.
        let keeps_subtrees = old.blas == instance.blas
            && InstanceRecord::at(store.rows(), first).entry != Link::NOTHING;
        for row in (first..self.record_rows[index + 1]).step_by(InstanceRecord::ROWS as usize) {
            let InstanceRecord { entry, parent, .. } = *InstanceRecord::at(store.rows(), row);
            let leaf = placed.and_then(|placed| {
                let subtree = match keeps_subtrees {
                    true => placed.subtree(entry, store.rows())?,
                    false => (row == first).then_some(placed.root)?,
                };
                let record = placed.record(index, &instance, subtree.link);
                Some((record, placed.bounds(subtree, store.rows(), self.opened_within)))
            });
            let (record, bounds) = leaf.unwrap_or((unused_record(), Aabb::EMPTY));
            store.update(row, &InstanceRecord { parent, ..record });
            self.refit(parent, bounds, store);
        }
        self.changes += 1;
    }

    /// Gives the slot that `parent` names new bounds, and so on up for as long as boxes change.
    fn refit(&mut self, mut parent: Link, mut bounds: Aabb, store: &mut Store) {
        let mut from = 0;
        while let Some((row, slot)) = parent.parent_slot(from) {
            let mut node = *Node::at(store.rows(), row);
            let growth = bounds.half_area() - node.child_bounds(slot).half_area();
            self.areas.add(node.children[slot].kind(), growth);
            node.set_child_bounds(slot, bounds);
            if !store.update(row, &node) {
                return;
            }
            (from, parent, bounds) = (row, node.parent, node.bounds());
        }
        let header: TlasHeader = bytemuck::cast(store.rows()[self.header_row as usize]);
        self.write_header(header.root, bounds, store);
    }

    /// Each instance that a ray may hit, with the row of a record of it.
    #[cfg(feature = "gpu")]
    pub fn live_instances<'a>(
        &'a self,
        rows: &'a [Row],
    ) -> impl Iterator<Item = (&'a Instance<BlasHandle>, u32)> {
        (0..).zip(&self.instances).filter_map(|(index, instance)| {
            let row = match &self.on_gpu {
                Some(on_gpu) => Some(on_gpu.leaves_row() + index * InstanceRecord::ROWS)
                    .filter(|_| super::placed::is_invertible(instance.transform)),
                None => Some(self.record_rows[index as usize])
                    .filter(|&row| InstanceRecord::at(rows, row).entry != Link::NOTHING),
            };
            Some((instance, row?))
        })
    }

    /// Whether enough has changed, and for the worse, that a rebuild pays.
    pub fn has_decayed(&self) -> bool {
        self.on_gpu.is_none()
            && self.changes > 0
            && self.changes * CHANGES_PER_REBUILD >= self.instances.len()
            && !(0.0..self.built_cost * DECAY_LIMIT).contains(&self.areas.cost())
    }
}

/// A record with mask 0, which no ray enters.
fn unused_record() -> InstanceRecord {
    InstanceRecord { entry: Link::NOTHING, parent: Link::NOTHING, ..Zeroable::zeroed() }
}

/// The box by which the builder places a piece: for one that is never hit, its instance's origin.
fn stand_in(piece: &Piece, instances: &[Instance<BlasHandle>]) -> Aabb {
    if piece.subtree.is_some() {
        return piece.bounds;
    }
    let origin = Vec3::from(instances[piece.instance as usize].transform.translation);
    let origin = Vec3::select(origin.abs().cmple(Vec3::splat(MAX_COORDINATE)), origin, Vec3::ZERO);
    Aabb::new(origin, origin)
}
