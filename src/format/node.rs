//! The four-wide node that BLASes and TLASes share.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use glam::{Mat4, Vec3A, Vec4};

use super::{Link, ROW_BYTES, Row, RowIndex};
use crate::Aabb;

/// Four children with their boxes, in one 128-byte cache line.
///
/// Each plane has a row of its own, so a ray picks its near and far planes by address, and they
/// differ in one bit of it. The links share a 32-byte sector with a plane, which fetches them.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Node {
    /// The low sides of the boxes, by axis and slot.
    pub low: [[f32; 4]; 3],
    /// The children. An unused slot has [`Link::NOTHING`] and [`Aabb::EMPTY`].
    pub children: [Link; 4],
    /// The high sides of the boxes, by axis and slot.
    pub high: [[f32; 4]; 3],
    /// The way back up, for a ray whose stack has overflowed.
    pub parent: Link,
    /// Zero.
    pub reserved: [u32; 3],
}

/// One side of a node's boxes. Its value is the word at which that side's row starts.
#[derive(Clone, Copy)]
pub(crate) enum Side {
    LowX = 0,
    LowY = 4,
    LowZ = 8,
    HighX = 16,
    HighY = 20,
    HighZ = 24,
}

impl Side {
    /// The low sides and the high ones, by axis.
    pub const ALL: [[Self; 3]; 2] =
        [[Self::LowX, Self::LowY, Self::LowZ], [Self::HighX, Self::HighY, Self::HighZ]];
}

const _: () = assert!(Side::HighX as usize * 4 == offset_of!(Node, high));

impl Node {
    /// The rows that a node takes, and its alignment.
    pub const ROWS: u32 = (size_of::<Self>() / ROW_BYTES) as u32;

    /// The row and the word of the parent link.
    pub(crate) const PARENT_WORD: (usize, usize) = (offset_of!(Self, parent) / ROW_BYTES, 0);

    /// A root with no children.
    pub const EMPTY: Self = Self {
        parent: Link::NOTHING,
        reserved: [0; 3],
        low: [[f32::MAX; 4]; 3],
        high: [[f32::MIN; 4]; 3],
        children: [Link::NOTHING; 4],
    };

    /// The links at [`RowIndex::MARKS`].
    pub(crate) const MARKS: [Link; 4] = [Link::NOTHING, Link::NOTHING, Link::NOTHING, Link::CLIMB];

    /// The nodes that the GPU's builder can need: each but the root has at least three children.
    pub(crate) fn most_from_gpu(leaves: u32) -> u32 {
        leaves / 2 + 1
    }

    /// The node at `row`, to write.
    #[inline]
    pub fn at_mut(rows: &mut [Row], row: RowIndex) -> &mut Self {
        &mut bytemuck::cast_slice_mut(&mut rows[row.span(Self::ROWS).indices()])[0]
    }

    /// The box of one child.
    #[inline]
    pub fn child_bounds(&self, slot: usize) -> Aabb {
        let corner = |[x, y, z]: &[[f32; 4]; 3]| [x[slot], y[slot], z[slot]];
        Aabb::new(corner(&self.low), corner(&self.high))
    }

    /// One side of all four boxes.
    #[inline]
    pub(crate) fn side(&self, axis: usize, is_high: bool) -> Vec4 {
        self.planes(Side::ALL[usize::from(is_high)][axis]).into()
    }

    /// The same, with no arithmetic on the address.
    #[inline(always)]
    pub(crate) fn planes(&self, side: Side) -> [f32; 4] {
        let words: &[f32; 32] = bytemuck::must_cast_ref(self);
        *words[side as usize..].first_chunk().expect("a side is a whole row")
    }

    /// Sets the box of one child.
    pub fn set_child_bounds(&mut self, slot: usize, bounds: Aabb) {
        for axis in 0..3 {
            self.low[axis][slot] = bounds.min[axis];
            self.high[axis][slot] = bounds.max[axis];
        }
    }

    /// The node once its whole tree has moved on by `rows`, which wraps.
    #[must_use]
    pub(crate) fn moved(self, rows: u32) -> Self {
        let children = self.children.map(|link| link.moved(rows));
        Self { children, parent: self.parent.moved(rows), ..self }
    }

    /// The box around all children.
    #[inline]
    pub fn bounds(&self) -> Aabb {
        let [min, max] = self.corners();
        Aabb::new(min, max)
    }

    /// The same, by its lowest corner and its highest.
    #[inline]
    pub(crate) fn corners(&self) -> [Vec3A; 2] {
        let sides = |is_high| [self.side(0, is_high), self.side(1, is_high), self.side(2, is_high)];
        [Self::fold_slots(sides(false), Vec4::min), Self::fold_slots(sides(true), Vec4::max)]
    }

    /// For each axis, the four slots' values folded into one.
    #[inline]
    pub(crate) fn fold_slots([x, y, z]: [Vec4; 3], fold: impl Fn(Vec4, Vec4) -> Vec4) -> Vec3A {
        let slots = Mat4::from_cols(x, y, z, z).transpose();
        Vec3A::from_vec4(fold(fold(slots.x_axis, slots.y_axis), fold(slots.z_axis, slots.w_axis)))
    }
}
