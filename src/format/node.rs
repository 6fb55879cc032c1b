//! The four-wide node that BLASes and TLASes share.

use bytemuck::{Pod, Zeroable};
use glam::Vec3;

use super::{Link, ROW_BYTES, Row};
use crate::Aabb;

/// Four children with their boxes, in one 128-byte cache line.
///
/// Each plane has a row of its own, so a ray picks its near and far planes by address. The links
/// come last to share a 32-byte sector with a plane row, which has then already fetched them.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Node {
    /// The way back up, for a ray whose stack has overflowed.
    pub parent: Link,
    /// Zero.
    pub reserved: [u32; 3],
    /// Indexed by axis, then low or high side, then slot.
    pub planes: [[[f32; 4]; 2]; 3],
    /// The children. An unused slot has [`Link::NOTHING`] and [`Aabb::EMPTY`].
    pub children: [Link; 4],
}

impl Node {
    /// The rows that a node takes, and its alignment.
    pub const ROWS: u32 = (size_of::<Self>() / ROW_BYTES) as u32;

    /// A root with no children.
    pub const EMPTY: Self = Self {
        parent: Link::NOTHING,
        reserved: [0; 3],
        planes: [[[f32::MAX; 4], [f32::MIN; 4]]; 3],
        children: [Link::NOTHING; 4],
    };

    /// The node at `row`.
    pub fn at(rows: &[Row], row: u32) -> &Self {
        &bytemuck::cast_slice(&rows[row as usize..][..Self::ROWS as usize])[0]
    }

    /// The node at `row`, to change.
    pub fn at_mut(rows: &mut [Row], row: u32) -> &mut Self {
        &mut bytemuck::cast_slice_mut(&mut rows[row as usize..][..Self::ROWS as usize])[0]
    }

    /// The box of one child.
    pub fn child_bounds(&self, slot: usize) -> Aabb {
        let side = |side: usize| Vec3::from(self.planes.map(|axis| axis[side][slot]));
        Aabb::new(side(0), side(1))
    }

    /// Sets the box of one child.
    pub fn set_child_bounds(&mut self, slot: usize, bounds: Aabb) {
        for (axis, [low, high]) in self.planes.iter_mut().enumerate() {
            low[slot] = bounds.min[axis];
            high[slot] = bounds.max[axis];
        }
    }

    /// The box around all children.
    pub fn bounds(&self) -> Aabb {
        (0..4).map(|slot| self.child_bounds(slot)).fold(Aabb::EMPTY, Aabb::union)
    }
}
