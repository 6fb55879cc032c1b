//! The time and the error of the shadow and occlusion passes, as a row of the table in `docs/performance.md`.

#[path = "../tests/common/studio.rs"]
mod studio;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use studio::gbuffer::{Settings, world_to_clip};
use studio::{Shot, Studio, error, save};
use xrq::blocking::{Gpu, adapter};
use xrq::effects::{Effects, Light, Resolution};
use xrq::glam::{Quat, Vec2, Vec3};
use xrq::model::Camera;
use xrq::{Ray, TraceOptions, wgpu};

const FRAMES: u32 = 16;

#[derive(Parser)]
struct Arguments {
    scene: PathBuf,
    /// The eye, the target and the field of view, as seven numbers [default: all of the scene]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    camera: Vec<f32>,
    /// The picture's height. It is 16 by 9.
    #[arg(long, default_value_t = 1080)]
    height: u32,
    /// The sun's angular radius.
    #[arg(long, default_value_t = Light::SUN_RADIUS)]
    sun: f32,
    /// The occlusion's radius, as a share of the median distance to what is seen.
    #[arg(long, default_value_t = 0.1)]
    occlusion: f32,
    /// Samples of the converged pictures.
    #[arg(long, default_value_t = 1024)]
    samples: u32,
    /// Trace at half resolution.
    #[arg(long)]
    half: bool,
    /// Give the passes the normals as well as the depth.
    #[arg(long)]
    normals: bool,
    /// Where to save the pictures.
    #[arg(long)]
    pictures: Option<PathBuf>,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let adapter = adapter()?;
    let required_features = wgpu::Features::TIMESTAMP_QUERY;
    let gpu =
        Gpu::open(&adapter, &wgpu::DeviceDescriptor { required_features, ..Default::default() })?;
    let size = [arguments.height * 16 / 9, arguments.height];
    let model = xrq::import::load(&arguments.scene)?;
    let origin = model.origin.as_vec3();
    let mut studio = Studio::new(
        &gpu,
        &Effects::new(&gpu.device)?,
        model,
        Settings { crease: 0.0, ..Settings::new(size) },
    );

    let camera = match arguments.camera[..] {
        [x, y, z, i, j, k, fov_degrees] => Camera {
            fov_degrees,
            ..Camera::looking(Vec3::new(x, y, z) - origin, Vec3::new(i, j, k) - origin)
        },
        _ => Camera::framing(studio.scene.bounds(studio.tlas)?),
    };
    let tracer = studio.scene.cpu_tracer(studio.tlas)?;
    let (distance, to_sun) = (camera.focus_distance(&tracer), telling_sun(&camera, &tracer));
    // The moving camera circles what it looks at by a quarter of a degree a frame, and closes in by 0.2%.
    let shot = |frames_left: u32| {
        let (ahead, steps) = (camera.axes()[2] * distance, frames_left as f32);
        let forward =
            Quat::from_rotation_y(steps * 0.25f32.to_radians()) * ahead * (1.0 + 0.002 * steps);
        let camera = Camera { eye: camera.eye + ahead - forward, forward, ..camera };
        let resolution = if arguments.half { Resolution::Half } else { Resolution::Full };
        let world_to_clip = world_to_clip(&camera, size, distance * 0.01);
        Shot {
            resolution,
            has_normals: arguments.normals,
            ..Shot::new(world_to_clip, to_sun, arguments.sun, distance * arguments.occlusion)
        }
    };

    let converged = studio.converged(&shot(0), arguments.samples);
    let still = studio.film((0..FRAMES).map(|_| shot(0)));
    studio.effects.forget_history();
    let moving = studio.film((0..FRAMES).rev().map(shot));
    let [on_gpu, on_host] = time(&mut studio, &shot(0))?;
    let errors = [&still, &moving]
        .map(|found| [0, 1].map(|i| format!("{:.3}", error(&found[i], &converged[i]))).join(" / "));
    let name = arguments.scene.file_stem().unwrap_or_default().display();
    println!("| {name} | {on_gpu:.2} | {on_host:.2} | {} |", errors.join(" | "));

    if let Some(folder) = &arguments.pictures {
        for (kind, pictures) in [("converged", &converged), ("still", &still), ("moving", &moving)]
        {
            for (signal, picture) in ["shadow", "occlusion"].iter().zip(pictures) {
                save(folder.join(format!("{name}-{signal}-{kind}.png")), picture, size);
            }
        }
    }
    Ok(())
}

/// Of some directions in the sky, the one that lights most nearly half of what is seen.
fn telling_sun(camera: &Camera, tracer: &xrq::cpu::Tracer<'_>) -> Vec3 {
    let trace = |ray| tracer.trace(ray, TraceOptions::default());
    let rays = (0..32 * 18)
        .map(|i| Vec2::new((i % 32) as f32, (i / 32) as f32) + 0.5)
        .map(camera.rays([32, 18]));
    let points: Vec<_> = rays
        .map(|ray| ray.origin + ray.direction * trace(ray).t * 0.999)
        .filter(|point| point.is_finite())
        .collect();
    let suns = (0..96).map(|i| {
        Quat::from_rotation_y(i as f32 * 2.4) * Vec3::new(1.0, 0.3 + i as f32 / 96.0, 0.0)
    });
    let blocked =
        |sun| points.iter().filter(|&&point| trace(Ray::new(point, sun)).is_hit()).count();
    suns.min_by_key(|&sun| blocked(sun).abs_diff(points.len() / 2)).unwrap_or(Vec3::Y)
}

/// The median milliseconds of the pass on a busy GPU, and of recording it.
fn time(studio: &mut Studio, shot: &Shot) -> Result<[f64; 2]> {
    const COUNT: u32 = 64;
    let gpu = studio.gpu.clone();
    let descriptor =
        wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 * COUNT };
    let query_set = &gpu.device.create_query_set(&descriptor);
    let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
    let ticks = gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 16 * u64::from(COUNT),
        usage,
        mapped_at_creation: false,
    });
    let (start, mut on_host) = (Instant::now(), Vec::new());
    while start.elapsed().as_secs_f32() < 0.3 {
        studio.draw_with(shot, |effects, encoder, scene, frame| {
            for i in 0..COUNT {
                let timestamps = wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index: Some(2 * i),
                    end_of_pass_write_index: Some(2 * i + 1),
                };
                let start = Instant::now();
                effects.record_timed(encoder, scene, &frame, Some(timestamps))?;
                on_host.push(start.elapsed().as_secs_f64() * 1e3);
            }
            encoder.resolve_query_set(query_set, 0..2 * COUNT, &ticks, 0);
            anyhow::Ok(())
        })?;
    }
    let period = f64::from(gpu.queue.get_timestamp_period()) * 1e-6;
    let on_gpu = gpu
        .read::<[u64; 2]>(&ticks)?
        .iter()
        .map(|[start, end]| (end - start) as f64 * period)
        .collect();
    Ok([on_gpu, on_host].map(|mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }))
}
