//! One of the driver's TLASes that shaders bind, and the scene's TLAS that it stands for.

use std::collections::BTreeMap;

use super::blas::DriverBlas;
use super::{driver_instance, wgpu};
use crate::format::{Row, RowSpan};
use crate::scene::{Store, Tenant};
use crate::{BlasHandle, GpuInstance, HostScene, InstanceFlags, SceneError, TlasHandle};

pub(super) struct DriverTlas {
    pub tlas: wgpu::Tlas,
    /// What it was last built from: a revision of one of the scene's TLASes, or `Some(None)` for no
    /// instances at all. `None` means that it has never been built.
    built_from: Option<Option<(TlasHandle, u64)>>,
    /// Its instances' rows of the table.
    rows: RowSpan,
    has_two_sided: bool,
    has_holes: bool,
}

impl DriverTlas {
    pub fn new(device: &wgpu::Device) -> Self {
        Self {
            tlas: create(device, 1),
            built_from: None,
            rows: RowSpan::default(),
            has_two_sided: false,
            has_holes: false,
        }
    }

    fn handle(&self) -> Option<TlasHandle> {
        self.built_from.flatten().map(|(handle, _)| handle)
    }

    pub fn holds(&self, tlas: TlasHandle) -> bool {
        self.handle() == Some(tlas)
    }

    /// Its row of the table.
    pub fn row(&self) -> Row {
        [
            self.handle().map_or(0, TlasHandle::id),
            self.rows.start.0,
            self.has_two_sided.into(),
            self.has_holes.into(),
        ]
    }

    /// Takes the instances of `handle`, or none. `None` means that it is current. Otherwise it must
    /// be built, and `Some(true)` that it must be bound again too.
    pub fn follow(
        &mut self,
        scene: &HostScene,
        handle: Option<TlasHandle>,
        blases: &BTreeMap<BlasHandle, DriverBlas>,
        device: &wgpu::Device,
        table: &mut Store,
    ) -> Result<Option<bool>, SceneError> {
        let source = handle.map(|handle| scene.tlas(handle)).transpose()?;
        let wanted = Some(handle.zip(source.map(|source| source.revision)));
        let mut used = source.into_iter().flat_map(|source| source.roster.users.keys());
        if self.built_from == wanted && !used.any(|blas| blases[blas].is_stale(&scene.blases[blas]))
        {
            return Ok(None);
        }

        let (mut instances, mut rows) = (Vec::new(), Vec::new());
        (self.has_two_sided, self.has_holes) = (false, false);
        for (instance, record) in source.into_iter().flat_map(|tlas| tlas.live_instances()) {
            let Some(blas) = instance.blas.map(|handle| &blases[&handle]) else { continue };
            // Lavapipe loses other instances beside one with mask 0.
            let Some(tree) = blas.blas.as_ref().filter(|_| instance.mask != 0) else { continue };
            let transform = bytemuck::cast(GpuInstance::from(*instance).transform);
            instances.push(driver_instance(tree, transform, instance.mask, instance.flags));
            let [first, second] = blas.words();
            rows.push([record.0, first, second, 0]);
            self.has_two_sided |=
                blas.has_two_sided || instance.flags.contains(InstanceFlags::TRIANGLE_CULL_DISABLE);
            let parts = instance.blas.map(|handle| scene.blases[&handle].parts);
            self.has_holes |= parts.is_some_and(|parts| parts.opacity < parts.trimmed);
        }
        // There is room for the hidden ones too, so that showing one needs no new binding.
        let count = source.map_or(0, |tlas| tlas.instances.len());
        if count > self.rows.count as usize {
            let larger = table.allocate(count + count / 4, Tenant::Fixed)?;
            table.free(std::mem::replace(&mut self.rows, larger));
        }
        self.rows.items(1).zip(&rows).for_each(|(row, words): (_, &Row)| table.put(row, words));

        let grows = count > self.tlas.get().len();
        if grows {
            let most = device.limits().max_tlas_instance_count;
            self.tlas = create(device, (count as u32 / 4 * 5 + 4).min(most));
        }
        let (room, mut instances) = (self.tlas.get().len(), instances.into_iter());
        self.tlas[0..room].fill_with(|| instances.next());
        self.built_from = wanted;
        Ok(Some(grows))
    }
}

fn create(device: &wgpu::Device, max_instances: u32) -> wgpu::Tlas {
    device.create_tlas(&wgpu::CreateTlasDescriptor {
        label: Some("xrq TLAS"),
        max_instances,
        flags: wgpu::AccelerationStructureFlags::PREFER_FAST_TRACE,
        update_mode: wgpu::AccelerationStructureUpdateMode::Build,
    })
}
