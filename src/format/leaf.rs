//! The records in the leaves of a BLAS.

use bytemuck::{Pod, Zeroable};
use glam::Vec3;

use super::{Ids, Row};
use crate::GeometryFlags;

/// What a leaf knows of a primitive besides its index.
///
/// | Bits | Meaning |
/// |---|---|
/// | 23..0 | The geometry's index |
/// | 24 | The geometry is opaque |
/// | 26..25 | Which stored corner (0 to 2) is the caller's second vertex |
/// | 28..27 | Which stored corner is the caller's third vertex |
/// | 29 | The stored corners wind the other way than the caller's |
/// | 30 | In an updatable tree: its vertices were last seen to be unusable |
/// | 31 | The geometry is never culled by its face |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrimitiveInfo(pub u32);

impl PrimitiveInfo {
    pub(crate) const GEOMETRY_MASK: u32 = (1 << 24) - 1;
    pub(crate) const OPAQUE: u32 = 1 << 24;
    pub(crate) const V1_SHIFT: u32 = 25;
    pub(crate) const V2_SHIFT: u32 = 27;
    pub(crate) const FLIPPED: u32 = 1 << 29;
    pub(crate) const INACTIVE: u32 = 1 << 30;
    pub(crate) const TWO_SIDED: u32 = 1 << 31;

    /// For a box, or a triangle stored in the caller's order.
    pub fn new(geometry: u32, opaque: bool) -> Self {
        Self(geometry | (u32::from(opaque) * Self::OPAQUE)).with_corners([0, 1, 2])
    }

    /// For a primitive of a geometry with these flags.
    #[must_use]
    pub(crate) fn with_sides(self, flags: GeometryFlags) -> Self {
        Self(
            self.0
                | (u32::from(flags.contains(GeometryFlags::TRIANGLE_CULL_DISABLE))
                    * Self::TWO_SIDED),
        )
    }

    /// For a triangle whose vertex `i`, in the caller's order, is stored as corner `corners[i]`.
    #[must_use]
    pub fn with_corners(self, corners: [usize; 3]) -> Self {
        let [_, v1, v2] = corners.map(|corner| corner as u32);
        let flipped = u32::from(v2 != (v1 + 1) % 3) * Self::FLIPPED;
        let kept = self.0 & (Self::GEOMETRY_MASK | Self::OPAQUE | Self::INACTIVE | Self::TWO_SIDED);
        Self(kept | (v1 << Self::V1_SHIFT) | (v2 << Self::V2_SHIFT) | flipped)
    }

    /// For a primitive whose vertices are, or are not, unusable.
    #[must_use]
    pub fn with_inactive(self, inactive: bool) -> Self {
        Self((self.0 & !Self::INACTIVE) | (u32::from(inactive) * Self::INACTIVE))
    }

    /// Whether the primitive's vertices were last seen to be unusable.
    pub fn is_inactive(self) -> bool {
        self.0 & Self::INACTIVE != 0
    }

    /// The geometry's index.
    pub fn geometry(self) -> u32 {
        self.0 & Self::GEOMETRY_MASK
    }

    /// Whether the geometry is flagged opaque.
    pub fn is_opaque(self) -> bool {
        self.0 & Self::OPAQUE != 0
    }

    /// Whether the geometry is never culled by its face.
    pub fn is_two_sided(self) -> bool {
        self.0 & Self::TWO_SIDED != 0
    }

    /// Whether the stored corners wind the other way than the caller's.
    pub fn is_flipped(self) -> bool {
        self.0 & Self::FLIPPED != 0
    }

    /// The stored corner of each of the caller's vertices.
    pub fn corners(self) -> [usize; 3] {
        let [v1, v2] = [Self::V1_SHIFT, Self::V2_SHIFT].map(|at| ((self.0 >> at) & 3) as usize);
        [3usize.saturating_sub(v1 + v2), v1, v2]
    }
}

/// One triangle of a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StoredTriangle {
    /// The corners as stored. In a pair, the first two are the shared edge.
    pub corners: [Vec3; 3],
    /// The triangle's index in its geometry.
    pub primitive: u32,
    /// Its geometry, opacity and vertex order.
    pub info: PrimitiveInfo,
}

impl StoredTriangle {
    /// Whether a ray can hit it. One that cannot has its first corner again for its third.
    pub fn is_alive(&self) -> bool {
        self.corners[2] != self.corners[0]
    }
}

/// An axis. Its value is the word of [`Corners`] at which its row starts.
#[derive(Clone, Copy)]
pub(crate) enum Axis {
    X = 0,
    Y = 4,
    Z = 8,
}

impl Axis {
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];
}

/// The corners a, b, c and d of a [`TriangleRecord`], as they are stored.
#[repr(transparent)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Corners([f32; 12]);

impl Corners {
    /// One coordinate of all four.
    #[inline(always)]
    pub fn along(&self, axis: Axis) -> [f32; 4] {
        *self.0[axis as usize..].first_chunk().expect("an axis is a whole row")
    }

    #[inline(always)]
    pub fn at(&self, axis: Axis, corner: usize) -> f32 {
        self.0[axis as usize + corner % 4]
    }
}

/// One triangle, or two that share an edge.
///
/// Row 0 holds its [`Ids`]. Then each axis has a row, so a ray permutes the axes by address: the
/// shared edge from a to b, and the third corners c and d.
///
/// A lone triangle has d = a, which no ray can hit, and repeats its primitive and info.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TriangleRecord {
    /// The triangle abc.
    pub first: StoredTriangle,
    /// The triangle abd.
    pub second: Option<StoredTriangle>,
}

impl TriangleRecord {
    /// The rows that a record takes.
    pub const ROWS: u32 = 4;

    /// How far a record's box must extend past its corners, as a share of its longest side: 2^-21.
    ///
    /// The triangle test moves each corner by up to four roundings of its distance from the ray's
    /// origin. The box test's slack covers the distance to the hit, and this covers the rest. The
    /// parts of a split record need the margin of the whole.
    pub const MARGIN: f32 = 1.0 / (1 << 21) as f32;

    /// The margin on each axis, for a record whose corners span `extent`. One that is flat along an
    /// axis needs none there, since its errors stay in its plane. A ray that starts just off a
    /// floor or a wall then starts outside its box.
    #[inline]
    pub(crate) fn margins(extent: Vec3) -> Vec3 {
        let margin = Vec3::splat(extent.max_element() * Self::MARGIN);
        Vec3::select(extent.cmpeq(Vec3::ZERO), Vec3::ZERO, margin)
    }

    /// The rows that store the record.
    #[inline]
    pub fn rows(&self) -> [Row; 4] {
        let Self { first, second } = self;
        let ([a, b, c], other) = (first.corners, second.as_ref().unwrap_or(first));
        let ids = Ids::new([first, other].map(|half| (half.primitive, half.info)));
        Self::rows_of(ids, [a, b, c, second.map_or(a, |second| second.corners[2])])
    }

    /// The rows of a record with the corners a, b, c and d.
    #[inline]
    pub(crate) fn rows_of(ids: Ids, corners: [Vec3; 4]) -> [Row; 4] {
        let axis = |axis: usize| corners.map(|corner| corner[axis].to_bits());
        [bytemuck::cast(ids), axis(0), axis(1), axis(2)]
    }
}
