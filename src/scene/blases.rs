//! The BLASes of a scene: adding, refitting and removing them.

use super::{BlasHandle, HostScene, SceneError, next_serial, place_again};
use crate::build::{Moved, Refit};
use crate::format::{Node, Parts, RowSpan, Transforms};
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
    pub bounds: Aabb,
    pub stack_need: u32,
    pub owner: Owner,
    /// Rises whenever its primitives move.
    pub revision: u64,
    /// How many instances refer to it.
    pub users: usize,
}

impl HostScene {
    /// Copies a BLAS into the scene. Each copy of an updatable one is refitted on its own, so one
    /// build serves a whole crowd.
    pub fn add_blas(&mut self, blas: &Blas) -> Result<BlasHandle, SceneError> {
        let rows = self.store.allocate(blas.rows.len())?;
        let used = rows.start.span(blas.rows.len() as u32);
        self.store.overwrite(used).copy_from_slice(&blas.rows);
        let (parts, bounds, stack_need) = (blas.parts(), blas.bounds(), blas.stack_need);
        Ok(self.register(BlasEntry {
            rows,
            parts,
            transforms: blas.transforms.clone(),
            bounds,
            stack_need,
            owner: Owner::Host,
            revision: 0,
            users: 0,
        }))
    }

    /// Marks the entry's root as a BLAS's, and names it.
    pub(super) fn register(&mut self, entry: BlasEntry) -> BlasHandle {
        let root = *self.reader().node(entry.rows.start);
        let generation = u32::from(self.generations.get(&entry.rows.start).copied().unwrap_or(0));
        let mark = generation.rotate_right(5);
        self.store.put(
            entry.rows.start,
            &Node { reserved: [Node::BLAS_TAG, entry.parts.user_data, mark], ..root },
        );
        let handle = BlasHandle { serial: next_serial(), id: entry.rows.start.0 | mark };
        self.blases.insert(handle, entry);
        handle
    }

    /// Frees a BLAS that no instance uses. An instance in a GPU buffer that still names it misses.
    pub fn remove_blas(&mut self, blas: BlasHandle) -> Result<(), SceneError> {
        let entry = self.blases.get(&blas).ok_or(SceneError::StaleBlas)?;
        if entry.users > 0 {
            return Err(SceneError::BlasInUse { instances: entry.users });
        }
        let rows = entry.rows;
        self.store.put(rows.start, &Node::EMPTY);
        let generation = self.generations.entry(rows.start).or_default();
        *generation = generation.wrapping_add(1);
        self.store.free(rows);
        self.blases.remove(&blas);
        self.blas_changed(blas);
        Ok(())
    }

    /// Refits a BLAS on the host, as [`Blas::refit`] does, and updates every TLAS that uses it.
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
        let refit =
            Refit::new(&self.store.rows()[start.index()..], entry.parts, &entry.transforms, moved)?;
        let rows = self.store.overwrite(start.span(entry.parts.vertex_numbers));
        entry.transforms = refit.apply(rows);
        (entry.bounds, entry.owner) = (self.store.reader().node(start).bounds(), Owner::Host);
        self.blas_changed(blas);
        Ok(())
    }

    /// A copy of a BLAS as the host last refitted it.
    pub fn blas(&self, blas: BlasHandle) -> Result<Blas, SceneError> {
        match self.blas_entry(blas)? {
            BlasEntry { rows, parts, transforms, owner: Owner::Host, .. } => {
                Ok(Blas::compacted(&self.rows()[rows.start.index()..], *parts, transforms.clone()))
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

    /// Updates each TLAS that may use `blas`.
    pub(crate) fn blas_changed(&mut self, blas: BlasHandle) {
        self.blases.entry(blas).and_modify(|entry| entry.revision += 1);
        for tlas in self.tlases.values_mut() {
            let users = tlas.updatable_users.get(&blas);
            if let Some(on_gpu) = &mut tlas.on_gpu {
                if on_gpu.is_from_buffer || users.is_some() {
                    on_gpu.touch(users.map_or(0, |users| users.len()));
                }
                continue;
            }
            for index in
                users.into_iter().flatten().map(|&index| index as usize).collect::<Vec<_>>()
            {
                let instance = tlas.instances[index];
                let placed = place_again(&self.blases, &instance);
                tlas.set(index, instance, placed, &mut self.store);
                tlas.note_range(index, &self.blases, placed.is_some());
            }
        }
    }
}
