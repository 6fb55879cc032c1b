//! Traces a buffer of rays into a buffer of hits, with no WGSL of the caller's own.

use encase::ShaderType;

use super::buffers::{STORAGE, buffer, storage_buffer, uniform_buffer};
use super::{DeviceWork, Readback, Scene, needs, wgpu};
use crate::{
    Backend, BatchConfig, Hit, Ray, Shader, ShaderConfig, TlasHandle, TraceError, TraceOptions,
};

const WORKGROUP_SIZE: u64 = 64;

/// The most rays in one dispatch: a millisecond of work for a fast GPU and under a second for a slow one,
/// which is short of any watchdog. A GPU runs half empty at the end of each.
const RAYS_PER_DISPATCH: u64 = 1 << 21;

/// What a batch is traced against.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// The TLAS to search.
    pub tlas: TlasHandle,
    /// The flags, mask and iteration limit of every ray.
    pub options: TraceOptions,
    /// Group 1, if the hooks have bindings.
    pub hook_bindings: Option<&'a wgpu::BindGroup>,
}

impl Batch<'_> {
    /// A search for the nearest hit.
    pub fn new(tlas: TlasHandle) -> Self {
        Self { tlas, options: TraceOptions::default(), hook_bindings: None }
    }
}

/// As `XrqI_Batch`.
#[derive(Clone, Copy, ShaderType)]
pub(super) struct Parameters {
    tlas: u32,
    flags: u32,
    mask: u32,
    max_iterations: u32,
    hits_per_ray: u32,
    count: u32,
    ray_words: u32,
    hit_words: u32,
    phase: u32,
}

/// A compute pipeline that turns [`Ray`]s into [`Hit`]s.
#[derive(Debug)]
pub struct BatchTracer {
    device: wgpu::Device,
    shader: Shader,
    pipeline: wgpu::ComputePipeline,
    hits_per_ray: u32,
    pub(super) phases: u32,
    /// What the calls that wait keep from one to the next.
    #[cfg(not(target_family = "wasm"))]
    pub(super) kept: std::sync::Mutex<Option<(super::conveyor::Conveyor, super::blocking::Pace)>>,
}

impl BatchTracer {
    /// Compiles the tracer.
    pub fn new(device: &wgpu::Device, config: &BatchConfig) -> Result<Self, TraceError> {
        Self::of(device, config, config.compose(ShaderConfig::for_device(device))?)
    }

    /// For a `shader` whose bindings start as those of `kernels/batch.wgsl`.
    pub(super) fn of(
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
            #[cfg(not(target_family = "wasm"))]
            kept: Default::default(),
        })
    }

    /// The kernel, with its settled configuration and warnings.
    pub fn shader(&self) -> &Shader {
        &self.shader
    }

    /// The layout of the hooks' bind group. Call it only if they have bindings.
    pub fn hook_layout(&self) -> wgpu::BindGroupLayout {
        self.pipeline.get_bind_group_layout(1)
    }

    /// How many hits are written for each ray.
    pub fn hits_per_ray(&self) -> u32 {
        self.hits_per_ray
    }

    /// Records the tracing of all of `rays` into the start of `hits`, in as many dispatches as the
    /// device's limits require. The two must be different storage buffers, and the slices must
    /// start at multiples of 16 and 4 bytes. The scene must have been prepared since the TLAS was added.
    pub fn record(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        scene: &Scene,
        batch: &Batch<'_>,
        rays: wgpu::BufferSlice<'_>,
        hits: wgpu::BufferSlice<'_>,
    ) -> Result<(), TraceError> {
        self.record_timed(encoder, scene, batch, rays, hits, None)
    }

    /// As [`record`](Self::record), with `timestamps` written at the beginning and the end of its pass.
    pub fn record_timed(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        scene: &Scene,
        batch: &Batch<'_>,
        rays: wgpu::BufferSlice<'_>,
        hits: wgpu::BufferSlice<'_>,
        timestamps: Option<wgpu::ComputePassTimestampWrites<'_>>,
    ) -> Result<(), TraceError> {
        scene.check_traceable(&self.device, batch.tlas)?;
        if batch.hook_bindings.is_none() && self.shader.uses_group(1) {
            return Err(TraceError::MissingBindings);
        }
        let is_hardware = self.shader.config().backend == Backend::Hardware;
        if is_hardware && batch.options.max_iterations.is_some() {
            return Err(TraceError::IterationLimit);
        }
        let (ray_bytes, hit_bytes) = (size_of::<Ray>() as u64, self.hit_bytes());
        let count = rays.size() / ray_bytes;
        check_buffers(rays, hits, count * hit_bytes)?;

        let step = self.rays_per_dispatch();
        let alignment = u64::from(self.device.limits().min_storage_buffer_offset_alignment);
        let descriptor =
            wgpu::ComputePassDescriptor { label: Some("xrq batch"), timestamp_writes: timestamps };
        let mut pass = encoder.begin_compute_pass(&descriptor);
        for first in (0..count).step_by(step as usize) {
            let count = step.min(count - first);
            let (rays, ray_words) = window(rays, first * ray_bytes, count * ray_bytes, alignment);
            let (hits, hit_words) = window(hits, first * hit_bytes, count * hit_bytes, alignment);
            let parameters =
                Parameters { ray_words, hit_words, ..self.parameters(batch, count as u32) };
            self.dispatch(&mut pass, (scene, batch), parameters, 0..self.phases, &[rays, hits])?;
        }
        Ok(())
    }

    pub(super) fn parameters(&self, batch: &Batch<'_>, count: u32) -> Parameters {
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

    pub(super) fn dispatch(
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

    /// Records the tracing of rays that are on the host, and the return of their hits.
    pub fn record_slice(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        scene: &Scene,
        batch: &Batch<'_>,
        rays: &[Ray],
    ) -> Result<Readback<Vec<Hit>>, TraceError> {
        let mut outputs = Vec::new();
        for chunk in rays.chunks(self.rays_per_dispatch() as usize) {
            let rays = storage_buffer(&self.device, chunk)?;
            let hits = buffer(&self.device, chunk.len() as u64 * self.hit_bytes(), STORAGE);
            self.record(encoder, scene, batch, rays.slice(..), hits.slice(..))?;
            outputs.push(hits);
        }
        Ok(Readback::record(&self.device, encoder, outputs.iter().map(|hits| hits.slice(..))))
    }

    fn hit_bytes(&self) -> u64 {
        size_of::<Hit>() as u64 * u64::from(self.hits_per_ray)
    }

    pub(super) fn rays_per_dispatch(&self) -> u64 {
        let limits = self.device.limits();
        let binding = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        let room = binding.saturating_sub(limits.min_storage_buffer_offset_alignment.into());
        let groups = u64::from(limits.max_compute_workgroups_per_dimension);
        let by_work = RAYS_PER_DISPATCH / u64::from(self.hits_per_ray);
        (room / self.hit_bytes()).min(groups * WORKGROUP_SIZE).min(by_work).max(1)
    }
}

fn check_buffers(
    rays: wgpu::BufferSlice<'_>,
    hits: wgpu::BufferSlice<'_>,
    hit_bytes: u64,
) -> Result<(), TraceError> {
    let fail = |buffer, fault: String| Err(TraceError::Buffer { buffer, fault });
    for (name, slice, alignment) in [("ray", rays, 16), ("hit", hits, 4)] {
        if !slice.buffer().usage().contains(wgpu::BufferUsages::STORAGE) {
            return fail(name, "lacks the STORAGE usage".to_owned());
        }
        if !slice.offset().is_multiple_of(alignment) {
            return fail(
                name,
                format!("starts at byte {}, not a multiple of {alignment}", slice.offset()),
            );
        }
    }
    if rays.buffer() == hits.buffer() {
        return fail("hit", "is also the ray buffer".to_owned());
    }
    if !rays.size().is_multiple_of(size_of::<Ray>() as u64) {
        return fail("ray", format!("has {} bytes, which is no whole number of rays", rays.size()));
    }
    if hits.size() < hit_bytes {
        return fail("hit", format!("has {} bytes, and the hits take {hit_bytes}", hits.size()));
    }
    Ok(())
}

/// A binding that starts at or before `offset` in `slice`, and how many words before.
fn window(
    slice: wgpu::BufferSlice<'_>,
    offset: u64,
    size: u64,
    alignment: u64,
) -> (wgpu::BindingResource<'_>, u32) {
    let start = slice.offset() + offset;
    let lead = start % alignment;
    let binding = wgpu::BufferBinding {
        buffer: slice.buffer(),
        offset: start - lead,
        size: wgpu::BufferSize::new(lead + size),
    };
    (wgpu::BindingResource::Buffer(binding), (lead / 4) as u32)
}
