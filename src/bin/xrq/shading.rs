//! The shaded pictures of `xrq render` and of the viewer, on the GPU and on the host.

use std::f32::consts::TAU;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use encase::ShaderType;
use rayon::prelude::*;
use xrq::batch::{Engine, Raycaster};
use xrq::blocking::Film;
use xrq::glam::{Vec2, Vec3, vec3};
use xrq::model::Camera;
use xrq::{Backend, HitStatus, Ray, RayFlags, Shader, ShaderConfig, TraceOptions};

use crate::load::{on_gpu, print_warnings};
use crate::options::QueryOptions;
use crate::sampling::{cosine_direction, random_pair, sphere_direction};

/// The values are those of `render.wgsl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Mode {
    /// Ambient occlusion.
    #[default]
    Ao = 0,
    /// Soft shadows from a light near the camera.
    Shadow = 1,
    /// The steps that each camera ray takes.
    Heat = 2,
    /// A colour for each instance.
    Instance = 3,
    /// The triangles' normals.
    Normal = 4,
}

#[derive(Clone, Copy)]
pub struct Shot {
    pub camera: Camera,
    pub size: [u32; 2],
    pub samples: u32,
}

/// Eight-bit sRGB row by row, and how many of its rays were cut short.
pub type Picture = (Vec<u8>, u64);

#[derive(ShaderType)]
pub struct Lighting {
    light: Vec3,
    light_radius: f32,
    occlusion_radius: f32,
    tlas: u32,
    mode: u32,
    sky: Vec3,
    ambient: Vec3,
    lamp: Vec3,
    up: Vec3,
}

impl Lighting {
    pub fn new(mode: Mode, raycaster: &Raycaster, camera: Camera) -> Self {
        let tracer = raycaster.cpu_tracer();
        let light = camera.key_light(&tracer);
        let [sky, ambient, lamp] = match mode {
            Mode::Ao => [Vec3::ONE, Vec3::splat(0.02), Vec3::splat(0.8)],
            Mode::Shadow => [vec3(0.45, 0.62, 0.9), vec3(0.07, 0.09, 0.14), vec3(0.9, 0.8, 0.65)],
            _ => [Vec3::splat(0.01); 3],
        };
        Self {
            light,
            light_radius: light.distance(camera.eye) * 0.02,
            occlusion_radius: camera.focus_distance(&tracer) * 0.25,
            tlas: raycaster.on_gpu().map_or(0, |(.., tlas)| tlas.id()),
            mode: mode as u32,
            sky,
            ambient,
            lamp,
            up: camera.up.normalize_or(Vec3::Y),
        }
    }
}

/// `render.wgsl`, compiled for one variant.
pub struct Shaded {
    shader: Shader,
    pipeline: wgpu::ComputePipeline,
}

impl Shaded {
    pub fn new(query: QueryOptions, raycaster: &Raycaster) -> Result<Self> {
        let (gpu, ..) = on_gpu(raycaster)?;
        let backend = if raycaster.engine() == Engine::Hardware {
            Backend::Hardware
        } else {
            Backend::Software
        };
        let query = query.config().with_flags(RayFlags::SKIP_PROCEDURAL_PRIMITIVES);
        let source = [include_str!("../../../shaders/kernels/render.wgsl"), Film::WGSL].concat();
        let config = ShaderConfig::for_device(&gpu.device).with_backend(backend);
        let shader = xrq::compose(&config.with_queries([query]), &source)?;
        print_warnings(&shader);
        Ok(gpu.checked(|| {
            let pipeline = shader.create_compute_pipeline(&gpu.device, "main");
            Ok(Self { shader, pipeline })
        })?)
    }

    pub fn expose(
        &self,
        raycaster: &Raycaster,
        lighting: &Lighting,
        shot: &Shot,
        first_sample: u32,
        progress: impl FnMut(f32),
    ) -> Result<Picture> {
        let Self { shader, pipeline } = self;
        let (gpu, scene, _) = on_gpu(raycaster)?;
        Ok(gpu.checked(|| {
            let film = Film::new(gpu, shot.camera, shot.size)?.starting_at(first_sample);
            let lighting = xrq::uniform_buffer(&gpu.device, lighting)?;
            let cut_short = gpu.zeroed::<u32>(1);
            let own = [lighting.as_entire_binding(), cut_short.as_entire_binding()];
            let resources = film.resources().into_iter().chain(own);
            let layout = pipeline.get_bind_group_layout(0);
            let groups = [scene.bind_group(shader, &layout, resources)?];
            let picture = film.expose(pipeline, &groups, shot.samples, progress)?;
            Ok((picture, gpu.read::<u32>(&cut_short)?[0].into()))
        })?)
    }
}

fn instance_colour(index: u32) -> Vec3 {
    let hue = (index.wrapping_mul(0x9e37_79b9) >> 8) as f32 / (1 << 24) as f32;
    (hue + vec3(0.0, 1.0, 2.0) / 3.0).map(|turn| 0.45 + 0.4 * (TAU * turn).cos())
}

pub fn shade_on_cpu(
    raycaster: &Raycaster,
    lighting: &Lighting,
    shot: &Shot,
    mut progress: impl FnMut(f32),
) -> Picture {
    let tracer = raycaster.cpu_tracer();
    let cut_short = AtomicU64::new(0);
    let trace = |ray, options| {
        let (hit, committed) = tracer.trace_with(ray, options, |_| xrq::cpu::Verdict::Accept);
        if hit.status() == HitStatus::CutShort {
            cut_short.fetch_add(1, Ordering::Relaxed);
        }
        committed
    };
    let shade = |ray: Ray, random: Vec2| {
        let Some(hit) = trace(ray, TraceOptions::default()) else { return lighting.sky };
        let surface = hit.surface();
        if lighting.mode == Mode::Instance as u32 {
            return instance_colour(hit.hit.instance)
                * (0.3 - 0.7 * surface.normal.dot(ray.direction));
        }
        if lighting.mode == Mode::Normal as u32 {
            return (surface.normal * 0.5 + 0.5).powf(2.0);
        }
        let origin = surface.spawn_point(surface.normal);
        let (direction, cosine) = if lighting.mode == Mode::Shadow as u32 {
            let direction =
                lighting.light + sphere_direction(random) * lighting.light_radius - origin;
            (direction, surface.normal.dot((direction / lighting.occlusion_radius).normalize()))
        } else {
            (
                cosine_direction(surface.normal, random) * lighting.occlusion_radius,
                0.2 - 0.65 * surface.normal.dot(ray.direction),
            )
        };
        let ray = Ray { t_max: 1.0, ..Ray::new(origin, direction) };
        let is_lit =
            cosine > 0.0 && trace(ray, RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH.into()).is_none();
        lighting.ambient * (0.75 + 0.25 * surface.normal.dot(lighting.up))
            + lighting.lamp * if is_lit { cosine } else { 0.0 }
    };

    let [width, height] = shot.size;
    let ray = shot.camera.rays(shot.size);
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
            Film::develop((0..shot.samples).map(|_| sample()).sum::<Vec3>() / shot.samples as f32)
        }));
        progress(y as f32 / height as f32);
    }
    (picture, cut_short.into_inner())
}
