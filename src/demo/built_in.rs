//! A generated scene for demos: a knot in a ruined rotunda, among alpha-tested palms.

use std::f32::consts::{PI, TAU};

use glam::{Affine3A, Quat, Vec2, Vec3, vec2, vec3};

use crate::model::{AlphaImage, AlphaMask, Camera, Mesh, Model, Part, Placement, Wrap};

impl Model {
    /// The scene that the examples show when given no file.
    pub fn built_in() -> Self {
        let camera = Camera {
            fov_degrees: 36.0,
            ..Camera::looking(vec3(5.8, 4.6, 16.2), vec3(0.0, 1.9, 0.0))
        };
        let mut model =
            Self { images: vec![frond_image()], camera: Some(camera), ..Self::default() };
        let mut place = |parts: Vec<Part>, transforms: Vec<Affine3A>| {
            let mesh = model.meshes.len();
            model.meshes.push(Mesh { parts });
            model
                .placements
                .extend(transforms.into_iter().map(|transform| Placement { mesh, transform }));
        };
        let turn = |twelfths: i32| Affine3A::from_rotation_y(twelfths as f32 * TAU / 12.0);
        let stand = |x: f32, y: f32, z: f32, scale: f32| {
            Affine3A::from_scale_rotation_translation(
                Vec3::splat(scale),
                Quat::from_rotation_y(x * z),
                vec3(x, y, z),
            )
        };
        let rim = Affine3A::from_translation(vec3(4.0, 0.75, 0.0));

        let ground = sheet([1, 1], |at| vec3(at.x - 0.5, 0.0, at.y - 0.5) * 400.0);
        let steps = [
            [5.9, 0.0],
            [5.9, 0.25],
            [5.4, 0.25],
            [5.4, 0.5],
            [4.9, 0.5],
            [4.9, 0.75],
            [1.2, 0.75],
        ];
        let pedestal =
            [[1.2, 0.95], [0.9, 1.0], [0.75, 1.2], [0.75, 1.4], [1.0, 1.5], [1.0, 1.6], [0.0, 1.6]];
        place(
            vec![ground, lathe(&[steps, pedestal].concat(), 128, 1.0), knot()],
            vec![Affine3A::IDENTITY],
        );
        place(column(3.6), (-1..=6).map(|i| turn(i) * rim).collect());
        place(column(0.9), [7, 10].map(|i| turn(i) * rim).to_vec());
        place(lintel(), (0..6).map(turn).collect());
        let balls = [
            (3.0, 6.4, 0.6),
            (4.1, 6.0, 0.3),
            (-4.6, 5.2, 0.8),
            (-3.2, 6.1, 0.35),
            (6.6, 2.0, 0.5),
        ];
        place(vec![ball()], balls.map(|(x, z, radius)| stand(x, radius, z, radius)).to_vec());
        let palms = [
            (-8.0, 1.5, 1.0),
            (-10.5, -4.0, 1.25),
            (7.2, -3.0, 1.15),
            (4.5, -10.0, 1.3),
            (-6.0, -11.0, 1.1),
        ];
        place(palm(), palms.map(|(x, z, scale)| stand(x, 0.0, z, scale)).to_vec());
        model
    }
}

/// The points of a grid over the unit square, row by row.
fn grid([across, down]: [u32; 2]) -> impl Iterator<Item = Vec2> {
    (0..=down).flat_map(move |y| {
        (0..=across).map(move |x| vec2(x as f32 / across as f32, y as f32 / down as f32))
    })
}

/// A grid of quads, bent into shape by `position`.
fn sheet(cells: [u32; 2], position: impl Fn(Vec2) -> Vec3) -> Part {
    let row = cells[0] + 1;
    let corners = (0..cells[1]).flat_map(|y| (0..cells[0]).map(move |x| y * row + x));
    let triangles = corners.flat_map(|i| [[i, i + row, i + 1], [i + 1, i + row, i + row + 1]]);
    let positions = Vec::from_iter(grid(cells).map(position));
    // At a pole, one triangle of each quad has no area.
    let has_area = |triangle: &[u32; 3]| {
        let [a, b, c] = triangle.map(|corner| positions[corner as usize]);
        a != b && b != c && c != a
    };
    let triangles = triangles.filter(has_area).collect();
    Part::new(positions, triangles)
}

/// The point at `turns` around the y axis. Whole turns give the same bits, which closes seams.
fn around(turns: f32, radius: f32, height: f32) -> Vec3 {
    let (sin, cos) = (turns.fract() * TAU).sin_cos();
    vec3(radius * cos, height, -radius * sin)
}

/// A profile of radii and heights, swept around the y axis.
fn lathe(profile: &[[f32; 2]], segments: u32, turns: f32) -> Part {
    let spans = profile.len() as u32 - 1;
    sheet([segments, spans], |at| {
        let [radius, height] = profile[(at.y * spans as f32).round() as usize];
        around(at.x * turns, radius, height)
    })
}

fn ball() -> Part {
    sheet([128, 64], |at| around(at.x, (at.y * PI).sin().max(0.0), (at.y * PI).cos()))
}

fn column(height: f32) -> Vec<Part> {
    let shaft = sheet([96, 4], |at| {
        let flute = 0.035 * (at.x.fract() * 16.0 * PI).sin().abs();
        around(at.x, 0.34 - 0.015 * at.y * height - flute, at.y * height)
    });
    let base = [[0.5, 0.0], [0.5, 0.1], [0.42, 0.12], [0.45, 0.18], [0.42, 0.24], [0.0, 0.26]];
    let capital =
        [[0.0, -0.3], [0.32, -0.3], [0.34, -0.22], [0.46, -0.12], [0.46, 0.0], [0.0, 0.0]];
    vec![shaft, lathe(&base, 48, 1.0), lathe(&capital.map(|[r, y]| [r, y + height]), 48, 1.0)]
}

fn lintel() -> Vec<Part> {
    let corners = [[3.6, 4.35], [4.4, 4.35], [4.4, 4.85], [3.6, 4.85], [3.6, 4.35]];
    let turns = 0.0825;
    let end =
        |turns: f32| sheet([1, 1], move |at| around(turns, 3.6 + 0.8 * at.x, 4.35 + 0.5 * at.y));
    vec![lathe(&corners, 12, turns), end(0.0), end(turns)]
}

/// A tube around a (2, 5) torus knot.
fn knot() -> Part {
    let curve = |t: f32| {
        let radius = 1.0 + 0.4 * (5.0 * t).cos();
        vec3(radius * (2.0 * t).sin(), 3.0 + radius * (2.0 * t).cos(), 0.5 * (5.0 * t).sin())
    };
    sheet([640, 40], |at| {
        let t = at.x.fract() * TAU;
        let side = (curve(t + 0.01) - curve(t - 0.01)).normalize();
        let out = side.cross(Vec3::Z).normalize();
        let ring = around(at.y, 0.24, 0.0);
        curve(t) + out * ring.x + side.cross(out) * ring.z
    })
}

fn palm() -> Vec<Part> {
    let spine = |y: f32| vec3(0.7 * y * y, 4.6 * y, 0.0);
    let trunk = sheet([20, 72], |at| {
        spine(at.y) + around(at.x, 0.2 - 0.09 * at.y + 0.03 * (at.y * 18.0).fract(), 0.0)
    });
    let fronds = (0..16).map(|i| {
        let (turns, rise) = (i as f32 * 0.382, 0.3 + i as f32 * 0.16);
        let cells = [2, 10];
        let frond = sheet(cells, |at| {
            let height = rise * at.y - 1.6 * at.y * at.y - 0.5 * (at.x - 0.5).abs();
            spine(1.0)
                + around(turns, 2.3 * at.y, height + 0.2)
                + around(turns + 0.25, at.x - 0.5, 0.0)
        });
        let vertices = grid(cells).map(|uv| (uv, 1.0)).collect();
        let mask = AlphaMask {
            image: Some(0),
            vertices,
            cutoff: 0.5,
            wrap: [Wrap::Clamp; 2],
            nearest: false,
        };
        Part { mask: Some(mask), ..frond }
    });
    fronds.chain([trunk]).collect()
}

/// A rib down the middle, with leaflets slanting off it.
fn frond_image() -> AlphaImage {
    let texel = |at: Vec2| {
        let (out, along) = ((at.x - 0.5).abs() * 2.0, at.y);
        let width = (along * PI).sin().max(0.0).sqrt();
        let leaflet = (((along - 0.12 * out) * 20.0).rem_euclid(1.0) - 0.5).abs()
            < 0.4 * (1.0 - (out / width).powi(2));
        u8::from(out < 0.04 || leaflet) * 255
    };
    AlphaImage { width: 128, height: 512, texels: grid([127, 511]).map(texel).collect() }
}
