//! Ambient occlusion: `cargo run --release --example ao`.

#[path = "../common/backend.rs"]
mod backend;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/gbuffer.rs"]
mod gbuffer;
#[path = "../common/pixels.rs"]
mod pixels;
#[path = "../common/real_time.rs"]
mod real_time;
#[path = "../common/screen.rs"]
mod screen;

use clap::Parser;
use xrq::blocking::Film;
use xrq::{BuildOptions, ShaderConfig};

#[derive(Parser)]
#[group(skip)]
struct Arguments {
    #[command(flatten)]
    common: common::Arguments,
    #[command(flatten)]
    choice: backend::Choice,
    /// Trace one ray a pixel in each frame of a moving camera, with `xrq::effects`.
    #[arg(long, conflicts_with_all = ["backend"])]
    real_time: bool,
}

#[derive(encase::ShaderType)]
struct Settings {
    tlas: u32,
    radius: f32,
}

fn main() -> anyhow::Result<()> {
    let Arguments { common: arguments, choice, real_time } = Arguments::parse();
    let gpu = choice.gpu()?;

    let model = arguments.model()?;
    let (mut scene, tlas) = model.build(&BuildOptions::default())?.to_scene()?;
    scene.set_backend(choice.backend);
    gpu.prepare(&mut scene)?;
    if real_time {
        return real_time::run(&gpu, &arguments, &model, (&scene, tlas), None);
    }

    let source = [include_str!("ao.wgsl"), Film::WGSL].concat();
    let config = ShaderConfig::for_device(&gpu.device).with_backend(choice.backend);
    let shader = xrq::compose(&config, &source)?;
    shader.warnings().iter().for_each(|warning| eprintln!("{warning}"));
    let pipeline = shader.create_compute_pipeline(&gpu.device, "main");

    let camera = common::camera(&model, &scene, tlas)?;
    let radius = camera.focus_distance(&scene.cpu_tracer(tlas)?) * 0.25;
    let settings = xrq::uniform_buffer(&gpu.device, &Settings { tlas: tlas.id(), radius })?;
    let film = Film::new(&gpu, camera, arguments.size)?;
    let resources = film.resources().into_iter().chain([settings.as_entire_binding()]);
    let groups = [scene.bind_group(&shader, &pipeline.get_bind_group_layout(0), resources)?];
    arguments.save(&film.expose(&pipeline, &groups, arguments.samples, |_| {})?)
}
