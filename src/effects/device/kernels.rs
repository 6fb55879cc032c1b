//! The passes' pipelines.

use std::sync::OnceLock;

use super::layer::DeviceWork;
use super::wgpu;
use crate::effects::EffectsError;
use crate::{QueryConfig, RayFlags, ShaderConfig, compose};

macro_rules! files {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!("../../../shaders/effects/", $name, ".wgsl")), "\n"),*)
    };
}

/// How far apart the cells are that each round of smoothing averages.
const STEPS: [u32; 4] = [1, 2, 4, 8];

/// A pipeline whose one group has the scene, if it traces, then uniform buffers, then textures from binding 3 on.
#[derive(Debug)]
pub struct Kernel {
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

/// The kernels that read the renderer's textures.
#[derive(Debug)]
pub struct Readers {
    pub locate: Kernel,
    pub resolve: Kernel,
}

#[derive(Debug)]
pub struct Kernels {
    pub device: wgpu::Device,
    pub shadow: Kernel,
    pub occlusion: Kernel,
    pub compare: Kernel,
    pub judge: Kernel,
    pub blend: Kernel,
    pub smooth: [Kernel; STEPS.len()],
    plain: Readers,
    /// Some devices cannot bind such textures, so these wait until they are needed.
    multisampled: OnceLock<Readers>,
}

impl Kernels {
    pub fn new(device: &wgpu::Device) -> Result<Self, EffectsError> {
        DeviceWork::Effects.check(&device.limits())?;
        let trace = |is_occlusion: bool| {
            let files = files!("view", "signal", "carry", "trace");
            Kernel::tracing(
                device,
                "xrq rays",
                &format!("{files}const IS_OCCLUSION = {is_occlusion};"),
            )
        };
        let smooth = |step| {
            let files = files!("view", "signal", "smooth");
            Kernel::plain(device, "xrq smooth", &format!("{files}const STEP = {step};"))
        };
        Ok(Self {
            device: device.clone(),
            shadow: trace(false)?,
            occlusion: trace(true)?,
            compare: Kernel::plain(device, "xrq compare", files!("view", "signal", "compare")),
            judge: Kernel::plain(device, "xrq judge", files!("view", "judge")),
            blend: Kernel::plain(device, "xrq blend", files!("view", "signal", "blend")),
            smooth: STEPS.map(smooth),
            plain: Readers::new(device, "texture_2d")?,
            multisampled: OnceLock::new(),
        })
    }

    pub fn readers(&self, is_multisampled: bool) -> Result<&Readers, EffectsError> {
        match (is_multisampled, self.multisampled.get()) {
            (false, _) => Ok(&self.plain),
            (true, Some(readers)) => Ok(readers),
            (true, None) if self.device.adapter_info().backend == wgpu::Backend::Gl => {
                let fault = "is multisampled, which wgpu cannot read on OpenGL".to_owned();
                Err(EffectsError::Texture { texture: "depth", fault })
            }
            (true, None) => {
                let readers = Readers::new(&self.device, "texture_multisampled_2d")?;
                Ok(self.multisampled.get_or_init(|| readers))
            }
        }
    }
}

impl Readers {
    fn new(device: &wgpu::Device, texture: &str) -> Result<Self, EffectsError> {
        let source = |files| format!("{files}alias Input = {texture}<f32>;");
        Ok(Self {
            locate: Kernel::tracing(
                device,
                "xrq locate",
                &source(files!("view", "inputs", "locate")),
            )?,
            resolve: Kernel::plain(
                device,
                "xrq resolve",
                &source(files!("view", "signal", "inputs", "resolve")),
            ),
        })
    }
}

impl Kernel {
    fn tracing(device: &wgpu::Device, label: &str, source: &str) -> Result<Self, EffectsError> {
        let flags = RayFlags::SKIP_PROCEDURAL_PRIMITIVES;
        let first = QueryConfig::named("first")
            .with_flags(flags | RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH);
        let queries = [QueryConfig::default().with_flags(flags), first];
        let shader = compose(&ShaderConfig::for_device(device).with_queries(queries), source)?;
        Ok(Self::plain(device, label, shader.source()))
    }

    fn plain(device: &wgpu::Device, label: &str, source: &str) -> Self {
        let (label, source) = (Some(label), wgpu::ShaderSource::Wgsl(source.into()));
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: None,
            // No kernel reads workgroup memory that it has not written.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Self { layout: pipeline.get_bind_group_layout(0), pipeline }
    }
}
