//! Closed meshes for the edge sweep. From anywhere within a quarter of the origin, all of a mesh is
//! in plain view, so every ray from there crosses it exactly once.

use std::f32::consts::TAU;

use glam::{Affine3A, Quat, Vec3, vec3};

/// Cells along each side of a cube's face.
const CELLS: i32 = 8;

pub(super) struct Solid {
    pub name: &'static str,
    pub triangles: Vec<[Vec3; 3]>,
    /// Applied to the vertices before building.
    pub baked: Affine3A,
    /// The instance's transform.
    pub placed: Affine3A,
    /// Whether each triangle is a geometry of its own, so that no two are stored as a pair.
    pub is_unpaired: bool,
}

pub(super) fn solids() -> [Solid; 12] {
    let solid = |name, triangles| Solid {
        name,
        triangles,
        baked: Affine3A::IDENTITY,
        placed: Affine3A::IDENTITY,
        is_unpaired: false,
    };
    let sphere = || cube(Vec3::normalize);
    let bumpy = || cube(|p| p.normalize() * (1.0 + 0.1 * (5.0 * p.x + 3.0 * p.y * p.z).sin()));
    // The lower half of a sphere is pulled far away, leaving a belt of huge thin triangles.
    let capsule = || cube(|p| p.normalize() - Vec3::Y * if p.y < 0.0 { 4096.0 } else { 0.0 });
    let scale = |power| Affine3A::from_scale(Vec3::splat(2f32.powi(power) * 1.1));
    let far = Affine3A::from_translation(vec3(5000.3, -7000.7, 3000.1));
    let turn = Affine3A::from_quat(Quat::from_axis_angle(vec3(1., 2., 3.).normalize(), 0.7));
    let stretch = Affine3A::from_scale(vec3(3.0, -0.7, 1.3));
    [
        solid("cube", cube(|p| p)),
        Solid { is_unpaired: true, ..solid("unpaired cube", mixed(cube(|p| p))) },
        solid("sphere", sphere()),
        Solid { is_unpaired: true, ..solid("unpaired bumpy sphere", bumpy()) },
        solid("bumpy sphere of mixed winding", mixed(bumpy())),
        Solid { baked: turn, ..solid("double cone", mixed(double_cone())) },
        solid("capsule", capsule()),
        Solid { baked: turn, ..solid("slanted capsule", mixed(capsule())) },
        Solid { baked: scale(-20), ..solid("tiny sphere", bumpy()) },
        Solid { baked: scale(20) * turn, ..solid("huge cube", cube(|p| p)) },
        Solid { baked: far, ..solid("far sphere", sphere()) },
        Solid { placed: far * turn * stretch, ..solid("far, turned instance", mixed(bumpy())) },
    ]
}

/// The faces of the cube from -1 to 1 as grids, with each vertex moved by `shape`.
pub(super) fn cube(shape: impl Fn(Vec3) -> Vec3) -> Vec<[Vec3; 3]> {
    let mut triangles = Vec::new();
    for (axis, side) in (0..3).flat_map(|axis| [(axis, -1), (axis, 1)]) {
        for cell in 0..CELLS * CELLS {
            let [a, b, c, d] = [(0, 0), (1, 0), (1, 1), (0, 1)].map(|(i, j)| {
                let (u, v) = (2 * (cell % CELLS + i) - CELLS, 2 * (cell / CELLS + j) - CELLS);
                let mut corner = [side * CELLS, side * u, v];
                corner.rotate_right(axis);
                shape(Vec3::from(corner.map(|x| x as f32)) / CELLS as f32)
            });
            triangles.extend([[a, b, c], [a, c, d]]);
        }
    }
    triangles
}

/// Two fans, each of many thin triangles around one vertex.
fn double_cone() -> Vec<[Vec3; 3]> {
    const SIDES: u32 = 61;
    let rim = |i: u32| Vec3::X.rotate_y((i % SIDES) as f32 * TAU / SIDES as f32);
    let sides = |i| [[rim(i), rim(i + 1), Vec3::Y * 3.0], [rim(i + 1), rim(i), Vec3::NEG_Y]];
    (0..SIDES).flat_map(sides).collect()
}

/// Turns some triangles over, and starts each at another corner.
fn mixed(mut triangles: Vec<[Vec3; 3]>) -> Vec<[Vec3; 3]> {
    for (index, triangle) in triangles.iter_mut().enumerate() {
        triangle.rotate_left(index % 3);
        if index % 7 < 3 {
            triangle.reverse();
        }
    }
    triangles
}
