//! Queries about points and regions, and their answers.

use bytemuck::{Pod, Zeroable};
use glam::{Vec2, Vec3};

use super::{Aabb, HitStatus};

/// The first of the rays that vote on whether a point is inside. Its rotations are about at right angles to it, and
/// no common face lies along any of them.
pub(crate) const VOTING_DIRECTION: Vec3 = Vec3::new(0.8411, 0.4523, -0.2941);

/// What a query about a point takes besides the point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PointOptions {
    /// How far from the point to look. It is not negative, and by default infinite.
    pub radius: f32,
    /// An instance counts only if its mask shares a bit with this.
    pub mask: u8,
    /// Whether the distance is negative for a point that is inside.
    pub is_signed: bool,
}

impl Default for PointOptions {
    fn default() -> Self {
        Self { radius: f32::INFINITY, mask: 0xff, is_signed: false }
    }
}

/// The point of a scene that is nearest to some point. It has the layout of WGSL's `XrqClosestPoint`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct ClosestPoint {
    /// In the world.
    pub position: Vec3,
    /// How far away it is. If nothing was found it is infinite, and if the query was invalid NaN. From a
    /// shader's own `XrqClosestPoint` it is the radius in both cases: ask [`is_found`](Self::is_found).
    pub distance: f32,
    /// The unit normal of the triangle's front, in the world.
    pub normal: Vec3,
    /// A [`HitStatus`] as a number; see [`ClosestPoint::status`].
    pub status: u32,
    /// The weights of the triangle's second and third vertices.
    pub uv: Vec2,
    /// The instance's position in its TLAS; `u32::MAX` if nothing was found.
    pub instance: u32,
    /// The geometry's position in its BLAS; `u32::MAX` if nothing was found.
    pub geometry: u32,
    /// The primitive's position in its geometry; `u32::MAX` if nothing was found.
    pub primitive: u32,
    /// The instance's id.
    pub instance_id: u32,
    /// The value that the geometry was built with.
    pub user_data: u32,
    /// The steps taken.
    pub iterations: u32,
}

impl ClosestPoint {
    /// The result of a search that found nothing.
    pub const NONE: Self = Self {
        position: Vec3::ZERO,
        distance: f32::INFINITY,
        normal: Vec3::ZERO,
        status: HitStatus::Miss as u32,
        uv: Vec2::ZERO,
        instance: u32::MAX,
        geometry: u32::MAX,
        primitive: u32::MAX,
        instance_id: 0,
        user_data: 0,
        iterations: 0,
    };

    /// How the search ended.
    pub fn status(&self) -> HitStatus {
        HitStatus::of(self.status)
    }

    /// Whether something was found.
    pub fn is_found(&self) -> bool {
        self.instance != u32::MAX
    }
}

/// A solid part of the world, which holds its own surface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Region {
    /// A box along the axes. Its sides may be infinite.
    Box(Aabb),
    /// All within a radius of a centre.
    Sphere(Vec3, f32),
}
