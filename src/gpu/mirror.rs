//! The scene's buffer on the GPU: making it, growing it, and sending it what has changed.

use std::mem::take;

use super::buffers::{STORAGE, buffer, largest_binding};
use super::hardware::Hardware;
use super::staging::Staging;
use super::update::{Kernels, Plan};
use crate::format::ROW_BYTES;
use crate::scene::Owner;
use crate::shader::hardware::TABLE_BINDING;
use crate::{Backend, GpuInstance, Scene, SceneError, Shader, TlasUpdate, Variant};

/// The GPU's copy of a scene, and what it takes to keep it current.
pub(crate) struct Mirror {
    pub(super) device: wgpu::Device,
    pub(super) buffer: wgpu::Buffer,
    /// A scene can be shared between threads, which a staging belt cannot.
    staging: std::sync::Mutex<Staging>,
    plan: Plan,
    kernels: Option<Kernels>,
    pub(super) hardware: Option<Hardware>,
}

/// What [`Scene::prepare`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prepared {
    /// The scene has new bindings: make bind groups again before tracing. Work that was recorded
    /// earlier keeps the old ones.
    pub needs_rebind: bool,
    /// How many bytes were sent.
    pub uploaded_bytes: u64,
    /// How many dispatches the refits and builds on the GPU took.
    pub dispatches: usize,
}

impl Scene {
    /// Records into `encoder` the copies, refits and builds that bring the GPU up to date. Work
    /// recorded before them sees the scene as it was, and work recorded after them sees it as it is.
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
        let uses_hardware = self.uses_hardware(device)?;
        let has_changed = !self.is_sent();
        if !self.is_prepared_for(device) {
            self.check_nothing_is_lost()?;
            self.gpu_tlases_mut().for_each(|tlas| tlas.request(TlasUpdate::Rebuild));
        }
        let mut plan = self.mirror.as_mut().map(|old| take(&mut old.plan)).unwrap_or_default();
        plan.make(self, &device.limits())?;

        // From here only the device can fail. There is no mirror until the end, so after such an
        // error the next call starts afresh.
        let old = self.mirror.take().filter(|mirror| mirror.device == *device);
        let mut changes = self.store.take_changes();
        let mut needs_rebind = old.as_ref().is_none_or(|old| old.buffer.size() < size_bytes);
        let mut mirror = match old {
            Some(old) if !needs_rebind => old,
            Some(old) => {
                let buffer = buffer(device, (size_bytes + size_bytes / 2).min(allowed), STORAGE);
                encoder.copy_buffer_to_buffer(&old.buffer, 0, &buffer, 0, old.buffer.size());
                Mirror { buffer, ..old }
            }
            None => {
                changes.clear();
                changes.push(0..self.rows().len() as u32);
                let (buffer, staging) =
                    (buffer(device, size_bytes, STORAGE), Staging::new(device).into());
                Mirror {
                    device: device.clone(),
                    buffer,
                    staging,
                    plan: Plan::default(),
                    kernels: None,
                    hardware: None,
                }
            }
        };
        let Mirror { buffer, staging, kernels, hardware, .. } = &mut mirror;
        let staging = staging.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        let sent = staging.send(encoder, self.rows(), &changes, buffer).and_then(|sent| {
            if plan.dispatches() == 0 {
                return Ok(sent);
            }
            self.copy_instances(encoder, buffer);
            Ok(sent
                + kernels
                    .get_or_insert_with(|| Kernels::new(device))
                    .record(encoder, staging, buffer, &mut plan)?)
        });
        needs_rebind |= hardware.take_if(|_| !uses_hardware).is_some();
        let sent = sent.and_then(|sent| {
            if uses_hardware && (hardware.is_none() || has_changed) {
                let hardware = hardware.get_or_insert_with(|| Hardware::new(device));
                needs_rebind |= hardware.update(self, device, encoder, staging, buffer)?;
            }
            Ok(sent)
        });
        staging.finish(encoder);

        let prepared = Prepared { needs_rebind, uploaded_bytes: sent?, dispatches: plan.finish() };
        self.pending.clear();
        self.gpu_tlases_mut().for_each(|tlas| tlas.pending = None);
        self.mirror = Some(Mirror { plan, ..mirror });
        Ok(prepared)
    }

    /// The scene keeps its own copy of instances from a buffer, for when their BLASes change.
    fn copy_instances(&self, encoder: &mut wgpu::CommandEncoder, buffer: &wgpu::Buffer) {
        for (handle, tlas) in self.gpu_tlases().filter(|(_, tlas)| tlas.count > 0) {
            if let Some((source, offset)) = self.pending.instances.get(&handle) {
                let size = u64::from(tlas.count) * size_of::<GpuInstance>() as u64;
                encoder.copy_buffer_to_buffer(
                    source,
                    *offset,
                    buffer,
                    u64::from(tlas.inputs_row()) * ROW_BYTES as u64,
                    size,
                );
            }
        }
    }

    /// Whether nothing has changed since the last `prepare`.
    pub(super) fn is_sent(&self) -> bool {
        !self.store.has_changes() && self.pending.is_empty()
    }

    /// Drops the GPU's copy, so that the next [`prepare`](Self::prepare) uploads everything, to any
    /// device, with no rebuild on the host. What only the GPU knew is lost, as is work that still
    /// waited for it. `prepare` names each such tree until it has its data again or is removed.
    pub fn forget_device(&mut self) {
        self.mirror = None;
        self.pending.clear();
    }

    /// Checks that a new device would be given every tree that the host does not know.
    fn check_nothing_is_lost(&self) -> Result<(), SceneError> {
        for (&blas, entry) in &self.blases {
            let remedy = match (entry.owner, self.pending.builds(blas, entry)) {
                (Owner::RefittedOnGpu, None) => "refit_from",
                (Owner::BuiltOnGpu, None | Some(false)) => "rebuild_gpu_blas",
                _ => continue,
            };
            return Err(SceneError::Lost { tree: "BLAS", id: blas.id(), remedy });
        }
        let mut fed = self.gpu_tlases().filter(|(_, tlas)| tlas.is_from_buffer);
        fed.find(|(tlas, _)| !self.pending.instances.contains_key(tlas)).map_or(
            Ok(()),
            |(tlas, _)| {
                Err(SceneError::Lost { tree: "TLAS", id: tlas.id(), remedy: "set_instances_from" })
            },
        )
    }

    /// Whether the GPU's buffer reaches `row`.
    pub(crate) fn may_be_on_gpu(&self, row: u32) -> bool {
        self.mirror.as_ref().is_some_and(|m| u64::from(row) * (ROW_BYTES as u64) < m.buffer.size())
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
        let mirror = self.mirror.as_ref().ok_or(SceneError::NotPrepared)?;
        let resource = mirror.buffer.as_entire_binding();
        let mut entries = vec![wgpu::BindGroupEntry { binding: config.binding, resource }];
        if config.backend == Backend::Hardware {
            let cause = "the shader uses it, so call `Scene::set_backend` before `prepare`";
            let hardware = mirror.hardware.as_ref().and_then(|h| h.entries(config.hardware_tlases));
            entries.extend(hardware.ok_or(SceneError::NoHardware { cause })?);
        }
        Ok(entries)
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
        let bindings = shader.config().binding + 1..;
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
        let entry =
            |binding, ty| wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None };
        let config = self.config();
        let mut entries = vec![entry(config.binding, ty)];
        if config.backend == Backend::Hardware {
            let tlas = wgpu::BindingType::AccelerationStructure { vertex_return: false };
            entries.push(entry(TABLE_BINDING, ty));
            entries.extend((1..=config.hardware_tlases).map(|n| entry(TABLE_BINDING + n, tlas)));
        }
        entries
    }
}
