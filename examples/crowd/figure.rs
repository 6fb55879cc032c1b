//! A figure made of capsules, whose vertices know their limb.

use std::f32::consts::{PI, TAU};

use xrq::glam::{Quat, Vec3, vec3};

/// Laid out as `Vertex` in skin.wgsl.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Vertex {
    position: Vec3,
    /// 0 is the body, 1 and 2 are the legs, and 3 and 4 the arms.
    limb: u32,
}

impl xrq::Vertex for Vertex {
    const FORMAT: xrq::VertexFormat = xrq::VertexFormat::Float32x3;
    const OFFSET_BYTES: usize = std::mem::offset_of!(Self, position);
}

const RINGS: u32 = 24;
const SIDES: u32 = 14;

/// The vertices at rest, and the triangles.
pub fn figure() -> (Vec<Vertex>, Vec<[u32; 3]>) {
    let mut capsules = vec![
        (0, vec3(0.0, 0.98, 0.0), vec3(0.0, 1.34, 0.0), 0.17),
        (0, vec3(0.0, 1.64, 0.0), vec3(0.0, 1.68, 0.01), 0.12),
    ];
    for (limb, side) in [(1, -1.0), (2, 1.0)] {
        capsules.push((limb, vec3(0.1 * side, 0.08, 0.0), vec3(0.09 * side, 0.9, 0.0), 0.08));
        capsules.push((limb + 2, vec3(0.26 * side, 0.84, 0.0), vec3(0.21 * side, 1.4, 0.0), 0.055));
    }
    let (mut vertices, mut triangles) = (Vec::new(), Vec::new());
    for (limb, from, to, radius) in capsules {
        let first = vertices.len() as u32;
        for (ring, side) in (0..=RINGS).flat_map(|ring| (0..SIDES).map(move |side| (ring, side))) {
            // A quarter of the rings make each cap.
            let along = ring as f32 / RINGS as f32;
            let shaft = (2.0 * along - 0.5).clamp(0.0, 1.0);
            let (sin, cos) = ((2.0 * along - shaft) * PI).sin_cos();
            let out =
                Quat::from_rotation_y(side as f32 / SIDES as f32 * TAU) * vec3(sin, -cos, 0.0);
            vertices.push(Vertex { position: from.lerp(to, shaft) + out * radius, limb });
            let [a, b] = [side, (side + 1) % SIDES].map(|side| first + ring * SIDES + side);
            triangles.extend(
                [[a, b, a + SIDES], [b, b + SIDES, a + SIDES]].into_iter().filter(|_| ring < RINGS),
            );
        }
    }
    (vertices, triangles)
}
