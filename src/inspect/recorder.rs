//! The buffer in which shaders record their rays, and its reading back with the scene.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use glam::{Affine3A, DVec3};

use super::layer::buffers::{STORAGE, filled, largest_binding};
use super::layer::{Readback, Scene, Snapshot, wgpu};
use crate::inspect::{Capture, CapturedRay, Notes, Pixels};
use crate::model::{AlphaTable, BuiltModel};
use crate::{HitStatus, Instance, SceneError, TlasHandle, TlasOptions, TraceError};

/// What comes before the rays in WGSL's `XrqI_Capture`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Header {
    count: u32,
    dropped: [u32; 2],
    padding: u32,
    first_pixel: [u32; 2],
    last_pixel: [u32; 2],
}

/// Takes the rays of shaders composed with [`ShaderConfig::capture`](crate::ShaderConfig::capture).
#[derive(Clone, Debug)]
pub struct Recorder {
    device: wgpu::Device,
    buffer: wgpu::Buffer,
}

impl Recorder {
    /// A recorder with room for `capacity` rays of 96 bytes, and for one at least. It counts the
    /// rays that come later.
    pub fn new(device: &wgpu::Device, capacity: u32, pixels: Pixels) -> Result<Self, SceneError> {
        let (first_pixel, last_pixel) = match pixels {
            Pixels::All => ([0; 2], [u32::MAX; 2]),
            Pixels::Within(x, y) => ([*x.start(), *y.start()], [*x.end(), *y.end()]),
        };
        let header = Header { first_pixel, last_pixel, ..Header::zeroed() };
        let size_bytes = size_of::<Header>() as u64
            + u64::from(capacity.max(1)) * size_of::<CapturedRay>() as u64;
        largest_binding(&device.limits(), size_bytes)?;
        let buffer = filled(device, size_bytes, STORAGE, |view| {
            view.slice(..size_of::<Header>()).copy_from_slice(bytemuck::bytes_of(&header));
        })?;
        Ok(Self { device: device.clone(), buffer })
    }

    /// Binding 0 of the capture's group: a storage buffer that is read and written.
    pub fn as_binding(&self) -> wgpu::BindingResource<'_> {
        self.buffer.as_entire_binding()
    }

    /// The capture's group, given its `layout`.
    pub fn bind_group(&self, layout: &wgpu::BindGroupLayout) -> wgpu::BindGroup {
        let entries = &[wgpu::BindGroupEntry { binding: 0, resource: self.as_binding() }];
        let label = Some("xrq capture");
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label, layout, entries })
    }

    /// Records the forgetting of all rays so far.
    pub fn clear(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.clear_buffer(&self.buffer, 0, Some(std::mem::offset_of!(Header, padding) as u64));
    }

    /// Records the reading back of the rays that were traced in `tlas`, with the scene as it stands
    /// on the GPU. Call it after the passes that trace, and before the scene next changes.
    pub fn read(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        scene: &Scene,
        tlas: TlasHandle,
    ) -> Result<Readback<Capture>, TraceError> {
        let count = scene.instances(tlas)?.len();
        let options = scene.tlas(tlas)?.options;
        let snapshot = scene.snapshot(encoder)?;
        let words = Readback::<Vec<u32>>::record(&self.device, encoder, [self.buffer.slice(..)]);
        Ok(snapshot.zip(words).try_map(move |(snapshot, words)| {
            let model = model_of(&snapshot, tlas, count, options)?;
            let (header, rays) = words.split_at(size_of::<Header>() / 4);
            let header: Header = bytemuck::cast_slice(header)[0];
            let recorded = bytemuck::cast_slice::<_, CapturedRay>(rays);
            let recorded = &recorded[..recorded.len().min(header.count as usize)];
            let belongs = |ray: &&CapturedRay| {
                ray.tlas == tlas.id()
                    || ray.notes.contains(Notes::HANDLE)
                    || ray.hit.status() == HitStatus::Invalid
            };
            let mut rays: Vec<_> = recorded.iter().filter(belongs).copied().collect();
            // WGSL cannot be trusted to write an infinity.
            rays.iter_mut().filter(|ray| !ray.hit.is_hit()).for_each(|r| r.hit.t = f32::INFINITY);
            Ok(Capture {
                model,
                in_other_tlases: (recorded.len() - rays.len()) as u32,
                rays,
                dropped: u64::from(header.dropped[0]) | (u64::from(header.dropped[1]) << 32),
            })
        }))
    }
}

/// The instances come from the TLAS's leaves, since the host may never have seen them.
fn model_of(
    snapshot: &Snapshot,
    tlas: TlasHandle,
    instance_count: usize,
    tlas_options: TlasOptions,
) -> Result<BuiltModel, SceneError> {
    let roots = snapshot
        .blas_handles()
        .zip(0..)
        .map(|(blas, index)| Ok((snapshot.blas_root(blas)?, index)));
    let by_row: BTreeMap<_, _> = roots.collect::<Result<_, SceneError>>()?;
    let inactive = Instance { blas: None, ..Instance::new(0, Affine3A::IDENTITY) };
    let mut instances = vec![inactive; instance_count];
    for record in snapshot.reader().instances(snapshot.cpu_tracer(tlas)?.root) {
        let index = record.index as usize;
        instances.resize(instances.len().max(index + 1), inactive);
        instances[index] = Instance {
            blas: by_row.range(..=record.entry.row()).next_back().map(|(_, &blas)| blas),
            transform: record.transform(),
            id: record.id,
            mask: record.bits as u8,
            hit_group_contribution: record.hit_group_contribution,
            flags: record.flags(),
        };
    }
    Ok(BuiltModel {
        mesh_origins: Vec::new(),
        blases: snapshot
            .blas_handles()
            .map(|blas| snapshot.blas(blas))
            .collect::<Result<_, _>>()?,
        instances,
        tlas_options,
        merged: None,
        alpha: AlphaTable::default(),
        camera: None,
        origin: DVec3::ZERO,
        up: Default::default(),
    })
}
