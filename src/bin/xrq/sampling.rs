//! The random directions of `shaders/helpers/film.wgsl`, on the host.

use xrq::glam::{Vec2, Vec3};

pub fn random_pair(rng: &mut fastrand::Rng) -> Vec2 {
    Vec2::new(rng.f32(), rng.f32())
}

pub fn sphere_direction(random: Vec2) -> Vec3 {
    let height = 1.0 - 2.0 * random.x;
    (Vec2::from_angle(std::f32::consts::TAU * random.y) * (1.0 - height * height).sqrt())
        .extend(height)
}

pub fn cosine_direction(normal: Vec3, random: Vec2) -> Vec3 {
    (normal + 0.9999 * sphere_direction(random)).normalize()
}
