//! Soft shadows from a round lamp: `cargo run --release --example shadows`.
//!
//! `--capture rays.xrq` also saves the rays and the scene for `xrq inspect`.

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
use xrq::glam::Vec3;
use xrq::inspect::{Pixels, Recorder};
use xrq::{BuildOptions, QueryConfig, RayFlags, ShaderConfig};

#[derive(Parser)]
#[group(skip)]
struct Arguments {
    #[command(flatten)]
    common: common::Arguments,
    #[command(flatten)]
    choice: backend::Choice,
    /// Trace one ray a pixel in each frame of a moving camera, with `xrq::effects`.
    #[arg(long, conflicts_with_all = ["backend", "capture"])]
    real_time: bool,
    /// Save the first million rays, with the scene, for `xrq inspect`.
    #[arg(long, value_name = "X.xrq")]
    capture: Option<std::path::PathBuf>,
}

#[derive(encase::ShaderType)]
struct Lamp {
    centre: Vec3,
    radius: f32,
    tlas: u32,
}

fn main() -> anyhow::Result<()> {
    let Arguments { common: arguments, choice, real_time, capture } = Arguments::parse();
    let gpu = choice.gpu()?;

    let model = arguments.model()?;
    let built = model.build(&BuildOptions::default())?;
    let (mut scene, tlas) = built.to_scene()?;
    scene.set_backend(choice.backend);
    gpu.prepare(&mut scene)?;

    let camera = common::camera(&model, &scene, tlas)?;
    let centre = camera.key_light(&scene.cpu_tracer(tlas)?);
    let lamp = Lamp { centre, radius: centre.distance(camera.eye) * 0.02, tlas: tlas.id() };
    if real_time {
        return real_time::run(
            &gpu,
            &arguments,
            &model,
            (&scene, tlas),
            Some((centre, lamp.radius)),
        );
    }

    // Two queries share the shader. The camera's is driven by a loop, as in DXR code, and the
    // shadow's stops at the first hit.
    let shadow = QueryConfig::named("shadow").with_flags(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH);
    let queries = [QueryConfig::named("camera"), shadow];
    let source = [include_str!("shadows.wgsl"), Film::WGSL].concat();
    let mut config = ShaderConfig::for_device(&gpu.device).with_backend(choice.backend);
    config.capture = capture.is_some().then_some(1);
    let shader = xrq::compose(&config.with_queries(queries), &source)?;
    shader.warnings().iter().for_each(|warning| eprintln!("{warning}"));
    let pipeline = shader.create_compute_pipeline(&gpu.device, "main");

    let lamp = xrq::uniform_buffer(&gpu.device, &lamp)?;
    let film = Film::new(&gpu, camera, arguments.size)?;
    let resources = film.resources().into_iter().chain([lamp.as_entire_binding()]);
    let mut groups =
        vec![scene.bind_group(&shader, &pipeline.get_bind_group_layout(0), resources)?];
    let mut recording = None;
    if let Some(path) = capture {
        let recorder = Recorder::new(&gpu.device, 1_000_000, Pixels::All)?;
        groups.push(recorder.bind_group(&pipeline.get_bind_group_layout(1)));
        recording = Some((recorder, path));
    }
    arguments.save(&film.expose(&pipeline, &groups, arguments.samples, |_| {})?)?;

    if let Some((recorder, path)) = recording {
        let mut capture = gpu.receive(|encoder| recorder.read(encoder, &scene, tlas))?;
        (capture.model.camera, capture.model.origin) = (Some(camera), built.origin);
        capture.save(&path)?;
        println!("wrote {}", path.display());
    }
    Ok(())
}
