//! Finds the meshes whose components have changed. It is the only work of a frame that grows with the
//! number of static entities.

use bevy::camera::visibility::{RenderLayers, VisibilityRange};
use bevy::ecs::change_detection::Tick;
use bevy::ecs::system::SystemParam;
use bevy::light::NotShadowCaster;
use bevy::mesh::MeshTag;
use bevy::mesh::morph::MeshMorphWeights;
use bevy::mesh::skinning::SkinnedMesh;
use bevy::prelude::*;

use crate::NotTraced;

pub type Material = MeshMaterial3d<StandardMaterial>;

/// The changes of components that most meshes lack.
type RareChange = Or<(
    Changed<RenderLayers>,
    Changed<MeshTag>,
    Changed<VisibilityRange>,
    Added<NotShadowCaster>,
    Added<NotTraced>,
    Added<SkinnedMesh>,
    Added<MeshMorphWeights>,
)>;

type Column<'w, 's, C> = Query<'w, 's, (Entity, Ref<'static, C>), With<Mesh3d>>;

#[derive(SystemParam)]
pub struct Changes<'w, 's> {
    mesh: Column<'w, 's, Mesh3d>,
    transform: Column<'w, 's, GlobalTransform>,
    visibility: Column<'w, 's, InheritedVisibility>,
    material: Column<'w, 's, Material>,
    rare: Query<'w, 's, Entity, (With<Mesh3d>, RareChange)>,
    losses: Losses<'w, 's>,
}

#[derive(SystemParam)]
struct Losses<'w, 's> {
    mesh: RemovedComponents<'w, 's, Mesh3d>,
    material: RemovedComponents<'w, 's, Material>,
    layers: RemovedComponents<'w, 's, RenderLayers>,
    tag: RemovedComponents<'w, 's, MeshTag>,
    range: RemovedComponents<'w, 's, VisibilityRange>,
    no_shadow: RemovedComponents<'w, 's, NotShadowCaster>,
    not_traced: RemovedComponents<'w, 's, NotTraced>,
    skin: RemovedComponents<'w, 's, SkinnedMesh>,
    morph: RemovedComponents<'w, 's, MeshMorphWeights>,
}

impl Changes<'_, '_> {
    /// Visits each entity that has gained, changed or lost a component that matters, once or more.
    pub fn for_each(&mut self, mut visit: impl FnMut(Entity)) {
        self.losses.read().chain(&self.rare).for_each(&mut visit);
        scan(&self.mesh, &mut visit);
        scan(&self.transform, &mut visit);
        scan(&self.visibility, &mut visit);
        scan(&self.material, &mut visit);
    }
}

impl Losses<'_, '_> {
    fn read(&mut self) -> impl Iterator<Item = Entity> {
        (self.mesh.read().chain(self.material.read()).chain(self.layers.read()))
            .chain(self.tag.read().chain(self.range.read()).chain(self.no_shadow.read()))
            .chain(self.not_traced.read().chain(self.skin.read()).chain(self.morph.read()))
    }
}

/// As the filter `Changed<C>`, but it passes over unchanged entities a block at a time.
fn scan<C: Component>(column: &Column<C>, visit: &mut impl FnMut(Entity)) {
    const BLOCK: usize = 256;
    for (entities, values) in column.contiguous_iter().expect("these components are in tables") {
        let (last_run, this_run) = (values.last_run_tick(), values.this_run_tick());
        let age = |tick: Tick| this_run.get().wrapping_sub(tick.get());
        for (entities, ticks) in
            entities.chunks(BLOCK).zip(values.changed_ticks_slice().chunks(BLOCK))
        {
            if ticks.iter().fold(false, |any, &tick| any | (age(tick) < age(last_run))) {
                let changed = entities
                    .iter()
                    .zip(ticks)
                    .filter(|(_, tick)| tick.is_newer_than(last_run, this_run));
                changed.for_each(|(&entity, _)| visit(entity));
            }
        }
    }
}
