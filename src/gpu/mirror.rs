//! The scene's buffer on the GPU: making it, growing it, and sending it what has changed.

use std::mem::take;
use std::ops::Range;

use super::DeviceWork;
use super::buffers::{STORAGE, buffer, largest_binding};
use super::hardware::Hardware;
use super::ledger::Ledger;
use super::recovery::{Lost, Upload};
use super::staging::Staging;
use super::update::{Kernels, Plan};
use crate::format::ROW_BYTES;
use crate::scene::{Changes, next_serial};
use crate::shader::hardware::TABLE_BINDING;
use crate::{Backend, GpuInstance, Scene, SceneError, Shader, TlasHandle, TlasUpdate, Variant};

/// The GPU's copy of a scene, and what it takes to keep it current.
pub(crate) struct Mirror {
    pub(super) device: wgpu::Device,
    pub(super) limits: wgpu::Limits,
    pub(super) buffer: wgpu::Buffer,
    /// An earlier buffer whose contents are yet to be copied to `buffer`.
    pub(super) outgrown: Option<wgpu::Buffer>,
    /// A scene can be shared between threads, which a staging belt cannot.
    staging: std::sync::Mutex<Staging>,
    pub(super) ledger: Ledger<Upload>,
    pub(super) lost: Lost,
    plan: Plan,
    kernels: Option<Kernels>,
    pub(super) hardware: Option<Hardware>,
    bindings: BindingsVersion,
    /// The version that `Prepared::needs_rebind` last told of.
    announced: Option<BindingsVersion>,
    /// A serial number from the last `prepare`: handles with a higher one are not on the GPU.
    prepared_at: u64,
}

/// Names one state of a scene's bindings. Keep it beside each bind group that you make, and make the
/// group again when [`Scene::bindings_version`] differs. No two scenes share a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BindingsVersion(u64);

/// What [`Scene::prepare`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prepared {
    /// This call gave the scene new bindings: make bind groups again before tracing. Where several
    /// parts of a program hold groups or call `prepare`, use [`Scene::bindings_version`] instead.
    pub needs_rebind: bool,
    /// How many bytes were sent.
    pub uploaded_bytes: u64,
    /// How many dispatches the refits and builds on the GPU took.
    pub dispatches: usize,
    /// As [`Scene::out_of_range_count`]: instances that no ray hits since a refit.
    pub instances_out_of_range: usize,
}

impl Mirror {
    fn new(device: &wgpu::Device, size_bytes: u64) -> Self {
        Self {
            device: device.clone(),
            limits: device.limits(),
            buffer: buffer(device, size_bytes, STORAGE),
            outgrown: None,
            staging: Staging::new(device).into(),
            ledger: Ledger::new(device),
            lost: Lost::default(),
            plan: Plan::default(),
            kernels: None,
            hardware: None,
            bindings: BindingsVersion(next_serial()),
            announced: None,
            prepared_at: 0,
        }
    }

    /// Drops all that was made from earlier uploads, so that it is made again.
    pub(super) fn forget_derived(&mut self) {
        self.kernels.iter_mut().for_each(Kernels::forget_table);
        if self.hardware.take().is_some() {
            self.bindings = BindingsVersion(next_serial());
        }
    }
}

impl Scene {
    /// Records into `encoder` the copies, refits and builds that bring the GPU up to date. Work
    /// recorded before them sees the scene as it was, and work recorded after them sees it as it is.
    ///
    /// Submit encoders in the order of these calls. If one is dropped instead, the next call sends
    /// its changes again; if one fails or runs out of order, the first call after it has run does.
    /// What it was to read from your buffers cannot be sent again, and gives [`SceneError::Lost`]
    /// unless you have asked for that work anew.
    pub fn prepare(
        &mut self,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<Prepared, SceneError> {
        self.rebuild_decayed()?;
        self.recover();
        let (limits, size_bytes) = (device.limits(), self.size_bytes());
        DeviceWork::Queries.check(&limits)?;
        let allowed = largest_binding(&limits, size_bytes)?;
        let uses_hardware = self.uses_hardware(device)?;
        let has_changed = !(self.is_prepared_for(device) && self.is_sent());
        match self.mirror.as_ref().filter(|mirror| mirror.device == *device) {
            Some(mirror) => self.check_supplied(&mirror.lost)?,
            None => {
                self.check_supplied(&self.all_gpu_trees())?;
                self.gpu_tlases_mut().for_each(|tlas| tlas.request(TlasUpdate::Rebuild));
            }
        }
        let mut plan = self.mirror.as_mut().map(|old| take(&mut old.plan)).unwrap_or_default();
        plan.make(self, &limits)?;

        // From here only the device can fail. There is no mirror until the end, so after such an
        // error the next call starts afresh.
        let old = self.mirror.take().filter(|mirror| mirror.device == *device);
        let mut mirror = old.unwrap_or_else(|| {
            self.store.mark(0..self.rows().len() as u32);
            Mirror::new(device, size_bytes)
        });
        let copied_from = self.grow(&mut mirror, encoder, allowed);
        let Changes { mut written, vacated } = self.store.take_changes();
        let Mirror { buffer, staging, ledger, kernels, hardware, bindings, .. } = &mut mirror;
        let staging = staging.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        let send = || {
            let mut sent = staging.send(encoder, self.rows(), &written, buffer)?;
            clear_rows(encoder, buffer, vacated.clone());
            kernels.iter_mut().for_each(Kernels::age);
            if plan.dispatches() > 0 {
                self.copy_instances(encoder, buffer);
                let kernels = kernels.get_or_insert_with(|| Kernels::new(device));
                sent += kernels.record(encoder, staging, buffer, &mut plan)?;
            }
            let mut is_rebound = hardware.take_if(|_| !uses_hardware).is_some();
            let builds_hardware = uses_hardware && (hardware.is_none() || has_changed);
            if builds_hardware {
                let hardware = hardware.get_or_insert_with(|| Hardware::new(device));
                is_rebound |= hardware.update(self, device, encoder, staging, buffer)?;
            }
            if is_rebound {
                *bindings = BindingsVersion(next_serial());
            }
            if has_changed || builds_hardware {
                written.push(vacated);
                let (blases, tlases) = self.pending.subjects();
                ledger.record(
                    encoder,
                    staging,
                    Upload { rows: written, copied_from, blases, tlases },
                )?;
            }
            Ok::<_, SceneError>(sent)
        };
        let sent = send();
        staging.finish(encoder);

        let prepared = Prepared {
            needs_rebind: mirror.announced.replace(mirror.bindings) != Some(mirror.bindings),
            uploaded_bytes: sent?,
            dispatches: plan.finish(),
            instances_out_of_range: self.out_of_range_count(),
        };
        self.pending.clear();
        self.gpu_tlases_mut().for_each(|tlas| tlas.pending = None);
        let (lost, prepared_at) = (Lost::default(), next_serial());
        self.mirror = Some(Mirror { plan, lost, prepared_at, ..mirror });
        Ok(prepared)
    }

    /// Gives `mirror` a buffer that holds the scene and has the old one's contents, if it needs one.
    /// Returns the buffer that they were copied from.
    fn grow(
        &self,
        mirror: &mut Mirror,
        encoder: &mut wgpu::CommandEncoder,
        most_bytes: u64,
    ) -> Option<wgpu::Buffer> {
        let size_bytes = self.size_bytes();
        let replaced = (mirror.buffer.size() < size_bytes).then(|| {
            mirror.bindings = BindingsVersion(next_serial());
            let larger =
                buffer(&mirror.device, (size_bytes + size_bytes / 2).min(most_bytes), STORAGE);
            std::mem::replace(&mut mirror.buffer, larger)
        });
        let source = mirror.outgrown.take().or(replaced.clone())?;
        encoder.copy_buffer_to_buffer(&source, 0, &mirror.buffer, 0, source.size());
        // A stale bind group then finds its rays invalid, and does not quietly show the old scene.
        for old in [Some(&source), replaced.as_ref()].into_iter().flatten() {
            for tlas in self.tlas_handles() {
                clear_rows(encoder, old, tlas.id()..tlas.id() + 1);
            }
        }
        Some(source)
    }

    /// The version of the bindings that [`bind_group`](Self::bind_group) gives now, or `None` if the
    /// scene is on no device. A group of another version is stale. If the scene has outgrown its
    /// buffer, rays that are traced through such a group are invalid.
    pub fn bindings_version(&self) -> Option<BindingsVersion> {
        self.mirror.as_ref().map(|mirror| mirror.bindings)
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

    /// Whether the GPU has all of the scene, as far as is known.
    pub(super) fn is_sent(&self) -> bool {
        let is_whole = self.mirror.as_ref().is_some_and(|mirror| !mirror.ledger.is_broken());
        is_whole && !self.store.has_changes() && self.pending.is_empty()
    }

    /// Checks that `device` can trace `tlas` as it stood at the last `prepare`.
    pub(super) fn check_traceable(
        &self,
        device: &wgpu::Device,
        tlas: TlasHandle,
    ) -> Result<(), SceneError> {
        self.tlas(tlas)?;
        match self.mirror.as_ref().filter(|mirror| mirror.device == *device) {
            Some(mirror) if mirror.ledger.is_broken() => Err(SceneError::NotSubmitted),
            Some(mirror) if tlas.is_older_than(mirror.prepared_at) => Ok(()),
            _ => Err(SceneError::NotPrepared),
        }
    }

    /// Whether the GPU's buffer reaches `row`.
    pub(crate) fn may_be_on_gpu(&self, row: u32) -> bool {
        self.mirror.as_ref().is_some_and(|m| u64::from(row) * (ROW_BYTES as u64) < m.buffer.size())
    }

    pub(super) fn is_prepared_for(&self, device: &wgpu::Device) -> bool {
        self.mirror.as_ref().is_some_and(|mirror| mirror.device == *device)
    }

    /// `limits`, raised as far as this scene needs. Ask for these when you create the device.
    ///
    /// They allow for its size, for tracing it from your shaders and in batches and, if any of its
    /// trees can be refitted, for doing that on the GPU. [`DeviceWork::raise`] adds other work.
    pub fn required_limits(&self, limits: wgpu::Limits) -> wgpu::Limits {
        let mut limits = DeviceWork::Batches.raise(limits);
        let can_move = self.blases.values().any(|blas| blas.parts.updatable);
        if can_move || self.gpu_tlases().next().is_some() {
            limits = DeviceWork::Updates.raise(limits);
        }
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

/// Zeroes those of `rows` that lie inside `buffer`.
fn clear_rows(encoder: &mut wgpu::CommandEncoder, buffer: &wgpu::Buffer, rows: Range<u32>) {
    let [start, end] =
        [rows.start, rows.end].map(|row| (u64::from(row) * ROW_BYTES as u64).min(buffer.size()));
    if start < end {
        encoder.clear_buffer(buffer, start, Some(end - start));
    }
}
