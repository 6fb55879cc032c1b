//! The options that several commands share.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use xrq::QueryConfig;
use xrq::Ray;
use xrq::batch::{Engine, Raycaster, RaycasterOptions, TreeBuilder};
use xrq::blocking::Gpu;
use xrq::glam::{DVec3, Vec3};
use xrq::limits::MAX_STACK_ENTRIES;
use xrq::model::{Camera, Up};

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

impl Builder {
    /// The options of a raycaster that has this builder and `engine`.
    pub fn for_engine(self, engine: Engine) -> RaycasterOptions<'static> {
        RaycasterOptions::default().with_engine(engine).with_builder(match self {
            Self::Runtime => TreeBuilder::Runtime,
            Self::Offline => TreeBuilder::Offline,
            Self::Gpu => TreeBuilder::Gpu,
        })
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

    pub fn apply(&self, raycaster: &mut Raycaster) {
        raycaster.set_variant(self.config().variant, self.stack_size);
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

impl TracerOptions {
    pub fn raycaster(&self) -> Result<RaycasterOptions<'static>> {
        let engine = match self.backend {
            Backend::Software => return Ok(self.builder.for_engine(Engine::Software)),
            Backend::Cpu => return Ok(self.builder.for_engine(Engine::Cpu)),
            Backend::Hardware => Engine::Hardware,
            Backend::Best => Engine::Auto,
        };
        // SAFETY: this is consent to a feature that may have faults, which only `--backend` turns on.
        let gpu =
            Gpu::for_backend(xrq::Backend::Best, unsafe { wgpu::ExperimentalFeatures::enabled() })?;
        Ok(self.builder.for_engine(engine).with_gpu(gpu))
    }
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
    /// The axis that points up [default: z for STL and for map coordinates, else y]
    #[arg(long, value_name = "x|y|z", value_parser = axis)]
    up: Option<Up>,
}

fn axis(text: &str) -> Result<Up> {
    let place = ["x", "y", "z"].iter().position(|name| text.eq_ignore_ascii_case(name));
    Ok([Up::X, Up::Y, Up::Z][place.context("expected x, y or z")?])
}

fn point(text: &str) -> Result<DVec3> {
    let numbers = text.split(',').map(|n| n.trim().parse()).collect::<Result<Vec<f64>, _>>()?;
    let point = <[f64; 3]>::try_from(numbers).ok().map(DVec3::from);
    point.filter(|point| point.is_finite()).context("expected three finite numbers")
}

impl CameraOptions {
    /// For a picture of `size`, of the scene that has this `name`.
    pub fn camera(
        &self,
        name: &str,
        raycaster: &Raycaster,
        [width, height]: [u32; 2],
    ) -> Result<Camera> {
        let (bounds, own, up) = (
            raycaster.bulk_bounds(),
            raycaster.model().camera,
            self.up.unwrap_or(raycaster.model().up),
        );
        let fov_degrees = self.fov.or(own.map(|own| own.fov_degrees)).unwrap_or(40.0);
        let blame = |is_given: bool| if is_given { String::new() } else { format!("{name}: ") };
        ensure!(
            fov_degrees > 0.0 && fov_degrees < 180.0,
            "{}the field of view must lie between 0 and 180 degrees, and is {fov_degrees}",
            blame(self.fov.is_some())
        );
        let mut camera = own.unwrap_or_else(|| {
            Camera::fitting(bounds, up, fov_degrees, width as f32 / height as f32)
        });
        let is_aimed = self.eye.is_some() || self.target.is_some();
        if is_aimed {
            let local = |point: Option<DVec3>, default: Vec3| {
                point.map_or(default, |p| (p - raycaster.origin()).as_vec3())
            };
            camera =
                Camera::looking(local(self.eye, camera.eye), local(self.target, bounds.centre()));
        }
        if is_aimed || self.up.is_some() {
            camera.up = up.axes()[1];
        }
        ensure!(
            camera.forward != Vec3::ZERO,
            "{}the camera's eye and target are the same point",
            blame(is_aimed)
        );
        ensure!(
            Ray::new(camera.eye, camera.axes()[2]).is_valid(),
            "{}the camera is too far from the scene's origin: place one with `--eye`",
            blame(self.eye.is_some())
        );
        Ok(Camera { fov_degrees, ..camera })
    }
}

/// Refuses an output that would replace one of the command's inputs.
pub fn check_output<'a>(out: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let Ok(target) = out.canonicalize() else { return Ok(()) };
    let is_input = inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|i| i == target));
    ensure!(!is_input, "{}: it is an input, so it cannot be the output", out.display());
    Ok(())
}

/// Refuses an output whose extension names another kind of file than is written.
pub fn check_extension(out: &Path, extension: &str) -> Result<()> {
    let fits = out.extension().is_none_or(|own| own.eq_ignore_ascii_case(extension));
    ensure!(fits, "{}: this command writes a .{extension} file", out.display());
    Ok(())
}
