//! The way from the world into the trees' own coordinates.

use glam::DVec3;

use crate::{Aabb, Ray};

/// A ray that starts this many of the scene's radii away is brought up to it before it is rounded.
const FAR: f64 = 16.0;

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
    pub origin: DVec3,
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

    /// Whether something within `reach` of `point` is so far out that rays from there may have a lead.
    #[inline]
    fn is_far(&self, point: DVec3, reach: f64) -> bool {
        point.distance_squared(self.bulk.centre) > (FAR * self.bulk.radius - reach).max(0.0).powi(2)
    }

    /// How much of t a ray can skip, since all that it may hit is still far ahead.
    #[inline]
    pub fn lead(&self, ray: &[f64; 8]) -> f64 {
        let start = DVec3::from_slice(ray);
        if !self.is_far(start, 0.0) {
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

    /// Gives each of the `world` rays its [`local`](Self::local) one, and says whether any starts far away, or within
    /// `reach` of that.
    pub fn localise(&self, world: &[[f64; 8]], reach: f64, local: &mut [Ray]) -> bool {
        let mut are_far = false;
        for (local, ray) in local.iter_mut().zip(world) {
            *local = Ray::rounded(*ray, self.origin);
            are_far |= self.is_far(DVec3::from_slice(ray), reach);
        }
        if are_far {
            local.iter_mut().zip(world).for_each(|(local, &ray)| *local = self.local(ray));
        }
        are_far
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
