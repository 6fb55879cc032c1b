//! Traces a buffer of rays into a buffer of hits, with no WGSL of the caller's own.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use super::batch_kernel::{BatchKernel, Parameters};
use super::buffers::{STORAGE, buffer, storage_buffer};
use super::{Readback, Scene, wgpu};
use crate::wgsl::batch::Fixed;
use crate::{
    Backend, BatchConfig, Hit, Ray, RayFlags, Shader, ShaderConfig, TlasHandle, TraceError,
    TraceOptions,
};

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

/// A compute pipeline that turns [`Ray`]s into [`Hit`]s.
///
/// It is compiled for the flags of each batch when it first meets them, unless its hooks have bindings.
#[derive(Debug)]
pub struct BatchTracer {
    device: wgpu::Device,
    config: BatchConfig,
    /// For any flags or, if there are `others`, for none.
    pub(super) kernel: BatchKernel,
    others: Option<Mutex<HashMap<Fixed, Arc<BatchKernel>>>>,
    /// What the calls that wait keep from one to the next.
    #[cfg(not(target_family = "wasm"))]
    pub(super) kept: Mutex<Option<(super::conveyor::Conveyor, super::blocking::Pace)>>,
}

fn fixed(options: TraceOptions) -> Fixed {
    let flags = if options.flags.is_legal() { options.flags } else { RayFlags::all() };
    Fixed {
        is_packed: false,
        flags,
        is_limited: options.max_iterations.is_some(),
        counts_steps: true,
        finds_all: false,
    }
}

impl BatchTracer {
    /// Compiles the tracer.
    pub fn new(device: &wgpu::Device, config: &BatchConfig) -> Result<Self, TraceError> {
        let compose = |fixed| config.compose_for(ShaderConfig::for_device(device), fixed);
        // A bind group that was made for one pipeline's layout fits no other.
        let plain = Some(compose(Some(fixed(TraceOptions::default())))?)
            .filter(|shader| !shader.uses_group(1));
        Ok(Self {
            device: device.clone(),
            config: config.clone(),
            others: plain.is_some().then(Mutex::default),
            kernel: BatchKernel::new(device, config, plain.map_or_else(|| compose(None), Ok)?)?,
            #[cfg(not(target_family = "wasm"))]
            kept: Mutex::default(),
        })
    }

    /// The kernel for `options`, if that is not the first one.
    fn other_kernel(&self, options: TraceOptions) -> Result<Option<Arc<BatchKernel>>, TraceError> {
        let key = fixed(options);
        let Some(others) = self.others.as_ref().filter(|_| key != fixed(TraceOptions::default()))
        else {
            return Ok(None);
        };
        let mut others = others.lock().unwrap_or_else(PoisonError::into_inner);
        if let Entry::Vacant(entry) = others.entry(key) {
            let shader =
                self.config.compose_for(ShaderConfig::for_device(&self.device), Some(key))?;
            entry.insert(BatchKernel::new(&self.device, &self.config, shader)?.into());
        }
        Ok(others.get(&key).cloned())
    }

    /// The kernel, with its settled configuration and warnings.
    pub fn shader(&self) -> &Shader {
        &self.kernel.shader
    }

    /// The layout of the hooks' bind group. Call it only if they have bindings.
    pub fn hook_layout(&self) -> wgpu::BindGroupLayout {
        self.kernel.pipeline.get_bind_group_layout(1)
    }

    /// How many hits are written for each ray.
    pub fn hits_per_ray(&self) -> u32 {
        self.kernel.hits_per_ray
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
        if batch.hook_bindings.is_none() && self.shader().uses_group(1) {
            return Err(TraceError::MissingBindings);
        }
        let is_hardware = self.shader().config().backend == Backend::Hardware;
        if is_hardware && batch.options.max_iterations.is_some() {
            return Err(TraceError::IterationLimit);
        }
        let (ray_bytes, hit_bytes) = (size_of::<Ray>() as u64, self.kernel.hit_bytes());
        let count = rays.size() / ray_bytes;
        check_buffers(rays, hits, count * hit_bytes)?;

        let other = self.other_kernel(batch.options)?;
        let kernel = other.as_deref().unwrap_or(&self.kernel);
        let step = self.kernel.rays_per_dispatch();
        let alignment = u64::from(self.device.limits().min_storage_buffer_offset_alignment);
        let descriptor =
            wgpu::ComputePassDescriptor { label: Some("xrq batch"), timestamp_writes: timestamps };
        let mut pass = encoder.begin_compute_pass(&descriptor);
        for first in (0..count).step_by(step as usize) {
            let count = step.min(count - first);
            let (rays, ray_words) = window(rays, first * ray_bytes, count * ray_bytes, alignment);
            let (hits, hit_words) = window(hits, first * hit_bytes, count * hit_bytes, alignment);
            let parameters =
                Parameters { ray_words, hit_words, ..kernel.parameters(batch, count as u32) };
            kernel.dispatch(
                &mut pass,
                (scene, batch),
                parameters,
                0..kernel.phases,
                &[rays, hits],
            )?;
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
        for chunk in rays.chunks(self.kernel.rays_per_dispatch() as usize) {
            let rays = storage_buffer(&self.device, chunk)?;
            let hits = buffer(&self.device, chunk.len() as u64 * self.kernel.hit_bytes(), STORAGE);
            self.record(encoder, scene, batch, rays.slice(..), hits.slice(..))?;
            outputs.push(hits);
        }
        Ok(Readback::record(&self.device, encoder, outputs.iter().map(|hits| hits.slice(..))))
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
