//! The renderer of `docs/tutorial.md`, as it stands after any step:
//! `cargo run --release --example tutorial -- --step 2`.
//!
//! The page quotes the files beside this one, and `tests/layers.rs` checks that it quotes them exactly.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/gbuffer.rs"]
mod gbuffer;
mod leaves;
mod masks;
mod meshes;
mod mirror;
mod moving;
#[path = "../common/pixels.rs"]
mod pixels;
#[path = "../common/screen.rs"]
mod screen;
mod world;

use clap::Parser;
use gbuffer::{GBuffer, Settings};
use screen::Screen;
use world::World;
use xrq::blocking::Gpu;
use xrq::effects::{Effects, Light};
use xrq::glam::{Mat4, UVec2, Vec2, Vec3};
use xrq::model::{Model, Part};
use xrq::wgpu::{self, BindingResource};
use xrq::{AlphaTexture, Scene, TlasHandle};

/// The step that brings each thing.
const MASKS: u32 = 2;
const REFLECTIONS: u32 = 3;
const MOTION: u32 = 4;
const FOLIAGE: u32 = 5;

#[derive(Parser)]
#[group(skip)]
struct Arguments {
    #[command(flatten)]
    common: common::Arguments,
    /// The last step of the tutorial to take. Up to step 1 the picture is the rasteriser's own
    #[arg(long, default_value_t = FOLIAGE, value_parser = clap::value_parser!(u32).range(0..=5))]
    step: u32,
}

#[derive(encase::ShaderType)]
struct View {
    clip_to_world: Mat4,
    eye: Vec3,
    to_sun: Vec3,
    size: Vec2,
}

fn main() -> anyhow::Result<()> {
    let Arguments { common: arguments, step } = Arguments::parse();
    anyhow::ensure!(arguments.scene.is_none(), "the tutorial draws only the built-in scene");
    let mut world = World::new(arguments.model()?, step >= FOLIAGE);
    let gpu = Gpu::new()?;
    let device = &gpu.device;

    let (mut scene, tlas) = scene_of(&world.model)?;
    let mut effects = Effects::new(device)?;
    let tlas_id = xrq::uniform_buffer(device, &tlas.id())?;
    let to_sun = Vec3::new(-0.7, 0.68, 0.25).normalize();
    let lights = [Light::sun(to_sun, Light::SUN_RADIUS)];

    let camera = common::camera(&world.model, &scene, tlas)?;
    let world_to_clip = gbuffer::world_to_clip(&camera, arguments.size, 0.2);
    let clip_to_world = world_to_clip.as_dmat4().inverse().as_mat4();
    let size = UVec2::from(arguments.size).as_vec2();
    let view = xrq::uniform_buffer(device, &View { clip_to_world, eye: camera.eye, to_sun, size })?;
    let colours = Vec::from_iter(world.colours.iter().map(|colour| colour.extend(0.0)));
    let colours = xrq::storage_buffer(device, &colours)?;
    let mut gbuffer = GBuffer::new(&gpu, &world.model, Settings::new(arguments.size));

    let shader = mirror::compose(device, &lighting(step))?;
    let screen = Screen::new(&gpu, arguments.size, &shader.create_module(device));
    let layout = |group| screen.pipeline.get_bind_group_layout(group);
    let textures = [&gbuffer.depth, &gbuffer.normals, &gbuffer.materials];
    let resources = [view.as_entire_binding()]
        .into_iter()
        .chain(textures.map(BindingResource::TextureView))
        .chain([colours.as_entire_binding()]);
    let own = gbuffer::bind(&gpu, &layout(0), resources);

    for frames_left in (0..arguments.samples).rev() {
        if step >= MOTION {
            moving::follow(&mut scene, tlas, &world.animate(1.3 - frames_left as f32 / 60.0))?;
        }
        let mut encoder = device.create_command_encoder(&Default::default());
        gbuffer.draw(&mut encoder, &world.model, world_to_clip);

        let mut groups = vec![own.clone()];
        if step >= MASKS {
            let (drawn, matrix) =
                ([&gbuffer.depth, &gbuffer.normals], world_to_clip.to_cols_array_2d());
            let mut frame = masks::describe(tlas, drawn, matrix, &lights);
            if step >= MOTION {
                frame = moving::with_motion(frame, &gbuffer.motion);
            }
            let masks = masks::trace(&mut effects, &mut scene, device, &mut encoder, &frame)?;
            let masks = [&masks.shadows, &masks.occlusion].map(BindingResource::TextureView);
            groups.push(gbuffer::bind(&gpu, &layout(1), masks));
        }
        if step >= REFLECTIONS {
            groups.push(mirror::bind(&scene, &shader, &screen.pipeline, &tlas_id)?);
        }
        screen.draw(&mut encoder, &Vec::from_iter(&groups));
        gpu.queue.submit([encoder.finish()]);
        device.poll(wgpu::PollType::wait_indefinitely())?;
    }
    arguments.save(screen.read(&gpu)?.as_flattened())
}

fn scene_of(model: &Model) -> anyhow::Result<(Scene, TlasHandle)> {
    let (mut scene, mut blases) = (Scene::new(), Vec::new());
    let alpha = AlphaTexture::new(model.images[0].clone())?;
    for Part { positions, triangles, mask, .. } in model.meshes.iter().map(|mesh| &mesh.parts[0]) {
        blases.push(match mask {
            None => meshes::add_mesh(&mut scene, positions, triangles)?,
            Some(mask) => {
                let uvs = Vec::from_iter(mask.vertices.iter().map(|&(uv, _)| uv));
                leaves::add_leaves(&mut scene, positions, triangles, &uvs, &alpha)?
            }
        });
    }
    let objects = model.placements.iter().map(|p| (blases[p.mesh], p.transform, p.mesh as u32));
    let tlas = meshes::add_objects(&mut scene, &Vec::from_iter(objects))?;
    Ok((scene, tlas))
}

/// The lighting shader as it stands after `step`.
fn lighting(step: u32) -> String {
    let (masks, mirror) = (include_str!("masks.wgsl"), include_str!("mirror.wgsl"));
    let (added, function) = match step {
        ..MASKS => (String::new(), "unshadowed"),
        MASKS => (masks.to_owned(), "with_masks"),
        REFLECTIONS.. => ([masks, mirror].concat(), "with_reflections"),
    };
    let light = format!("fn light(pixel: Pixel) -> vec3f {{ return {function}(pixel); }}");
    [include_str!("lighting.wgsl"), &added, &light].concat()
}
