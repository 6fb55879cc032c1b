//! Mirrors, glass, procedural balls and alpha-tested leaves through TraceRay, each with a hit group:
//! `cargo run --release --example hit_groups`.

#[path = "../common/mod.rs"]
#[allow(dead_code, reason = "this example makes its own scene")]
mod common;
mod descriptor;

use clap::Parser;
use xrq::blocking::{Film, Gpu};
use xrq::glam::{Affine3A, Quat, Vec3, Vec4, vec3, vec4};
use xrq::model::Camera;
use xrq::{
    Aabb, Blas, Boxes, BuildOptions, Instance, RayPipeline, Record, Scene, Table, Triangles,
};

#[derive(encase::ShaderType)]
struct Settings {
    eye: Vec3,
    corner: Vec3,
    across: Vec3,
    down: Vec3,
    tlas: u32,
}

fn main() -> anyhow::Result<()> {
    let arguments = common::Arguments::parse();
    anyhow::ensure!(arguments.scene.is_none(), "this example has its own scene, and reads no file");
    let [width, height] = arguments.size;
    let sides = 1..=xrq::limits::MAX_PICTURE_SIDE;
    anyhow::ensure!(
        sides.contains(&width) && sides.contains(&height),
        xrq::TraceError::ImageSize { width, height }
    );
    let gpu = Gpu::new()?;
    let (mut scene, options) = (Scene::new(), BuildOptions::default());
    let corners = [vec3(-1., 0., -1.), vec3(1., 0., -1.), vec3(1., 0., 1.), vec3(-1., 0., 1.)];
    let square = Triangles::indexed(&corners, &[0u16, 2, 1, 0, 3, 2]).opaque();
    let square = scene.add_blas(&Blas::build(&[square], &options)?)?;
    let bush = scene.add_blas(&Blas::build(&[Triangles::unindexed(&leaves())], &options)?)?;
    let cube = [Aabb::new(Vec3::NEG_ONE, Vec3::ONE)];
    let ball = scene.add_blas(&Blas::build_boxes(&[Boxes::new(&cube).opaque()], &options)?)?;

    // Each object: its BLAS, size, place and turn, and its hit group with that group's `Material`.
    let upright = Quat::from_rotation_y(0.35) * Quat::from_rotation_x(1.57);
    let objects = [
        (square, 40.0, Vec3::ZERO, Quat::IDENTITY, 0, vec4(0.75, 0.72, 0.66, 0.8)),
        (square, 2.0, vec3(-2.2, 1.2, -3.0), upright, 1, vec4(0.75, 0.85, 0.85, 0.0)),
        (bush, 1.7, vec3(2.6, 1.3, -2.2), Quat::IDENTITY, 2, vec4(0.2, 0.55, 0.08, 0.0)),
        (ball, 0.7, vec3(-2.7, 0.7, 0.2), Quat::IDENTITY, 3, vec4(0.8, 0.12, 0.08, 0.0)),
        (ball, 0.9, vec3(2.3, 0.9, 1.0), Quat::IDENTITY, 4, vec4(0.95, 0.75, 0.35, 0.0)),
        (ball, 0.9, vec3(-0.3, 0.9, 1.6), Quat::IDENTITY, 5, vec4(0.96, 0.99, 0.98, 1.5)),
    ];
    let (mut instances, mut records) = (Vec::new(), Vec::new());
    for (blas, size, place, turn, group, material) in &objects {
        let transform =
            Affine3A::from_scale_rotation_translation(Vec3::splat(*size), *turn, *place);
        let hit_group_contribution = records.len() as u32;
        instances.push(Instance { hit_group_contribution, ..Instance::new(*blas, transform) });
        records.push(Record::new(*group).with_data(material));
    }
    let tlas = scene.add_tlas(&instances)?.id();
    gpu.prepare(&mut scene)?;

    let mut pipeline = RayPipeline::new(&gpu.device, &descriptor::descriptor())?;
    pipeline.set_table(Table::HitGroups, &records)?;
    pipeline.set_table(Table::Miss, &[Record::new(0).with_data(&vec3(0.25, 0.45, 0.9))])?;

    let camera = Camera::looking(vec3(0.0, 2.6, 8.5), vec3(0.0, 1.0, 0.0));
    let [corner, across, down] = camera.pixel_axes(arguments.size);
    let settings = Settings { eye: camera.eye, corner, across, down, tlas };
    let settings = xrq::uniform_buffer(&gpu.device, &settings)?;
    let (sums, group) = gpu.checked(|| {
        let sums = gpu.zeroed::<Vec4>((width * height) as usize);
        let resources = [settings.as_entire_binding(), sums.as_entire_binding()];
        let group =
            scene.bind_group(pipeline.shader(), &pipeline.bind_group_layout(0), resources)?;
        Ok((sums, group))
    })?;
    for _ in 0..arguments.samples {
        gpu.submit(|encoder| {
            Ok(pipeline.dispatch_rays(encoder, &[&group], [width, height, 1])?)
        })?;
    }
    let faults = gpu.receive(|encoder| Ok(pipeline.take_faults(encoder)))?;
    anyhow::ensure!(faults.is_empty(), "some rays went wrong: {faults:?}");
    let pixels = gpu.read::<Vec4>(&sums)?.into_iter().map(|sum| sum.truncate() / sum.w);
    arguments.save(&pixels.flat_map(Film::develop).collect::<Vec<_>>())
}

/// The corners of triangles that point outward from a ball.
fn leaves() -> Vec<Vec3> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut direction = || (vec3(rng.f32(), rng.f32(), rng.f32()) - 0.5).normalize();
    let leaf = |_| {
        let stem = direction() * 0.65;
        let along = (stem + direction() * 0.6).normalize();
        let (tip, side) = (stem + along * 0.4, along.cross(direction()).normalize() * 0.3);
        [stem, tip + side, tip - side]
    };
    (0..300).flat_map(leaf).collect()
}
