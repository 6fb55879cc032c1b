//! Checks the caller's geometries, and numbers their primitives in one sequence.

use glam::Vec3A;

use super::BuildError;
use super::blocks::gather;
use super::bounds::Bounds;
use super::degenerate::is_degenerate;
use super::progress::Phase;
use crate::format::PrimitiveInfo;
use crate::limits::{MAX_COORDINATE, MAX_GEOMETRIES, MAX_PRIMITIVES};
use crate::{Aabb, Boxes, GeometryFlags, Triangles, VertexFormat};

/// What triangles and boxes have in common.
pub(super) trait Geometry: Sync {
    fn primitive_count(&self) -> usize;
    fn flags(&self) -> GeometryFlags;
    fn user_data(&self) -> u32;
    /// Checks all that can be checked without reading the buffers.
    fn check_layout(&self, geometry: usize) -> Result<(), BuildError>;
    /// The exact bounds of a primitive, or none if it can never be hit.
    fn check(&self, geometry: usize, primitive: usize) -> Result<Option<Bounds>, BuildError>;
    /// Where an updatable tree keeps a primitive that cannot be hit.
    fn stand_in(&self, _primitive: usize) -> Bounds {
        Bounds::point(Vec3A::ZERO)
    }
}

/// The geometries of one BLAS. A primitive's id counts through all of them.
pub(super) struct Input<'a, G> {
    pub geometries: &'a [G],
    /// The id of each geometry's first primitive.
    starts: Vec<u32>,
    pub primitive_count: usize,
    /// Whether primitives may move later, so that none is dropped and pairs must share indices.
    pub updatable: bool,
    /// Whether split records get rings, so that none is offered twice.
    pub has_rings: bool,
}

/// The input of a triangle BLAS.
pub(super) type Mesh<'a> = Input<'a, Triangles<'a>>;

impl<'a, G: Geometry> Input<'a, G> {
    pub fn new(geometries: &'a [G]) -> Result<Self, BuildError> {
        if geometries.len() > MAX_GEOMETRIES {
            return Err(BuildError::TooManyGeometries { count: geometries.len() });
        }
        let count = geometries.iter().map(G::primitive_count).fold(0, usize::saturating_add);
        if count > MAX_PRIMITIVES {
            return Err(BuildError::TooManyPrimitives { count });
        }
        let mut starts = Vec::with_capacity(geometries.len());
        let mut next = 0;
        for (index, geometry) in geometries.iter().enumerate() {
            geometry.check_layout(index)?;
            starts.push(next);
            next += geometry.primitive_count() as u32;
        }
        Ok(Self { geometries, starts, primitive_count: count, updatable: false, has_rings: false })
    }

    /// The geometry of a primitive, and its index there.
    #[inline]
    pub fn locate(&self, id: u32) -> (usize, usize) {
        let geometry = self.starts.partition_point(|&start| start <= id) - 1;
        (geometry, (id - self.starts[geometry]) as usize)
    }

    pub fn info(&self, geometry: usize) -> PrimitiveInfo {
        let flags = self.geometries[geometry].flags();
        PrimitiveInfo::new(geometry as u32, flags.contains(GeometryFlags::OPAQUE)).with_sides(flags)
    }

    /// Checks every primitive, and maps the id and bounds of those that can be hit, in order.
    pub fn map_active<T: bytemuck::Pod + Send>(
        &self,
        phase: &Phase,
        map: impl Fn(u32, Bounds) -> T + Sync,
    ) -> Result<Vec<T>, BuildError> {
        self.map_active_in(0..self.primitive_count, phase, map)
    }

    /// The same for some of the primitives.
    pub fn map_active_in<T: bytemuck::Pod + Send>(
        &self,
        ids: std::ops::Range<usize>,
        phase: &Phase,
        map: impl Fn(u32, Bounds) -> T + Sync,
    ) -> Result<Vec<T>, BuildError> {
        const RUN: usize = 4096;
        let runs = ids.clone().step_by(RUN).map(|start| (start as u32, RUN.min(ids.end - start)));
        gather(
            runs.collect(),
            || (),
            |(), start, place| {
                phase.advance(place.len())?;
                let ((mut geometry, _), mut filled) = (self.locate(start), 0);
                for id in start..start + place.len() as u32 {
                    while self.starts.get(geometry + 1).is_some_and(|&next| next <= id) {
                        geometry += 1;
                    }
                    let primitive = (id - self.starts[geometry]) as usize;
                    let input = &self.geometries[geometry];
                    let kept = || self.updatable.then(|| input.stand_in(primitive));
                    if let Some(bounds) = input.check(geometry, primitive)?.or_else(kept) {
                        place[filled] = map(id, bounds);
                        filled += 1;
                    }
                }
                Ok(filled)
            },
        )
    }
}

impl Mesh<'_> {
    /// The geometry of a checked triangle, and its corners after the transform.
    #[inline(always)]
    pub fn triangle(&self, id: u32) -> (usize, [Vec3A; 3]) {
        let (geometry, primitive) = self.locate(id);
        (geometry, self.corners(geometry, primitive))
    }

    #[inline(always)]
    pub fn corners(&self, geometry: usize, primitive: usize) -> [Vec3A; 3] {
        let triangles = &self.geometries[geometry];
        let corners = positions(triangles, triangles.corners(primitive));
        if self.updatable { finite_or_zero(corners) } else { corners }
    }
}

fn finite_or_zero(corners: [Vec3A; 3]) -> [Vec3A; 3] {
    if corners.iter().all(|corner| corner.is_finite()) { corners } else { [Vec3A::ZERO; 3] }
}

/// The only place that transforms a vertex, so that it gets the same bits everywhere.
#[inline(always)]
pub(super) fn positions(triangles: &Triangles, [a, b, c]: [usize; 3]) -> [Vec3A; 3] {
    let vertices = &triangles.vertices;
    if vertices.format != VertexFormat::Float32x3 {
        return decoded(triangles, [a, b, c]);
    }
    // The common format is read inline.
    let read = |index: usize| {
        let bytes = &vertices.bytes[vertices.offset_bytes + index * vertices.stride_bytes..];
        Vec3A::from_array(bytemuck::pod_read_unaligned(&bytes[..12]))
    };
    let [a, b, c] = [read(a), read(b), read(c)];
    match &triangles.transform {
        Some(m) => [m.transform_point3a(a), m.transform_point3a(b), m.transform_point3a(c)],
        None => [a, b, c],
    }
}

#[inline(never)]
fn decoded(triangles: &Triangles, indices: [usize; 3]) -> [Vec3A; 3] {
    indices.map(|index| triangles.vertices.position(index, triangles.transform.as_ref()))
}

impl Geometry for Triangles<'_> {
    fn primitive_count(&self) -> usize {
        self.corner_count() / 3
    }

    fn flags(&self) -> GeometryFlags {
        if self.opacity.is_some() { self.flags - GeometryFlags::OPAQUE } else { self.flags }
    }

    fn user_data(&self) -> u32 {
        self.user_data
    }

    fn check_layout(&self, geometry: usize) -> Result<(), BuildError> {
        let count = self.corner_count();
        if !count.is_multiple_of(3) {
            return Err(BuildError::IncompleteTriangle { geometry, count });
        }
        self.opacity.map_or(Ok(()), |opacity| opacity.check_count(geometry, count / 3))?;
        let v = &self.vertices;
        let first_end = v.offset_bytes as u128 + v.format.size_bytes() as u128;
        check_buffer(geometry, v.bytes, first_end, v.stride_bytes, v.count)
    }

    #[inline]
    fn check(&self, geometry: usize, triangle: usize) -> Result<Option<Bounds>, BuildError> {
        let (indices, count) = (self.corners(triangle), self.vertices.count);
        if let Some(&index) = indices.iter().find(|&&index| index >= count) {
            return Err(BuildError::IndexOutOfRange { geometry, triangle, index, count });
        }
        let corners = positions(self, indices);
        let active = check_points(geometry, triangle, &corners)? && !is_degenerate(corners);
        Ok(active.then(|| Bounds::of_triangle(corners)))
    }

    fn stand_in(&self, triangle: usize) -> Bounds {
        Bounds::of_triangle(finite_or_zero(positions(self, self.corners(triangle))))
    }
}

impl Geometry for Boxes<'_> {
    fn primitive_count(&self) -> usize {
        self.count
    }

    fn flags(&self) -> GeometryFlags {
        self.flags
    }

    fn user_data(&self) -> u32 {
        self.user_data
    }

    fn check_layout(&self, geometry: usize) -> Result<(), BuildError> {
        check_buffer(geometry, self.bytes, size_of::<Aabb>() as u128, self.stride_bytes, self.count)
    }

    fn check(&self, geometry: usize, primitive: usize) -> Result<Option<Bounds>, BuildError> {
        let aabb = self.get(primitive);
        let bounds =
            if aabb.is_empty() { Bounds::point(aabb.centre().into()) } else { aabb.into() };
        Ok(check_points(geometry, primitive, &[bounds.min, bounds.max])?.then_some(bounds))
    }
}

fn check_buffer(
    geometry: usize,
    bytes: &[u8],
    first_end: u128,
    stride_bytes: usize,
    count: usize,
) -> Result<(), BuildError> {
    let Some(last) = count.checked_sub(1) else { return Ok(()) };
    let needed_bytes = first_end + last as u128 * stride_bytes as u128;
    if needed_bytes > bytes.len() as u128 {
        return Err(BuildError::BufferTooShort { geometry, needed_bytes, size_bytes: bytes.len() });
    }
    Ok(())
}

/// Whether a primitive's points are all finite. If so, they must be within the limit.
#[inline]
pub(super) fn check_points(
    geometry: usize,
    primitive: usize,
    points: &[Vec3A],
) -> Result<bool, BuildError> {
    if points.iter().all(|point| point.abs().cmple(Vec3A::splat(MAX_COORDINATE)).all()) {
        return Ok(true);
    }
    match points.iter().flat_map(Vec3A::to_array).find(|value| value.abs() > MAX_COORDINATE) {
        Some(value) if points.iter().all(|point| point.is_finite()) => {
            Err(BuildError::CoordinateOutOfRange { geometry, primitive, value })
        }
        _ => Ok(false),
    }
}

impl Triangles<'_> {
    /// Checks that the vertices and indices lie within their slices, as geometry number `geometry`.
    pub(crate) fn check_slices(&self, geometry: usize) -> Result<(), BuildError> {
        self.check_layout(geometry)
    }
}
