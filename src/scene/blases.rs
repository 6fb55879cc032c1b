//! The BLASes of a scene: adding, refitting and removing them.

use super::decay::Decay;
use super::instances::home_again;
use super::store::Tenant;
use super::tlas::Home;
use super::{BlasHandle, Cost, HostScene, SceneError, TlasUpdate, next_serial};
use crate::build::{Moved, Refit};
use crate::format::{Directory, Images, Kind, Link, Parts, Reader, RowIndex, RowSpan, Transforms};
use crate::{Aabb, Blas, Boxes, Positions};

/// Which side holds a BLAS's current bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Host,
    /// The host knows the tree's shape, but not where its primitives are.
    RefittedOnGpu,
    BuiltOnGpu,
}

/// What a scene remembers of a BLAS besides its rows.
pub(crate) struct BlasEntry {
    pub rows: RowSpan,
    pub parts: Parts,
    pub transforms: Transforms,
    pub images: Images,
    pub bounds: Aabb,
    pub stack_need: u32,
    pub owner: Owner,
    /// Rises whenever its primitives move.
    pub revision: u64,
    /// Rises whenever its records change their rows.
    pub layout: u64,
    pub decay: Decay,
}

impl BlasEntry {
    /// What it takes besides the rows to make a `Blas` of it again.
    pub fn description(&self) -> (Parts, Transforms, Images) {
        (self.parts, self.transforms.clone(), self.images.clone())
    }

    /// Writes its entry in the directory, if that is in the store.
    pub(super) fn list(&self, handle: BlasHandle, ids: &super::Ids, store: &mut super::Store) {
        if let Some(row) = ids.row(handle.id()) {
            let (root, trimmed) = (self.rows.start.0, self.parts.trimmed_link(Link::BLAS_ROOT));
            store.put(row, &[root, handle.id(), root + self.parts.user_data, root + trimmed.0]);
        }
    }

    /// Whether its leaves hold triangles. An empty tree counts as having some.
    pub fn has_triangles(&self, reader: Reader<'_>) -> bool {
        let mut slots = reader.descendants(Link::to(Kind::BlasNode, self.rows.start));
        slots
            .find(|(slot, _)| !slot.link.is_node())
            .is_none_or(|(slot, _)| slot.link.kind() != Kind::Box)
    }
}

impl HostScene {
    /// Copies a BLAS into the scene. Each copy of an updatable one is refitted on its own, so one
    /// build serves a whole crowd.
    pub fn add_blas(&mut self, blas: &Blas) -> Result<BlasHandle, SceneError> {
        let (transforms, images) = (blas.transforms.clone(), blas.images.clone());
        let (handle, entry) = self.register(blas.parts, images, Owner::Host, |rows, store| {
            blas.place(store.overwrite(rows.start.span(blas.rows.len() as u32)), rows.start);
        })?;
        (entry.transforms, entry.bounds, entry.stack_need) =
            (transforms, blas.bounds(), blas.stack_need);
        entry.decay.built =
            blas.parts.updatable.then(|| Cost::of(blas.reader(), RowIndex::ZERO, blas.parts));
        Ok(handle)
    }

    /// Makes room for a BLAS, which `write` fills, stores its images and names it.
    pub(super) fn register(
        &mut self,
        parts: Parts,
        images: Images,
        owner: Owner,
        write: impl FnOnce(RowSpan, &mut super::Store),
    ) -> Result<(BlasHandle, &mut BlasEntry), SceneError> {
        let store = &mut self.store;
        let rows = store.allocate(parts.end() as usize, Tenant::Fixed)?;
        self.images.hold(&images, store).inspect_err(|_| store.free(rows))?;
        let id = self.blas_ids.issue(store).inspect_err(|_| {
            self.images.remove(images.values(), store);
            store.free(rows);
        })?;
        let handle = BlasHandle { serial: next_serial(), id };
        store.sublet(rows, Tenant::Blas(handle));
        write(rows, store);
        self.images.tell_masks(&images, rows.start, store);
        let (transforms, bounds, decay) = (Transforms::new(), Aabb::EMPTY, Decay::default());
        let entry = BlasEntry {
            rows,
            parts,
            transforms,
            images,
            bounds,
            stack_need: u32::MAX,
            owner,
            revision: 0,
            layout: 0,
            decay,
        };
        entry.list(handle, &self.blas_ids, store);
        if parts.offline {
            store.update(Directory::REPEATS, &[1u32, 0, 0, 0]);
        }
        Ok((handle, self.blases.entry(handle).or_insert(entry)))
    }

    /// Frees a BLAS that no instance uses. An instance in a GPU buffer that still names it misses.
    pub fn remove_blas(&mut self, blas: BlasHandle) -> Result<(), SceneError> {
        if let instances @ 1.. = self.user_count(blas) {
            return Err(SceneError::BlasInUse { instances });
        }
        let entry = self.blases.remove(&blas).ok_or(SceneError::StaleBlas)?;
        if entry.parts.offline && !self.has_offline_blas() {
            self.store.update(Directory::REPEATS, &[0u32; 4]);
        }
        self.images.remove(entry.images.values(), &mut self.store);
        self.blas_ids.release(blas.id(), &mut self.store);
        self.store.free(entry.rows);
        self.decayed.waiting.remove(&blas);
        self.abandon_move(blas);
        self.blas_changed(blas);
        Ok(())
    }

    pub(super) fn user_count(&self, blas: BlasHandle) -> usize {
        self.tlases.values().map(|tlas| tlas.roster.users_of(blas).len()).sum()
    }

    /// The row of a BLAS's root, until the [layout](Self::layout_version) changes.
    pub fn blas_root(&self, blas: BlasHandle) -> Result<RowIndex, SceneError> {
        Ok(self.blas_entry(blas)?.rows.start)
    }

    /// Fits a BLAS to new vertex positions on the host, as [`Blas::refit`] does, and updates every TLAS that
    /// uses it. Once refits have made the tree slow to trace, it is [rebuilt](Self::set_auto_rebuild).
    pub fn refit(
        &mut self,
        blas: BlasHandle,
        geometries: &[Positions<'_>],
    ) -> Result<(), SceneError> {
        self.refit_to(blas, Moved::Triangles(geometries))
    }

    /// As [`refit`](Self::refit), for procedural boxes.
    pub fn refit_boxes(
        &mut self,
        blas: BlasHandle,
        geometries: &[Boxes<'_>],
    ) -> Result<(), SceneError> {
        self.refit_to(blas, Moved::Boxes(geometries))
    }

    fn refit_to(&mut self, blas: BlasHandle, moved: Moved<'_>) -> Result<(), SceneError> {
        let entry = self.blases.get_mut(&blas).ok_or(SceneError::StaleBlas)?;
        if entry.owner == Owner::BuiltOnGpu {
            return Err(SceneError::OnGpu);
        }
        let start = entry.rows.start;
        let refit = Refit::new(self.store.rows(), start, entry.parts, &entry.transforms, moved)?;
        let rows = self.store.edit(start.span(entry.parts.vertex_numbers));
        entry.transforms = refit.apply(rows);
        (entry.bounds, entry.owner) = (self.store.reader().node(start).bounds(), Owner::Host);
        self.abandon_move(blas);
        self.judge_refit_on_host(blas);
        self.blas_changed(blas);
        Ok(())
    }

    /// A copy of a BLAS as it is now. It fails with [`SceneError::OnGpu`] if the GPU last built or refitted
    /// it.
    pub fn blas(&self, blas: BlasHandle) -> Result<Blas, SceneError> {
        match self.blas_entry(blas)? {
            entry @ BlasEntry { rows, owner: Owner::Host, .. } => {
                Ok(Blas::from_scene(&self.rows()[rows.indices()], rows.start, entry.description()))
            }
            _ => Err(SceneError::OnGpu),
        }
    }

    /// Whether any BLAS came from the offline builder.
    pub fn has_offline_blas(&self) -> bool {
        self.blases.values().any(|blas| blas.parts.offline)
    }

    pub(crate) fn blas_entry(&self, blas: BlasHandle) -> Result<&BlasEntry, SceneError> {
        self.blases.get(&blas).ok_or(SceneError::StaleBlas)
    }

    /// Updates each TLAS that may use `blas`. If the GPU is to keep more instances, there must be room.
    pub(crate) fn blas_changed(&mut self, blas: BlasHandle) {
        self.blases.entry(blas).and_modify(|entry| entry.revision += 1);
        for tlas in self.tlases.values_mut() {
            if let Some(part) = tlas.on_gpu.as_mut().filter(|part| part.is_from_buffer) {
                part.request(TlasUpdate::Refit);
            }
            for position in 0..tlas.roster.users_of(blas).len() {
                let index = tlas.roster.users_of(blas)[position];
                let instance = tlas.instances[index as usize];
                let home = home_again(&self.blases, tlas.prefers_gpu, &instance);
                match tlas
                    .on_gpu
                    .as_mut()
                    .filter(|part| matches!(home, Home::Gpu { .. }) && part.record(index).is_some())
                {
                    Some(part) => part.request_mending(),
                    None => tlas.set(index as usize, &instance, &home, &mut self.store),
                }
            }
        }
    }
}
