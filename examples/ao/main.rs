//! Ambient occlusion: `cargo run --release --example ao`.

#[path = "../common/backend.rs"]
mod backend;
#[path = "../common/mod.rs"]
mod common;

use clap::Parser;
use xrq::blocking::Film;
use xrq::model::AlphaTable;
use xrq::{BuildOptions, QueryConfig, ShaderConfig};

#[derive(Parser)]
#[group(skip)]
struct Arguments {
    #[command(flatten)]
    common: common::Arguments,
    #[command(flatten)]
    choice: backend::Choice,
}

#[derive(encase::ShaderType)]
struct Settings {
    tlas: u32,
    radius: f32,
}

fn main() -> anyhow::Result<()> {
    let Arguments { common: arguments, choice } = Arguments::parse();
    let gpu = choice.gpu()?;

    let model = arguments.model()?;
    let built = model.build(&BuildOptions::default())?;
    let (mut scene, tlas) = built.to_scene()?;
    scene.set_backend(choice.backend);
    gpu.prepare(&mut scene)?;

    // The alpha test runs inside the traversal loop, as the query's any-hit hook.
    let query = QueryConfig::default().with_any_hit("xrq_alpha_test");
    let source = [include_str!("ao.wgsl"), Film::WGSL, AlphaTable::WGSL].concat();
    let config = ShaderConfig::for_device(&gpu.device).with_backend(choice.backend);
    let shader = xrq::compose(&config.with_queries([query]), &source)?;
    shader.warnings().iter().for_each(|warning| eprintln!("{warning}"));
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
