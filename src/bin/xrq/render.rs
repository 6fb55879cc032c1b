//! `xrq render`: ambient occlusion or shadows, as a PNG.

use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use encase::ShaderType;
use rayon::prelude::*;
use xrq::blocking::{Film, Gpu};
use xrq::glam::{Vec2, Vec3, vec3};
use xrq::limits::MAX_PICTURE_SIDE;
use xrq::model::{AlphaTable, Camera};
use xrq::{AtomicFile, Ray, RayFlags, ShaderConfig, TraceOptions};

use crate::options::{Backend, CameraOptions, Device, Loaded, TracerOptions, load, print_warnings};
use crate::progress::Progress;
use crate::sampling::{cosine_direction, random_pair, sphere_direction};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Mode {
    /// Ambient occlusion.
    #[default]
    Ao,
    /// Soft shadows from a light near the camera.
    Shadow,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The scene file [default: a built-in scene]
    scene: Option<PathBuf>,
    /// What to show.
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    /// The PNG file to write.
    #[arg(long, value_name = "X.png")]
    out: PathBuf,
    /// The picture's size in pixels.
    #[arg(long, value_name = "WxH", default_value = "960x540", value_parser = size)]
    size: [u32; 2],
    /// Samples in each pixel.
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    samples: u32,
    #[command(flatten)]
    camera: CameraOptions,
    #[command(flatten)]
    tracer: TracerOptions,
}

fn size(text: &str) -> Result<[u32; 2]> {
    let (width, height) =
        text.split_once(['x', 'X']).context("expected a size such as 1280x720")?;
    let size = [width.parse()?, height.parse()?];
    ensure!(
        size.iter().all(|side| (1..=MAX_PICTURE_SIDE).contains(side)),
        "each side must be 1 to the limit of {MAX_PICTURE_SIDE}"
    );
    Ok(size)
}

#[derive(ShaderType)]
struct Lighting {
    light: Vec3,
    light_radius: f32,
    occlusion_radius: f32,
    tlas: u32,
    has_light: u32,
    sky: Vec3,
    ambient: Vec3,
    lamp: Vec3,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let name = || arguments.out.display().to_string();
    let mut file = AtomicFile::create(&arguments.out).with_context(name)?;
    let device = Device::default();
    let mut loaded = load(arguments.scene.as_deref(), arguments.tracer.builder, &device)?;
    let camera = arguments.camera.camera(&loaded)?;
    let tracer = loaded.scene.cpu_tracer(loaded.tlas)?;
    let light = camera.key_light(&tracer);
    let [sky, ambient, lamp] = match arguments.mode {
        Mode::Ao => [Vec3::ONE, Vec3::splat(0.02), Vec3::splat(0.85)],
        Mode::Shadow => [vec3(0.45, 0.62, 0.9), vec3(0.07, 0.09, 0.14), vec3(0.9, 0.8, 0.65)],
    };
    let lighting = Lighting {
        light,
        light_radius: light.distance(camera.eye) * 0.02,
        occlusion_radius: camera.focus_distance(&tracer) * 0.25,
        tlas: loaded.on_gpu().1.id(),
        has_light: (arguments.mode == Mode::Shadow).into(),
        sky,
        ambient,
        lamp,
    };

    let bar = Progress::new("rendering");
    let picture = match arguments.tracer.backend {
        Backend::Software => {
            render_on_gpu(device.gpu()?, arguments, &mut loaded, camera, &lighting, &bar)?
        }
        Backend::Cpu => render_on_cpu(arguments, &loaded, camera, &lighting, &bar)?,
    };
    let [width, height] = arguments.size;
    let (colour, format) = (image::ColorType::Rgb8, image::ImageFormat::Png);
    let mut writer = BufWriter::new(&mut file);
    image::write_buffer_with_format(&mut writer, &picture, width, height, colour, format)
        .with_context(name)?;
    writer.into_inner().map_err(|error| error.into_error()).with_context(name)?;
    file.commit().with_context(name)
}

fn render_on_gpu(
    gpu: &Gpu,
    arguments: &Arguments,
    loaded: &mut Loaded,
    camera: Camera,
    lighting: &Lighting,
    bar: &Progress,
) -> Result<Vec<u8>> {
    gpu.prepare(loaded.on_gpu_mut())?;
    let query = arguments.tracer.query.config().with_any_hit("xrq_alpha_test");
    let source =
        [include_str!("../../../shaders/kernels/render.wgsl"), Film::WGSL, AlphaTable::WGSL]
            .concat();
    let shader =
        xrq::compose(&ShaderConfig::for_device(&gpu.device).with_queries([query]), &source)?;
    print_warnings(&shader);
    Ok(gpu.checked(|| {
        let pipeline = shader.create_compute_pipeline(&gpu.device, "main");
        let film = Film::new(gpu, camera, arguments.size)?;
        let lighting = xrq::uniform_buffer(&gpu.device, lighting)?;
        let resources = film.resources().into_iter().chain([lighting.as_entire_binding()]);
        let groups = [
            loaded.on_gpu().0.bind_group(&shader, &pipeline.get_bind_group_layout(0), resources)?,
            loaded.model.alpha.bind_group(&gpu.device, &pipeline.get_bind_group_layout(1))?,
        ];
        film.expose(&pipeline, &groups, arguments.samples, |fraction| bar.set(fraction))
    })?)
}

fn render_on_cpu(
    arguments: &Arguments,
    loaded: &Loaded,
    camera: Camera,
    lighting: &Lighting,
    bar: &Progress,
) -> Result<Vec<u8>> {
    let tracer = loaded.scene.cpu_tracer(loaded.tlas)?;
    let trace =
        |ray, options| tracer.trace_with(ray, options, |hit| loaded.model.alpha.judge(hit)).1;
    let shade = |ray: Ray, random: Vec2| {
        let Some(hit) = trace(ray, TraceOptions::default()) else { return lighting.sky };
        let surface = hit.surface();
        let origin = surface.spawn_point(surface.normal);
        let (direction, cosine) = if lighting.has_light != 0 {
            let direction =
                lighting.light + sphere_direction(random) * lighting.light_radius - origin;
            (direction, surface.normal.dot((direction / lighting.occlusion_radius).normalize()))
        } else {
            (cosine_direction(surface.normal, random) * lighting.occlusion_radius, 1.0)
        };
        let ray = Ray { t_max: 1.0, ..Ray::new(origin, direction) };
        let is_lit =
            cosine > 0.0 && trace(ray, RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH.into()).is_none();
        lighting.ambient * (0.75 + 0.25 * surface.normal.y)
            + lighting.lamp * if is_lit { cosine } else { 0.0 }
    };

    let [width, height] = arguments.size;
    let ray = camera.rays(arguments.size);
    let mut picture = Vec::new();
    for y in 0..height {
        picture.par_extend((0..width).into_par_iter().flat_map_iter(|x| {
            let mut rng = fastrand::Rng::with_seed(u64::from(y * width + x));
            let mut sample = || {
                shade(
                    ray(Vec2::new(x as f32, y as f32) + random_pair(&mut rng)),
                    random_pair(&mut rng),
                )
            };
            Film::develop(
                (0..arguments.samples).map(|_| sample()).sum::<Vec3>() / arguments.samples as f32,
            )
        }));
        bar.set(y as f32 / height as f32);
    }
    Ok(picture)
}
