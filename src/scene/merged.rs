//! A TLAS's merged tree as it lies in the store: placing it, and taking instances out of it.
//!
//! Its rows hold a record for each member, to which its triangles refer, and then the tree.

use glam::Vec3;

use super::merging::{Listing, are_sparse};
use super::open::Piece;
use super::placed::{Placed, Subtree};
use super::store::Tenant;
use super::{BlasHandle, Store, TlasHandle};
use crate::format::{
    Blas, Ids, Images, InstanceRecord, Kind, Link, MergedTree, Original, Parts, Reader, Row,
    RowIndex, RowSpan, TriangleRecord,
};
use crate::{Aabb, Instance};

/// A tree is spent once it has lost all but one part in this many of its members.
const FEWEST_MEMBERS: usize = 4;

pub(crate) struct Merged {
    pub rows: RowSpan,
    pub parts: Parts,
    pub stack_need: u32,
    /// The indices of the instances that it was built from, in rising order.
    pub members: Vec<u32>,
    /// Whether each of those is still in it.
    is_held: Vec<bool>,
    pub held_count: usize,
    /// As [`are_sparse`].
    is_sparse: bool,
}

impl Merged {
    /// One that is known to lie at `start`, or is about to.
    pub fn at(start: RowIndex, parts: Parts, stack_need: u32, members: Vec<u32>) -> Self {
        let rows = start.span(members.len() as u32 * InstanceRecord::ROWS + parts.end());
        Self {
            rows,
            parts,
            stack_need,
            is_held: vec![true; members.len()],
            held_count: members.len(),
            is_sparse: false,
            members,
        }
    }

    /// Copies `tree`, whose members are all among `placed`, into a store that has room for it.
    pub(super) fn place(
        tree: &MergedTree,
        Listing { instances, placed }: Listing<'_>,
        tlas: TlasHandle,
        store: &mut Store,
    ) -> Self {
        let rows = store.allocate_anyway(
            (tree.size_bytes() / size_of::<Row>() as u64) as u32,
            Tenant::Merged(tlas),
        );
        let merged =
            Self::at(rows.start, tree.tree.parts, tree.tree.stack_need, tree.members.clone());
        for &index in &merged.members {
            merged.write_record(
                index,
                &instances[index as usize],
                placed[index as usize].as_ref(),
                store,
            );
        }
        merged.write_tree(tree, placed, store.overwrite(merged.tree_rows()));
        let bounds = |&index: &u32| {
            placed[index as usize]
                .map_or(Aabb::EMPTY, |placed| placed.bounds(placed.root, store.reader(), 0.0))
        };
        Self { rows, is_sparse: are_sparse(merged.members.iter().map(bounds)), ..merged }
    }

    /// Whether rays would be quicker without it, now that the host's tree has so many `others`.
    pub(super) fn is_spent(&self, others: usize) -> bool {
        self.held_count * FEWEST_MEMBERS < self.members.len()
            || (self.is_sparse && others > self.held_count)
    }

    /// Follows its rows, which were copied to `to`.
    pub(super) fn follow(&mut self, to: RowSpan, store: &mut Store) {
        let (from, shift) = (self.root(), to.start.0.wrapping_sub(self.rows.start.0));
        self.rows = to;
        let rows = store.overwrite(self.tree_rows());
        self.parts.rebase(rows, from, self.root());
        let leaves = &mut rows[self.parts.leaf_span().indices()];
        MergedTree::rename(leaves, |old| {
            [RowIndex(old.instance.0.wrapping_add(shift)), old.record]
        });
    }

    /// Follows BLASes that have moved from some rows, in rising order, to other roots.
    pub(super) fn follow_blases(&self, moves: &[(RowSpan, RowIndex)], store: &mut Store) {
        for row in self.parts.leaf_span().items(TriangleRecord::ROWS).map(|row| self.root() + row.0)
        {
            let ids = store.reader().ids(row);
            let Some(old) = ids.original() else { continue };
            let later = &moves[moves.partition_point(|(from, _)| from.end() <= old.record)..];
            if let Some(&(from, to)) = later.first().filter(|(from, _)| from.start <= old.record) {
                let halves =
                    Ids::merged(Original { record: to + (old.record - from.start), ..old }).halves;
                store.update(row, &Ids { halves, ..ids });
            }
        }
    }

    /// Fills `rows` with `tree` as it lies here.
    pub(super) fn write_tree(
        &self,
        tree: &MergedTree,
        placed: &[Option<Placed>],
        rows: &mut [Row],
    ) {
        tree.tree.place(rows, self.root());
        MergedTree::rename(
            &mut rows[self.parts.leaf_span().indices()],
            |Original { instance, record, .. }| {
                [
                    self.record_row(instance.index()),
                    self.blas_root(instance.index(), placed) + record.0,
                ]
            },
        );
    }

    /// The tree apart from the scene. If it came from a file, it has yet to be checked.
    pub(super) fn to_tree(&self, rows: &[Row], placed: &[Option<Placed>]) -> MergedTree {
        let unplaced = Blas::unplaced(
            &rows[self.tree_rows().indices()],
            self.root(),
            self.parts,
            Images::new(),
        );
        let mut tree = Blas { stack_need: self.stack_need, ..unplaced };
        MergedTree::rename(
            &mut tree.rows[self.parts.leaf_span().indices()],
            |Original { instance, record, .. }| {
                let position = instance.0.wrapping_sub(self.rows.start.0) / InstanceRecord::ROWS;
                let root = self.blas_root(position as usize, placed);
                [RowIndex(position), RowIndex(record.0.saturating_sub(root.0))]
            },
        );
        MergedTree::new(tree, self.members.clone())
    }

    fn blas_root(&self, position: usize, placed: &[Option<Placed>]) -> RowIndex {
        let placed = self.members.get(position).and_then(|&index| placed[index as usize]);
        placed.map_or(RowIndex::ZERO, |placed| placed.root.link.row())
    }

    pub fn root(&self) -> RowIndex {
        self.record_row(self.members.len())
    }

    pub fn tree_rows(&self) -> RowSpan {
        self.root().span(self.parts.end())
    }

    pub fn record_row(&self, position: usize) -> RowIndex {
        self.rows.start + position as u32 * InstanceRecord::ROWS
    }

    /// The row of the record of instance `index`, if rays meet it here.
    pub fn record_of(&self, index: u32) -> Option<RowIndex> {
        let position = self.members.binary_search(&index).ok()?;
        self.is_held[position].then(|| self.record_row(position))
    }

    pub fn holds(&self, index: u32) -> bool {
        self.record_of(index).is_some()
    }

    /// The indices of the instances that are still in it.
    pub fn held(&self) -> impl Iterator<Item = u32> {
        self.members
            .iter()
            .zip(&self.is_held)
            .filter(|(_, is_held)| **is_held)
            .map(|(&index, _)| index)
    }

    /// Its leaf in the TLAS, all but the parent link.
    pub(super) fn leaf(&self, reader: Reader<'_>) -> (Piece, InstanceRecord) {
        let link = |link: Link| link.moved(self.root().0);
        let (entry, bounds) = (link(Link::BLAS_ROOT), reader.node(self.root()).bounds());
        let identity = [Vec3::X, Vec3::Y, Vec3::Z].map(|axis| axis.extend(0.0).to_array());
        let record = InstanceRecord {
            entry,
            bits: 0xFF | InstanceRecord::IDENTITY,
            parent: Link::NOTHING,
            trimmed_entry: link(self.parts.trimmed_link(Link::BLAS_ROOT)),
            to_object: identity,
            to_world: identity,
            index: InstanceRecord::MERGED_TREE,
            id: self.members.len() as u32,
            hit_group_contribution: 0,
            user_data_row: self.rows.start,
        };
        let subtree = Subtree { link: entry, object_bounds: bounds };
        (Piece { instance: record.index, subtree, bounds }, record)
    }

    /// The record that a member has here, all but whether it is still held.
    pub(super) fn record(
        index: u32,
        instance: &Instance<BlasHandle>,
        placed: &Placed,
    ) -> InstanceRecord {
        let record = placed.record(index as usize, instance, placed.root.link);
        InstanceRecord { bits: record.bits | InstanceRecord::MERGED, ..record }
    }

    /// Handles to a member's triangles name this record, so it follows the instance even out of the tree.
    pub(super) fn write_record(
        &self,
        index: u32,
        instance: &Instance<BlasHandle>,
        placed: Option<&Placed>,
        store: &mut Store,
    ) {
        let Ok(position) = self.members.binary_search(&index) else { return };
        let mut record = placed
            .map_or(bytemuck::Zeroable::zeroed(), |placed| Self::record(index, instance, placed));
        record.bits &= !(u32::from(!self.is_held[position]) * InstanceRecord::MERGED);
        store.put(self.record_row(position), &record);
    }

    /// Notes that instance `index` has changed, which takes its triangles out.
    pub(super) fn set(
        &mut self,
        index: u32,
        (instance, placed): (&Instance<BlasHandle>, Option<&Placed>),
        store: &mut Store,
    ) {
        if let Some(record) = self.record_of(index) {
            let near = box_of(store.reader().instance(record), store.reader());
            self.take_out(record, near, Link::BLAS_ROOT.moved(self.root().0), store);
            self.is_held[((record - self.rows.start) / InstanceRecord::ROWS) as usize] = false;
            self.held_count -= 1;
        }
        self.write_record(index, instance, placed, store);
    }

    /// Makes the triangles of a `member` below `node` unhittable, and shrinks the boxes that they leave
    /// empty. Gives the node's new bounds, and those of its trimmed twin.
    fn take_out(&self, member: RowIndex, near: Aabb, node: Link, store: &mut Store) -> [Aabb; 2] {
        let twin =
            self.parts.trimmed_link(node.moved(self.root().0.wrapping_neg())).moved(self.root().0);
        let mut nodes = [node, twin].map(|link| *store.reader().node(link.row()));
        for (slot, child) in nodes[0].children.into_iter().enumerate() {
            let bounds = nodes[0].child_bounds(slot);
            if bounds.min.cmpgt(near.max).any() || bounds.max.cmplt(near.min).any() {
                continue;
            }
            let new = match child.kind() {
                Kind::BlasNode => self.take_out(member, near, child, store),
                _ => {
                    child.records().for_each(|row| collapse(row, member, store));
                    let can_be_hit = |[a, _, c, d]: [glam::Vec3; 4]| c != a || d != a;
                    if child.records().any(|row| can_be_hit(store.reader().corners(row))) {
                        continue;
                    }
                    [Aabb::EMPTY; 2]
                }
            };
            nodes.iter_mut().zip(new).for_each(|(node, new)| node.set_child_bounds(slot, new));
        }
        for (link, node) in [node, twin].into_iter().zip(&nodes) {
            store.update(link.row(), node);
        }
        nodes.map(|node| node.bounds())
    }
}

/// A box that every merged leaf of an instance meets.
fn box_of(record: &InstanceRecord, reader: Reader<'_>) -> Aabb {
    let bounds =
        reader.node(record.entry.row()).bounds().transformed(record.transform().as_daffine3());
    bounds.padded(bounds.extent().max_element() / 1024.0)
}

/// Collapses the record at `row` to a point if it is the `member`'s.
fn collapse(row: RowIndex, member: RowIndex, store: &mut Store) {
    let (ids, [a, ..]) = (store.reader().ids(row), store.reader().corners(row));
    if ids.original().is_some_and(|original| original.instance == member) {
        store.update(row, &TriangleRecord::rows_of(ids, [a; 4]));
    }
}
