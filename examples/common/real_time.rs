//! The real-time form of `ao` and `shadows`: a deferred renderer with one ray a pixel and a moving camera.

use std::time::Instant;

use xrq::blocking::Gpu;
use xrq::effects::{DepthOrder, Effects, Frame, Light, Normals, Occlusion};
use xrq::glam::{Mat4, Quat, Vec3};
use xrq::model::{Camera, Model};
use xrq::wgpu::{self, BindingResource};
use xrq::{Scene, TlasHandle};

use crate::common::{self, Arguments};
use crate::gbuffer::{self, GBuffer, Settings};
use crate::screen::Screen;

#[derive(encase::ShaderType)]
struct Lighting {
    clip_to_world: Mat4,
    lamp: Vec3,
    has_lamp: u32,
}

/// Draws a frame for each sample, and saves the last. A `lamp` is a centre and a radius.
pub fn run(
    gpu: &Gpu,
    arguments: &Arguments,
    model: &Model,
    (scene, tlas): (&Scene, TlasHandle),
    lamp: Option<(Vec3, f32)>,
) -> anyhow::Result<()> {
    let last = common::camera(model, scene, tlas)?;
    let distance = last.focus_distance(&scene.cpu_tracer(tlas)?);
    let lights = lamp.map(|(centre, radius)| Light::point(centre, radius, f32::INFINITY));
    let mut effects = Effects::new(&gpu.device)?;
    let mut gbuffer = GBuffer::new(gpu, model, Settings::new(arguments.size));
    let screen = Screen::new(
        gpu,
        arguments.size,
        &gpu.device.create_shader_module(wgpu::include_wgsl!("real_time.wgsl")),
    );

    let start = Instant::now();
    for frames_left in (0..arguments.samples).rev() {
        let ahead = last.axes()[2] * distance;
        let forward = Quat::from_rotation_y(frames_left as f32 * 0.002) * ahead;
        let camera = Camera { eye: last.eye + ahead - forward, forward, ..last };
        let world_to_clip = gbuffer::world_to_clip(&camera, arguments.size, distance * 0.01);
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        gbuffer.draw(&mut encoder, model, world_to_clip);

        let frame = Frame {
            lights: lights.as_slice(),
            occlusion: Some(Occlusion::within(distance * 0.25)),
            normals: Some(Normals::World(&gbuffer.normals)),
            ..Frame::new(
                tlas,
                &gbuffer.depth,
                world_to_clip.to_cols_array_2d(),
                DepthOrder::Reversed,
            )
        };
        let masks = effects.record(&mut encoder, scene, &frame)?;

        let clip_to_world = world_to_clip.as_dmat4().inverse().as_mat4();
        let lighting = Lighting {
            clip_to_world,
            lamp: lamp.unwrap_or_default().0,
            has_lamp: lamp.is_some().into(),
        };
        let lighting = xrq::uniform_buffer(&gpu.device, &lighting)?;
        let textures = [&gbuffer.depth, &gbuffer.normals, &masks.shadows, &masks.occlusion];
        let resources = [lighting.as_entire_binding()]
            .into_iter()
            .chain(textures.map(BindingResource::TextureView));
        screen.draw(
            &mut encoder,
            &[&gbuffer::bind(gpu, &screen.pipeline.get_bind_group_layout(0), resources)],
        );
        gpu.queue.submit([encoder.finish()]);
        gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
    }
    println!("{:.2?} a frame", start.elapsed() / arguments.samples);
    arguments.save(screen.read(gpu)?.as_flattened())
}
