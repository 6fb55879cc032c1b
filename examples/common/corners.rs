//! A model's triangles with normals and texture coordinates, as a renderer's vertex buffer holds them.

use std::collections::HashMap;
use std::ops::Range;

use xrq::glam::{Vec3, Vec3Swizzles};
use xrq::model::{Model, Part};

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Corner {
    position: Vec3,
    u: f32,
    normal: Vec3,
    v: f32,
}

/// Three corners for each triangle.
pub struct Corners {
    pub all: Vec<Corner>,
    /// Those of each part of each mesh.
    pub parts: Vec<Vec<Range<u32>>>,
}

impl Corners {
    /// Where the file has no normals, faces that meet at less than `crease` radians are shaded as one smooth surface.
    pub fn of(model: &Model, crease: f32) -> Self {
        let mut all = Vec::new();
        let mut add = |part: &Part| {
            let first = all.len() as u32;
            all.extend(corners(part, crease.cos()));
            first..all.len() as u32
        };
        let parts =
            model.meshes.iter().map(|mesh| mesh.parts.iter().map(&mut add).collect()).collect();
        Self { all, parts }
    }
}

fn corners(part: &Part, least_cosine: f32) -> Vec<Corner> {
    let position = |index: u32| part.positions[index as usize];
    let key = |index| (position(index) + 0.0).to_array().map(f32::to_bits);
    let faces = part.triangles.iter().map(|&triangle| {
        let [a, b, c] = triangle.map(position);
        (triangle, (b - a).cross(c - a).normalize_or_zero())
    });
    let shading = part.shading.clone().unwrap_or_default();
    let mut around = HashMap::<_, Vec<Vec3>>::new();
    for (triangle, face) in faces.clone() {
        triangle.into_iter().for_each(|index| around.entry(key(index)).or_default().push(face));
    }
    let corner = |index: u32, face: Vec3| {
        let alike = around[&key(index)].iter().filter(|other| other.dot(face) >= least_cosine);
        let normal =
            shading.normals.get(index as usize).copied().filter(|&normal| normal != Vec3::ZERO);
        let (position, normal) =
            (position(index), normal.unwrap_or_else(|| alike.sum::<Vec3>().normalize_or(face)));
        let projected = [position.zy(), position.xz(), position.xy()][face.abs().max_position()];
        let uv = shading.uvs.get(index as usize).copied().unwrap_or(projected);
        let uv = part.mask.as_ref().map_or(uv, |mask| mask.vertices[index as usize].0);
        Corner { position, u: uv.x, normal, v: uv.y }
    };
    faces.flat_map(|(triangle, face)| triangle.map(|index| corner(index, face))).collect()
}
