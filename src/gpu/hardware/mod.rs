//! The driver's own acceleration structures, kept in step with a scene.
//!
//! They hold nothing but positions. A table leads from what the driver reports to the records in the
//! scene's buffer, so the getters and hooks are those of the software walk.
//!
//! | Rows of the table | Words |
//! |---|---|
//! | One for each slot | The TLAS's id; the row of its instances; whether any of them disables culling |
//! | One for each instance | The row of its record; the word at which each of its BLAS's two geometries starts |
//! | A word for each primitive | A triangle's absolute link, or the link to a box's node with its slot in bits 1..0 |

mod blas;
mod tlas;

use std::collections::BTreeMap;

use blas::{DriverBlas, Unpacker};
use tlas::DriverTlas;

use super::buffers::{STORAGE, buffer, largest_binding};
use super::staging::Staging;
use crate::scene::{Owner, Store};
use crate::shader::hardware::{NOT_OFFERED, TABLE_BINDING, TLAS_ROW, tlas_slots};
use crate::{Backend, BlasHandle, Scene, SceneError, TlasHandle};

pub(super) struct Hardware {
    table: Store,
    buffer: wgpu::Buffer,
    unpacker: Unpacker,
    blases: BTreeMap<BlasHandle, DriverBlas>,
    slots: Vec<DriverTlas>,
    /// Why each TLAS that has no slot has none.
    in_software: BTreeMap<TlasHandle, &'static str>,
}

impl Scene {
    /// Chooses whether the next [`prepare`](Self::prepare) and those after it also keep the driver's
    /// own structures, which a shader composed for hardware needs. Every other call stays the same.
    pub fn set_backend(&mut self, backend: Backend) {
        self.backend = backend;
    }

    /// Why hardware does not trace a TLAS as of the last [`prepare`](Self::prepare), or `None` if
    /// it does. Shaders find the same hits either way.
    pub fn why_software(&self, tlas: TlasHandle) -> Result<Option<&'static str>, SceneError> {
        self.tlas(tlas)?;
        let mirror = self.mirror.as_ref().ok_or(SceneError::NotPrepared)?;
        match &mirror.hardware {
            None if self.backend == Backend::Software => {
                Ok(Some("the scene's back end is software"))
            }
            None if tlas_slots(&mirror.device) == 0 => Ok(Some(NOT_OFFERED)),
            Some(hardware) if hardware.slots.iter().any(|slot| slot.holds(tlas)) => Ok(None),
            hardware => {
                let why = hardware.as_ref().and_then(|hardware| hardware.in_software.get(&tlas));
                why.map(|&why| Some(why)).ok_or(SceneError::NotPrepared)
            }
        }
    }

    /// Whether `device` is to keep the driver's structures.
    pub(super) fn uses_hardware(&self, device: &wgpu::Device) -> Result<bool, SceneError> {
        match (self.backend, tlas_slots(device)) {
            (Backend::Hardware, 0) => Err(SceneError::NoHardware { cause: NOT_OFFERED }),
            (backend, slots) => Ok(backend != Backend::Software && slots > 0),
        }
    }

    /// What keeps the driver from building a TLAS.
    fn obstacle(&self, tlas: TlasHandle, limits: &wgpu::Limits) -> Option<&'static str> {
        let tlas = self.tlas(tlas).ok()?;
        let blases =
            || tlas.instances.iter().filter_map(|instance| self.blases.get(&instance.blas?));
        if tlas.on_gpu.as_ref().is_some_and(|on_gpu| on_gpu.is_from_buffer) {
            Some("its instances are in a GPU buffer, and wgpu takes them only from the host")
        } else if blases().any(|blas| blas.owner == Owner::BuiltOnGpu) {
            Some("one of its BLASes was built on the GPU")
        } else if tlas.instances.len() > limits.max_tlas_instance_count as usize
            || blases().any(|blas| !DriverBlas::fits(blas, limits))
        {
            Some("it is larger than the device's limits for acceleration structures")
        } else {
            None
        }
    }
}

impl Hardware {
    pub fn new(device: &wgpu::Device) -> Self {
        Self {
            table: Store::new(),
            buffer: buffer(device, 0, STORAGE),
            unpacker: Unpacker::new(device),
            blases: BTreeMap::new(),
            slots: (0..tlas_slots(device)).map(|_| DriverTlas::new(device)).collect(),
            in_software: BTreeMap::new(),
        }
    }

    /// Records what brings the driver's structures up to date with `rows`, the scene's buffer, after
    /// a change to the scene. True means that a binding has changed.
    pub fn update(
        &mut self,
        scene: &Scene,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        staging: &mut Staging,
        rows: &wgpu::Buffer,
    ) -> Result<bool, SceneError> {
        let served = self.choose(scene, &device.limits());
        let Self { table, blases, slots, .. } = self;
        blases.retain(|handle, blas| {
            let is_there = scene.blases.contains_key(handle);
            if !is_there {
                table.free(blas.rows.clone());
            }
            is_there
        });
        for &tlas in &served {
            for handle in scene.instances(tlas)?.iter().filter_map(|instance| instance.blas) {
                if let std::collections::btree_map::Entry::Vacant(place) = blases.entry(handle) {
                    place.insert(DriverBlas::new(scene, scene.blas_entry(handle)?, device, table)?);
                }
            }
        }

        let mut needs_rebind = false;
        let mut stale = Vec::new();
        for (index, slot) in slots.iter_mut().enumerate() {
            let Some(grew) =
                slot.follow(scene, served.get(index).copied(), blases, device, table)?
            else {
                continue;
            };
            needs_rebind |= grew;
            table.update(TLAS_ROW + index as u32, &slot.row());
            stale.push(index);
        }
        needs_rebind |= self.send_table(device, encoder, staging)?;

        let mut inputs = Vec::new();
        for (handle, blas) in &mut self.blases {
            if blas.catch_up(scene.blas_entry(*handle)?) {
                inputs.push((*handle, self.unpacker.record(encoder, blas, rows, &self.buffer)?));
            }
        }
        let builds = inputs.iter().filter_map(|(handle, input)| self.blases[handle].build(input));
        let tlases = stale.iter().map(|&index| &self.slots[index].tlas);
        encoder.build_acceleration_structures(&builds.collect::<Vec<_>>(), tlases);
        Ok(needs_rebind)
    }

    /// The TLASes that get a slot: the oldest that the driver can build.
    fn choose(&mut self, scene: &Scene, limits: &wgpu::Limits) -> Vec<TlasHandle> {
        let mut served = Vec::new();
        self.in_software.clear();
        for tlas in scene.tlas_handles() {
            let is_full = served.len() == self.slots.len();
            let crowded = is_full.then_some("older TLASes take all the bindings for hardware");
            match crowded.or_else(|| scene.obstacle(tlas, limits)) {
                Some(why) => drop(self.in_software.insert(tlas, why)),
                None => served.push(tlas),
            }
        }
        served
    }

    /// True means that the table has a new buffer.
    fn send_table(
        &mut self,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        staging: &mut Staging,
    ) -> Result<bool, SceneError> {
        let size_bytes = size_of_val(self.table.rows()) as u64;
        let allowed = largest_binding(&device.limits(), size_bytes)?;
        let grows = self.buffer.size() < size_bytes;
        if grows {
            self.buffer = buffer(device, (2 * size_bytes).min(allowed), STORAGE);
            self.table.overwrite(0..self.table.rows().len() as u32);
        }
        let changes = self.table.take_changes().written;
        staging.send(encoder, self.table.rows(), &changes, &self.buffer)?;
        Ok(grows)
    }

    /// The table and the first `tlases` slots.
    pub fn entries(&self, tlases: u32) -> Option<impl Iterator<Item = wgpu::BindGroupEntry<'_>>> {
        let tlases = self.slots.get(..tlases as usize)?.iter().map(|slot| slot.tlas.as_binding());
        let resources = [self.buffer.as_entire_binding()].into_iter().chain(tlases);
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        Some((TABLE_BINDING..).zip(resources).map(entry))
    }
}
