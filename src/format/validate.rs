//! Checks that a BLAS from outside is a tree whose every link, box and record is in order, so that
//! no ray can loop in it or read outside it.

use glam::Vec3;

use super::{Blas, Kind, Link, Node, PrimitiveInfo, StoredTriangle, TriangleRecord};
use crate::Aabb;
use crate::limits::{MAX_COORDINATE, MAX_GEOMETRIES, MAX_PRIMITIVES};

/// What is wrong with a tree.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("row {row}: {fault}")]
pub struct TreeError {
    /// Where, counted from the start of the BLAS.
    pub row: u32,
    /// What.
    pub fault: &'static str,
}

fn require(holds: bool, row: u32, fault: &'static str) -> Result<(), TreeError> {
    holds.then_some(()).ok_or(TreeError { row, fault })
}

impl Blas {
    /// Checks the whole structure, in time proportional to its size. What a builder makes and what
    /// an archive loads has always passed.
    pub fn validate(&self) -> Result<(), TreeError> {
        let node_rows = u64::from(self.node_count) * u64::from(Node::ROWS);
        let table_rows = u64::from(self.geometry_count.div_ceil(4)) + u64::from(self.source_rows);
        let fits = self.node_count > 0
            && node_rows + table_rows <= self.rows.len() as u64
            && self.geometry_count as usize <= MAX_GEOMETRIES
            && self.primitive_count as usize <= MAX_PRIMITIVES;
        require(fits, 0, "the counts do not fit the rows or the limits")?;
        require(Node::at(&self.rows, 0).parent == Link::NOTHING, 0, "the root has a parent")?;

        let mut check =
            Check { blas: self, node_rows: node_rows as u32, taken: vec![false; self.rows.len()] };
        // Children lie after their parents, so one backward pass sees each node after its subtree.
        let mut needs = vec![0; self.node_count as usize];
        for index in (0..self.node_count).rev() {
            let row = index * Node::ROWS;
            let node = Node::at(&self.rows, row);
            let mut below = 0;
            for slot in 0..4 {
                check.child(node, row, slot)?;
                if node.children[slot].kind() == Kind::BlasNode {
                    below = below.max(needs[(node.children[slot].row(row) / Node::ROWS) as usize]);
                }
            }
            let children = node.children.iter().filter(|&&link| link != Link::NOTHING).count();
            needs[index as usize] = below + u32::from(children > 1);
        }
        let orphan = (Node::ROWS..self.parts().sources).find(|&row| !check.taken[row as usize]);
        orphan.map_or(Ok(()), |row| require(false, row, "nothing links to it"))?;
        require(self.stack_need == needs[0], 0, "the stated stack need is wrong")
    }
}

struct Check<'a> {
    blas: &'a Blas,
    node_rows: u32,
    taken: Vec<bool>,
}

impl Check<'_> {
    fn child(&mut self, node: &Node, row: u32, slot: usize) -> Result<(), TreeError> {
        let (link, bounds) = (node.children[slot], node.child_bounds(slot));
        let (kind, child) = (link.kind(), link.row(row));
        require(link == Link::new(kind, row, child), row, "a link has an unknown kind")?;
        if kind == Kind::Nothing {
            return require(bounds == Aabb::EMPTY, row, "an unused slot has a box");
        }
        let limit = Vec3::splat(MAX_COORDINATE * 1.001);
        let is_box =
            bounds.min.cmple(bounds.max).all() && contains(Aabb::new(-limit, limit), bounds);
        // A refit leaves an empty box where nothing can be hit.
        require(
            is_box || (self.blas.updatable && bounds == Aabb::EMPTY),
            row,
            "a box is inverted or out of range",
        )?;

        let rows = &self.blas.rows;
        let leaves = self.node_rows..self.blas.parts().sources;
        match kind {
            Kind::BlasNode => {
                require(
                    child.is_multiple_of(Node::ROWS),
                    row,
                    "a link leads into the middle of a node",
                )?;
                self.take(row, child, Node::ROWS, row + 1..self.node_rows)?;
                let below = Node::at(rows, child);
                require(
                    below.parent == Link::parent(kind, child, row, slot),
                    child,
                    "the parent link is wrong",
                )?;
                require(contains(bounds, below.bounds()), child, "the node reaches outside its box")
            }
            Kind::Box => {
                self.take(row, child, 1, leaves)?;
                let [primitive, info, ..] = rows[child as usize];
                self.primitive(child, primitive, PrimitiveInfo(info))
            }
            Kind::Triangles { .. } => {
                let has_sources = self.blas.source_rows == (leaves.end - leaves.start).div_ceil(3);
                require(
                    has_sources || !self.blas.updatable,
                    row,
                    "an updatable tree lacks sources",
                )?;
                self.take(row, child, link.leaf_rows(), leaves)?;
                link.absolute(row).records().try_for_each(|(row, pairs)| {
                    let halves = TriangleRecord::halves(&rows[row as usize..], pairs);
                    halves.iter().try_for_each(|triangle| self.triangle(row, triangle, bounds))
                })
            }
            _ => require(false, row, "a link leads to part of a TLAS"),
        }
    }

    /// Claims the `count` rows from `child` on for the node at `row`.
    fn take(
        &mut self,
        row: u32,
        child: u32,
        count: u32,
        allowed: std::ops::Range<u32>,
    ) -> Result<(), TreeError> {
        require(
            child >= allowed.start && child + count <= allowed.end,
            row,
            "a link leads backward or out of range",
        )?;
        let taken = &mut self.taken[child as usize..][..count as usize];
        require(!taken.contains(&true), child, "two links lead to it")?;
        taken.fill(true);
        Ok(())
    }

    fn primitive(&self, row: u32, primitive: u32, info: PrimitiveInfo) -> Result<(), TreeError> {
        let is_known =
            info.geometry() < self.blas.geometry_count && primitive < self.blas.primitive_count;
        require(is_known, row, "a geometry or primitive index is out of range")?;
        let mut corners = info.corners();
        let is_canonical = info == info.with_corners(corners);
        corners.sort_unstable();
        require(is_canonical && corners == [0, 1, 2], row, "a vertex order is no permutation")
    }

    fn triangle(&self, row: u32, triangle: &StoredTriangle, bounds: Aabb) -> Result<(), TreeError> {
        self.primitive(row, triangle.primitive, triangle.info)?;
        let in_range =
            triangle.corners.iter().all(|p| p.abs().cmple(Vec3::splat(MAX_COORDINATE)).all());
        require(in_range, row, "a vertex is not finite or out of range")?;
        // The boxes of a split triangle each hold only part of it.
        let is_held = self.blas.offline
            || !triangle.is_alive()
            || contains(bounds, Aabb::of_points(triangle.corners));
        require(is_held, row, "a triangle reaches outside its box")
    }
}

fn contains(outer: Aabb, inner: Aabb) -> bool {
    outer.min.cmple(inner.min).all() && inner.max.cmple(outer.max).all()
}
