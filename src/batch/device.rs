//! A raycaster's GPU: opening it, building on it, and the kernels that trace there.

use super::job::Job;
use super::measure::{Measure, PointOutput};
use super::output::{Fields, Output};
use super::packing::PackedRays;
use super::point_packing::PackedPoints;
use super::trace::Trace;
use super::{Engine, RaycastError, Raycaster, RaycasterOptions, Warning};
use crate::blocking::Gpu;
use crate::layer::conveyor::Cargo;
use crate::layer::kept::{KeptKernels, Run};
use crate::model::{BuiltModel, Model};
use crate::wgsl::batch::{Fixed, Kernel};
use crate::{
    Backend, BatchConfig, GpuMeshes, Instance, Scene, SceneError, TlasHandle, TraceError,
    TraceOptions, Variant,
};

/// A core traces about this many rays while a batch goes to the GPU and back.
const FEWEST_FOR_A_GPU: usize = 1024;

pub(super) struct Device {
    gpu: Gpu,
    /// The GPU builder's own scene. The raycaster's is then a copy that was read back.
    built: Option<(Scene, TlasHandle)>,
    config: BatchConfig,
    kernels: KeptKernels,
    /// Whether the caller left the choice of engine open.
    may_pass_over: bool,
    /// Whether the scene has changed since it was sent.
    is_stale: bool,
}

impl Device {
    /// The device that `options` call for, if any. One that `builds` is needed whatever the engine.
    pub fn open(
        options: &RaycasterOptions<'_>,
        builds: bool,
    ) -> Result<Option<Self>, RaycastError> {
        let gpu = match (options.engine, &options.gpu) {
            (Engine::Cpu, _) if !builds => None,
            (_, Some(gpu)) => Some(gpu.clone()),
            (Engine::Hardware, None) => return Err(RaycastError::NoConsent),
            (Engine::Auto, None) if !builds => Gpu::new().ok().filter(|gpu| !gpu.is_emulated()),
            _ => Some(Gpu::new()?),
        };
        Ok(gpu.map(|gpu| Self {
            kernels: KeptKernels::new(&gpu),
            gpu,
            built: None,
            config: BatchConfig::default(),
            may_pass_over: options.engine == Engine::Auto && options.gpu.is_none(),
            is_stale: false,
        }))
    }

    /// Builds `model`, keeps the scene that holds the trees, and gives them as read back.
    pub fn build(&mut self, model: &Model) -> Result<BuiltModel, RaycastError> {
        let opacities = model.bake_masks()?;
        let meshes: Vec<_> = model
            .meshes
            .iter()
            .zip(&opacities)
            .map(|(mesh, opacities)| mesh.triangles(opacities))
            .collect();
        let (gpu, mut scene) = (&self.gpu, Scene::new());
        let blases =
            gpu.checked(|| Ok(GpuMeshes::new(&gpu.device, &meshes)?.add_to(&mut scene)?))?;
        let tlas = scene.add_gpu_tlas(&Instance::resolve(&model.instances(), &blases)?)?;
        gpu.prepare(&mut scene)?;
        let snapshot = gpu.receive(|encoder| scene.snapshot(encoder))?;
        let blases =
            blases.into_iter().map(|blas| snapshot.blas(blas)).collect::<Result<_, _>>()?;
        self.built = Some((scene, tlas));
        Ok(model.built(blases, Default::default()))
    }

    /// Sends the scene. `None` means that the CPU is to trace it.
    pub fn upload(
        mut self,
        scene: &mut Scene,
        tlas: TlasHandle,
        options: &RaycasterOptions<'_>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<Self>, RaycastError> {
        let has_hardware = crate::ShaderConfig::for_device(&self.gpu.device).hardware_tlases > 0;
        self.config.backend = match options.engine {
            Engine::Cpu => return Ok(None),
            Engine::Hardware => Backend::Hardware,
            Engine::Auto if has_hardware => Backend::Hardware,
            _ => Backend::Software,
        };
        let (scene, tlas) =
            self.built.as_mut().map_or((scene, tlas), |(scene, tlas)| (scene, *tlas));
        scene.set_backend(self.config.backend);
        match self.gpu.prepare(scene) {
            Err(
                error @ (TraceError::OutOfMemory
                | TraceError::Scene(
                    SceneError::DeviceLimit { .. } | SceneError::LimitTooLow { .. },
                )),
            ) if self.may_pass_over => {
                warnings.push(Warning::OnCpu { why: error.to_string() });
                return Ok(None);
            }
            prepared => prepared?,
        };
        if let Some(why) =
            scene.why_software(tlas)?.filter(|_| self.config.backend == Backend::Hardware)
        {
            warnings.push(Warning::InSoftware { why });
            self.config.backend = Backend::Software;
        }
        Ok(Some(self))
    }

    pub fn engine(&self) -> Engine {
        if self.config.backend == Backend::Hardware { Engine::Hardware } else { Engine::Software }
    }

    /// Whether as much work as so many rays take is done sooner here than on the CPU, or were meant for here.
    pub fn is_worth(&self, rays: usize) -> bool {
        !self.may_pass_over || rays > FEWEST_FOR_A_GPU * rayon::current_num_threads()
    }

    /// Moves an instance of the GPU builder's scene too.
    pub fn set_transform(
        &mut self,
        instance: usize,
        transform: glam::Affine3A,
    ) -> Result<(), SceneError> {
        self.is_stale = true;
        self.built
            .as_mut()
            .map_or(Ok(()), |(scene, tlas)| scene.set_transform(*tlas, instance, transform))
    }

    pub fn trace(
        &mut self,
        copy: (&mut Scene, TlasHandle),
        trace: Trace<'_>,
        output: Output<'_>,
        job: &mut Job,
    ) -> Result<Vec<Warning>, RaycastError> {
        let options = trace.options;
        let nearest_hits =
            if let Output::Nearest(each, _) = output { Some(each as u32) } else { None };
        let fixed = Fixed {
            is_packed: true,
            flags: options.flags,
            is_limited: options.max_iterations.is_some(),
            counts_steps: output.fields().has(Fields::STEPS),
            finds_all: matches!(output, Output::Counts(_) | Output::Lists(..)),
        };
        let (mut config, mut warnings) =
            (BatchConfig { nearest_hits, ..self.config.clone() }, Vec::new());
        if config.backend == Backend::Hardware && fixed.is_limited {
            warnings
                .push(Warning::InSoftware { why: "hardware can neither count nor limit steps" });
            config.backend = Backend::Software;
        }
        let (phase, cargo) =
            (matches!(output, Output::Lists(..)).into(), PackedRays::new(trace, output, job));
        warnings.extend(self.run(copy, (config, Kernel::Rays(fixed)), options, phase, &cargo)?);
        Ok(warnings)
    }

    pub fn measure(
        &mut self,
        copy: (&mut Scene, TlasHandle),
        measure: Measure<'_>,
        output: PointOutput<'_>,
        job: &mut Job,
    ) -> Result<Vec<Warning>, RaycastError> {
        let finds_closest = matches!(output, PointOutput::Closest(_));
        let kernel = Kernel::Points {
            finds_closest,
            finds_side: !finds_closest || measure.options.is_signed,
        };
        let options = TraceOptions { mask: measure.options.mask, ..TraceOptions::default() };
        self.run(
            copy,
            (self.config.clone(), kernel),
            options,
            0,
            &PackedPoints::new(measure, output, job),
        )
    }

    fn run(
        &mut self,
        copy: (&mut Scene, TlasHandle),
        (config, kernel): (BatchConfig, Kernel),
        options: TraceOptions,
        phase: u32,
        cargo: &impl Cargo<Error = RaycastError>,
    ) -> Result<Vec<Warning>, RaycastError> {
        let (scene, tlas) = self.built.as_mut().map_or(copy, |(scene, tlas)| (scene, *tlas));
        if self.is_stale {
            self.gpu.prepare(scene)?;
            self.is_stale = false;
        }
        let messages = self
            .kernels
            .run(Run { config, kernel, scene: (scene, tlas), options, phase }, cargo)?;
        Ok(messages.into_iter().map(|message| Warning::Shader { message }).collect())
    }
}

impl RaycasterOptions<'_> {
    /// Sets the device.
    #[must_use]
    pub fn with_gpu(self, gpu: Gpu) -> Self {
        Self { gpu: Some(gpu), ..self }
    }
}

impl Raycaster {
    /// The device and the scene that is prepared on it, for a shader of your own. The CPU engine has none.
    /// An instance that was moved shows there after the next batch that the GPU takes.
    pub fn on_gpu(&self) -> Option<(&Gpu, &Scene, TlasHandle)> {
        let device = self.device.as_ref()?;
        let (scene, tlas) =
            device.built.as_ref().map_or(self.scene(), |(scene, tlas)| (scene, *tlas));
        Some((&device.gpu, scene, tlas))
    }

    /// Chooses how later traces on a GPU walk the tree, as [`QueryConfig`](crate::QueryConfig) does.
    pub fn set_variant(&mut self, variant: Variant, stack_size: Option<u32>) {
        if let Some(Device { config, .. }) = &mut self.device {
            (config.variant, config.stack_size) = (variant, stack_size);
        }
    }
}
