//! Adds, removes and changes single instances, each in time that grows with the depth of the tree.

use glam::Affine3A;

use super::placed::{Placed, check_values};
use super::tlas::{Home, Tlas};
use super::{
    BlasEntry, BlasHandle, Blases, HostScene, InstanceFault, InstanceHandle, InstanceKey, Owner,
    SceneError, Store, TlasHandle,
};
use crate::format::Node;
use crate::limits::MAX_INSTANCES;
use crate::{Instance, Transform};

/// Checks an instance, and says who is to keep it in a TLAS that `prefers_gpu` or not.
#[inline]
pub(super) fn home(
    blases: &Blases,
    prefers_gpu: bool,
    index: usize,
    instance: &Instance<BlasHandle>,
) -> Result<Home, SceneError> {
    let home = || {
        let blas = instance
            .blas
            .map(|handle| blases.get(&handle).ok_or(InstanceFault::StaleBlas))
            .transpose()?;
        let on_gpu = |blas: &BlasEntry| Home::Gpu { size: blas.bounds.extent().max_element() };
        match blas {
            // Only the GPU knows how large the BLAS is.
            Some(blas) if blas.owner != Owner::Host => {
                check_values(instance).map(|()| on_gpu(blas))
            }
            Some(blas) if prefers_gpu => Placed::new(instance, Some(blas)).map(|_| on_gpu(blas)),
            _ => Ok(Placed::new(instance, blas)?.map_or(Home::Inactive, Home::Host)),
        }
    };
    home().map_err(|fault| SceneError::Instance { index, fault })
}

/// As [`home`], for an instance that was accepted earlier. One that a refit has since taken out of range
/// is never hit, as on the GPU.
pub(super) fn home_again(
    blases: &Blases,
    prefers_gpu: bool,
    instance: &Instance<BlasHandle>,
) -> Home {
    home(blases, prefers_gpu, 0, instance).unwrap_or(if prefers_gpu {
        Home::Gpu { size: 0.0 }
    } else {
        Home::OutOfRange
    })
}

impl HostScene {
    /// Adds an instance to a TLAS. It takes the index of one that was removed, or else the next after all
    /// others, and keeps that index for its life.
    ///
    /// ```
    /// # use xrq::{Blas, BuildOptions, HostScene, Instance, Triangles, glam::{Affine3A, Vec3}};
    /// # let mut scene = HostScene::new();
    /// # let mesh = scene.add_blas(&Blas::build(&[Triangles::unindexed(&Vec3::AXES)], &BuildOptions::default())?)?;
    /// let tlas = scene.add_tlas(&[])?;
    /// let barrel = scene.add_instance(tlas, Instance::new(mesh, Affine3A::IDENTITY))?;
    /// scene.set_transform(tlas, barrel, Affine3A::from_translation(Vec3::X))?;
    /// assert_eq!(barrel.index(), 0);
    /// scene.remove_instance(tlas, barrel)?;
    /// assert!(scene.set_mask(tlas, barrel, 0).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn add_instance(
        &mut self,
        tlas: TlasHandle,
        instance: Instance<BlasHandle>,
    ) -> Result<InstanceHandle, SceneError> {
        let (tlas, blases, store) = self.editing(tlas)?;
        let index = tlas.roster.next_index();
        if index >= MAX_INSTANCES {
            return Err(SceneError::TooManyInstances { count: index + 1 });
        }
        let home = home(blases, tlas.prefers_gpu, index, &instance)?;
        store.check_room(2 * Node::ROWS as usize)?;
        tlas.make_room(index, &home, store)?;
        let handle = tlas.roster.seat();
        tlas.instances.resize(tlas.roster.seats.len(), vacancy());
        tlas.set(index, &instance, &home, store);
        Ok(handle)
    }

    /// Removes an instance. The others keep their indices, and this one is vacant until
    /// [`add_instance`](Self::add_instance) gives it out again.
    pub fn remove_instance(
        &mut self,
        tlas: TlasHandle,
        instance: impl InstanceKey,
    ) -> Result<(), SceneError> {
        let (tlas, _, store) = self.editing(tlas)?;
        let index = tlas.find(instance, store)?;
        tlas.set(index, &vacancy(), &Home::Inactive, store);
        tlas.roster.vacate(index);
        Ok(())
    }

    /// Replaces one instance. If it is in the merged tree, it is taken out, in a time that grows with its
    /// triangles.
    pub fn set_instance(
        &mut self,
        tlas: TlasHandle,
        which: impl InstanceKey,
        instance: Instance<BlasHandle>,
    ) -> Result<(), SceneError> {
        let (tlas, blases, store) = self.editing(tlas)?;
        tlas.replace(tlas.find(which, store)?, &instance, blases, store)
    }

    /// Moves one instance.
    pub fn set_transform<M>(
        &mut self,
        tlas: TlasHandle,
        which: impl InstanceKey,
        transform: impl Transform<M>,
    ) -> Result<(), SceneError> {
        let (tlas, blases, store) = self.editing(tlas)?;
        tlas.place(tlas.find(which, store)?, transform.to_affine(), blases, store)
    }

    /// Moves many instances, as [`set_transform`](Self::set_transform) would one after another. In a large
    /// scene it is quicker, since it prefetches the memory of the next ones. If a move fails it stops there,
    /// and the moves before it stay made.
    pub fn set_transforms<M>(
        &mut self,
        tlas: TlasHandle,
        moves: &[(impl InstanceKey, impl Transform<M> + Copy)],
    ) -> Result<(), SceneError> {
        const AHEAD: usize = 4;
        let (tlas, blases, store) = self.editing(tlas)?;
        let index_at = |position: usize| moves.get(position).map(|(which, _)| which.key().0);
        for (position, &(which, transform)) in moves.iter().enumerate() {
            index_at(position + 2 * AHEAD).inspect(|&index| tlas.prefetch_entries(index));
            index_at(position + AHEAD).inspect(|&index| tlas.tree.prefetch_blocks(index, store));
            tlas.place(tlas.roster.find(which)?, transform.to_affine(), blases, store)?;
        }
        Ok(())
    }

    /// Sets which rays meet one instance. Mask 0 hides it.
    pub fn set_mask(
        &mut self,
        tlas: TlasHandle,
        which: impl InstanceKey,
        mask: u8,
    ) -> Result<(), SceneError> {
        let (tlas, blases, store) = self.editing(tlas)?;
        let index = tlas.find(which, store)?;
        tlas.replace(index, &Instance { mask, ..tlas.instances[index] }, blases, store)
    }

    /// A TLAS whose instances the host has, and what it takes to change them.
    #[inline]
    fn editing(
        &mut self,
        tlas: TlasHandle,
    ) -> Result<(&mut Tlas, &Blases, &mut Store), SceneError> {
        match self.tlases.get_mut(&tlas).ok_or(SceneError::StaleTlas)? {
            tlas if tlas.is_from_buffer() => Err(SceneError::InstancesInBuffer),
            tlas => Ok((tlas, &self.blases, &mut self.store)),
        }
    }
}

impl Tlas {
    /// The index of an instance that is about to change.
    #[inline]
    fn find(&self, which: impl InstanceKey, store: &Store) -> Result<usize, SceneError> {
        self.prefetch_entries(which.key().0);
        self.tree.prefetch_blocks(which.key().0, store);
        self.roster.find(which)
    }

    fn place(
        &mut self,
        index: usize,
        transform: Affine3A,
        blases: &Blases,
        store: &mut Store,
    ) -> Result<(), SceneError> {
        self.replace(index, &Instance { transform, ..self.instances[index] }, blases, store)
    }

    fn replace(
        &mut self,
        index: usize,
        new: &Instance<BlasHandle>,
        blases: &Blases,
        store: &mut Store,
    ) -> Result<(), SceneError> {
        let old = &self.instances[index];
        let keeps_boxes = old.transform == new.transform && old.blas == new.blas;
        let home = match keeps_boxes && *new == (Instance { mask: new.mask, ..*old }) {
            true if new == old => return Ok(()),
            true => home_again(blases, self.prefers_gpu, new),
            false => home(blases, self.prefers_gpu, index, new)?,
        };
        if let Some(placed) = home.placed().filter(|_| keeps_boxes && !self.is_merged(index)) {
            self.instances[index] = *new;
            self.rewrite(index, placed, 0, store);
            return Ok(());
        }
        self.make_room(index, &home, store)?;
        self.set(index, new, &home, store);
        Ok(())
    }

    #[inline]
    fn make_room(
        &mut self,
        index: usize,
        home: &Home,
        store: &mut Store,
    ) -> Result<(), SceneError> {
        let is_new_there = matches!(home, Home::Gpu { .. })
            && self.on_gpu.as_ref().is_none_or(|part| part.record(index as u32).is_none());
        if is_new_there { self.reserve_on_gpu(1, store) } else { Ok(()) }
    }
}

/// What a vacant index holds.
fn vacancy() -> Instance<BlasHandle> {
    Instance {
        blas: None,
        transform: Affine3A::IDENTITY,
        id: 0,
        mask: 0,
        hit_group_contribution: 0,
        flags: Default::default(),
    }
}
