//! Ambient occlusion: `cargo run --release --example ao`.

#[path = "../common/mod.rs"]
mod common;

use clap::Parser;
use xrq::blocking::{Film, Gpu};
use xrq::model::AlphaTable;
use xrq::{BuildOptions, QueryConfig, ShaderConfig};

#[derive(encase::ShaderType)]
struct Settings {
    tlas: u32,
    radius: f32,
}

fn main() -> anyhow::Result<()> {
    let arguments = common::Arguments::parse();
    let gpu = Gpu::new()?;

    let model = arguments.model()?;
    let built = model.build(&BuildOptions::default())?;
    let (mut scene, tlas) = built.to_scene()?;
    gpu.prepare(&mut scene)?;

    // The alpha test runs inside the traversal loop, as the query's any-hit hook.
    let query = QueryConfig::default().with_any_hit("xrq_alpha_test");
    let source = [include_str!("ao.wgsl"), Film::WGSL, AlphaTable::WGSL].concat();
    let shader = xrq::compose(&ShaderConfig::default().with_queries([query]), &source)?;
    let pipeline = shader.create_compute_pipeline(&gpu.device, "main");

    let camera = common::camera(&model, &scene, tlas)?;
    let radius = camera.focus_distance(&scene.cpu_tracer(tlas)?) * 0.25;
    let settings = xrq::uniform_buffer(&gpu.device, &Settings { tlas: tlas.id(), radius })?;
    let film = Film::new(&gpu, camera, arguments.size)?;
    let resources = film.resources().into_iter().chain([settings.as_entire_binding()]);
    let groups = [
        scene.bind_group(&shader, &pipeline.get_bind_group_layout(0), resources)?,
        built.alpha.bind_group(&gpu.device, &pipeline.get_bind_group_layout(1))?,
    ];
    arguments.save(&film.expose(&pipeline, &groups, arguments.samples, |_| {})?)
}
