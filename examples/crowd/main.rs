//! A crowd that is skinned in a compute pass and refitted on the GPU, casting traced shadows:
//! `cargo run --release --example crowd -- --frames 24`.

#[path = "../common/mod.rs"]
#[expect(dead_code, reason = "the crowd is its own scene")]
mod common;
mod figure;
mod skin;

use clap::Parser;
use skin::Skin;
use xrq::blocking::{Film, Gpu};
use xrq::glam::{Affine3A, Vec3, vec3};
use xrq::model::Camera;
use xrq::{Blas, BuildOptions, Instance, Scene, ShaderConfig, Triangles};

const FIGURES: usize = 120;

#[derive(Parser)]
struct Animation {
    /// Frames to write, at 24 a second. With more than one, their names are numbered.
    #[arg(long, default_value_t = 1)]
    frames: u32,
    #[command(flatten)]
    picture: common::Arguments,
}

/// The figures walk in rings, which turn alternate ways.
fn place(figure: usize, seconds: f32) -> Affine3A {
    let radius = 1.5 * (0.4 * (figure + 3) as f32).sqrt().floor();
    let way = if (radius / 1.5) % 2.0 == 0.0 { 1.0 } else { -1.0 };
    let turn = Affine3A::from_rotation_y(figure as f32 * 2.4 - way * seconds * 1.4 / radius);
    turn * Affine3A::from_translation(Vec3::X * radius * way)
}

fn main() -> anyhow::Result<()> {
    let Animation { frames, picture } = Animation::parse();
    anyhow::ensure!(picture.scene.is_none(), "the crowd takes no scene file");
    let gpu = Gpu::new()?;
    let device = &gpu.device;

    // One build serves every figure: each gets a copy to refit.
    let (rest, triangles) = figure::figure();
    let figure =
        Blas::build(&[Triangles::indexed(&rest, &triangles).opaque()], &BuildOptions::updatable())?;
    let corners = [[-99.0f32, 0.0, -99.0], [-99.0, 0.0, 300.0], [300.0, 0.0, -99.0]];
    let ground = Blas::build(&[Triangles::unindexed(&corners).opaque()], &BuildOptions::default())?;
    let mut scene = Scene::new();
    let figures = (0..FIGURES).map(|_| scene.add_blas(&figure)).collect::<Result<Vec<_>, _>>()?;
    let blases = figures.iter().copied().chain([scene.add_blas(&ground)?]);
    let tlas = scene.add_tlas(
        &blases.map(|blas| Instance::new(blas, Affine3A::IDENTITY)).collect::<Vec<_>>(),
    )?;

    let skin = Skin::new(&gpu, &rest, FIGURES)?;

    let shader =
        xrq::compose(&ShaderConfig::default(), &[include_str!("crowd.wgsl"), Film::WGSL].concat())?;
    let pipeline = shader.create_compute_pipeline(device, "main");
    let film =
        Film::new(&gpu, Camera::looking(vec3(4.0, 7.5, 17.0), vec3(0.0, -0.5, 1.5)), picture.size)?;
    let tlas_id = xrq::uniform_buffer(device, &tlas.id())?;
    let mut groups = Vec::new();

    for frame in 0..frames {
        let seconds = frame as f32 / 24.0;
        let mut encoder = device.create_command_encoder(&Default::default());
        skin.pose(&gpu, &mut encoder, seconds);

        // The refits, and the TLAS's update, are recorded behind the skinning pass.
        for (index, &blas) in figures.iter().enumerate() {
            scene.refit_from(blas, &[skin.vertices(index)])?;
            scene.set_transform(tlas, index, place(index, seconds))?;
        }
        if scene.prepare(device, &mut encoder)?.needs_rebind {
            let resources = film.resources().into_iter().chain([tlas_id.as_entire_binding()]);
            groups =
                vec![scene.bind_group(&shader, &pipeline.get_bind_group_layout(0), resources)?];
        }
        gpu.queue.submit([encoder.finish()]);

        let rgb = film.expose(&pipeline, &groups, picture.samples, |_| {})?;
        let numbered = picture.out.with_extension(format!("{frame:03}.png"));
        picture.save_as(if frames > 1 { &numbered } else { &picture.out }, &rgb)?;
    }
    Ok(())
}
