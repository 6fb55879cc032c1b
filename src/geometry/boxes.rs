//! Procedural geometry: boxes that hold shapes which the shader intersects itself.

use super::{Aabb, Bounded, GeometryFlags};

/// One geometry of a procedural BLAS.
///
/// A box with a non-finite coordinate is never met. One whose minimum exceeds its maximum on any
/// axis counts as the point at its centre.
#[derive(Clone, Copy, Debug)]
pub struct Boxes<'a> {
    /// The buffer, from the first box on. It needs no alignment.
    pub bytes: &'a [u8],
    /// The distance from one box to the next. It may be zero.
    pub stride_bytes: usize,
    /// How many boxes there are.
    pub count: usize,
    /// Whether the boxes are opaque. They are candidates either way: the flag only tells the shader, and
    /// decides which of `CULL_OPAQUE` and `CULL_NON_OPAQUE` skips them.
    pub flags: GeometryFlags,
    /// Any value. A shader reads it with `xrq_committed_geometry_user_data`.
    pub user_data: u32,
}

impl<'a> Boxes<'a> {
    /// Boxes of any type that starts with an [`Aabb`].
    pub fn new<B: Bounded>(boxes: &'a [B]) -> Self {
        Self {
            bytes: bytemuck::cast_slice(boxes),
            stride_bytes: size_of::<B>(),
            count: boxes.len(),
            flags: GeometryFlags::empty(),
            user_data: 0,
        }
    }

    /// Marks the geometry opaque.
    #[must_use]
    pub fn opaque(mut self) -> Self {
        self.flags |= GeometryFlags::OPAQUE;
        self
    }

    /// Box `index`, which must lie inside the buffer.
    pub(crate) fn get(&self, index: usize) -> Aabb {
        bytemuck::pod_read_unaligned(&self.bytes[index * self.stride_bytes..][..size_of::<Aabb>()])
    }
}
