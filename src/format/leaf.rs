//! The records in the leaves of a BLAS.

use glam::Vec3;

use super::Row;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrimitiveInfo(pub u32);

impl PrimitiveInfo {
    pub(crate) const GEOMETRY_MASK: u32 = (1 << 24) - 1;
    pub(crate) const OPAQUE: u32 = 1 << 24;
    pub(crate) const V1_SHIFT: u32 = 25;
    pub(crate) const V2_SHIFT: u32 = 27;
    pub(crate) const FLIPPED: u32 = 1 << 29;
    pub(crate) const INACTIVE: u32 = 1 << 30;

    /// For a box, or a triangle stored in the caller's order.
    pub fn new(geometry: u32, opaque: bool) -> Self {
        Self(geometry | (u32::from(opaque) * Self::OPAQUE)).with_corners([0, 1, 2])
    }

    /// For a triangle whose vertex `i`, in the caller's order, is stored as corner `corners[i]`.
    #[must_use]
    pub fn with_corners(self, corners: [usize; 3]) -> Self {
        let [_, v1, v2] = corners.map(|corner| corner as u32);
        let flipped = u32::from(v2 != (v1 + 1) % 3) * Self::FLIPPED;
        let kept = self.0 & (Self::GEOMETRY_MASK | Self::OPAQUE | Self::INACTIVE);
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

    /// Whether the geometry is opaque.
    pub fn is_opaque(self) -> bool {
        self.0 & Self::OPAQUE != 0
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

/// One triangle, or two that share an edge.
///
/// Each axis has a row of its own, so a ray permutes the axes by address. With the shared edge
/// from a to b, and c and d the third corners:
///
/// | Row | Single | Pair |
/// |---|---|---|
/// | 0 | a.x, b.x, c.x, primitive | a.x, b.x, c.x, d.x |
/// | 1 | a.y, b.y, c.y, info | a.y, b.y, c.y, d.y |
/// | 2 | a.z, b.z, c.z, 0 | a.z, b.z, c.z, d.z |
/// | 3 | | primitive and info of abc, then of abd |
///
/// A lone triangle among pairs has d = a, which no ray can hit, and repeats its primitive and info.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TriangleRecord {
    /// The triangle abc.
    pub first: StoredTriangle,
    /// The triangle abd.
    pub second: Option<StoredTriangle>,
}

impl TriangleRecord {
    /// The rows that a record takes in a leaf of pairs, or of singles.
    pub const fn rows(pairs: bool) -> u32 {
        3 + pairs as u32
    }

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

    /// Stores the record in `rows`: three of them for a single, four for a pair.
    pub fn write(&self, rows: &mut [Row]) {
        let Self { first, second } = self;
        let [a, b, c] = first.corners;
        let mut last = [first.primitive, first.info.0, 0];
        if let Some(ids) = rows.get_mut(3) {
            let other = second.as_ref().unwrap_or(first);
            *ids = [first.primitive, first.info.0, other.primitive, other.info.0];
            last = second.map_or(a, |second| second.corners[2]).to_array().map(f32::to_bits);
        }
        for axis in 0..3 {
            rows[axis] = [a[axis].to_bits(), b[axis].to_bits(), c[axis].to_bits(), last[axis]];
        }
    }

    /// Both triangles of the record that opens `rows`.
    #[inline]
    pub(super) fn halves(rows: &[Row], pairs: bool) -> [StoredTriangle; 2] {
        let corner = |lane: usize| Vec3::from([0, 1, 2].map(|i| f32::from_bits(rows[i][lane])));
        let triangle = |third: usize, primitive: u32, info: u32| StoredTriangle {
            corners: [corner(0), corner(1), corner(third)],
            primitive,
            info: PrimitiveInfo(info),
        };
        if !pairs {
            return [2, 0].map(|third| triangle(third, rows[0][3], rows[1][3]));
        }
        let ids = rows[3];
        [triangle(2, ids[0], ids[1]), triangle(3, ids[2], ids[3])]
    }
}
