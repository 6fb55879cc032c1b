//! Seeded meshes, scenes and rays.

use std::f32::consts::TAU;

use xrq::glam::{Affine3A, Mat3, Quat, Vec3, vec3};

use super::job::*;
use crate::truth::reference::are_legal;
use crate::truth::world::*;

/// In the one mesh of boxes that a mixed world has.
pub const BOXES_PER_GEOMETRY: usize = 12;

pub struct Random(pub fastrand::Rng);

/// Runs `test` with each of `XRQ_SEEDS` seeds, or with one.
pub fn for_seeds(mut test: impl FnMut(&mut Random)) {
    let count = std::env::var("XRQ_SEEDS").map_or(1, |n| n.parse().expect("XRQ_SEEDS is a number"));
    for seed in 0..count {
        println!("seed {seed}");
        test(&mut Random::new(seed));
    }
}

/// Two triangles for each of `n` by `n` cells, whose corners `vertex` places.
pub fn grid(n: i32, vertex: impl Fn(i32, i32) -> Vec3) -> Vec<Triangle> {
    let cell = |(i, j)| {
        let [a, b, c, d] =
            [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)].map(|p| vertex(p.0, p.1));
        if (i + j) % 3 == 0 { [[a, b, d], [b, c, d]] } else { [[a, b, c], [a, c, d]] }
    };
    (0..n).flat_map(|j| (0..n).map(move |i| (i, j))).flat_map(cell).collect()
}

/// The closed surface of the cube from -1 to 1, with `n` by `n` cells a side, bent by `place`.
pub fn cube(n: i32, place: impl Fn(Vec3) -> Vec3) -> Vec<Triangle> {
    let side = |face: usize| {
        let sign = if face < 3 { 1.0 } else { -1.0 };
        let triangles = grid(n, |i, j| {
            let mut point = [(2 * i - n) as f32 / n as f32, (2 * j - n) as f32 / n as f32, sign];
            point.rotate_right(face % 3);
            place(point.into())
        });
        triangles.into_iter().map(move |t| if face < 3 { t } else { reversed(t) })
    };
    (0..6).flat_map(side).collect()
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.0.f32()
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    pub fn many<T>(&mut self, count: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..count).map(|_| make(self)).collect()
    }

    /// A point of the cube from -1 to 1.
    pub fn point(&mut self) -> Vec3 {
        [(); 3].map(|()| self.between(-1.0, 1.0)).into()
    }

    pub fn direction(&mut self) -> Vec3 {
        let (z, angle) = (self.between(-1.0, 1.0), self.between(0.0, TAU));
        (vec3(angle.cos(), angle.sin(), 0.0) * (1.0 - z * z).sqrt()).with_z(z)
    }

    /// A point of a triangle, clear of its edges.
    pub fn inside(&mut self, [a, b, c]: Triangle) -> Vec3 {
        let weights = self.point().abs() + 0.1;
        a + ((b - a) * weights.y + (c - a) * weights.z) / weights.element_sum()
    }

    pub fn rotation(&mut self) -> Mat3 {
        Mat3::from_quat(Quat::from_axis_angle(self.direction(), self.between(0.0, TAU)))
    }

    /// Turns, shears and maybe mirrors, stretching one direction `ratio` times as much as another.
    pub fn shear(&mut self, ratio: f32) -> Mat3 {
        let scale = vec3(ratio.sqrt(), self.pick(&[-1.0, 1.0]), ratio.sqrt().recip());
        self.rotation() * Mat3::from_diagonal(scale) * self.rotation()
    }

    /// Loose triangles of about `size`, about the cube from -1 to 1.
    pub fn soup(&mut self, count: usize, size: f32) -> Vec<Triangle> {
        self.many(count, |random| {
            let centre = random.point();
            [(); 3].map(|()| centre + random.point() * size)
        })
    }

    pub fn slivers(&mut self, count: usize, length: f32, width: f32) -> Vec<Triangle> {
        self.many(count, |random| {
            let (centre, half) = (random.point(), random.direction() * length * 0.5);
            let across = half.cross(random.direction()).normalize() * width;
            let mut corners =
                [centre - half, centre + half, centre + half * random.between(-1.0, 1.0) + across];
            corners.rotate_left(random.0.usize(..3));
            corners
        })
    }

    /// A lumpy closed surface of about unit radius, all of which is in sight of the origin.
    pub fn blob(&mut self, n: i32) -> Vec<Triangle> {
        let (wave, phase) = (self.point() * 5.0, self.between(0.0, TAU));
        cube(n, |p| p.normalize() * (1.0 + 0.1 * (p.dot(wave) + phase).sin()))
    }

    /// A ray from within `reach` of the origin toward the cube from -1 to 1.
    pub fn job(&mut self, reach: f32) -> Job {
        let origin = self.point() * reach;
        Job::new(origin, self.point() - origin)
    }

    /// Two TLASes over overlapping instances, with every kind of geometry, flag and transform.
    pub fn mixed_world(&mut self) -> World {
        let some_boxes = |random: &mut Self, flags| {
            let corners = random.many(BOXES_PER_GEOMETRY, |random| {
                let (centre, half) = (random.point(), random.point().abs() * 0.3 + 0.05);
                [centre - half, centre + half]
            });
            boxes(corners, flags)
        };
        let meshes = vec![
            (0..4).map(|flags| triangles(self.soup(30, 0.3), flags)).collect(),
            vec![triangles(self.blob(4), 0)],
            (0..3).map(|flags| triangles(self.slivers(40, 3.0, 0.06), flags)).collect(),
            (0..4).map(|flags| some_boxes(self, flags)).collect(),
            vec![triangles(self.soup(1, 1.0), OPAQUE)],
        ];
        let mut placement = |index: usize| {
            let linear = [Mat3::IDENTITY, self.rotation(), self.shear(3.0), self.shear(1.5)];
            let transform = Affine3A::from_mat3_translation(self.pick(&linear), self.point() * 1.5);
            Placement {
                mesh: Some(index % meshes.len()),
                transform: if index.is_multiple_of(6) { Affine3A::IDENTITY } else { transform },
                id: self.0.u32(..1 << 24),
                contribution: self.0.u32(..1 << 24),
                mask: self.0.u8(..) | self.pick(&[0, 0xFF]),
                flags: self.0.u32(..4) | self.pick(&[0, 0, INSTANCE_OPAQUE, INSTANCE_NON_OPAQUE]),
            }
        };
        let tlases = [14, 5].map(|count| (0..count).map(&mut placement).collect()).into();
        World { meshes, tlases }
    }

    /// Rays for [`Self::mixed_world`] with no flags, which accept every other primitive.
    pub fn plain_jobs(&mut self, count: usize) -> Vec<Job> {
        self.many(count, |random| Job { accept: ACCEPT_EVEN, ..random.job(4.0) })
    }

    /// Rays for [`Self::mixed_world`] that differ in everything, lane by lane.
    pub fn mixed_jobs(&mut self, count: usize) -> Vec<Job> {
        self.many(count, |random| {
            let flags = std::iter::repeat_with(|| random.0.u32(..0x400) & random.0.u32(..));
            let flags = { flags }.find(|&flags| are_legal(flags)).unwrap();
            let job = Job {
                tlas: random.pick(&[0, 0, 1]),
                flags,
                mask: random.0.u32(..) | random.pick(&[0, 0xFF]),
                accept: random.pick(&[ACCEPT_ALL, ACCEPT_NONE, ACCEPT_EVEN]),
                ..random.job(4.0)
            };
            let (t_min, t_max) = (random.between(0.0, 0.8), random.between(0.8, 1.5));
            job.between(random.pick(&[0.0, t_min]), random.pick(&[t_max, f32::INFINITY]))
        })
    }
}
