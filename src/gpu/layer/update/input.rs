//! Geometry in the caller's GPU buffers, and the checks that can be made without reading it.

use std::ops::Range;

use glam::Affine3A;

use super::wgpu::BufferUsages;
use super::{largest_binding, wgpu};
use crate::format::{Micromap, PrimitiveInfo};
use crate::{BuildError, GeometryFlags, Opacity, SceneError, Transform, VertexFormat};

/// Positions inside a storage buffer of any layout.
#[derive(Clone, Copy, Debug)]
pub struct GpuVertices<'a> {
    /// The buffer. It needs the `STORAGE` usage, and these vertices must fit in one binding.
    pub buffer: &'a wgpu::Buffer,
    /// Where the position of vertex 0 starts: a multiple of the size of a component.
    pub offset_bytes: u64,
    /// The distance from one position to the next: a multiple of the size of a component.
    pub stride_bytes: u32,
    /// How a position is stored: in any format but `Float64x3`. Procedural boxes are always of `f32`.
    pub format: VertexFormat,
    /// How many vertices there are. A triangle that names another is never hit.
    pub count: u32,
    /// Applied to the positions of triangles as they are read. In a refit, `None` keeps the transform
    /// that the geometry was built or last refitted with.
    pub transform: Option<Affine3A>,
}

impl<'a> GpuVertices<'a> {
    /// The vertices that fill `slice`, each of which opens with its position as three `f32`.
    pub fn new(slice: wgpu::BufferSlice<'a>, stride_bytes: u32) -> Self {
        let count = (slice.size() / u64::from(stride_bytes.max(1))).min(u32::MAX.into()) as u32;
        Self {
            buffer: slice.buffer(),
            offset_bytes: slice.offset(),
            stride_bytes,
            format: VertexFormat::Float32x3,
            count,
            transform: None,
        }
    }

    /// Sets the format.
    #[must_use]
    pub fn with_format(self, format: VertexFormat) -> Self {
        Self { format, ..self }
    }

    /// Sets the transform.
    #[must_use]
    pub fn with_transform<M>(self, transform: impl Transform<M>) -> Self {
        Self { transform: Some(transform.to_affine()), ..self }
    }

    pub(super) fn input(&self, geometry: usize, is_procedural: bool) -> Result<Input, SceneError> {
        let Self { buffer, offset_bytes, stride_bytes, format, count, transform } = *self;
        let what = || format!("the vertex buffer of geometry {geometry}");
        if format == VertexFormat::Float64x3 || (is_procedural && format != VertexFormat::Float32x3)
        {
            let things = if is_procedural { "boxes" } else { "positions" };
            let fault = format!("holds {format:?}, in which the GPU reads no {things}");
            return Err(SceneError::Buffer { buffer: what(), fault });
        }
        let ([bits, components, one], points) = (format.components(), 1 + u32::from(is_procedural));
        let alignment = if bits.is_power_of_two() { bits / 8 } else { 4 };
        check(
            buffer,
            BufferUsages::STORAGE,
            offset_bytes | u64::from(stride_bytes),
            alignment.into(),
            what,
        )?;
        let size = format.size_bytes() as u128 * u128::from(points);
        let needed_bytes = u128::from(offset_bytes)
            + u128::from(count.saturating_sub(1)) * u128::from(stride_bytes)
            + size;
        if count > 0 && needed_bytes > buffer.size().into() {
            return Err(BuildError::BufferTooShort {
                geometry,
                needed_bytes,
                size_bytes: buffer.size() as usize,
            }
            .into());
        }
        let bytes = if count > 0 { offset_bytes..needed_bytes as u64 } else { 0..0 };
        Ok(Input {
            vertices: Span { buffer: buffer.clone(), bytes },
            stride_bytes,
            format: [bits, components * points, one],
            vertex_count: count,
            transform: transform.filter(|_| !is_procedural),
            indices: None,
            triangle_count: 0,
            info: 0,
            micromaps: [0; 2],
        })
    }
}

/// One geometry of a BLAS that the GPU builds. As in DXR, it is non-opaque until marked.
#[derive(Clone, Copy, Debug)]
pub struct GpuTriangles<'a> {
    /// The positions.
    pub vertices: GpuVertices<'a>,
    /// Three for each triangle, in a `STORAGE` buffer. Without them, each three vertices are one.
    pub indices: Option<(wgpu::BufferSlice<'a>, wgpu::IndexFormat)>,
    /// Opacity and culling.
    pub flags: GeometryFlags,
    /// Any value, which hits report.
    pub user_data: u32,
    /// As [`Triangles::opacity`](crate::Triangles::opacity).
    pub opacity: Option<&'a Opacity>,
}

impl<'a> GpuTriangles<'a> {
    /// A triangle for each three vertices.
    pub fn unindexed(vertices: GpuVertices<'a>) -> Self {
        Self { vertices, indices: None, flags: GeometryFlags::empty(), user_data: 0, opacity: None }
    }

    /// A triangle for each three indices.
    pub fn indexed(
        vertices: GpuVertices<'a>,
        indices: wgpu::BufferSlice<'a>,
        format: wgpu::IndexFormat,
    ) -> Self {
        Self { indices: Some((indices, format)), ..Self::unindexed(vertices) }
    }

    /// Marks the geometry opaque.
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

    pub(super) fn input(&self, geometry: usize) -> Result<Input, SceneError> {
        let mut input = self.vertices.input(geometry, false)?;
        let mut corners = u64::from(self.vertices.count);
        if let Some((slice, format)) = self.indices {
            let size = if format == wgpu::IndexFormat::Uint16 { 2 } else { 4 };
            let what = || format!("the index buffer of geometry {geometry}");
            check(
                slice.buffer(),
                BufferUsages::STORAGE,
                slice.offset() | slice.size(),
                size,
                what,
            )?;
            corners = slice.size() / size;
            let bytes =
                if corners > 0 { slice.offset()..slice.offset() + slice.size() } else { 0..0 };
            input.indices = Some((Span { buffer: slice.buffer().clone(), bytes }, size as u32));
        }
        if !corners.is_multiple_of(3) {
            return Err(BuildError::IncompleteTriangle { geometry, count: corners as usize }.into());
        }
        input.triangle_count = (corners / 3).min(u32::MAX.into()) as u32;
        let opaque = u32::from(self.flags.contains(GeometryFlags::OPAQUE)) * PrimitiveInfo::OPAQUE;
        let count = input.triangle_count as usize;
        self.opacity.map_or(Ok(()), |opacity| opacity.check_count(geometry, count))?;
        input.info = PrimitiveInfo(geometry as u32).with_sides(self.flags).0
            | self.opacity.map_or(opaque, |opacity| Micromap::of_opacity(opacity).bits());
        Ok(input)
    }
}

/// Part of a buffer.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Span {
    pub buffer: wgpu::Buffer,
    pub bytes: Range<u64>,
}

impl Span {
    /// What to bind so that a kernel can read this. It is the whole buffer if the device allows, and
    /// otherwise a stretch that the neighbours of this span are likely to share.
    pub fn window(&self, limits: &wgpu::Limits) -> Result<Self, SceneError> {
        if self.fits_whole(limits) {
            return Ok(Self { buffer: self.buffer.clone(), bytes: 0..self.buffer.size() });
        }
        let Range { start, end } = self.bytes;
        let alignment = u64::from(limits.min_storage_buffer_offset_alignment);
        let (first, end) = (start - start % alignment, end.next_multiple_of(4));
        let most = largest_binding(limits, end - first)?;
        let pitch = (most / 2 / alignment).max(1) * alignment;
        let starts = [0, start - start % pitch];
        let start = starts.into_iter().find(|start| end - start <= most).unwrap_or(first);
        Ok(Self { buffer: self.buffer.clone(), bytes: start..self.buffer.size().min(start + most) })
    }

    fn fits_whole(&self, limits: &wgpu::Limits) -> bool {
        self.buffer.size() <= limits.max_storage_buffer_binding_size
    }

    pub fn as_binding(&self) -> wgpu::BufferBinding<'_> {
        let Range { start, end } = self.bytes;
        wgpu::BufferBinding {
            buffer: &self.buffer,
            offset: start,
            size: wgpu::BufferSize::new(end - start),
        }
    }
}

/// A checked geometry, which holds on to its buffers until the work is recorded.
pub(super) struct Input {
    pub vertices: Span,
    pub stride_bytes: u32,
    /// As `VertexFormat::components`. A box has six.
    pub format: [u32; 3],
    pub vertex_count: u32,
    pub transform: Option<Affine3A>,
    /// With them, the bytes in one index.
    pub indices: Option<(Span, u32)>,
    pub triangle_count: u32,
    /// What the `Ids` of its records share.
    pub info: u32,
    /// How far its first micromap is from the BLAS's first, and each from the next, in rows.
    pub micromaps: [u32; 2],
}

impl Input {
    /// How many vertices or corners of boxes it has.
    pub fn points(&self) -> u64 {
        u64::from(self.vertex_count) * u64::from(self.format[1].div_ceil(3))
    }

    /// What to bind for the vertices, and for the indices.
    pub fn windows(&self, limits: &wgpu::Limits) -> Result<[Span; 2], SceneError> {
        let vertices = self.vertices.window(limits)?;
        let indices = self.indices.as_ref().map(|(span, _)| span.window(limits)).transpose()?;
        Ok([vertices.clone(), indices.unwrap_or(vertices)])
    }

    /// Fails where [`windows`](Self::windows) would.
    pub fn check_size(&self, limits: &wgpu::Limits) -> Result<(), SceneError> {
        let spans = [&self.vertices].into_iter().chain(self.indices.as_ref().map(|(span, _)| span));
        spans
            .filter(|span| !span.fits_whole(limits))
            .try_for_each(|span| span.window(limits).map(drop))
    }

    pub fn take_vertices(&mut self, other: Self) {
        *self = Self {
            indices: self.indices.take(),
            triangle_count: self.triangle_count,
            info: self.info,
            micromaps: self.micromaps,
            ..other
        };
    }
}

pub(super) fn instance_count(slice: wgpu::BufferSlice<'_>, size: u64) -> Result<usize, SceneError> {
    let what = || "the instance buffer".to_owned();
    check(slice.buffer(), BufferUsages::COPY_SRC, slice.offset(), 4, what)?;
    if !slice.size().is_multiple_of(size) {
        let fault = format!(
            "has {} bytes, which is no whole number of {size}-byte instances",
            slice.size()
        );
        return Err(SceneError::Buffer { buffer: what(), fault });
    }
    Ok((slice.size() / size) as usize)
}

/// `numbers` is the offsets and strides ORed together.
fn check(
    buffer: &wgpu::Buffer,
    usage: BufferUsages,
    numbers: u64,
    alignment: u64,
    what: impl Fn() -> String,
) -> Result<(), SceneError> {
    let fault = if !buffer.usage().contains(usage) {
        format!("lacks {usage:?}")
    } else if !numbers.is_multiple_of(alignment) {
        format!("has an offset, stride or size that is not a multiple of {alignment}")
    } else if usage == BufferUsages::STORAGE
        && (buffer.size() == 0 || !buffer.size().is_multiple_of(4))
    {
        format!("has {} bytes, and a binding needs a positive multiple of 4", buffer.size())
    } else {
        return Ok(());
    };
    Err(SceneError::Buffer { buffer: what(), fault })
}
