//! The spawn points of `shaders/helpers/surface.wgsl`, on the host.

use glam::{DMat3, DVec3, Vec3, Vec4};

use super::Candidate;

/// The shader's triangle test turns to exact arithmetic once its edge functions cancel by this
/// factor, which therefore bounds its error on slivers.
pub(crate) const MOST_CANCELLATION: f32 = 256.0;

/// A point on a triangle, from which further rays can start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Surface {
    /// The point in world space.
    pub position: Vec3,
    /// How far along the normal, either way, the true surface may be from `position`.
    pub offset: f32,
    /// The unit normal in world space, on the side from which the ray came.
    pub normal: Vec3,
}

impl Surface {
    /// Where to start a ray that leaves along `direction`, so that it does not hit this surface.
    pub fn spawn_point(&self, direction: Vec3) -> Vec3 {
        self.position + self.normal * self.offset.copysign(self.normal.dot(direction))
    }
}

impl Candidate<'_> {
    /// The point that was hit, for a triangle.
    pub fn surface(&self) -> Surface {
        let linear = |rows: [[f32; 4]; 3]| {
            let [x, y, z] = rows.map(|row| Vec4::from(row).truncate().as_dvec3());
            DMat3::from_cols(x, y, z).transpose()
        };
        let (to_world, to_object) =
            (linear(self.instance.to_world), linear(self.instance.to_object));
        let translation = DVec3::from(self.instance.to_world.map(|row| f64::from(row[3])));
        let [a, b, c] = self.object_positions.map(|corner| corner.as_dvec3());
        let point = a + (b - a) * f64::from(self.hit.u) + (c - a) * f64::from(self.hit.v);
        let position = to_world * point + translation;

        let area = (b - a).cross(c - a);
        let side = -area.dot(self.object_ray.direction.as_dvec3()).signum();
        let object_normal = area.normalize_or_zero() * side;
        let gradient = to_object.transpose() * object_normal;
        let normal = gradient.normalize_or_zero();

        let size = (b - a).abs().max((c - a).abs()).max_element();
        let thinness = (size * size / area.abs().max_element()).min(MOST_CANCELLATION.into());
        let reach = to_object.abs() * (to_world.abs() * point.abs());
        let object_error = size * (3.0 + thinness) + object_normal.abs().dot(reach) * 3.0;
        let error = object_error / gradient.length() + normal.abs().dot(position.abs());
        let offset = (error * 2f64.powi(-22)) as f32;
        Surface { position: position.as_vec3(), offset, normal: normal.as_vec3() }
    }
}
