//! The binary tree that the builders make and improve, before it is collapsed to four-wide nodes.

use bytemuck::{Pod, Zeroable};
use glam::{BVec4A, Vec3, Vec3A, Vec4};

use super::bounds::Bounds;

/// A leaf or an inner node: a box, and two words in the lanes that the box leaves free.
#[repr(C, align(16))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Entry {
    min: Vec3,
    first: u32,
    max: Vec3,
    second: u32,
}

impl Entry {
    /// `words` are an inner node's children, or what a leaf holds.
    #[inline]
    pub fn new(bounds: Bounds, [first, second]: [u32; 2]) -> Self {
        Self { min: bounds.min.into(), first, max: bounds.max.into(), second }
    }

    #[inline]
    pub fn bounds(&self) -> Bounds {
        // Read as floats, the words would be denormals, which are slow.
        let corner = |lanes: Vec4| {
            Vec3A::from_vec4(Vec4::select(BVec4A::new(true, true, true, false), lanes, Vec4::ZERO))
        };
        let [min, max]: [Vec4; 2] = bytemuck::cast(*self);
        Bounds { min: corner(min), max: corner(max) }
    }

    #[inline]
    pub fn words(&self) -> [u32; 2] {
        [self.first, self.second]
    }

    /// What a range of leaves can be ordered by: twice the centre, and in the last lane the size.
    /// Splitting by size lifts a wall out of the detail that stands in front of it.
    #[inline]
    pub fn keys(&self) -> Vec4 {
        let bounds = self.bounds();
        (bounds.min + bounds.max).extend(bounds.extent().max_element())
    }
}

/// A binary tree with one reference to a primitive or a record in each leaf.
pub(super) struct Tree {
    /// The leaves, then the inner nodes. Entries that the root does not reach mean nothing.
    pub entries: Vec<Entry>,
    pub first_inner: u32,
    pub root: u32,
}

impl Tree {
    pub const EMPTY: Self = Self { entries: Vec::new(), first_inner: 0, root: 0 };

    #[inline]
    pub fn bounds(&self, id: u32) -> Bounds {
        self.entries[id as usize].bounds()
    }

    #[inline]
    pub fn words(&self, id: u32) -> [u32; 2] {
        self.entries[id as usize].words()
    }

    #[inline]
    pub fn children(&self, id: u32) -> Option<[u32; 2]> {
        (id >= self.first_inner).then(|| self.words(id))
    }

    /// The depth down to which a walk of the whole tree should fork.
    pub fn fork_depth(&self) -> u32 {
        if self.first_inner < 2048 { 0 } else { self.first_inner.ilog2() - 3 }
    }
}

/// Runs both, on two threads only if they are `worth` it.
#[inline]
pub(super) fn join_if<A: Send, B: Send>(
    worth: bool,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if worth { rayon::join(a, b) } else { (a(), b()) }
}
