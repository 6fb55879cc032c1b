//! The options that several commands share, and the loading of a scene by them.

use std::cell::OnceCell;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use xrq::blocking::Gpu;
use xrq::glam::{DVec3, Vec3};
use xrq::inspect::{Capture, CapturedRay};
use xrq::limits::MAX_STACK_ENTRIES;
use xrq::model::{BuiltModel, Camera, Model};
use xrq::{BuildOptions, QueryConfig, Scene, Shader, TlasHandle};

use crate::progress::Progress;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Variant {
    #[default]
    ShortStack,
    NoMultibox,
    LongStack,
    Coherent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Builder {
    #[default]
    Runtime,
    Offline,
    Gpu,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Backend {
    /// The WGSL traversal, on the GPU.
    #[default]
    Software,
    /// The host's tracer, which needs no GPU.
    Cpu,
    /// The GPU's ray tracing hardware, through wgpu's experimental ray query.
    Hardware,
    /// Hardware if the GPU has it, else software.
    Best,
}

impl Backend {
    /// `None` for the host's tracer.
    pub fn on_gpu(self) -> Option<xrq::Backend> {
        match self {
            Self::Software => Some(xrq::Backend::Software),
            Self::Cpu => None,
            Self::Hardware => Some(xrq::Backend::Hardware),
            Self::Best => Some(xrq::Backend::Best),
        }
    }
}

#[derive(Args, Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueryOptions {
    /// How rays walk the tree.
    #[arg(long, value_enum, default_value_t)]
    pub variant: Variant,
    /// Entries in the short stack. Every size gives the same hits.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_STACK_ENTRIES)))]
    pub stack_size: Option<u32>,
}

impl QueryOptions {
    pub fn config(&self) -> QueryConfig {
        let variant = match self.variant {
            Variant::ShortStack => xrq::Variant::ShortStack,
            Variant::NoMultibox => xrq::Variant::ShortStackNoMultibox,
            Variant::LongStack => xrq::Variant::LongStack,
            Variant::Coherent => xrq::Variant::Coherent,
        };
        QueryConfig { variant, stack_size: self.stack_size, ..QueryConfig::default() }
    }
}

#[derive(Args, Clone, Copy, Debug)]
pub struct TracerOptions {
    /// Which builder makes the trees. An .xrq file is already built.
    #[arg(long, value_enum, default_value_t)]
    pub builder: Builder,
    /// What traces the rays.
    #[arg(long, value_enum, default_value_t)]
    pub backend: Backend,
    #[command(flatten)]
    pub query: QueryOptions,
}

#[derive(Args, Clone, Copy, Debug)]
pub struct CameraOptions {
    /// Where the camera stands [default: the file's camera, else one that frames the scene]
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    eye: Option<DVec3>,
    /// What it looks at [default: the middle of the scene]
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    target: Option<DVec3>,
    /// Its vertical field of view [default: the file's, else 40]
    #[arg(long, value_name = "DEGREES")]
    fov: Option<f32>,
}

fn point(text: &str) -> Result<DVec3> {
    let numbers = text.split(',').map(|n| n.trim().parse()).collect::<Result<Vec<f64>, _>>()?;
    let point = <[f64; 3]>::try_from(numbers).ok().map(DVec3::from);
    point.filter(|point| point.is_finite()).context("expected three finite numbers")
}

impl CameraOptions {
    pub fn camera(&self, loaded: &Loaded) -> Result<Camera> {
        let bounds = loaded.scene.bounds(loaded.tlas)?;
        let mut camera = loaded.model.camera.unwrap_or_else(|| Camera::framing(bounds));
        if self.eye.is_some() || self.target.is_some() {
            let local = |point: Option<DVec3>, default: Vec3| {
                point.map_or(default, |p| (p - loaded.model.origin).as_vec3())
            };
            let aimed =
                Camera::looking(local(self.eye, camera.eye), local(self.target, bounds.centre()));
            camera = Camera { fov_degrees: camera.fov_degrees, ..aimed };
        }
        camera.fov_degrees = self.fov.unwrap_or(camera.fov_degrees);
        let fov = camera.fov_degrees;
        ensure!(
            fov > 0.0 && fov < 180.0,
            "the field of view must lie between 0 and 180 degrees, and is {fov}"
        );
        ensure!(camera.forward != Vec3::ZERO, "the camera's eye and target are the same point");
        ensure!(
            xrq::Ray::new(camera.eye, camera.axes()[2]).is_valid(),
            "the camera is too far from the scene's origin"
        );
        Ok(camera)
    }
}

/// A scene that is ready to trace.
pub struct Loaded {
    /// Its BLASes are still there, for saving and counting.
    pub model: BuiltModel,
    pub scene: Scene,
    pub tlas: TlasHandle,
    /// The GPU builder's own scene. The one above is then a copy, which the host can trace.
    built_on_gpu: Option<(Scene, TlasHandle)>,
    pub backend: xrq::Backend,
    pub build_time: Duration,
}

impl Loaded {
    /// The scene for the GPU to trace.
    pub fn on_gpu(&self) -> (&Scene, TlasHandle) {
        self.built_on_gpu.as_ref().map_or((&self.scene, self.tlas), |(scene, tlas)| (scene, *tlas))
    }

    pub fn on_gpu_mut(&mut self) -> &mut Scene {
        self.built_on_gpu.as_mut().map_or(&mut self.scene, |(scene, _)| scene)
    }

    /// Sends the scene to `gpu`, and says so if hardware was wanted and cannot trace it.
    pub fn upload(&mut self, gpu: &Gpu, backend: xrq::Backend) -> Result<()> {
        self.backend = backend;
        self.on_gpu_mut().set_backend(backend);
        gpu.prepare(self.on_gpu_mut())?;
        let (scene, tlas) = self.on_gpu();
        if let Some(why) = scene.why_software(tlas)?.filter(|_| backend != xrq::Backend::Software) {
            eprintln!("warning: the scene is traced in software, since {why}");
            self.backend = xrq::Backend::Software;
        }
        Ok(())
    }
}

/// The program's one device, opened when it is first needed.
#[derive(Default)]
pub struct Device {
    gpu: OnceCell<Gpu>,
    backend: xrq::Backend,
}

impl From<Gpu> for Device {
    fn from(gpu: Gpu) -> Self {
        Self { gpu: gpu.into(), ..Self::default() }
    }
}

impl Device {
    pub fn for_backend(backend: Backend) -> Self {
        Self { backend: backend.on_gpu().unwrap_or_default(), ..Self::default() }
    }

    pub fn gpu(&self) -> Result<&Gpu> {
        if let Some(gpu) = self.gpu.get() {
            return Ok(gpu);
        }
        // SAFETY: this is consent to a feature that may have faults, which only `--backend` turns on.
        let gpu = Gpu::for_backend(self.backend, unsafe { wgpu::ExperimentalFeatures::enabled() })?;
        Ok(self.gpu.get_or_init(|| gpu))
    }
}

/// A scene file's contents, or the built-in scene.
pub struct Source {
    pub name: String,
    pub contents: Contents,
    /// The rays of a capture, and how many of them it dropped or left out.
    pub rays: Vec<CapturedRay>,
    pub dropped: u64,
    pub in_other_tlases: u32,
}

pub enum Contents {
    Meshes(Model),
    Built(BuiltModel),
}

impl Source {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::of_meshes("the built-in scene".to_owned(), Model::built_in()));
        };
        let name = path.display().to_string();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xrq")) {
            let Capture { model, rays, dropped, in_other_tlases } = Capture::load(path)?;
            let contents = Contents::Built(model);
            return Ok(Self { name, contents, rays, dropped, in_other_tlases });
        }
        let model = xrq::import::load(path)?;
        if model.skipped_points_and_lines > 0 {
            eprintln!("{name}: skipped {} points and lines", model.skipped_points_and_lines);
        }
        Ok(Self::of_meshes(name, model))
    }

    fn of_meshes(name: String, model: Model) -> Self {
        let contents = Contents::Meshes(model);
        Self { name, contents, rays: Vec::new(), dropped: 0, in_other_tlases: 0 }
    }

    /// `open_instances` overrides the builder's choice.
    pub fn build(
        &self,
        builder: Builder,
        open_instances: Option<bool>,
        device: &Device,
    ) -> Result<Loaded> {
        let start = Instant::now();
        let mut built_on_gpu = None;
        let mut model = match &self.contents {
            Contents::Built(model) => model.clone(),
            Contents::Meshes(model) if builder == Builder::Gpu => {
                let (model, scene) =
                    crate::packed::build(device.gpu()?, model).context(self.name.clone())?;
                built_on_gpu = Some(scene);
                model
            }
            Contents::Meshes(model) => {
                let bar = Progress::new("building");
                let report = |fraction| {
                    bar.set(fraction);
                    ControlFlow::Continue(())
                };
                let options = match builder {
                    Builder::Offline => BuildOptions::offline(),
                    _ => BuildOptions::default(),
                };
                model
                    .build(&BuildOptions { progress: Some(&report), ..options })
                    .context(self.name.clone())?
            }
        };
        model.tlas_options.open_instances =
            open_instances.unwrap_or(model.tlas_options.open_instances);
        let (scene, tlas) = model.to_scene().context(self.name.clone())?;
        let build_time = start.elapsed();
        if let inactive @ [first, ..] = &scene.inactive_instances(tlas)?[..] {
            let count = inactive.len();
            eprintln!(
                "{}: {count} instances, from instance {first} on, are empty or singular and cannot be hit",
                self.name
            );
        }
        Ok(Loaded { model, scene, tlas, built_on_gpu, backend: xrq::Backend::Software, build_time })
    }
}

pub fn load(path: Option<&Path>, builder: Builder, device: &Device) -> Result<Loaded> {
    Source::read(path)?.build(builder, None, device)
}

pub fn print_warnings(shader: &Shader) {
    shader.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
}
