//! The forms in which a raycaster takes rays.

use glam::DVec3;

use crate::Ray;

/// A ray in the coordinates of the scene's file or arrays.
///
/// It is a [`Ray`], or an array of `f32` or `f64`: an origin and a direction, and perhaps `t_min` and
/// `t_max` after them. Use `f64` where coordinates are large, as in a survey.
pub trait WorldRay: Copy + Sync {
    /// The same ray as seen from `origin`.
    fn to_local(self, origin: DVec3) -> Ray;
}

impl WorldRay for Ray {
    fn to_local(self, origin: DVec3) -> Ray {
        Self { origin: (self.origin.as_dvec3() - origin).as_vec3(), ..self }
    }
}

impl<F: Into<f64> + Copy + Sync> WorldRay for [F; 8] {
    fn to_local(self, origin: DVec3) -> Ray {
        Ray::rounded(self.map(Into::into), origin)
    }
}

impl<F: Into<f64> + Copy + Sync> WorldRay for [F; 6] {
    fn to_local(self, origin: DVec3) -> Ray {
        let [x, y, z, dx, dy, dz] = self.map(Into::into);
        Ray::rounded([x, y, z, dx, dy, dz, 0.0, f64::INFINITY], origin)
    }
}
