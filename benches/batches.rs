//! Every way to trace an array of rays on a GPU, in millions of rays a second:
//! `cargo bench --features import --bench batches -- SCENE[@CAMERA]...`.

mod common;
#[path = "common/device.rs"]
mod device;

use anyhow::{Context, Result};
use common::{Subject, race, subjects};
use device::race_on_device;
use xrq::batch::{Engine, HitArrays, Raycaster, RaycasterOptions, Rays};
use xrq::glam::{DAffine3, Vec2};
use xrq::model::Camera;
use xrq::{Batch, BatchConfig, BatchTracer, Hit, Ray, ShaderConfig, TraceOptions};

/// The least that a user's kernel can do: it keeps t and the primitive.
const OWN_KERNEL: &str = "
    @group(0) @binding(1) var<storage, read> rays: array<XrqRay>;
    @group(0) @binding(2) var<storage, read_write> results: array<vec2u>;
    @group(0) @binding(3) var<uniform> tlas: u32;

    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
        xrq_begin(lane);
        var q = xrq_closest_hit(tlas, rays[id.x]);
        results[id.x] = vec2(bitcast<u32>(xrq_committed_ray_t(&q)), xrq_committed_primitive_index(&q));
    }";

fn main() -> Result<()> {
    let mut subjects = subjects(Engine::Software)?;
    println!("| Scene | Rays | Own kernel | `record` | Four nearest |\n|---|---|--:|--:|--:|");
    subjects.iter().try_for_each(on_the_device)?;
    println!(
        "\n| Scene | Rays | `Gpu::trace` | `trace_into` | `Raycaster::trace` | t alone | `blocked` | Pinhole, `blocked` | `trace_all` | CPU |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for subject in &mut subjects {
        [[32, 32], [256, 256], [2048, 1024], [4096, 2048]]
            .into_iter()
            .try_for_each(|size| over_the_bus(subject, size))?;
    }
    Ok(())
}

fn camera_rays(camera: Camera, size @ [width, height]: [u32; 2]) -> Vec<Ray> {
    let pixels =
        (0..width * height).map(|i| Vec2::new((i % width) as f32, (i / width) as f32) + 0.5);
    pixels.map(camera.rays(size)).collect()
}

fn on_the_device(Subject { name, scene, camera }: &Subject) -> Result<()> {
    let (gpu, scene, tlas) = scene.on_gpu().context("no GPU")?;
    let shader = xrq::compose(&ShaderConfig::for_device(&gpu.device), OWN_KERNEL)?;
    let pipeline = shader.create_compute_pipeline(&gpu.device, "main");
    let tracer = |nearest_hits| {
        BatchTracer::new(&gpu.device, &BatchConfig { nearest_hits, ..Default::default() })
    };
    let tracers = [tracer(None)?, tracer(Some(4))?];
    let mut rays = camera_rays(*camera, [2048, 1024]);
    for kind in ["camera", "shuffled"] {
        let (input, id) = (
            xrq::storage_buffer(&gpu.device, &rays)?,
            xrq::uniform_buffer(&gpu.device, &tlas.id())?,
        );
        let output = gpu.zeroed::<Hit>(4 * rays.len());
        let others = [&input, &output, &id].map(xrq::wgpu::Buffer::as_entire_binding);
        let group = scene.bind_group(&shader, &pipeline.get_bind_group_layout(0), others)?;
        let record = |encoder: &mut xrq::wgpu::CommandEncoder, contender: usize| match contender
            .checked_sub(1)
        {
            Some(tracer) => tracers[tracer].record(
                encoder,
                scene,
                &Batch::new(tlas),
                input.slice(..),
                output.slice(..),
            ),
            None => {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(0, &group, &[]);
                pass.dispatch_workgroups(rays.len() as u32 / 64, 1, 1);
                Ok(())
            }
        };
        let rates = race_on_device(gpu, rays.len(), 3, record)?;
        println!(
            "| {name} | {kind} | {:.0} | {:.2}x | {:.2}x |",
            rates[0],
            rates[1] / rates[0],
            rates[2] / rates[0]
        );
        fastrand::Rng::with_seed(1).shuffle(&mut rays);
    }
    Ok(())
}

fn over_the_bus(Subject { name, scene, camera }: &mut Subject, size: [u32; 2]) -> Result<()> {
    let gpu = scene.on_gpu().context("no GPU")?.0.clone();
    let (mut copy, tlas) = scene.model().to_scene()?;
    let mut on_cpu = Raycaster::new(
        scene.model().clone(),
        &RaycasterOptions::default().with_engine(Engine::Cpu),
    )?;
    let (tracer, batch, options) = (
        BatchTracer::new(&gpu.device, &BatchConfig::default())?,
        Batch::new(tlas),
        TraceOptions::default(),
    );
    let rays = camera_rays(*camera, size);
    let [right, up, forward] = camera.axes().map(|axis| axis.as_dvec3());
    let pose = DAffine3::from_cols(right, up, -forward, scene.origin() + camera.eye.as_dvec3());
    let pinhole = Rays::pinhole(pose, camera.fov_degrees.into(), size.map(|side| side as usize));
    let (mut hits, mut t, mut blocked) =
        (vec![Hit::MISS; rays.len()], vec![0.0; rays.len()], vec![false; rays.len()]);
    let rates = race(rays.len(), 8, |contender| {
        match contender {
            0 => drop(gpu.trace(&tracer, &mut copy, &batch, &rays)?),
            1 => gpu.trace_into(&tracer, &mut copy, &batch, &rays, &mut hits)?,
            2 => scene.trace(&rays, &options, &mut hits)?,
            3 => scene.trace_arrays(
                &rays,
                &options,
                HitArrays { t: &mut t, ..Default::default() },
            )?,
            4 => scene.blocked(&rays, &options, &mut blocked)?,
            5 => scene.blocked(&pinhole, &options, &mut blocked)?,
            6 => drop(scene.trace_all(&rays, &options)?),
            _ => on_cpu.trace(&rays, &options, &mut hits)?,
        }
        Ok(())
    })?;
    println!(
        "| {name} | {} | {} |",
        rays.len(),
        Vec::from_iter(rates.iter().map(|rate| format!("{rate:.1}"))).join(" | ")
    );
    Ok(())
}
