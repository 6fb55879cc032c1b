//! The trees of meshes: built off the render thread when an entity wants one, and freed when none does.

use std::collections::VecDeque;
use std::sync::Arc;

use bevy::ecs::entity::EntityHashSet;
use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;
use bevy::render::render_asset::RenderAssets;
use bevy::render::texture::GpuImage;
use bevy::tasks::futures::check_ready;
use bevy::tasks::{AsyncComputeTaskPool, Task};
use xrq::wgpu_30::{Scene, wgpu};
use xrq::{Blas, BlasHandle};

use super::Names;
use super::alpha::{Alphas, Sampling};
use super::error::Refusal;
use super::geometry::{Built, Geometry};
use super::poses::Rig;
use super::surface::Cutout;
use crate::gpu;

/// For how many frames a tree outlasts its last entity, so that respawning needs no build.
const GRACE_FRAMES: u64 = 120;
/// How many trees of one mesh may do so. A material that fades or scrolls leaves one behind in every frame.
const MAX_SPARES: usize = 8;

/// All that a tree depends on. Entities with equal keys share one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub mesh: AssetId<Mesh>,
    pub cutout: Option<Cutout>,
    pub deforms: bool,
}

pub enum Tree {
    /// In the scene, for any number of instances.
    Rigid(BlasHandle),
    /// Each instance refits a copy of its own.
    Deforming(Blas, Arc<Rig>),
}

/// What an entity can have of its tree now.
#[derive(Clone, Default)]
pub enum Offer {
    /// The first build has not finished.
    #[default]
    Wait,
    /// An asset is missing, or cannot be traced.
    Nothing,
    Tree(Arc<Tree>),
}

#[derive(Default)]
struct Shape {
    users: EntityHashSet,
    /// It stays while a newer one is being built.
    offer: Offer,
    build: Option<Task<Result<Built, Refusal>>>,
    /// No build has started since its assets last changed.
    is_stale: bool,
    /// The frame in which it last lost an entity.
    last_use: u64,
}

#[derive(Default)]
pub struct Shapes {
    alphas: Alphas,
    geometries: HashMap<AssetId<Mesh>, Arc<Geometry>>,
    shapes: HashMap<Key, Shape>,
    /// The shapes that are stale or being built.
    busy: HashSet<Key>,
    /// The shapes that lost their last entity, and when.
    idle: VecDeque<(u64, Key)>,
    /// Trees that are no longer offered, and that instances may still use.
    retired: Vec<Arc<Tree>>,
    changed: HashSet<bevy::asset::UntypedAssetId>,
    frame: u64,
}

impl Shapes {
    /// Notes that a mesh is new, changed or gone.
    pub fn replace_mesh(&mut self, id: AssetId<Mesh>, mesh: Option<&Mesh>) {
        match mesh.and_then(Geometry::copy) {
            Some(geometry) => self.geometries.insert(id, Arc::new(geometry)),
            None => self.geometries.remove(&id),
        };
        self.changed.insert(id.untyped());
    }

    /// Notes that an image is new, changed or gone.
    pub fn replace_image(&mut self, id: AssetId<Image>, sampling: Option<Sampling>) {
        // One that only changed is noted when its new alpha arrives.
        if self.alphas.replace(id, sampling) {
            self.changed.insert(id.untyped());
        }
    }

    pub fn join(&mut self, key: Key, entity: Entity) {
        let shape = self.shapes.entry(key).or_insert_with(|| {
            self.busy.insert(key);
            Shape { is_stale: true, ..default() }
        });
        shape.users.insert(entity);
    }

    pub fn leave(&mut self, key: Key, entity: Entity) {
        let Some(shape) = self.shapes.get_mut(&key) else { return };
        shape.users.remove(&entity);
        if shape.users.is_empty() {
            shape.last_use = self.frame;
            self.idle.push_back((self.frame, key));
        }
    }

    pub fn offer(&self, key: &Key) -> &Offer {
        &self.shapes[key].offer
    }

    /// How many trees are being built, and images read.
    pub fn busy_count(&self) -> usize {
        self.busy.len() + self.alphas.busy_count()
    }

    /// Starts and collects builds, and adds to `affected` the entities whose offer has changed.
    pub fn advance(
        &mut self,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        scene: &mut Scene,
        (images, names): (&RenderAssets<GpuImage>, &Names),
        affected: &mut EntityHashSet,
    ) {
        self.frame += 1;
        self.alphas
            .advance(device, encoder, images, names, |id| self.changed.extend([id.untyped()]));
        self.note_changes();
        self.expire();
        self.busy.retain(|key| {
            let Some(shape) = self.shapes.get_mut(key) else { return false };
            let mut offer = shape.build.as_mut().and_then(check_ready).map(|built| {
                shape.build = None;
                built.and_then(|tree| install(device, scene, tree)).unwrap_or_else(|cause| {
                    warn!("Mesh {} is not traced: {cause}", names.of(key.mesh));
                    Offer::Nothing
                })
            });
            // A build is left to finish, or a mesh that changes in every frame would never get a tree.
            if shape.is_stale && shape.build.is_none() {
                let geometry = self.geometries.get(&key.mesh).cloned();
                match geometry.filter(|_| key.cutout.is_none_or(|c| self.alphas.has(c.image))) {
                    Some(geometry) => shape.start(*key, geometry, &mut self.alphas),
                    None => {
                        self.retired
                            .extend(offer.replace(Offer::Nothing).and_then(Offer::into_tree));
                        shape.is_stale = false;
                    }
                }
            }
            if let Some(offer) = offer {
                self.retired.extend(std::mem::replace(&mut shape.offer, offer).into_tree());
                affected.extend(shape.users.iter().copied());
            }
            shape.is_stale || shape.build.is_some()
        });
    }

    /// Frees the retired trees that no instance uses any more.
    pub fn sweep(&mut self, scene: &mut Scene) {
        for tree in self.retired.extract_if(.., |tree| Arc::strong_count(tree) == 1) {
            if let Tree::Rigid(blas) = *tree
                && let Err(error) = scene.remove_blas(blas)
            {
                error!("A tree stays in the traced scene: {error}");
            }
        }
    }

    fn note_changes(&mut self) {
        if self.changed.is_empty() {
            return;
        }
        for (key, shape) in &mut self.shapes {
            let mut assets =
                key.cutout.map(|c| c.image.untyped()).into_iter().chain([key.mesh.untyped()]);
            if assets.any(|asset| self.changed.contains(&asset)) {
                shape.is_stale = true;
                self.busy.insert(*key);
            }
        }
        self.changed.clear();
    }

    fn expire(&mut self) {
        let is_spare = |(since, key): &(u64, Key)| {
            self.shapes
                .get(key)
                .is_some_and(|shape| shape.users.is_empty() && shape.last_use == *since)
        };
        let due = self.idle.partition_point(|(since, _)| since + GRACE_FRAMES <= self.frame);
        let mut expired: Vec<_> = self.idle.drain(..due).filter(is_spare).collect();
        if self.idle.back().is_some_and(|(since, _)| since + 1 == self.frame) {
            let mut counts = HashMap::<_, usize>::new();
            let newest_first = self.idle.iter().rev().copied().filter(is_spare);
            expired.extend(newest_first.filter(|(_, key)| {
                *counts.entry(key.mesh).and_modify(|count| *count += 1).or_insert(1) > MAX_SPARES
            }));
        }
        for (_, key) in &expired {
            self.retired.extend(self.shapes.remove(key).and_then(|shape| shape.offer.into_tree()));
        }
        if expired.iter().any(|(_, key)| key.cutout.is_some()) {
            self.alphas
                .keep_only(&self.shapes.keys().filter_map(|key| Some(key.cutout?.image)).collect());
        }
    }
}

impl Shape {
    /// Starts a build, unless the image's alpha is still on its way.
    fn start(&mut self, key: Key, geometry: Arc<Geometry>, alphas: &mut Alphas) {
        let cut = match key.cutout.map(|cutout| (cutout, alphas.get(cutout.image))) {
            Some((_, None)) => return,
            Some((cutout, Some(alpha))) => alpha.map(|alpha| (cutout, alpha)),
            None => None,
        };
        let build = async move { geometry.build(cut, key.deforms) };
        (self.build, self.is_stale) = (Some(AsyncComputeTaskPool::get().spawn(build)), false);
    }
}

impl Offer {
    fn into_tree(self) -> Option<Arc<Tree>> {
        if let Self::Tree(tree) = self { Some(tree) } else { None }
    }
}

/// Adds `blas`, unless that would leave the device's binding too little room for instances and upkeep.
pub fn add_if_it_fits(
    device: &wgpu::Device,
    scene: &mut Scene,
    blas: &Blas,
) -> Result<BlasHandle, Refusal> {
    let most = gpu::most_bytes(device).min(xrq::limits::MAX_SCENE_BYTES) / 8 * 7;
    let (needed, left) = (blas.size_bytes(), most.saturating_sub(scene.live_bytes()));
    if needed > left {
        return Err(Refusal::NoRoom { needed, left });
    }
    Ok(scene.add_blas(blas)?)
}

fn install(
    device: &wgpu::Device,
    scene: &mut Scene,
    (blas, rest): Built,
) -> Result<Offer, Refusal> {
    let tree = match rest {
        Some(rest) => Tree::Deforming(blas, Arc::new(rest.upload(device)?)),
        None => Tree::Rigid(add_if_it_fits(device, scene, &blas)?),
    };
    Ok(Offer::Tree(Arc::new(tree)))
}
