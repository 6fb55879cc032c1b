//! Refits and builds on the GPU: the calls that ask for them. `Scene::prepare` records the work.

mod kernels;
mod pending;
mod plan;
mod source;

pub(crate) use kernels::GROUPS_ACROSS;
pub(super) use kernels::Kernels;
pub use kernels::UPDATE_WGSL;
pub(crate) use pending::Pending;
pub(super) use plan::Plan;
use source::Source;
pub use source::{GpuTriangles, GpuVertices};

use crate::format::{Node, Parts, Row, Transforms};
use crate::limits::{MAX_GEOMETRIES, MAX_INSTANCES, MAX_PRIMITIVES};
use crate::scene::{BlasEntry, Owner, most_nodes};
use crate::{
    Aabb, BlasHandle, BuildError, DeviceWork, GpuInstance, Instance, Scene, SceneError, TlasHandle,
    TlasOptions, TlasUpdate,
};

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
        let entry = self.blas_entry(blas)?;
        let BlasEntry { parts, owner, .. } = *entry;
        parts.check_refit(geometries.len())?;
        let is_procedural = parts.sources == parts.user_data && parts.leaves < parts.sources;
        let source = |(index, vertices): (usize, &GpuVertices<'_>)| {
            let transform = vertices.transform.or(entry.transforms.get(&(index as u32)).copied());
            GpuVertices { transform, ..*vertices }.source(index, is_procedural)
        };
        let sources: Vec<_> =
            geometries.iter().enumerate().map(source).collect::<Result<_, _>>()?;
        self.check_device(&sources)?;
        let transforms = transforms_of(&sources);
        let entry = self.blases.get_mut(&blas).ok_or(SceneError::StaleBlas)?;
        self.pending.add(blas, entry, false, sources);
        if owner == Owner::Host {
            self.hand_over(blas).inspect_err(|_| self.pending.cancel(blas, &self.blases[&blas]))?;
        }
        self.blases.entry(blas).and_modify(|entry| entry.transforms = transforms);
        self.blas_changed(blas);
        Ok(())
    }

    /// Adds a BLAS that the next [`prepare`](Self::prepare) builds from the caller's buffers. It is
    /// updatable, and takes 128 bytes for each triangle.
    pub fn add_gpu_blas(
        &mut self,
        geometries: &[GpuTriangles<'_>],
    ) -> Result<BlasHandle, SceneError> {
        let (sources, count) = build_sources(geometries)?;
        self.check_device(&sources)?;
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
        let blas = self.register(BlasEntry {
            rows,
            parts,
            transforms: Transforms::new(),
            bounds,
            stack_need: u32::MAX,
            owner,
            revision: 0,
            users: 0,
            work: usize::MAX,
        });
        self.start_build(blas, geometries, sources).map(|()| blas)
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
        let (sources, count) = build_sources(geometries)?;
        self.check_device(&sources)?;
        if count > parts.primitive_count {
            return Err(SceneError::NoRoom { count, room: parts.primitive_count });
        }
        self.start_build(blas, geometries, sources)
    }

    /// Adds a TLAS that the GPU builds, now and whenever its instances are replaced.
    pub fn add_gpu_tlas(
        &mut self,
        instances: &[Instance<BlasHandle>],
    ) -> Result<TlasHandle, SceneError> {
        self.check_device(&[])?;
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
        self.check_device(&[])?;
        self.feed_from_buffer(tlas, count)?.request(update);
        self.pending.instances.insert(tlas, (instances.buffer().clone(), instances.offset()));
        Ok(())
    }

    /// Refuses work that the scene's device cannot do, before the scene changes. If it has none
    /// yet, `prepare` will tell.
    fn check_device(&self, sources: &[Source]) -> Result<(), SceneError> {
        let Some(mirror) = &self.mirror else { return Ok(()) };
        DeviceWork::Updates.check(&mirror.limits)?;
        sources.iter().try_for_each(|source| source.windows(&mirror.limits).map(drop))
    }

    fn start_build(
        &mut self,
        blas: BlasHandle,
        geometries: &[GpuTriangles<'_>],
        sources: Vec<Source>,
    ) -> Result<(), SceneError> {
        let entry = self.blases.get_mut(&blas).ok_or(SceneError::StaleBlas)?;
        let is_first = entry.work == usize::MAX;
        entry.transforms = transforms_of(&sources);
        self.pending.add(blas, entry, true, sources);
        for (row, four) in (blas.root_row() + entry.parts.user_data..).zip(geometries.chunks(4)) {
            let user_data: Row =
                std::array::from_fn(|i| four.get(i).map_or(0, |geometry| geometry.user_data));
            // A rebuild seldom changes these, and each copy costs the host time.
            if is_first || self.store.rows()[row as usize] != user_data {
                self.store.put(row, &user_data);
            }
        }
        self.blas_changed(blas);
        Ok(())
    }
}

fn transforms_of(sources: &[Source]) -> Transforms {
    (0..).zip(sources).filter_map(|(index, source)| Some((index, source.transform?))).collect()
}

/// The sources for building `geometries`, and their number of triangles.
fn build_sources(geometries: &[GpuTriangles<'_>]) -> Result<(Vec<Source>, u32), SceneError> {
    if geometries.len() > MAX_GEOMETRIES {
        return Err(BuildError::TooManyGeometries { count: geometries.len() }.into());
    }
    let sources = geometries.iter().enumerate().map(|(index, triangles)| triangles.source(index));
    let geometries: Vec<_> = sources.collect::<Result<_, _>>()?;
    match geometries.iter().map(|source| source.triangle_count as usize).sum() {
        count if count > MAX_PRIMITIVES => Err(BuildError::TooManyPrimitives { count }.into()),
        count => Ok((geometries, count as u32)),
    }
}
