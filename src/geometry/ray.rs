//! Rays and their hits, laid out as the batch tracer's buffers hold them.

use bytemuck::{Pod, Zeroable};
use glam::{DVec3, Vec3, Vec3A};

use super::RayFlags;
use crate::limits::{MAX_COORDINATE, MAX_DIRECTION, MIN_DIRECTION, MIN_OBJECT_DIRECTION};

/// The points `origin + t * direction` for t between `t_min` and `t_max`. It has the layout of
/// WGSL's `XrqRay`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Ray {
    /// Where t is zero.
    pub origin: Vec3,
    /// The start of the interval: not negative.
    pub t_min: f32,
    /// Never normalised, so t counts its lengths.
    pub direction: Vec3,
    /// The end of the interval: at least `t_min`, and possibly infinite.
    pub t_max: f32,
}

impl Ray {
    /// A ray with no end.
    pub fn new(origin: impl Into<Vec3>, direction: impl Into<Vec3>) -> Self {
        Self {
            origin: origin.into(),
            t_min: 0.0,
            direction: direction.into(),
            t_max: f32::INFINITY,
        }
    }

    /// The ray of an origin, a direction, `t_min` and `t_max`, seen from `zero`. That comes off before
    /// anything is rounded.
    #[inline]
    pub(crate) fn rounded([x, y, z, dx, dy, dz, t_min, t_max]: [f64; 8], zero: DVec3) -> Self {
        Self {
            origin: (DVec3::new(x, y, z) - zero).as_vec3(),
            t_min: t_min as f32,
            direction: DVec3::new(dx, dy, dz).as_vec3(),
            t_max: t_max as f32,
        }
    }

    /// Whether the ray can be traced: no NaN, an ordered interval, and an origin and a direction
    /// within the [`limits`](crate::limits). Any other ray misses at once.
    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        let (origin, direction) =
            (Vec3A::from(self.origin).abs(), Vec3A::from(self.direction).abs());
        (origin.cmple(Vec3A::splat(MAX_COORDINATE)) & direction.cmple(Vec3A::splat(MAX_DIRECTION)))
            .all()
            & (direction.max_element() >= MIN_DIRECTION)
            & self.origin_fits_direction()
            & (self.t_min >= 0.0)
            & (self.t_min <= self.t_max)
    }

    /// Whether the origin, measured in lengths of the direction, is a number that the shader's box
    /// test can hold.
    #[inline(always)]
    pub(crate) fn origin_fits_direction(&self) -> bool {
        let longest = |v: Vec3| f64::from(Vec3A::from(v).abs().max_element());
        // The product is mostly subnormal in `f32`, which many processors are slow at.
        longest(self.origin) * f64::from(MIN_OBJECT_DIRECTION) <= longest(self.direction)
    }
}

/// How a trace ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HitStatus {
    /// Nothing was hit.
    Miss = 0,
    /// A triangle was hit.
    Triangle = 1,
    /// A procedural primitive was hit.
    Procedural = 2,
    /// The ray, its flags or its TLAS were invalid, and nothing was searched.
    Invalid = 3,
    /// The search did not finish. The hit, if there is one, may not be the nearest.
    CutShort = 4,
}

impl HitStatus {
    pub(crate) fn of(number: u32) -> Self {
        use HitStatus::*;
        [Miss, Triangle, Procedural, Invalid].get(number as usize).copied().unwrap_or(CutShort)
    }
}

/// The result of one trace. It has the layout of WGSL's `XrqHit`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Hit {
    /// Where along the ray. If nothing was hit it is infinite or, from a shader's own `XrqHit`, the end of
    /// the interval: ask [`is_hit`](Self::is_hit).
    pub t: f32,
    /// The weight of the triangle's second vertex.
    pub u: f32,
    /// The weight of the triangle's third vertex.
    pub v: f32,
    /// The instance's position in its TLAS; `u32::MAX` if nothing was hit.
    pub instance: u32,
    /// The geometry's position in its BLAS; `u32::MAX` if nothing was hit.
    pub geometry: u32,
    /// The primitive's position in its geometry; `u32::MAX` if nothing was hit.
    pub primitive: u32,
    /// 1 if a triangle was hit on its front, else 0.
    pub front_face: u32,
    /// A [`HitStatus`] as a number; see [`Hit::status`].
    pub status: u32,
    /// The steps taken: one for each node, instance, box, and triangle or pair of triangles.
    pub iterations: u32,
}

impl Hit {
    /// The result of a ray that hit nothing.
    pub const MISS: Self = Self {
        t: f32::INFINITY,
        u: 0.0,
        v: 0.0,
        instance: u32::MAX,
        geometry: u32::MAX,
        primitive: u32::MAX,
        front_face: 0,
        status: HitStatus::Miss as u32,
        iterations: 0,
    };

    /// How the trace ended.
    pub fn status(&self) -> HitStatus {
        HitStatus::of(self.status)
    }

    /// Whether something was hit.
    pub fn is_hit(&self) -> bool {
        self.instance != u32::MAX
    }
}

/// Where a hit lies, in the coordinates of the scene's file or arrays.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HitPoint {
    /// On the triangle.
    pub position: DVec3,
    /// The unit normal of the triangle's front.
    pub normal: Vec3,
}

impl HitPoint {
    /// That of a ray that hit no triangle.
    pub const NONE: Self = Self { position: DVec3::NAN, normal: Vec3::NAN };
}

/// What a trace takes besides its ray.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceOptions {
    /// An illegal combination makes every ray invalid.
    pub flags: RayFlags,
    /// A ray meets an instance only if their masks share a bit.
    pub mask: u8,
    /// The most steps that a ray may take before it is cut short.
    pub max_iterations: Option<u32>,
}

impl Default for TraceOptions {
    fn default() -> Self {
        RayFlags::empty().into()
    }
}

impl From<RayFlags> for TraceOptions {
    fn from(flags: RayFlags) -> Self {
        Self { flags, mask: 0xFF, max_iterations: None }
    }
}
