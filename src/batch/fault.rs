//! Why a ray is invalid.

use glam::DVec3;

use crate::Ray;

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
    /// Whether all `rays` read better as an origin, `t_min`, a direction and `t_max`. Such rays are valid,
    /// and wrong, if they all point toward +z.
    pub fn seem_in_dxr_order(rays: &[[f64; 8]]) -> bool {
        let is_unit =
            |numbers: &[f64]| (DVec3::from_slice(numbers).length_squared() - 1.0).abs() < 1e-3;
        rays.iter().all(|ray| ray[3] == rays[0][3] && is_unit(&ray[4..]))
            && rays.iter().any(|ray| !is_unit(&ray[3..]))
    }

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
