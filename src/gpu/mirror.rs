//! The scene's buffer on the GPU: making it, growing it, and sending it what has changed.

use std::ops::Range;

use super::buffers::{STORAGE, buffer, filled, largest_binding};
use crate::format::{ROW_BYTES, Row};
use crate::{Scene, SceneError, Shader, Variant};

/// Large uploads go through staging buffers of this many rows, which every device allows.
const STAGING_ROWS: u32 = (64 << 20) / ROW_BYTES as u32;

/// Changes at most this many rows apart are sent as one, since a copy costs more than a node's bytes.
const GAP_ROWS: u32 = 8;

/// The GPU's copy of a scene.
pub(crate) struct Mirror {
    device: wgpu::Device,
    buffer: wgpu::Buffer,
}

/// What [`Scene::prepare`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prepared {
    /// The scene has a new buffer: make bind groups again before tracing. Work that was recorded
    /// earlier keeps the old one.
    pub needs_rebind: bool,
    /// How many bytes were sent.
    pub uploaded_bytes: u64,
}

impl Scene {
    /// Records into `encoder` the copies that bring the GPU up to date. Work recorded before them
    /// sees the scene as it was, and work recorded after them sees it as it is.
    ///
    /// The encoder must be submitted. If it is dropped instead, or the device is lost, call
    /// [`forget_device`](Self::forget_device).
    pub fn prepare(
        &mut self,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<Prepared, SceneError> {
        self.rebuild_decayed()?;
        let size_bytes = self.size_bytes();
        let allowed = largest_binding(&device.limits(), size_bytes)?;

        // Until the end there is no mirror, so after an error the next call starts afresh.
        let old = self.mirror.take().filter(|mirror| mirror.device == *device);
        let mut changes = self.store.take_changes();
        let needs_rebind = old.as_ref().is_none_or(|old| old.buffer.size() < size_bytes);
        let buffer = match old {
            Some(old) if !needs_rebind => old.buffer,
            Some(old) => {
                let buffer = buffer(device, (size_bytes + size_bytes / 2).min(allowed), STORAGE);
                encoder.copy_buffer_to_buffer(&old.buffer, 0, &buffer, 0, old.buffer.size());
                buffer
            }
            None => {
                changes.clear();
                changes.push(0..self.rows().len() as u32);
                buffer(device, size_bytes, STORAGE)
            }
        };
        let mut uploaded_bytes = 0;
        for batch in batches(changes) {
            uploaded_bytes += upload(device, encoder, self.rows(), &batch, &buffer)?;
        }
        self.mirror = Some(Mirror { device: device.clone(), buffer });
        Ok(Prepared { needs_rebind, uploaded_bytes })
    }

    /// Drops the GPU's copy, so that the next [`prepare`](Self::prepare) uploads everything, to any
    /// device. Nothing is rebuilt.
    pub fn forget_device(&mut self) {
        self.mirror = None;
    }

    pub(super) fn is_prepared_for(&self, device: &wgpu::Device) -> bool {
        self.mirror.as_ref().is_some_and(|mirror| mirror.device == *device)
    }

    /// `limits`, raised as far as this scene needs. Ask for these when you create the device.
    pub fn required_limits(&self, mut limits: wgpu::Limits) -> wgpu::Limits {
        for limit in [&mut limits.max_storage_buffer_binding_size, &mut limits.max_buffer_size] {
            *limit = self.size_bytes().max(*limit);
        }
        limits
    }

    /// The entries that bind the scene for `shader`, to which the caller adds the group's others.
    /// It fails if the shader cannot trace this scene.
    pub fn bind_group_entries(
        &self,
        shader: &Shader,
    ) -> Result<Vec<wgpu::BindGroupEntry<'_>>, SceneError> {
        let config = shader.config();
        let no_multibox =
            config.queries.iter().find(|q| q.variant == Variant::ShortStackNoMultibox);
        if let Some(query) = no_multibox.filter(|_| self.has_offline_blas()) {
            return Err(SceneError::Multibox { query: query.name.clone() });
        }
        let buffer = &self.mirror.as_ref().ok_or(SceneError::NotPrepared)?.buffer;
        Ok(vec![wgpu::BindGroupEntry {
            binding: config.binding,
            resource: buffer.as_entire_binding(),
        }])
    }

    /// The whole bind group that holds the scene for `shader`: the scene, and `others` at the
    /// bindings that follow it.
    pub fn bind_group<'a>(
        &'a self,
        shader: &Shader,
        layout: &wgpu::BindGroupLayout,
        others: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
    ) -> Result<wgpu::BindGroup, SceneError> {
        let mut entries = self.bind_group_entries(shader)?;
        let bindings = shader.config().binding + entries.len() as u32..;
        entries.extend(
            bindings
                .zip(others)
                .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }),
        );
        let device = &self.mirror.as_ref().ok_or(SceneError::NotPrepared)?.device;
        Ok(device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("xrq scene"),
            layout,
            entries: &entries,
        }))
    }
}

impl Shader {
    /// The layout of the entries that [`Scene::bind_group_entries`] gives.
    pub fn bind_group_layout_entries(
        &self,
        visibility: wgpu::ShaderStages,
    ) -> Vec<wgpu::BindGroupLayoutEntry> {
        let ty = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: true },
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        vec![wgpu::BindGroupLayoutEntry {
            binding: self.config().binding,
            visibility,
            ty,
            count: None,
        }]
    }
}

/// Joins changes that are close, and groups them so that each group fits one staging buffer.
fn batches(changes: Vec<Range<u32>>) -> Vec<Vec<Range<u32>>> {
    let mut batches: Vec<Vec<Range<u32>>> = Vec::new();
    let mut room = 0;
    for mut change in changes {
        while !change.is_empty() {
            if room <= GAP_ROWS {
                batches.push(Vec::new());
                room = STAGING_ROWS;
            }
            let batch = batches.last_mut().expect("one was just made if there was none");
            let joined = batch.pop_if(|last| change.start - last.end <= GAP_ROWS);
            let from = joined.as_ref().map_or(change.start, |last| last.end);
            let end = change.end.min(from + room);
            batch.push(joined.map_or(change.start, |last| last.start)..end);
            room -= end - from;
            change.start = end;
        }
    }
    batches
}

fn upload(
    device: &wgpu::Device,
    encoder: &mut wgpu::CommandEncoder,
    rows: &[Row],
    ranges: &[Range<u32>],
    buffer: &wgpu::Buffer,
) -> Result<u64, SceneError> {
    let size_bytes = ranges.iter().map(|range| (range.len() * ROW_BYTES) as u64).sum();
    let usage = wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC;
    let mut copies = Vec::with_capacity(ranges.len());
    let staging = filled(device, size_bytes, usage, |view| {
        let mut offset = 0;
        for range in ranges {
            let bytes: &[u8] =
                bytemuck::cast_slice(&rows[range.start as usize..range.end as usize]);
            view.slice(offset..offset + bytes.len()).copy_from_slice(bytes);
            copies.push([offset, range.start as usize * ROW_BYTES, bytes.len()].map(|n| n as u64));
            offset += bytes.len();
        }
    })?;
    for [from, to, size] in copies {
        encoder.copy_buffer_to_buffer(&staging, from, buffer, to, size);
    }
    Ok(size_bytes)
}
