//! Refits and builds on the GPU: the calls that ask for them. `Scene::prepare` records the work.

mod kernels;
mod plan;
mod source;

use std::collections::BTreeMap;

#[cfg(test)]
pub(crate) use kernels::GROUPS_ACROSS;
pub(super) use kernels::Kernels;
pub use kernels::UPDATE_WGSL;
pub(super) use plan::Plan;
use source::Source;
pub use source::{GpuTriangles, GpuVertices};

use crate::format::{Node, Parts};
use crate::limits::{MAX_GEOMETRIES, MAX_INSTANCES, MAX_PRIMITIVES};
use crate::scene::{BlasEntry, Owner, most_nodes};
use crate::{
    Aabb, BlasHandle, BuildError, GpuInstance, Instance, Scene, SceneError, TlasHandle,
    TlasOptions, TlasUpdate,
};

/// The work that waits for the next `prepare`.
#[derive(Default)]
pub(crate) struct Pending {
    pub blases: BTreeMap<BlasHandle, BlasWork>,
    /// The buffer that a TLAS's instances are to be copied from, and where in it.
    pub instances: BTreeMap<TlasHandle, (wgpu::Buffer, u64)>,
}

pub(crate) struct BlasWork {
    builds: bool,
    geometries: Vec<Source>,
}

impl Scene {
    /// Refits an updatable BLAS from the caller's buffers, one entry for each of its geometries, and
    /// updates every TLAS that uses it. For a procedural BLAS each "vertex" is an [`Aabb`].
    ///
    /// The buffers are read where the next [`prepare`](Self::prepare) stands in its encoder. From
    /// then on only the GPU knows the BLAS and those TLASes; a [`Snapshot`](crate::Snapshot) brings
    /// them to the host.
    pub fn refit_from(
        &mut self,
        blas: BlasHandle,
        geometries: &[GpuVertices<'_>],
    ) -> Result<(), SceneError> {
        let BlasEntry { parts, owner, .. } = *self.blas_entry(blas)?;
        parts.check_refit(geometries.len())?;
        let is_procedural = parts.sources == parts.user_data && parts.leaves < parts.sources;
        let sources = geometries
            .iter()
            .enumerate()
            .map(|(index, vertices)| vertices.source(index, is_procedural));
        let mut work = BlasWork { builds: false, geometries: sources.collect::<Result<_, _>>()? };
        if owner == Owner::Host {
            self.hand_over(blas)?;
        }
        // A build that has not been recorded yet takes the new vertices with its own indices.
        if let Some(mut build) = self.pending.blases.remove(&blas).filter(|work| work.builds) {
            build
                .geometries
                .iter_mut()
                .zip(work.geometries)
                .for_each(|(old, new)| old.take_vertices(new));
            work = build;
        }
        self.schedule(blas, work);
        Ok(())
    }

    /// Adds a BLAS that the next [`prepare`](Self::prepare) builds from the caller's buffers. It is
    /// updatable, and takes 128 bytes for each triangle.
    pub fn add_gpu_blas(
        &mut self,
        geometries: &[GpuTriangles<'_>],
    ) -> Result<BlasHandle, SceneError> {
        let (work, count) = build_work(geometries)?;
        let leaves = most_nodes(count) * Node::ROWS;
        let parts = Parts {
            leaves,
            sources: leaves + 3 * count,
            user_data: leaves + 4 * count,
            geometry_count: geometries.len() as u32,
            primitive_count: count,
            offline: false,
            updatable: true,
        };
        let rows = self.store.allocate(parts.end() as usize)?;
        self.store.clear(rows.clone());
        self.store.put(rows.start, &Node::EMPTY);
        let (bounds, owner) = (Aabb::EMPTY, Owner::BuiltOnGpu);
        let blas =
            self.register(BlasEntry { rows, parts, bounds, stack_need: u32::MAX, owner, users: 0 });
        self.start_build(blas, parts, geometries, work);
        Ok(blas)
    }

    /// Builds anew, in place, a BLAS from [`add_gpu_blas`](Self::add_gpu_blas). It takes as many
    /// geometries as it had at first, and at most as many triangles.
    pub fn rebuild_gpu_blas(
        &mut self,
        blas: BlasHandle,
        geometries: &[GpuTriangles<'_>],
    ) -> Result<(), SceneError> {
        let BlasEntry { parts, owner, .. } = *self.blas_entry(blas)?;
        if owner != Owner::BuiltOnGpu {
            return Err(SceneError::BuiltOnHost);
        }
        parts.check_refit(geometries.len())?;
        let (work, count) = build_work(geometries)?;
        if count > parts.primitive_count {
            return Err(SceneError::NoRoom { count, room: parts.primitive_count });
        }
        self.start_build(blas, parts, geometries, work);
        Ok(())
    }

    /// Adds a TLAS that the GPU builds, now and whenever its instances are replaced.
    pub fn add_gpu_tlas(
        &mut self,
        instances: &[Instance<BlasHandle>],
    ) -> Result<TlasHandle, SceneError> {
        self.new_tlas(instances, TlasOptions::default(), true)
    }

    /// Gives a TLAS the [`GpuInstance`]s in a buffer that has the `COPY_SRC` usage. They are read
    /// where the next [`prepare`](Self::prepare) stands in its encoder. If their number has changed,
    /// or the last ones came from the host, the TLAS is rebuilt whatever `update` says.
    pub fn set_instances_from(
        &mut self,
        tlas: TlasHandle,
        instances: wgpu::BufferSlice<'_>,
        update: TlasUpdate,
    ) -> Result<(), SceneError> {
        let count = source::instance_count(instances, size_of::<GpuInstance>() as u64)?;
        if count > MAX_INSTANCES {
            return Err(SceneError::TooManyInstances { count });
        }
        self.feed_from_buffer(tlas, count)?.request(update);
        self.pending.instances.insert(tlas, (instances.buffer().clone(), instances.offset()));
        Ok(())
    }

    fn start_build(
        &mut self,
        blas: BlasHandle,
        parts: Parts,
        geometries: &[GpuTriangles<'_>],
        work: BlasWork,
    ) {
        let table = self.store.overwrite(blas.id() + parts.user_data..blas.id() + parts.end());
        table
            .as_flattened_mut()
            .iter_mut()
            .zip(geometries)
            .for_each(|(word, geometry)| *word = geometry.user_data);
        self.schedule(blas, work);
    }

    fn schedule(&mut self, blas: BlasHandle, work: BlasWork) {
        self.blas_changed(blas);
        self.pending.blases.insert(blas, work);
    }
}

/// The work of building `geometries`, and their number of triangles.
fn build_work(geometries: &[GpuTriangles<'_>]) -> Result<(BlasWork, u32), SceneError> {
    if geometries.len() > MAX_GEOMETRIES {
        return Err(BuildError::TooManyGeometries { count: geometries.len() }.into());
    }
    let sources = geometries.iter().enumerate().map(|(index, triangles)| triangles.source(index));
    let geometries: Vec<_> = sources.collect::<Result<_, _>>()?;
    match geometries.iter().map(|source| source.triangle_count as usize).sum() {
        count if count > MAX_PRIMITIVES => Err(BuildError::TooManyPrimitives { count }.into()),
        count => Ok((BlasWork { builds: true, geometries }, count as u32)),
    }
}
