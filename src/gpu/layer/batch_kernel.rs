//! One compiled kernel for batches, and its dispatches.

use encase::ShaderType;

use super::buffers::uniform_buffer;
use super::{Batch, DeviceWork, Scene, needs, wgpu};
use crate::{BatchConfig, Hit, Shader, TraceError, TraceOptions};

const WORKGROUP_SIZE: u64 = 64;

/// The most rays in one dispatch: a millisecond of work for a fast GPU and under a second for a slow one,
/// which is short of any watchdog. A GPU runs half empty at the end of each.
const RAYS_PER_DISPATCH: u64 = 1 << 21;

/// As `XrqI_Batch`.
#[derive(Clone, Copy, ShaderType)]
pub(super) struct Parameters {
    pub tlas: u32,
    pub flags: u32,
    pub mask: u32,
    pub max_iterations: u32,
    pub hits_per_ray: u32,
    pub count: u32,
    pub ray_words: u32,
    pub hit_words: u32,
    pub phase: u32,
}

/// One compiled kernel, whose bindings start as those of `kernels/batch.wgsl`.
#[derive(Debug)]
pub(super) struct BatchKernel {
    device: wgpu::Device,
    pub shader: Shader,
    pub pipeline: wgpu::ComputePipeline,
    pub hits_per_ray: u32,
    pub phases: u32,
}

impl BatchKernel {
    pub fn new(
        device: &wgpu::Device,
        config: &BatchConfig,
        shader: Shader,
    ) -> Result<Self, TraceError> {
        needs::check(DeviceWork::Batches.name(), shader.needs, &device.limits())?;
        Ok(Self {
            device: device.clone(),
            pipeline: shader.create_compute_pipeline(device, "xrq_i_batch_main"),
            shader,
            hits_per_ray: config.nearest_hits.unwrap_or(1),
            phases: config.phases(),
        })
    }

    pub fn parameters(&self, batch: &Batch<'_>, count: u32) -> Parameters {
        let TraceOptions { flags, mask, max_iterations } = batch.options;
        Parameters {
            tlas: batch.tlas.id(),
            flags: flags.bits(),
            mask: mask.into(),
            max_iterations: max_iterations.unwrap_or(u32::MAX),
            hits_per_ray: self.hits_per_ray,
            count,
            ray_words: 0,
            hit_words: 0,
            phase: 0,
        }
    }

    pub fn dispatch(
        &self,
        pass: &mut wgpu::ComputePass<'_>,
        (scene, batch): (&Scene, &Batch<'_>),
        parameters: Parameters,
        phases: std::ops::Range<u32>,
        buffers: &[wgpu::BindingResource<'_>],
    ) -> Result<(), TraceError> {
        pass.set_pipeline(&self.pipeline);
        for phase in phases {
            let uniform = uniform_buffer(&self.device, &Parameters { phase, ..parameters })?;
            let resources =
                [uniform.as_entire_binding()].into_iter().chain(buffers.iter().cloned());
            let group = scene.bind_group(
                &self.shader,
                &self.pipeline.get_bind_group_layout(0),
                resources,
            )?;
            pass.set_bind_group(0, &group, &[]);
            pass.set_bind_group(1, batch.hook_bindings, &[]);
            pass.dispatch_workgroups(parameters.count.div_ceil(WORKGROUP_SIZE as u32), 1, 1);
        }
        Ok(())
    }

    pub fn hit_bytes(&self) -> u64 {
        size_of::<Hit>() as u64 * u64::from(self.hits_per_ray)
    }

    pub fn rays_per_dispatch(&self) -> u64 {
        let limits = self.device.limits();
        let binding = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        let room = binding.saturating_sub(limits.min_storage_buffer_offset_alignment.into());
        let groups = u64::from(limits.max_compute_workgroups_per_dimension);
        let by_work = RAYS_PER_DISPATCH / u64::from(self.hits_per_ray);
        (room / self.hit_bytes()).min(groups * WORKGROUP_SIZE).min(by_work).max(1)
    }
}
