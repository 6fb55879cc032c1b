//! The calls that bring a device up to date with a scene.

use std::mem::take;

use super::buffers::largest_binding;
use super::mirror::{Mirror, Room};
use super::recovery::Lost;
use super::update::Gauge;
use super::{DeviceWork, Scene, Stamps, is_same_device, wgpu};
use crate::format::ROW_BYTES;
use crate::limits::MAX_SCENE_BYTES;
use crate::scene::on_gpu::GpuPart;
use crate::scene::{Upkeep, next_serial};
use crate::{BindingsVersion, HostScene, Prepared, SceneError, TlasHandle, TlasUpdate};

impl Scene {
    /// Records into `encoder` the copies, refits and builds that bring the GPU up to date. Work
    /// recorded before them sees the scene as it was, and work recorded after them sees it as it is.
    /// It first does a bounded step of [upkeep](HostScene::maintain).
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
        self.prepare_timed(device, encoder, None)
    }

    /// As [`prepare`](Self::prepare), with `timestamps` written at the beginning of its first pass and at the
    /// end of its last, even if it has nothing to do. Large copies come before the first.
    pub fn prepare_timed(
        &mut self,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        timestamps: Option<wgpu::ComputePassTimestampWrites<'_>>,
    ) -> Result<Prepared, SceneError> {
        Stamps::around(encoder, timestamps, |encoder, stamps| {
            self.record_changes(device, encoder, stamps)
        })
    }

    fn record_changes(
        &mut self,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        stamps: &mut Stamps<'_>,
    ) -> Result<Prepared, SceneError> {
        // Upkeep may need more room, so `reserve` does it for the frame.
        let is_reserved = self.mirror_on(device).is_some_and(|mirror| mirror.is_reserved);
        let room = self.room_on(device, !is_reserved)?;
        let (mut plan, new_gauge) = (
            self.mirror.as_mut().map(|old| take(&mut old.plan)).unwrap_or_default(),
            Gauge::default(),
        );
        let mirror = self.mirror_on(device);
        match mirror {
            Some(mirror) => self.check_supplied(&mirror.lost)?,
            None => self.check_supplied(&Lost::all(&self.host))?,
        }
        plan.make(
            &self.host,
            &self.pending,
            mirror.map_or(&new_gauge, |mirror| &mirror.gauge),
            &device.limits(),
        )?;
        let size_bytes = room.size_bytes.max(mirror.map_or(0, |mirror| mirror.reserved_bytes));

        // From here only the device can fail. There is no mirror until the end, so after such an
        // error the next call starts afresh.
        let mut mirror = self.take_mirror(device, Room { size_bytes, ..room })?;
        let uploaded_bytes = mirror.record(
            (&mut self.host, &self.pending, &mut plan),
            room.has_changed,
            encoder,
            stamps,
        )?;
        let (dispatches, invocations) = plan.finish();
        let prepared = Prepared {
            needs_rebind: mirror.announced.replace(mirror.bindings) != Some(mirror.bindings),
            uploaded_bytes,
            dispatches,
            invocations,
            instances_out_of_range: self.out_of_range_count(),
        };
        self.pending.clear();
        self.host.gpu_parts_mut().for_each(GpuPart::note_recorded);
        (mirror.plan, mirror.lost, mirror.prepared_at, mirror.is_reserved) =
            (plan, Lost::default(), next_serial(), false);
        self.mirror = Some(mirror);
        Ok(prepared)
    }

    /// Makes the scene's bindings now, for an engine that makes its bind groups before it has an
    /// encoder. They hold the scene as it is, and `spare_bytes` more as far as the device allows.
    /// The buffer stays at least that large until the next call.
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
        let mut room = self.room_on(device, true)?;
        let size_bytes = (room.size_bytes + self.room_to_move()).saturating_add(spare_bytes);
        room.size_bytes = size_bytes.min(room.most_bytes).next_multiple_of(ROW_BYTES as u64);
        let mut mirror = self.take_mirror(device, room)?;
        (mirror.is_reserved, mirror.reserved_bytes) = (true, room.size_bytes);
        Ok(self.mirror.insert(mirror).bindings)
    }

    /// Compiles now the kernels that upload, refit and build on the GPU, so that no frame waits for them.
    /// They are kept for as long as the scene stays on `device`.
    pub fn precompile(&mut self, device: &wgpu::Device) -> Result<(), SceneError> {
        DeviceWork::Updates.check(&device.limits())?;
        let room = self.room_on(device, false)?;
        let mirror = self.take_mirror(device, room)?;
        self.mirror.insert(mirror).compile_all();
        Ok(())
    }

    /// Settles what the scene needs, after a step of upkeep if it `keeps_up`, and refuses what `device` cannot give.
    fn room_on(&mut self, device: &wgpu::Device, keeps_up: bool) -> Result<Room, SceneError> {
        self.pending.drop_overtaken(&self.host);
        self.recover();
        let limits = device.limits();
        DeviceWork::Queries.check(&limits)?;
        let most_bytes = largest_binding(&limits, 0)?.min(MAX_SCENE_BYTES);
        let uses_hardware = self.uses_hardware(device)?;
        let has_mirror = self.mirror_on(device).is_some();
        if !has_mirror {
            self.host.forget_moves();
            self.host.gpu_parts_mut().for_each(|part| part.request(TlasUpdate::Rebuild));
        }
        self.host.list_blases();
        if keeps_up {
            self.keep_up_on_gpu(
                Upkeep { most_rows: (most_bytes / ROW_BYTES as u64) as u32, has_gpu: has_mirror },
                uses_hardware,
            );
        }
        let size_bytes = self.size_bytes();
        largest_binding(&limits, size_bytes)?;
        if size_bytes > most_bytes {
            return Err(SceneError::TooLarge { size_bytes });
        }
        let has_changed = !(has_mirror && self.is_sent());
        Ok(Room {
            size_bytes,
            most_bytes,
            uses_hardware,
            has_mirror,
            has_changed,
            may_shrink: keeps_up,
        })
    }

    fn keep_up_on_gpu(&mut self, upkeep: Upkeep, uses_hardware: bool) {
        if let Some(mirror) = self.mirror.as_mut().filter(|_| upkeep.has_gpu) {
            mirror.gauge.read(&mut self.host);
            // The hardware's table finds a box by its node.
            let may_rebuild = |host: &HostScene, blas| {
                !(uses_hardware && host.blases[&blas].parts.is_procedural())
            };
            self.pending.reshapes.extend(self.host.rebuild_on_gpu(upkeep.most_rows, may_rebuild));
        }
        self.host.keep_up(upkeep);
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
    pub(crate) fn check_traceable(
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
