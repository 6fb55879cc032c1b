//! A pinhole camera, and the scale and lighting that suit its view.

use bytemuck::{Pod, Zeroable};
use glam::{Vec2, Vec3};

use crate::cpu::Tracer;
use crate::{Aabb, Ray, TraceOptions};

/// The axis that points up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is its axis")]
pub enum Up {
    X,
    #[default]
    Y,
    Z,
}

impl Up {
    /// The unit vectors to the right, up and toward the usual viewer.
    pub fn axes(self) -> [Vec3; 3] {
        match self {
            Self::X => [Vec3::Z, Vec3::X, Vec3::Y],
            Self::Y => [Vec3::X, Vec3::Y, Vec3::Z],
            Self::Z => [Vec3::X, Vec3::Z, -Vec3::Y],
        }
    }
}

/// A pinhole camera.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Camera {
    /// Where it stands.
    pub eye: Vec3,
    /// The direction in which it looks, of any length.
    pub forward: Vec3,
    /// Roughly the direction of the picture's top.
    pub up: Vec3,
    /// The vertical field of view.
    pub fov_degrees: f32,
}

impl Camera {
    /// A camera with y up and a field of view of 40 degrees.
    pub fn looking(eye: impl Into<Vec3>, target: impl Into<Vec3>) -> Self {
        let (eye, target) = (eye.into(), target.into());
        Self { eye, forward: target - eye, up: Vec3::Y, fov_degrees: 40.0 }
    }

    /// A camera that sees all of `bounds` in any picture that is no taller than wide, with y up.
    pub fn framing(bounds: Aabb) -> Self {
        Self::fitting(bounds, Up::Y, 40.0, 1.0)
    }

    /// A camera at the front right and above, that just sees all of `bounds` in a picture whose width is
    /// `aspect` times its height.
    pub fn fitting(bounds: Aabb, up: Up, fov_degrees: f32, aspect: f32) -> Self {
        let [right, up, front] = up.axes();
        let back = (0.45 * right + 0.35 * up + front).normalize();
        let camera = Self { eye: bounds.centre(), forward: -back, up, fov_degrees };
        let [right, up, _] = camera.axes();
        let half = if bounds.is_empty() { Vec3::ONE } else { bounds.extent() * 0.5 };
        let slope = 0.92 * (fov_degrees.to_radians() * 0.5).tan();
        // How far back each side of the view must start to clear the box.
        let sides = [right / aspect, -right / aspect, up, -up]
            .map(|side| (back + side / slope).abs().dot(half));
        Self { eye: camera.eye + back * sides.into_iter().fold(0.0, f32::max), ..camera }
    }

    /// The unit vectors to the right, up and forward.
    pub fn axes(&self) -> [Vec3; 3] {
        let forward = self.forward.as_dvec3().normalize().as_vec3();
        let right = forward
            .cross(self.up)
            .try_normalize()
            .unwrap_or_else(|| forward.any_orthonormal_vector());
        [right, right.cross(forward), forward]
    }

    /// The direction through the picture's top left corner, and its change for each pixel across
    /// and down.
    pub fn pixel_axes(&self, size: [u32; 2]) -> [Vec3; 3] {
        let [right, up, forward] = self.axes();
        let [width, height] = size.map(|side| side as f32);
        let pixel = 2.0 * (self.fov_degrees.to_radians() * 0.5).tan() / height;
        [forward + (up * height - right * width) * (pixel * 0.5), right * pixel, -up * pixel]
    }

    /// A function from a point of a picture of `size`, in pixels from its top left, to its ray.
    pub fn rays(&self, size: [u32; 2]) -> impl Fn(Vec2) -> Ray + use<> {
        let (eye, [corner, across, down]) = (self.eye, self.pixel_axes(size));
        move |at| Ray::new(eye, (corner + across * at.x + down * at.y).normalize())
    }

    /// The median distance to what the camera sees, or 1 if it sees nothing.
    pub fn focus_distance(&self, tracer: &Tracer<'_>) -> f32 {
        let ray = self.rays([32, 32]);
        let hits = (0..32 * 32).map(|i| {
            tracer.trace(ray(Vec2::new((i % 32) as f32, (i / 32) as f32)), TraceOptions::default())
        });
        let mut distances: Vec<_> = hits.filter(|hit| hit.is_hit()).map(|hit| hit.t).collect();
        distances.sort_unstable_by(f32::total_cmp);
        distances.get(distances.len() / 2).copied().unwrap_or(1.0)
    }

    /// A good place for a light, above the camera and to one side. Nothing lies between it and the camera, so
    /// indoors it stays in the room.
    pub fn key_light(&self, tracer: &Tracer<'_>) -> Vec3 {
        let [right, up, forward] = self.axes();
        let distance = self.focus_distance(tracer);
        let places = [(-1.2, 1.0), (1.2, 1.0), (-1.2, 0.3), (1.2, 0.3)].map(|(side, height)| {
            let offset = (right * side + up * height + forward * 0.35) * distance;
            offset
                * (tracer.trace(Ray::new(self.eye, offset), TraceOptions::default()).t * 0.7)
                    .min(1.0)
        });
        // A later place must be clearly freer to win.
        let freest =
            places.into_iter().reduce(|a, b| if b.length() > a.length() * 1.3 { b } else { a });
        self.eye + freest.unwrap_or_default()
    }
}
