//! Reads and builds the scene that a command names, and sends it to the device.

use std::cell::OnceCell;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use xrq::blocking::Gpu;
use xrq::inspect::{Capture, CapturedRay};
use xrq::model::{BuiltModel, Model};
use xrq::{BuildOptions, Scene, SceneError, Shader, TlasHandle, TraceError};

use crate::options::{Backend, Builder};
use crate::progress::Progress;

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
        let prepared = gpu.prepare(self.on_gpu_mut());
        if let Err(TraceError::Scene(SceneError::DeviceLimit { limit, size_bytes, allowed })) =
            prepared
        {
            bail!(
                "the scene takes {size_bytes} bytes, and this adapter's `{limit}` is {allowed}: \
                 use another adapter, or `--backend cpu`"
            );
        }
        prepared?;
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
            Contents::Built(model) => {
                if builder != Builder::default() {
                    eprintln!(
                        "warning: {} is already built, so --builder has no effect",
                        self.name
                    );
                }
                model.clone()
            }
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
        if let count @ 1.. = model.blases.iter().map(xrq::Blas::inactive_count).sum::<usize>() {
            eprintln!(
                "{}: {count} triangles are not finite, are out of range or have no area, and cannot be hit",
                self.name
            );
        }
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
