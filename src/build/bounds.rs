//! Boxes in vector registers, and their areas at a scale where `f32` suffices.

use glam::{BVec4A, Mat4, Vec3, Vec3A, Vec3Swizzles, Vec4};

use crate::Aabb;
use crate::format::TriangleRecord;

/// The lanes of a vector that hold a point.
pub(super) const XYZ: BVec4A = BVec4A::new(true, true, true, false);

/// The point in a vector whose last lane is an integer. As a float that would be a slow denormal.
#[inline]
pub(super) fn without_word(lanes: Vec4) -> Vec3A {
    Vec3A::from_vec4(Vec4::select(XYZ, lanes, Vec4::ZERO))
}

/// An [`Aabb`] for inner loops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Bounds {
    pub min: Vec3A,
    pub max: Vec3A,
}

impl Bounds {
    pub const EMPTY: Self = Self { min: Vec3A::MAX, max: Vec3A::MIN };

    #[inline]
    pub fn point(point: Vec3A) -> Self {
        Self { min: point, max: point }
    }

    #[inline]
    pub fn of_triangle([a, b, c]: [Vec3A; 3]) -> Self {
        Self { min: a.min(b).min(c), max: a.max(b).max(c) }
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.min.cmpgt(self.max).any()
    }

    #[inline]
    pub fn extent(self) -> Vec3A {
        self.max - self.min
    }

    /// How far the boxes of a record with these bounds must extend past it.
    #[inline]
    pub fn margins(self) -> Vec3 {
        TriangleRecord::margins(self.extent().into())
    }

    #[inline]
    pub fn padded(self, margin: f32) -> Self {
        Aabb::from(self).padded(margin).into()
    }

    #[inline]
    pub fn padded_by(self, margins: Vec3) -> Self {
        Aabb::from(self).padded_by(margins).into()
    }

    /// Half the surface area of a box that is not empty, right at any size.
    #[inline]
    pub fn area(self) -> f64 {
        let e = self.extent().as_dvec3();
        e.x * (e.y + e.z) + e.y * e.z
    }
}

impl From<Aabb> for Bounds {
    #[inline]
    fn from(Aabb { min, max }: Aabb) -> Self {
        Self { min: min.into(), max: max.into() }
    }
}

impl From<Bounds> for Aabb {
    #[inline]
    fn from(bounds: Bounds) -> Self {
        Self::new(bounds.min, bounds.max)
    }
}

/// Measures areas relative to an enclosing box, so that they neither overflow nor underflow.
#[derive(Clone, Copy)]
pub(super) struct Scale(Vec3A);

impl Scale {
    /// The enclosing box's longest side becomes this long. Its area times any count is then finite,
    /// and a box 2^100 times smaller still has an area.
    const SIDE: f32 = (1u64 << 40) as f32;

    pub fn within(bounds: Bounds) -> Self {
        Self(Vec3A::splat((Self::SIDE / bounds.extent().max_element()).min(f32::MAX)))
    }

    /// Half the surface area.
    #[inline]
    pub fn area(self, bounds: Bounds) -> f32 {
        let extent = bounds.extent() * self.0;
        extent.dot(extent.yzx())
    }

    /// Half the surface areas of four boxes. An empty box's is not finite.
    #[inline]
    pub fn areas(self, boxes: &[Bounds; 4]) -> Vec4 {
        let extent = |i: usize| bytemuck::cast(boxes[i].extent() * self.0);
        let e = Mat4::from_cols(extent(0), extent(1), extent(2), extent(3)).transpose();
        e.x_axis * (e.y_axis + e.z_axis) + e.y_axis * e.z_axis
    }
}
