//! Generated scenes whose hits are known without tracing, small and at full size.

use std::time::Instant;

use fastrand::Rng;
use xrq::glam::{Affine3A, Mat3, Vec3, vec3};
use xrq::{Blas, BuildOptions, Hit, HitStatus, Instance, Ray, Scene, TlasHandle, Triangles};

use crate::rig::*;

#[test]
fn generated_scenes_trace_as_calculated() {
    terrain(100, 5000);
    crowd(50, 5000);
}

#[test]
#[ignore = "it needs a GPU that can bind a gigabyte"]
fn large_scenes() {
    terrain(2237, 2_000_000);
    crowd(1000, 2_000_000);
}

/// A steep ray that reaches `point` at t = 8. Its numbers are short, so none is rounded.
fn onto(rng: &mut Rng, point: Vec3) -> Ray {
    let direction = vec3(rng.i32(-2..=2) as f32 / 8.0, rng.i32(-2..=2) as f32 / 8.0, -1.0);
    Ray::new(point - direction * 8.0, direction)
}

/// The hit of such a ray, a quarter and half of the way along a triangle's edges.
fn hit(instance: u32, primitive: u32) -> Hit {
    let status = HitStatus::Triangle as u32;
    Hit { t: 8.0, u: 0.25, v: 0.5, instance, geometry: 0, primitive, status, ..Hit::MISS }
}

fn aim([a, b, c]: [Vec3; 3]) -> Vec3 {
    a + (b - a) * 0.25 + (c - a) * 0.5
}

fn check(scene: &mut Scene, tlas: TlasHandle, rays: &[Ray], expected: &[Hit]) {
    let hits = on_gpu(scene, tlas, rays);
    assert_same(&hits, expected);
    assert_same(&on_cpu(scene, tlas, rays), expected);
    for (hit, expected) in hits.iter().zip(expected) {
        let error = (hit.u - expected.u).abs().max((hit.v - expected.v).abs());
        assert!(error < 1e-3 && hit.iterations < 200, "{hit:?}");
    }
    println!("{} rays are right in a scene of {} bytes", rays.len(), scene.size_bytes());
}

/// Rough ground of `side` by `side` cells, too gentle to hide any of itself from a steep ray.
fn terrain(side: u32, ray_count: usize) {
    let rng = &mut Rng::with_seed(1);
    let row = side + 1;
    let positions: Vec<_> = (0..row * row)
        .map(|i| vec3((i % row) as f32, (i / row) as f32, rng.u32(..8) as f32 / 8.0))
        .collect();
    let corners = (0..side * side).map(|cell| cell / side * row + cell % side);
    let triangles: Vec<_> =
        corners.flat_map(|i| [[i, i + 1, i + row], [i + 1, i + row + 1, i + row]]).collect();
    let start = Instant::now();
    let mesh = Triangles::indexed(&positions, &triangles).opaque();
    let (mut scene, tlas) = scene_of(&Blas::build(&[mesh], &BuildOptions::default()).unwrap());
    println!("{} triangles were built in {:.2?}", triangles.len(), start.elapsed());

    let last = triangles.len() - 1;
    let (rays, expected): (Vec<_>, Vec<_>) = (0..ray_count)
        .map(|n| {
            let primitive = [0, last].get(n).copied().unwrap_or_else(|| rng.usize(..=last));
            let point = aim(triangles[primitive].map(|i| positions[i as usize]));
            (onto(rng, point), hit(0, primitive as u32))
        })
        .unzip();
    check(&mut scene, tlas, &rays, &expected);
}

/// A grid of `side` by `side` turned and scaled triangles with gaps between, of which some then move.
fn crowd(side: u32, ray_count: usize) {
    let rng = &mut Rng::with_seed(2);
    let cell = |index: u32| vec3((index % side) as f32, (index / side) as f32, 0.0) * 16.0;
    let pose = |rng: &mut Rng, index: u32| {
        // Short numbers keep the aim exact, also 16,000 units out.
        let [x, y, z] = [(); 3].map(|()| rng.i32(2..=4) as f32 / 4.0);
        let across = vec3(if rng.bool() { x } else { -x }, y, 0.0);
        let axes = Mat3::from_cols(across, Vec3::Z.cross(across), Vec3::Z);
        Affine3A::from_mat3_translation(axes, cell(index).with_z(z))
    };
    let mut scene = Scene::new();
    let blas = scene.add_blas(&layers(1)).unwrap();
    let mut instances: Vec<_> =
        (0..side * side).map(|i| Instance::new(blas, pose(rng, i))).collect();
    let start = Instant::now();
    let tlas = scene.add_tlas(&instances).unwrap();
    println!("{} instances were built in {:.2?}", instances.len(), start.elapsed());

    for _ in 0..2 {
        let (rays, expected): (Vec<_>, Vec<_>) = (0..ray_count)
            .map(|n| {
                let index = rng.u32(..side * side);
                let point =
                    instances[index as usize].transform.transform_point3(aim(corners_at(1.)));
                match n % 4 {
                    0 => (onto(rng, cell(index) + vec3(8., 8., 2.)), Hit::MISS),
                    _ => (onto(rng, point), hit(index, 0)),
                }
            })
            .unzip();
        check(&mut scene, tlas, &rays, &expected);
        for (index, instance) in instances.iter_mut().enumerate().step_by(10) {
            instance.transform = pose(rng, index as u32);
            scene.set_transform(tlas, index, instance.transform).unwrap();
        }
    }
}
