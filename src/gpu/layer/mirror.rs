//! The scene's buffer on the GPU: making it, growing it, and sending it what has changed.

use std::mem::take;

use super::buffers::{STORAGE, buffer, largest_binding};
use super::hardware::Hardware;
use super::ledger::Ledger;
use super::recovery::{Lost, Upload};
use super::staging::Staging;
use super::update::{Kernels, Pending, Plan};
use super::{DeviceWork, Scene, is_same_device, wgpu};
use crate::format::{ROW_BYTES, RowSpan};
use crate::limits::MAX_SCENE_BYTES;
use crate::scene::next_serial;
use crate::{
    BindingsVersion, GpuInstance, HostScene, Prepared, SceneError, TlasHandle, TlasUpdate,
};

/// The GPU's copy of a scene, and what it takes to keep it current.
pub(super) struct Mirror {
    pub device: wgpu::Device,
    pub limits: wgpu::Limits,
    /// Whether the device can run the kernels that refit and build.
    pub can_update: Result<(), SceneError>,
    pub buffer: wgpu::Buffer,
    /// The buffers that `buffer` has replaced since the last upload. The first holds the scene.
    pub outgrown: Vec<wgpu::Buffer>,
    /// A scene can be shared between threads, which a staging belt cannot.
    staging: std::sync::Mutex<Staging>,
    pub ledger: Ledger<Upload>,
    pub lost: Lost,
    /// The store's epoch after its changes were last taken for this copy.
    pub epoch: u64,
    plan: Plan,
    kernels: Option<Kernels>,
    pub hardware: Option<Hardware>,
    pub bindings: BindingsVersion,
    /// The version that `Prepared::needs_rebind` last told of.
    announced: Option<BindingsVersion>,
    /// A serial number from the last `prepare`: handles with a higher one are not on the GPU.
    prepared_at: u64,
    /// Whether `reserve` has been called since then.
    is_reserved: bool,
}

impl Mirror {
    /// A copy that has nothing yet, and so lacks all of `host`.
    fn new(host: &mut HostScene, device: &wgpu::Device, size_bytes: u64) -> Self {
        host.store.mark(host.store.span());
        Self {
            device: device.clone(),
            limits: device.limits(),
            can_update: DeviceWork::Updates.check(&device.limits()),
            buffer: buffer(device, size_bytes, STORAGE),
            outgrown: Vec::new(),
            staging: Staging::new(device).into(),
            ledger: Ledger::new(device),
            lost: Lost::all(host),
            epoch: host.store.epoch,
            plan: Plan::default(),
            kernels: None,
            hardware: None,
            bindings: BindingsVersion::new(),
            announced: None,
            prepared_at: 0,
            is_reserved: false,
        }
    }

    /// Drops all that was made from earlier uploads, so that it is made again.
    pub fn forget_derived(&mut self) {
        self.kernels.iter_mut().for_each(Kernels::forget_table);
        if self.hardware.take().is_some() {
            self.bindings = BindingsVersion::new();
        }
    }

    /// Makes all that shaders bind large enough for `host`. Nothing is recorded.
    fn make_room(&mut self, host: &HostScene, room: Room) -> Result<(), SceneError> {
        let Room { size_bytes, most_bytes, uses_hardware, has_changed, .. } = room;
        let mut is_rebound = self.hardware.take_if(|_| !uses_hardware).is_some();
        if self.buffer.size() < size_bytes {
            let larger =
                buffer(&self.device, (size_bytes + size_bytes / 2).min(most_bytes), STORAGE);
            self.outgrown.push(std::mem::replace(&mut self.buffer, larger));
            is_rebound = true;
        }
        if uses_hardware && (self.hardware.is_none() || has_changed) {
            let hardware = self.hardware.get_or_insert_with(|| Hardware::new(&self.device));
            is_rebound |= hardware.follow(host, &self.device)?;
        }
        if is_rebound {
            self.bindings = BindingsVersion::new();
        }
        Ok(())
    }

    /// Records the carrying over of an outgrown buffer's contents, and returns that buffer.
    fn carry_over(
        &mut self,
        host: &HostScene,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Option<wgpu::Buffer> {
        let outgrown = take(&mut self.outgrown);
        let source = outgrown.first()?;
        encoder.copy_buffer_to_buffer(source, 0, &self.buffer, 0, source.size());
        // A stale bind group then finds its rays invalid, and does not quietly show the old scene.
        for old in &outgrown {
            for header in host.header_rows() {
                clear_rows(encoder, old, header.span(1));
            }
        }
        Some(source.clone())
    }

    /// Records the uploads, and then the work of `plan` and the driver's. Says how many bytes it sent.
    fn record(
        &mut self,
        host: &mut HostScene,
        pending: &Pending,
        plan: &mut Plan,
        has_changed: bool,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<u64, SceneError> {
        let copied_from = self.carry_over(host, encoder);
        let changed = host.store.take_changes();
        self.epoch = host.store.epoch;
        let Self { device, buffer, staging, ledger, kernels, hardware, .. } = self;
        let staging = staging.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        let record = || {
            let mut sent = staging.send(encoder, host.rows(), &changed.written, buffer)?;
            clear_rows(encoder, buffer, changed.vacated);
            kernels.iter_mut().for_each(Kernels::age);
            if plan.dispatches() > 0 {
                copy_instances(host, pending, encoder, buffer);
                let kernels = kernels.get_or_insert_with(|| Kernels::new(device));
                sent += kernels.record(encoder, staging, buffer, plan, ledger.progress())?;
            }
            let built =
                hardware.as_mut().map(|hardware| hardware.record(host, encoder, staging, buffer));
            if built.transpose()? == Some(true) || has_changed {
                let mut rows = changed.written;
                rows.push(changed.vacated.into());
                let (blases, tlases) = pending.subjects();
                ledger.record(encoder, staging, Upload { rows, copied_from, blases, tlases })?;
            }
            Ok(sent)
        };
        let sent = record();
        staging.finish(encoder);
        sent
    }
}

/// What a device must hold of a scene, once it is known that it can.
#[derive(Clone, Copy)]
struct Room {
    size_bytes: u64,
    most_bytes: u64,
    uses_hardware: bool,
    /// Whether the scene's copy is on this device.
    has_mirror: bool,
    /// Whether the device lacks anything.
    has_changed: bool,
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
        // A rebuild may need more room, so after `reserve` it waits for the next frame.
        if !self.mirror.as_ref().is_some_and(|mirror| mirror.is_reserved) {
            self.host.rebuild_decayed()?;
        }
        let room = self.room_on(device, 0)?;
        match self.mirror.as_ref().filter(|_| room.has_mirror) {
            Some(mirror) => self.check_supplied(&mirror.lost)?,
            None => self.check_supplied(&Lost::all(&self.host))?,
        }
        let mut plan = self.mirror.as_mut().map(|old| take(&mut old.plan)).unwrap_or_default();
        plan.make(&self.host, &self.pending, &device.limits())?;

        // From here only the device can fail. There is no mirror until the end, so after such an
        // error the next call starts afresh.
        let mut mirror = self.take_mirror(device, room)?;
        let uploaded_bytes =
            mirror.record(&mut self.host, &self.pending, &mut plan, room.has_changed, encoder)?;
        let prepared = Prepared {
            needs_rebind: mirror.announced.replace(mirror.bindings) != Some(mirror.bindings),
            uploaded_bytes,
            dispatches: plan.finish(),
            instances_out_of_range: self.out_of_range_count(),
        };
        self.pending.clear();
        self.host.gpu_tlases_mut().for_each(|tlas| tlas.pending = None);
        self.host.rows_in_copy = (mirror.buffer.size() / ROW_BYTES as u64) as u32;
        let (lost, prepared_at) = (Lost::default(), next_serial());
        self.mirror = Some(Mirror { plan, lost, prepared_at, is_reserved: false, ..mirror });
        Ok(prepared)
    }

    /// Makes the scene's bindings now, for an engine that makes its bind groups before it has an
    /// encoder. They hold the scene as it is, and `spare_bytes` more as far as the device allows.
    ///
    /// The next [`prepare`](Self::prepare) fills them, and keeps the version that is returned here
    /// unless the scene has outgrown them by then. Trace through them only after it.
    ///
    /// Meanwhile, instances may be moved and masked, and trees refitted on the side that last did so.
    /// Any other change may need more room, a BLAS's first refit on the GPU included.
    pub fn reserve(
        &mut self,
        device: &wgpu::Device,
        spare_bytes: u64,
    ) -> Result<BindingsVersion, SceneError> {
        self.host.rebuild_decayed()?;
        let room = self.room_on(device, spare_bytes)?;
        let mirror = self.take_mirror(device, room)?;
        Ok(self.mirror.insert(Mirror { is_reserved: true, ..mirror }).bindings)
    }

    /// Compiles now the kernels that refit and build on the GPU, so that no frame waits for them. They
    /// are kept for as long as the scene stays on `device`.
    pub fn precompile(&mut self, device: &wgpu::Device) -> Result<(), SceneError> {
        DeviceWork::Updates.check(&device.limits())?;
        self.reserve(device, 0)?;
        let mirror = self.mirror.as_mut().ok_or(SceneError::NotPrepared)?;
        mirror.kernels.get_or_insert_with(|| Kernels::new(device)).compile_all();
        Ok(())
    }

    /// Settles what the scene needs, and refuses what `device` cannot give.
    fn room_on(&mut self, device: &wgpu::Device, spare_bytes: u64) -> Result<Room, SceneError> {
        self.pending.drop_overtaken(&self.host);
        self.recover();
        let limits = device.limits();
        DeviceWork::Queries.check(&limits)?;
        let most_bytes = largest_binding(&limits, self.size_bytes())?.min(MAX_SCENE_BYTES);
        let uses_hardware = self.uses_hardware(device)?;
        let has_mirror = self.mirror_on(device).is_some();
        if !has_mirror {
            self.host.gpu_tlases_mut().for_each(|tlas| tlas.request(TlasUpdate::Rebuild));
        }
        let has_changed = !(has_mirror && self.is_sent());
        let size_bytes = self.size_bytes().saturating_add(spare_bytes).min(most_bytes);
        Ok(Room {
            size_bytes: size_bytes.next_multiple_of(ROW_BYTES as u64),
            most_bytes,
            uses_hardware,
            has_mirror,
            has_changed,
        })
    }

    /// The scene's copy on `device`, old or new, with that `room`.
    fn take_mirror(&mut self, device: &wgpu::Device, room: Room) -> Result<Mirror, SceneError> {
        let old = self.mirror.take().filter(|_| room.has_mirror);
        let mut mirror =
            old.unwrap_or_else(|| Mirror::new(&mut self.host, device, room.size_bytes));
        mirror.make_room(&self.host, room).map(|()| mirror)
    }

    fn mirror_on(&self, device: &wgpu::Device) -> Option<&Mirror> {
        self.mirror.as_ref().filter(|mirror| is_same_device(&mirror.device, device))
    }

    /// Whether the GPU has all of the scene, as far as is known.
    pub(super) fn is_sent(&self) -> bool {
        let is_whole = |mirror: &Mirror| {
            !mirror.ledger.is_broken()
                && mirror.outgrown.is_empty()
                && mirror.epoch == self.store.epoch
        };
        self.mirror.as_ref().is_some_and(is_whole)
            && !self.store.has_changes()
            && self.pending.is_empty()
    }

    /// Checks that `device` can trace `tlas` as it stood at the last `prepare`.
    pub(super) fn check_traceable(
        &self,
        device: &wgpu::Device,
        tlas: TlasHandle,
    ) -> Result<(), SceneError> {
        self.tlas(tlas)?;
        match self.mirror_on(device) {
            Some(mirror) if mirror.ledger.is_broken() => Err(SceneError::NotSubmitted),
            Some(mirror)
                if tlas.is_older_than(mirror.prepared_at) && mirror.outgrown.is_empty() =>
            {
                Ok(())
            }
            _ => Err(SceneError::NotPrepared),
        }
    }
}

/// The scene keeps its own copy of instances from a buffer, for when their BLASes change.
fn copy_instances(
    host: &HostScene,
    pending: &Pending,
    encoder: &mut wgpu::CommandEncoder,
    buffer: &wgpu::Buffer,
) {
    for (handle, tlas) in host.gpu_tlases().filter(|(_, tlas)| tlas.count > 0) {
        if let Some((source, offset)) = pending.instances.get(&handle) {
            let size = u64::from(tlas.count) * size_of::<GpuInstance>() as u64;
            let start = tlas.inputs_row().span(0).bytes().start;
            encoder.copy_buffer_to_buffer(source, *offset, buffer, start, size);
        }
    }
}

/// Zeroes those of `rows` that lie inside `buffer`.
fn clear_rows(encoder: &mut wgpu::CommandEncoder, buffer: &wgpu::Buffer, rows: RowSpan) {
    let [start, end] = [rows.bytes().start, rows.bytes().end].map(|byte| byte.min(buffer.size()));
    if start < end {
        encoder.clear_buffer(buffer, start, Some(end - start));
    }
}
