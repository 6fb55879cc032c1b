//! Particles that pour over a skinned figure and bounce off it, by closest points:
//! `cargo run --release --example particles`.

#[path = "../common/mod.rs"]
#[expect(dead_code, reason = "the figure is its own scene")]
mod common;
#[path = "../crowd/figure.rs"]
mod figure;
#[path = "../crowd/skin.rs"]
mod skin;

use clap::Parser;
use skin::Skin;
use xrq::blocking::{Film, Gpu};
use xrq::glam::{Affine3A, Quat, Vec3, Vec4, vec3};
use xrq::model::Camera;
use xrq::{
    Blas, BuildOptions, GpuTriangles, GpuVertices, Instance, Scene, ShaderConfig, Triangles,
};

const PARTICLES: usize = 64 * 128;
const STEPS: u32 = 140;
const STEP_SECONDS: f32 = 1.0 / 120.0;

/// A column of particles over the figure, each as a position and a velocity.
fn column() -> Vec<[Vec4; 2]> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut particle = || {
        let aside = Quat::from_rotation_y(random.f32() * std::f32::consts::TAU)
            * Vec3::X
            * 0.25
            * random.f32().sqrt();
        [(aside + Vec3::Y * (1.9 + 7.0 * random.f32().powi(2))).extend(0.0), Vec4::ZERO]
    };
    (0..PARTICLES).map(|_| particle()).collect()
}

fn main() -> anyhow::Result<()> {
    let picture = common::Arguments::parse();
    anyhow::ensure!(picture.scene.is_none(), "this example takes no scene file");
    let gpu = Gpu::new()?;
    let device = &gpu.device;

    let (rest, triangles) = figure::figure();
    let mut scene = Scene::new();
    let figure = scene.add_blas(&Blas::build(
        &[Triangles::indexed(&rest, &triangles).opaque()],
        &BuildOptions::updatable(),
    )?)?;
    let ground = [[-99.0f32, 0.0, -99.0], [-99.0, 0.0, 300.0], [300.0, 0.0, -99.0]];
    let ground = scene.add_blas(&Blas::build(
        &[Triangles::unindexed(&ground).opaque()],
        &BuildOptions::default(),
    )?)?;
    // Particles look only for the instances with bit 0 in their mask.
    let scenery = |blas| Instance { mask: 2, ..Instance::new(blas, Affine3A::IDENTITY) };
    let tlas = scene.add_tlas(&[Instance::new(figure, Affine3A::IDENTITY), scenery(ground)])?;
    let tlas_id = xrq::uniform_buffer(device, &tlas.id())?;

    let skin = Skin::new(&gpu, &rest, 1)?;
    let fall = xrq::compose(
        &ShaderConfig::default(),
        &format!("{}const STEP = {STEP_SECONDS};", include_str!("fall.wgsl")),
    )?;
    let pipeline = fall.create_compute_pipeline(device, "main");
    let (particles, corners) =
        (xrq::storage_buffer(device, &column())?, gpu.zeroed::<Vec4>(12 * PARTICLES));
    for step in 0..STEPS {
        let mut encoder = device.create_command_encoder(&Default::default());
        skin.pose(&gpu, &mut encoder, step as f32 * STEP_SECONDS);
        scene.refit_from(figure, &[skin.vertices(0)])?;
        scene.prepare(device, &mut encoder)?;
        let resources = [&particles, &corners, &tlas_id].map(wgpu::Buffer::as_entire_binding);
        let group = scene.bind_group(&fall, &pipeline.get_bind_group_layout(0), resources)?;
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(PARTICLES as u32 / 64, 1, 1);
        drop(pass);
        gpu.queue.submit([encoder.finish()]);
    }

    let grains =
        scene.add_gpu_blas(&[
            GpuTriangles::unindexed(GpuVertices::new(corners.slice(..), 16)).opaque()
        ])?;
    scene.add_instance(tlas, scenery(grains))?;
    gpu.prepare(&mut scene)?;
    let draw = xrq::compose(
        &ShaderConfig::default(),
        &[include_str!("../crowd/crowd.wgsl"), Film::WGSL].concat(),
    )?;
    let pipeline = draw.create_compute_pipeline(device, "main");
    let film =
        Film::new(&gpu, Camera::looking(vec3(-1.8, 1.7, 3.0), vec3(0.0, 0.95, 0.0)), picture.size)?;
    let resources = film.resources().into_iter().chain([tlas_id.as_entire_binding()]);
    let group = scene.bind_group(&draw, &pipeline.get_bind_group_layout(0), resources)?;
    picture.save(&film.expose(&pipeline, &[group], picture.samples, |_| {})?)
}
