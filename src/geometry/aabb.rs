//! Axis-aligned boxes.

use bytemuck::{Pod, Zeroable};
use glam::{DAffine3, Vec3};

/// An axis-aligned box, laid out as DXR's: six `f32`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Aabb {
    /// The corner with the lowest coordinates.
    pub min: Vec3,
    /// The corner with the highest coordinates.
    pub max: Vec3,
}

impl Aabb {
    /// The box that holds nothing. It is finite, since WGSL need not honour infinities.
    pub const EMPTY: Self = Self { min: Vec3::MAX, max: Vec3::MIN };

    pub(crate) const FACE_MARGIN: f32 = 3.0 * f32::EPSILON;

    /// The box between two corners.
    pub fn new(min: impl Into<Vec3>, max: impl Into<Vec3>) -> Self {
        Self { min: min.into(), max: max.into() }
    }

    /// The smallest box that holds `points`.
    pub fn of_points(points: impl IntoIterator<Item: Into<Vec3>>) -> Self {
        points
            .into_iter()
            .map(Into::<Vec3>::into)
            .map(|p| Self::new(p, p))
            .fold(Self::EMPTY, Self::union)
    }

    /// The smallest box that holds both.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// The box that both hold.
    pub(crate) fn intersection(self, other: Self) -> Self {
        let both = Self { min: self.min.max(other.min), max: self.max.min(other.max) };
        if both.is_empty() { Self::EMPTY } else { both }
    }

    /// The box around this one's corners under `transform`, to the nearest `f32`.
    pub(crate) fn transformed(self, transform: DAffine3) -> Self {
        if self.is_empty() {
            return Self::EMPTY;
        }
        let (min, max) = (self.min.as_dvec3(), self.max.as_dvec3());
        let centre = transform.transform_point3((min + max) * 0.5);
        let radius = transform.matrix3.abs() * ((max - min) * 0.5);
        Self::new((centre - radius).as_vec3(), (centre + radius).as_vec3())
    }

    /// Whether the box holds no point.
    pub fn is_empty(self) -> bool {
        self.min.cmpgt(self.max).any()
    }

    /// The lengths of the sides, or zero for an empty box.
    pub fn extent(self) -> Vec3 {
        if self.is_empty() { Vec3::ZERO } else { self.max - self.min }
    }

    /// The middle of the box.
    pub fn centre(self) -> Vec3 {
        self.min * 0.5 + self.max * 0.5
    }

    /// Half the surface area, to which the chance of meeting a random ray is proportional.
    pub fn half_area(self) -> f64 {
        let e = self.extent().as_dvec3();
        e.x * e.y + e.y * e.z + e.z * e.x
    }

    /// The box with every face moved outward by `margin`, and by the few roundings of its own
    /// coordinate that cover the error of the shader's box test.
    #[must_use]
    pub fn padded(self, margin: f32) -> Self {
        self.padded_by(Vec3::splat(margin))
    }

    /// As [`padded`](Self::padded), with a margin for each axis.
    #[inline]
    pub(crate) fn padded_by(self, margin: Vec3) -> Self {
        // The floor keeps a face at zero clear of denormals, which GPUs flush.
        let margin = |face: Vec3| face.abs() * Self::FACE_MARGIN + margin.max(Vec3::splat(1e-30));
        Self { min: self.min - margin(self.min), max: self.max + margin(self.max) }
    }
}
