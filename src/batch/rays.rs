//! The forms in which a raycaster takes rays, and their way into the trees' own coordinates.

use glam::DVec3;

use crate::{Aabb, Ray};

/// A ray that starts this many of the scene's radii away is brought up to it before it is rounded.
const FAR: f64 = 16.0;

/// A ray in the coordinates of the scene's file or arrays.
///
/// It is a [`Ray`], or an array of `f32` or `f64`: an origin and a direction, and perhaps `t_min` and
/// `t_max` after them. Use `f64` where coordinates are large, as in a survey.
pub trait WorldRay: Copy + Sync {
    /// Its origin, direction, `t_min` and `t_max`.
    fn numbers(self) -> [f64; 8];
}

impl WorldRay for Ray {
    fn numbers(self) -> [f64; 8] {
        let Self { origin: o, t_min, direction: d, t_max } = self;
        [o.x, o.y, o.z, d.x, d.y, d.z, t_min, t_max].numbers()
    }
}

impl<F: Into<f64> + Copy + Sync> WorldRay for [F; 8] {
    fn numbers(self) -> [f64; 8] {
        self.map(Into::into)
    }
}

impl<F: Into<f64> + Copy + Sync> WorldRay for [F; 6] {
    fn numbers(self) -> [f64; 8] {
        let [x, y, z, dx, dy, dz] = self.map(Into::into);
        [x, y, z, dx, dy, dz, 0.0, f64::INFINITY]
    }
}

/// A ball, in the world, around some of a scene.
#[derive(Clone, Copy)]
struct Ball {
    centre: DVec3,
    radius: f64,
}

impl Ball {
    /// How far along a unit direction the ball is still well ahead, and how far the line passes from its centre.
    fn approach(self, start: DVec3, way: DVec3) -> (f64, f64) {
        let to_centre = self.centre - start;
        (to_centre.dot(way) - 2.0 * self.radius, to_centre.cross(way).length())
    }
}

/// Where a scene lies in the world.
#[derive(Clone, Copy)]
pub(super) struct Site {
    origin: DVec3,
    bulk: Ball,
    strays: Option<Ball>,
}

impl Site {
    pub fn new(origin: DVec3, bulk: Aabb, strays: Option<Aabb>) -> Self {
        let ball = |bounds: Aabb| {
            let centre = bounds.centre().as_dvec3();
            // The trees round what lies far from their zero.
            let radius = 0.5 * bounds.extent().as_dvec3().length() + 1e-6 * centre.length();
            Ball {
                centre: origin + centre,
                radius: if bounds.is_empty() { f64::INFINITY } else { radius },
            }
        };
        Self { origin, bulk: ball(bulk), strays: strays.map(ball) }
    }

    /// How much of t a ray can skip, since all that it may hit is still far ahead.
    #[inline]
    pub fn lead(&self, ray: &[f64; 8]) -> f64 {
        let start = DVec3::from_slice(ray);
        if start.distance_squared(self.bulk.centre) <= (FAR * self.bulk.radius).powi(2) {
            return 0.0;
        }
        let (way, speed) = DVec3::from_slice(&ray[3..]).normalize_and_length();
        let strays = self.strays.map(|strays| (strays.approach(start, way), strays.radius));
        let strays = strays
            .filter(|&((_, aside), radius)| aside <= 2.0 * radius)
            .map_or(f64::INFINITY, |((ahead, _), _)| ahead);
        let lead = self.bulk.approach(start, way).0.min(strays) / speed;
        if lead > 0.0 && lead < f64::from(f32::MAX) && (0.0..=ray[7]).contains(&ray[6]) {
            lead
        } else {
            0.0
        }
    }

    /// The ray that the trees are to trace. Its t is less by the [`lead`](Self::lead).
    #[inline]
    pub fn local(&self, mut ray: [f64; 8]) -> Ray {
        let lead = self.lead(&ray);
        if lead > 0.0 {
            (0..3).for_each(|axis| ray[axis] = ray[3 + axis].mul_add(lead, ray[axis]));
            ray[6..].iter_mut().for_each(|end| *end = (*end - lead).max(0.0));
        }
        Ray::rounded(ray, self.origin)
    }
}

/// Why a ray is invalid. It prints as a clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum RayFault {
    #[error("the numbers seem to be in DXR's order, and must be origin, direction, t_min, t_max")]
    Order,
    #[error("it holds a NaN, or its origin or direction is infinite")]
    NotFinite,
    #[error("its direction is zero")]
    NoDirection,
    #[error("its t_min is negative, or more than its t_max")]
    Interval,
    #[error("its origin or the length of its direction is out of range")]
    Range,
    #[error("the trace's flags contradict each other")]
    Flags,
}

impl RayFault {
    /// Of a ray whose hit says that it was invalid.
    pub(super) fn of(ray: Ray) -> Self {
        let Ray { origin, t_min, direction: d, t_max } = ray;
        let reordered = Ray { origin, t_min: d.x, direction: [d.y, d.z, t_min].into(), t_max };
        if ray.is_valid() {
            Self::Flags
        } else if !(origin.is_finite() && d.is_finite()) || t_min.is_nan() || t_max.is_nan() {
            Self::NotFinite
        } else if reordered.is_valid()
            && t_min != 0.0
            && d.x <= 0.1
            && (reordered.direction.is_normalized() || d.x == 0.0)
        {
            Self::Order
        } else if d == glam::Vec3::ZERO {
            Self::NoDirection
        } else if !(0.0..=t_max).contains(&t_min) {
            Self::Interval
        } else {
            Self::Range
        }
    }
}
