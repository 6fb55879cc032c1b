//! Passes trees from the host's keeping to the GPU's.

use super::on_gpu::GpuTlas;
use super::{BlasHandle, Owner, Scene, SceneError, TlasHandle};

impl Scene {
    /// Gives a BLAS to the GPU, and with it every TLAS that uses it.
    pub(crate) fn hand_over(&mut self, blas: BlasHandle) -> Result<(), SceneError> {
        let set_owner = |scene: &mut Self, owner| {
            scene.blases.entry(blas).and_modify(|entry| entry.owner = owner);
        };
        let users = self
            .tlases
            .iter()
            .filter(|(_, tlas)| tlas.on_gpu.is_none() && tlas.updatable_users.contains_key(&blas));
        let users: Vec<_> = users.map(|(&handle, tlas)| (handle, tlas.instances.clone())).collect();
        set_owner(self, Owner::RefittedOnGpu);
        let moved =
            users.iter().try_for_each(|(tlas, instances)| self.rebuild_tlas(*tlas, instances));
        moved.inspect_err(|_| set_owner(self, Owner::Host))
    }

    /// Readies a TLAS for `count` instances from a buffer.
    pub(crate) fn feed_from_buffer(
        &mut self,
        handle: TlasHandle,
        count: usize,
    ) -> Result<&mut GpuTlas, SceneError> {
        let tlas = self.tlases.get_mut(&handle).ok_or(SceneError::StaleTlas)?;
        if !tlas
            .on_gpu
            .as_ref()
            .is_some_and(|old| old.is_from_buffer && old.count as usize == count)
        {
            tlas.give_to_gpu(count, &mut self.store)?.is_from_buffer = true;
            self.replace_instances(handle, &[])?;
        }
        self.tlases
            .get_mut(&handle)
            .and_then(|tlas| tlas.on_gpu.as_mut())
            .ok_or(SceneError::StaleTlas)
    }

    /// The TLASes that the GPU keeps.
    pub(crate) fn gpu_tlases(&self) -> impl Iterator<Item = (TlasHandle, &GpuTlas)> {
        self.tlases.iter().filter_map(|(&handle, tlas)| Some((handle, tlas.on_gpu.as_ref()?)))
    }

    pub(crate) fn gpu_tlases_mut(&mut self) -> impl Iterator<Item = &mut GpuTlas> {
        self.tlases.values_mut().filter_map(|tlas| tlas.on_gpu.as_mut())
    }

    /// The handles of all TLASes, in order.
    pub(crate) fn tlas_handles(&self) -> Vec<TlasHandle> {
        self.tlases.keys().copied().collect()
    }
}
