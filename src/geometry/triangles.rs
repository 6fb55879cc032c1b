//! Triangle geometry, borrowed from the caller's buffers as they are.

use bytemuck::Pod;
use glam::{Affine3A, Vec3A};

use super::{GeometryFlags, Opacity, Vertex, VertexFormat};

/// Positions inside a vertex buffer of any layout.
#[derive(Clone, Copy, Debug)]
pub struct Vertices<'a> {
    /// The buffer. It needs no alignment.
    pub bytes: &'a [u8],
    /// Where the position of vertex 0 starts.
    pub offset_bytes: usize,
    /// The distance from one position to the next.
    pub stride_bytes: usize,
    /// How many vertices there are. Every index must be lower.
    pub count: usize,
    /// How a position is stored.
    pub format: VertexFormat,
}

impl<'a> Vertices<'a> {
    /// Vertices whose type says where their position is.
    pub fn new<V: Vertex>(vertices: &'a [V]) -> Self {
        Self { offset_bytes: V::OFFSET_BYTES, ..Self::with_format(vertices, V::FORMAT) }
    }

    /// Vertices of any type that starts with a position in `format`.
    pub fn with_format<V: Pod>(vertices: &'a [V], format: VertexFormat) -> Self {
        Self {
            bytes: bytemuck::cast_slice(vertices),
            offset_bytes: 0,
            stride_bytes: size_of::<V>(),
            count: vertices.len(),
            format,
        }
    }

    /// The position of vertex `index`, which must lie inside the buffer, under `transform`.
    #[inline]
    pub(crate) fn position(&self, index: usize, transform: Option<&Affine3A>) -> Vec3A {
        self.format.decode(&self.bytes[self.offset_bytes + index * self.stride_bytes..], transform)
    }
}

/// A triangle list's indices, three for each triangle.
#[derive(Clone, Copy, Debug, Default)]
pub enum Indices<'a> {
    /// Each three consecutive vertices are a triangle.
    #[default]
    None,
    /// 16-bit indices.
    U16(&'a [u16]),
    /// 32-bit indices.
    U32(&'a [u32]),
}

macro_rules! indices_from {
    ($($element:ty => $variant:ident),*) => {$(
        impl<'a> From<&'a [$element]> for Indices<'a> {
            fn from(indices: &'a [$element]) -> Self {
                Self::$variant(bytemuck::cast_slice(indices))
            }
        }
    )*};
}
indices_from!(u16 => U16, u32 => U32, [u16; 3] => U16, [u32; 3] => U32);

/// One geometry of a triangle BLAS. As in DXR, it is non-opaque until marked [`opaque`].
///
/// A triangle with a non-finite coordinate, or with no area, is never hit and keeps its number.
///
/// [`opaque`]: Self::opaque
#[derive(Clone, Copy, Debug)]
pub struct Triangles<'a> {
    /// The positions.
    pub vertices: Vertices<'a>,
    /// Which vertices make each triangle.
    pub indices: Indices<'a>,
    /// Applied to the positions while building. One that mirrors flips the triangles' facing.
    pub transform: Option<Affine3A>,
    /// Whether the triangles are opaque or two-sided, and whether one may be a candidate twice.
    pub flags: GeometryFlags,
    /// Any value, such as a material's number. A shader reads it with `xrq_committed_geometry_user_data`.
    pub user_data: u32,
    /// The holes in the triangles. A geometry that has some is not opaque, whatever its flags say.
    pub opacity: Option<&'a Opacity>,
}

impl<'a> Triangles<'a> {
    /// Triangles over a vertex buffer of any layout.
    pub fn new(vertices: Vertices<'a>, indices: Indices<'a>) -> Self {
        let flags = GeometryFlags::empty();
        Self { vertices, indices, transform: None, flags, user_data: 0, opacity: None }
    }

    /// A triangle for each three of `vertices`.
    pub fn unindexed<V: Vertex>(vertices: &'a [V]) -> Self {
        Self::new(Vertices::new(vertices), Indices::None)
    }

    /// Triangles from `u16` or `u32` indices, flat or in threes.
    pub fn indexed<V: Vertex, I>(vertices: &'a [V], indices: &'a [I]) -> Self
    where
        &'a [I]: Into<Indices<'a>>,
    {
        Self::new(Vertices::new(vertices), indices.into())
    }

    /// Marks the geometry opaque, so that hits on it count without asking the shader.
    #[must_use]
    pub fn opaque(mut self) -> Self {
        self.flags |= GeometryFlags::OPAQUE;
        self
    }

    /// Gives the triangles holes, which every query sees.
    #[must_use]
    pub fn with_opacity(self, opacity: &'a Opacity) -> Self {
        Self { opacity: Some(opacity), ..self }
    }

    /// How many indices there are, or vertices if there are no indices.
    pub(crate) fn corner_count(&self) -> usize {
        match self.indices {
            Indices::None => self.vertices.count,
            Indices::U16(indices) => indices.len(),
            Indices::U32(indices) => indices.len(),
        }
    }

    /// The vertex numbers of triangle `primitive`.
    #[inline]
    pub(crate) fn corners(&self, primitive: usize) -> [usize; 3] {
        let corners = [3 * primitive, 3 * primitive + 1, 3 * primitive + 2];
        match self.indices {
            Indices::None => corners,
            Indices::U16(indices) => corners.map(|i| indices[i].into()),
            Indices::U32(indices) => corners.map(|i| indices[i] as usize),
        }
    }
}
