//! The one reader of stored rows. No other code knows where in them a thing lies.

use bytemuck::Pod;
use glam::Vec3;

use super::{
    Axis, Corners, Ids, InstanceRecord, Kind, Link, Node, PrimitiveInfo, ROW_BYTES, Row, RowIndex,
    StoredTriangle, TlasHeader, TriangleRecord,
};
use crate::Aabb;

/// Reads the rows of a scene or of one BLAS.
///
/// The rows must hold valid trees, as all do that xrq has made or loaded. A read past them panics.
#[derive(Clone, Copy)]
pub struct Reader<'a>(&'a [Row]);

/// A used slot of a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    /// The child.
    pub link: Link,
    /// The child's box.
    pub bounds: Aabb,
    /// The node that holds the slot.
    pub node: RowIndex,
    /// Which of its four slots this is.
    pub index: usize,
}

impl<'a> Reader<'a> {
    /// A reader of `rows`.
    pub fn new(rows: &'a [Row]) -> Self {
        Self(rows)
    }

    /// All the rows.
    pub fn rows(self) -> &'a [Row] {
        self.0
    }

    #[inline(always)]
    pub(super) fn at<T: Pod>(self, row: RowIndex) -> &'a T {
        let rows = &self.0[row.index()..row.index() + size_of::<T>() / ROW_BYTES];
        &bytemuck::cast_slice(rows)[0]
    }

    /// The header of a TLAS.
    pub fn header(self, row: RowIndex) -> TlasHeader {
        *self.at(row)
    }

    /// A node, as it is stored.
    #[inline]
    pub fn node(self, row: RowIndex) -> &'a Node {
        self.at(row)
    }

    /// A leaf of a TLAS.
    #[inline]
    pub fn instance(self, row: RowIndex) -> &'a InstanceRecord {
        self.at(row)
    }

    /// The first row of a triangle record or of a procedural primitive.
    #[inline]
    pub fn ids(self, row: RowIndex) -> Ids {
        *self.at(row)
    }

    /// The corners a, b, c and d of a triangle record.
    #[inline]
    pub fn corners(self, row: RowIndex) -> [Vec3; 4] {
        let stored = self.coordinates(row);
        let [x, y, z] = [Axis::X, Axis::Y, Axis::Z].map(|axis| stored.along(axis));
        [0, 1, 2, 3].map(|lane| Vec3::new(x[lane], y[lane], z[lane]))
    }

    /// The same, as they are stored.
    #[inline(always)]
    pub(crate) fn coordinates(self, row: RowIndex) -> &'a Corners {
        self.at(row + 1)
    }

    /// The triangles of one record that a ray can hit. A merged record has the numbers of its
    /// [original](Ids::original) only there.
    #[inline]
    pub fn record(self, row: RowIndex) -> TriangleRecord {
        let [first, second] = self.halves(row);
        TriangleRecord { first, second: Some(second).filter(StoredTriangle::is_alive) }
    }

    /// Both triangles of a record as stored, alive or not.
    #[inline]
    pub(crate) fn halves(self, row: RowIndex) -> [StoredTriangle; 2] {
        let (ids, corners) = (self.ids(row), self.corners(row));
        [0, 1].map(|half| {
            let (primitive, info) = ids.half(half);
            StoredTriangle { corners: [corners[0], corners[1], corners[2 + half]], primitive, info }
        })
    }

    /// The index and the info of a procedural primitive.
    #[inline]
    pub fn procedural(self, row: RowIndex) -> (u32, PrimitiveInfo) {
        self.ids(row).half(0)
    }

    /// The user data of a geometry, from the table that starts at `table`.
    #[inline]
    pub fn user_data(self, table: RowIndex, geometry: u32) -> u32 {
        self.0[table.index()..].as_flattened()[geometry as usize]
    }

    /// The rows of a leaf of a BLAS.
    pub(crate) fn leaf_rows(self, leaf: Link) -> &'a [Row] {
        &self.0[leaf.row().span(leaf.leaf_rows()).indices()]
    }

    /// The used slots of the node that `link` names; none if it names anything else.
    #[inline]
    pub fn children(self, link: Link) -> impl DoubleEndedIterator<Item = Slot> + Clone + use<'a> {
        let node = if link.is_node() { self.node(link.row()) } else { &Node::EMPTY };
        (0..4).filter(|&index| node.children[index] != Link::NOTHING).map(move |index| Slot {
            link: node.children[index],
            bounds: node.child_bounds(index),
            node: link.row(),
            index,
        })
    }

    /// Every slot below `root`, without entering instances, and its depth: 1 in the root.
    pub fn descendants(self, root: Link) -> impl Iterator<Item = (Slot, u32)> + use<'a> {
        let mut pending: Vec<_> = self.children(root).rev().map(|slot| (slot, 1)).collect();
        std::iter::from_fn(move || {
            let (slot, depth) = pending.pop()?;
            pending.extend(self.children(slot.link).rev().map(|slot| (slot, depth + 1)));
            Some((slot, depth))
        })
    }

    /// The records of the instances that a ray can hit in the TLAS at `root`, merged or not.
    pub fn instances(self, root: Link) -> impl Iterator<Item = &'a InstanceRecord> + use<'a> {
        self.entries(root).flat_map(move |record| {
            let members = record.members().unwrap_or_default().items(InstanceRecord::ROWS);
            let merged = members.map(move |row| self.instance(row));
            let merged = merged.filter(|member| member.bits & InstanceRecord::MERGED != 0);
            merged.chain(record.members().is_none().then_some(record))
        })
    }

    /// The leaves of the TLAS at `root` that a ray can enter. A lone one is itself the root.
    pub fn entries(self, root: Link) -> impl Iterator<Item = &'a InstanceRecord> + use<'a> {
        let links = self.descendants(root).map(|(slot, _)| slot.link).chain([root]);
        links
            .filter(|link| link.kind() == Kind::Instance)
            .map(move |link| self.instance(link.row()))
            .filter(|record| record.entry != Link::NOTHING)
    }

    /// The steps that a random line through the box of `root` takes on average, if it hits nothing:
    /// the surface area heuristic. `below` gives the steps beyond a leaf, such as those in an instance.
    pub fn cost(self, root: Link, mut below: impl FnMut(Link) -> f64) -> f64 {
        let mut steps = |link: Link| link.steps() + below(link);
        let whole = self.children(root).fold(Aabb::EMPTY, |all, slot| all.union(slot.bounds));
        let area: f64 = self
            .descendants(root)
            .map(|(slot, _)| slot.bounds.half_area() * steps(slot.link))
            .sum();
        steps(root) + area / whole.half_area().max(f64::MIN_POSITIVE)
    }
}
