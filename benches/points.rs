//! Closest points on a GPU, in millions a second: `cargo bench --features import --bench points -- SCENE...`.
//!
//! The points are in random order and have no bound on their radius. Uniform ones fill the scene's box. Near ones are
//! a point of the surface, chosen by area, and up to 0.5% of the box's diagonal off it on each axis.

#[expect(dead_code, reason = "points need no camera")]
mod common;
#[path = "common/device.rs"]
mod device;
#[path = "common/flatten.rs"]
mod flatten;

use anyhow::{Context, Result};
use common::{Subject, race, subjects};
use device::race_on_device;
use flatten::flatten;
use xrq::batch::{Engine, PointArrays, Raycaster};
use xrq::glam::Vec3;
use xrq::{PointOptions, ShaderConfig};

const COUNT: usize = 1 << 21;

/// 12 bytes in and 8 out.
const KERNEL: &str = "
    @group(0) @binding(1) var<storage, read> numbers: array<f32>;
    @group(0) @binding(2) var<storage, read_write> results: array<vec2u>;
    @group(0) @binding(3) var<uniform> tlas: u32;

    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
        xrq_begin(lane);
        let found = xrq_closest_point(tlas, vec3(numbers[3u * id.x], numbers[3u * id.x + 1u], numbers[3u * id.x + 2u]), 1e30);
        results[id.x] = vec2(bitcast<u32>(found.distance), found.primitive);
    }";

fn main() -> Result<()> {
    println!(
        "| Scene | Points | Own kernel | In Morton order | `closest_points` | Signed |\n|---|---|--:|--:|--:|--:|"
    );
    for Subject { name, mut scene, .. } in subjects(Engine::Software)? {
        for (kind, points) in point_sets(&scene) {
            let rates =
                [on_the_device(&scene, &points)?, over_the_bus(&mut scene, &points)?].concat();
            println!(
                "| {name} | {kind} | {} |",
                Vec::from_iter(rates.iter().map(|rate| format!("{rate:.0}"))).join(" | ")
            );
        }
    }
    Ok(())
}

fn point_sets(scene: &Raycaster) -> [(&'static str, Vec<Vec3>); 2] {
    let (bounds, triangles, mut random) =
        (scene.bounds(), flatten(scene), fastrand::Rng::with_seed(1));
    let mut total = 0.0;
    let areas = Vec::from_iter(triangles.iter().map(|&[a, b, c]| {
        total += f64::from((b - a).cross(c - a).length());
        total
    }));
    let cube = |random: &mut fastrand::Rng| Vec3::new(random.f32(), random.f32(), random.f32());
    let uniform = (0..COUNT).map(|_| bounds.min + bounds.extent() * cube(&mut random)).collect();
    let near = (0..COUNT).map(|_| {
        let chosen = random.f64() * total;
        let ([a, b, c], along) =
            (triangles[areas.partition_point(|&area| area < chosen)], random.f32().sqrt());
        a.lerp(b.lerp(c, random.f32()), along)
            + (cube(&mut random) * 2.0 - 1.0) * 0.005 * bounds.extent().length()
    });
    [("uniform", uniform), ("near", near.collect())]
}

fn on_the_device(raycaster: &Raycaster, points: &[Vec3]) -> Result<Vec<f64>> {
    let (gpu, scene, tlas) = raycaster.on_gpu().context("no GPU")?;
    let shader = xrq::compose(&ShaderConfig::for_device(&gpu.device), KERNEL)?;
    let pipeline = shader.create_compute_pipeline(&gpu.device, "main");
    let (bounds, mut sorted) = (raycaster.bounds(), points.to_vec());
    sorted.sort_by_cached_key(|&point| {
        let cell = ((point - bounds.min) / bounds.extent().max_element() * 1023.0).as_uvec3();
        (0..30).map(|bit| ((cell[bit % 3] >> (bit / 3)) & 1) << bit).sum::<u32>()
    });
    let (id, results) =
        (xrq::uniform_buffer(&gpu.device, &tlas.id())?, gpu.zeroed::<[u32; 2]>(COUNT));
    let inputs =
        [xrq::storage_buffer(&gpu.device, points)?, xrq::storage_buffer(&gpu.device, &sorted)?];
    race_on_device(gpu, COUNT, 2, |encoder, contender| {
        let others = [&inputs[contender], &results, &id].map(xrq::wgpu::Buffer::as_entire_binding);
        let group = scene.bind_group(&shader, &pipeline.get_bind_group_layout(0), others)?;
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(COUNT as u32 / 64, 1, 1);
        Ok(())
    })
}

fn over_the_bus(scene: &mut Raycaster, points: &[Vec3]) -> Result<Vec<f64>> {
    let (points, mut distance) = (
        Vec::from_iter(points.iter().map(|point| (point.as_dvec3() + scene.origin()).to_array())),
        vec![0.0; COUNT],
    );
    race(COUNT, 2, |contender| {
        let options = PointOptions { is_signed: contender == 1, ..PointOptions::default() };
        Ok(scene.closest_points(
            &points,
            &options,
            PointArrays { distance: &mut distance, ..Default::default() },
        )?)
    })
}
