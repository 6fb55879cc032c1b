//! The entities that are traced, and their instances.

use std::sync::Arc;

use bevy::ecs::entity::{EntityHashMap, EntityHashSet};
use bevy::math::Affine3A;
use bevy::prelude::*;
use xrq::wgpu_30::{Scene, wgpu};
use xrq::{BlasHandle, Instance, InstanceHandle, SceneError, TlasHandle};

use super::error::Refusal;
use super::poses::{Job, Pose};
use super::shapes::{Key, Offer, Shapes, Tree, add_if_it_fits};

/// How an entity is to be traced.
#[derive(Clone, Copy, PartialEq)]
pub struct Wish {
    pub key: Key,
    pub transform: Affine3A,
    pub mask: u8,
    pub id: u32,
    /// A hidden entity has no instance, but keeps its tree ready.
    pub is_shown: bool,
}

struct Member {
    wish: Wish,
    pose: Pose,
    placed: Option<Placed>,
    /// Whether the scene refused it at the last try, which a warning has then told.
    is_refused: bool,
}

struct Placed {
    tree: Arc<Tree>,
    /// The tree's own, or this instance's copy of a deforming one.
    blas: BlasHandle,
    handle: InstanceHandle,
}

#[derive(Default)]
pub struct Members {
    members: EntityHashMap<Member>,
    /// The entities whose instance may be out of date. Some may be members no more.
    pub affected: EntityHashSet,
    /// The instances of entities that have left.
    vacated: Vec<Placed>,
    /// The entities whose tree has yet to take their pose.
    unposed: EntityHashSet,
}

impl Members {
    /// Says how `entity` is to be traced, or that it is not.
    pub fn set(&mut self, entity: Entity, wish: Option<Wish>, shapes: &mut Shapes) {
        let old = self.members.get(&entity).map(|member| member.wish);
        if old == wish {
            return;
        }
        if old.map(|old| old.key) != wish.map(|wish| wish.key) {
            old.inspect(|old| shapes.leave(old.key, entity));
            wish.inspect(|wish| shapes.join(wish.key, entity));
        }
        let Some(wish) = wish else {
            self.vacated.extend(self.members.remove(&entity).and_then(|member| member.placed));
            return;
        };
        if !wish.transform.is_finite() && old.is_none_or(|old| old.transform.is_finite()) {
            warn!("Entity {entity} is not traced while its transform is not finite");
        }
        let new = || Member { wish, pose: default(), placed: None, is_refused: false };
        self.members.entry(entity).or_insert_with(new).wish = wish;
        self.affected.insert(entity);
    }

    pub fn set_pose(&mut self, entity: Entity, pose: &Pose) {
        if let Some(member) = self.members.get_mut(&entity).filter(|member| member.pose != *pose) {
            // Gaining or losing a skin changes the instance's transform.
            if member.pose.joints.is_empty() != pose.joints.is_empty() {
                self.affected.insert(entity);
            }
            member.pose.joints.clone_from(&pose.joints);
            member.pose.weights.clone_from(&pose.weights);
            self.unposed.insert(entity);
        }
    }

    /// Brings the instances up to date, and tells how many entities that took a look at.
    pub fn place(
        &mut self,
        device: &wgpu::Device,
        scene: &mut Scene,
        tlas: TlasHandle,
        shapes: &Shapes,
    ) -> usize {
        let count = self.vacated.len() + self.affected.len();
        for placed in self.vacated.drain(..) {
            if let Err(error) = placed.remove(scene, tlas) {
                error!("An instance stays in the traced scene: {error}");
            }
        }
        // Draining would keep the capacity of the busiest frame, which every later one would search.
        for entity in std::mem::take(&mut self.affected) {
            let Some(member) = self.members.get_mut(&entity) else { continue };
            let result = member.place(device, scene, tlas, shapes.offer(&member.wish.key));
            let was_refused = std::mem::replace(&mut member.is_refused, result.is_err());
            match result {
                Ok(needs_pose) => self.unposed.extend(needs_pose.then_some(entity)),
                Err(_) if was_refused => {}
                Err(error) => warn!("Entity {entity} is not traced: {error}"),
            }
        }
        count
    }

    /// The poses that are due, up to the number that `room_for` allows. The others stay due.
    pub fn take_jobs(&mut self, room_for: impl FnOnce(&[Job]) -> usize) -> Vec<Job<'_>> {
        let job = |entity| {
            let Member { pose, placed, .. } = self.members.get(&entity)?;
            let Placed { tree, blas, .. } = placed.as_ref()?;
            let Tree::Deforming(_, rig) = &**tree else { return None };
            Some((entity, Job { rig, pose, blas: *blas }))
        };
        let (entities, mut jobs): (Vec<_>, Vec<_>) = self.unposed.drain().filter_map(job).unzip();
        jobs.truncate(room_for(&jobs));
        self.unposed.extend(entities[jobs.len()..].iter().copied());
        jobs
    }

    /// Makes every pose due again.
    pub fn forget_poses(&mut self) {
        let deforming = self.members.iter().filter(|(_, member)| member.wish.key.deforms);
        self.unposed.extend(deforming.map(|(&entity, _)| entity));
    }
}

impl Member {
    /// Adds, changes or removes the instance, and tells whether it has a new tree to pose.
    fn place(
        &mut self,
        device: &wgpu::Device,
        scene: &mut Scene,
        tlas: TlasHandle,
        offer: &Offer,
    ) -> Result<bool, Refusal> {
        let tree = match offer {
            _ if !self.wish.is_shown => None,
            Offer::Nothing => None,
            // The old tree casts a shadow until the new one can.
            Offer::Wait => self.placed.as_ref().map(|placed| placed.tree.clone()),
            Offer::Tree(tree) => Some(tree.clone()),
        };
        let is_outdated =
            |old: &mut Placed| tree.as_ref().is_none_or(|tree| !Arc::ptr_eq(tree, &old.tree));
        if let Some(old) = self.placed.take_if(is_outdated) {
            old.remove(scene, tlas)?;
        }
        let Some(tree) = tree else { return Ok(false) };

        let Wish { transform, mask, id, .. } = self.wish;
        let is_skinned = matches!(&*tree, Tree::Deforming(_, rig) if rig.is_skinned_by(&self.pose));
        let transform = if is_skinned { Affine3A::IDENTITY } else { transform };
        let instance =
            |blas| Instance { mask, id, ..Instance::new(blas, transform.to_cols_array_2d()) };
        if let Some(Placed { blas, handle, .. }) = self.placed {
            let result = scene.set_instance(tlas, handle, instance(blas));
            // It must not go on casting a shadow from where it was.
            if let Some(old) = self.placed.take_if(|_| result.is_err()) {
                old.remove(scene, tlas)?;
            }
            return Ok(result.map(|_| false)?);
        }
        let (blas, is_copy) = match &*tree {
            Tree::Rigid(blas) => (*blas, false),
            Tree::Deforming(blas, _) => (add_if_it_fits(device, scene, blas)?, true),
        };
        let handle = scene.add_instance(tlas, instance(blas));
        if handle.is_err() && is_copy {
            scene.remove_blas(blas)?;
        }
        self.placed = Some(Placed { tree, blas, handle: handle? });
        Ok(is_copy)
    }
}

impl Placed {
    fn remove(self, scene: &mut Scene, tlas: TlasHandle) -> Result<(), SceneError> {
        scene.remove_instance(tlas, self.handle)?;
        match *self.tree {
            Tree::Rigid(_) => Ok(()),
            Tree::Deforming(..) => scene.remove_blas(self.blas),
        }
    }
}
