//! Textured reflections, traced by a fragment shader from a G-buffer:
//! `cargo run --release --example reflections`.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/gbuffer.rs"]
mod gbuffer;
#[path = "../common/pixels.rs"]
mod pixels;
#[path = "../common/screen.rs"]
mod screen;

use clap::Parser;
use gbuffer::{GBuffer, Settings};
use screen::Screen;
use wgpu::BindingResource;
use xrq::blocking::Gpu;
use xrq::glam::{Mat4, Vec3};
use xrq::{BuildOptions, ShaderConfig};

#[derive(encase::ShaderType)]
struct View {
    clip_to_world: Mat4,
    eye: Vec3,
    tlas: u32,
    to_sun: Vec3,
}

fn main() -> anyhow::Result<()> {
    let arguments = common::Arguments::parse();
    let (gpu, model) = (Gpu::new()?, arguments.model()?);
    let (mut scene, tlas) = model.build(&BuildOptions::default())?.to_scene()?;
    gpu.prepare(&mut scene)?;
    let mut gbuffer = GBuffer::new(&gpu, &model, Settings::new(arguments.size));

    // Two small tables lead from a hit's instance and geometry into the vertex buffer that is drawn.
    let (mut parts, mut first_of_mesh) = (Vec::new(), Vec::new());
    for (mesh, ranges) in (0u32..).zip(&gbuffer.corners.parts) {
        first_of_mesh.push(parts.len() as u32);
        parts
            .extend(ranges.iter().zip(mesh..).map(|(corners, material)| [corners.start, material]));
    }
    let first_parts: Vec<_> =
        model.placements.iter().map(|placement| first_of_mesh[placement.mesh]).collect();
    let tables = [
        xrq::storage_buffer(&gpu.device, &first_parts)?,
        xrq::storage_buffer(&gpu.device, &parts)?,
    ];
    let texels: Vec<u8> =
        (0..64 * 64).map(|i| if (i / 32 + i / (32 * 64)) % 2 == 0 { 230 } else { 150 }).collect();
    let tiles = gbuffer::upload(&gpu, [64; 2], wgpu::TextureFormat::R8Unorm, &texels);
    let sampler =
        wgpu::SamplerDescriptor { mag_filter: wgpu::FilterMode::Linear, ..Default::default() };
    let sampler = gpu.device.create_sampler(&sampler);

    let camera = common::camera(&model, &scene, tlas)?;
    let near = camera.focus_distance(&scene.cpu_tracer(tlas)?) * 0.01;
    let world_to_clip = gbuffer::world_to_clip(&camera, arguments.size, near);
    let clip_to_world = world_to_clip.as_dmat4().inverse().as_mat4();
    let to_sun = Vec3::new(-0.5, 0.7, 0.5).normalize();
    let view = xrq::uniform_buffer(
        &gpu.device,
        &View { clip_to_world, eye: camera.eye, tlas: tlas.id(), to_sun },
    )?;

    let shader =
        xrq::compose(&ShaderConfig::for_device(&gpu.device), include_str!("reflections.wgsl"))?;
    let screen = Screen::new(&gpu, arguments.size, &shader.create_module(&gpu.device));
    let [first, second] = [0, 1].map(|group| screen.pipeline.get_bind_group_layout(group));
    let traced = scene.bind_group(&shader, &first, [view.as_entire_binding()])?;
    let buffers = tables.iter().chain([&gbuffer.vertices]).map(wgpu::Buffer::as_entire_binding);
    let textures = [&tiles, &gbuffer.depth, &gbuffer.normals, &gbuffer.materials]
        .map(BindingResource::TextureView);
    let own = gbuffer::bind(
        &gpu,
        &second,
        buffers.chain(textures).chain([BindingResource::Sampler(&sampler)]),
    );
    gpu.submit(|encoder| {
        gbuffer.draw(encoder, &model, world_to_clip);
        screen.draw(encoder, &[&traced, &own]);
        Ok(())
    })?;
    arguments.save(screen.read(&gpu)?.as_flattened())
}
