//! Describes the main world's meshes, poses and assets to the scene.

use bevy::camera::primitives::Aabb;
use bevy::camera::visibility::{RenderLayers, VisibilityRange};
use bevy::ecs::query::QueryData;
use bevy::ecs::system::SystemParam;
use bevy::image::ImageSampler;
use bevy::light::NotShadowCaster;
use bevy::mesh::MeshTag;
use bevy::mesh::morph::{MeshMorphWeights, MorphWeights};
use bevy::mesh::skinning::{SkinnedMesh, SkinnedMeshInverseBindposes};
use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;
use bevy::render::Extract;
use bevy::render::mesh::RenderMesh;
use bevy::render::render_asset::ExtractedAssets;
use bevy::render::render_resource::DefaultImageSamplerDescriptor;
use bevy::render::texture::GpuImage;
use bevy::render::view::RenderShadowLodOrigin;

use super::TracedScene;
use super::changes::{Changes, Material};
use super::members::Wish;
use super::poses::Pose;
use super::shapes::Key;
use super::surface::Surface;
use crate::NotTraced;
use crate::mask::{NON_CASTERS, casters_on};

/// What extraction remembers of earlier frames.
#[derive(Default)]
pub struct Seen {
    /// The materials that entities have asked for.
    surfaces: HashMap<AssetId<StandardMaterial>, Surface>,
    /// Where levels of detail were last chosen from. It is `None` before the first frame.
    lod_origin: Option<Vec3>,
}

#[derive(QueryData)]
pub struct Described {
    mesh: &'static Mesh3d,
    transform: &'static GlobalTransform,
    visibility: &'static InheritedVisibility,
    material: Option<&'static Material>,
    layers: Option<&'static RenderLayers>,
    tag: Option<&'static MeshTag>,
    range: Option<&'static VisibilityRange>,
    bounds: Option<&'static Aabb>,
    casts_no_shadow: Has<NotShadowCaster>,
    has_skin: Has<SkinnedMesh>,
    has_morph: Has<MeshMorphWeights>,
}

#[derive(SystemParam)]
pub struct Meshes<'w, 's> {
    described: Query<'w, 's, Described, Without<NotTraced>>,
    all: Query<'w, 's, (Entity, Option<&'static Material>), With<Mesh3d>>,
    ranged: Query<'w, 's, Entity, (With<Mesh3d>, With<VisibilityRange>)>,
    materials: Res<'w, Assets<StandardMaterial>>,
}

pub fn extract_entities(
    mut traced: ResMut<TracedScene>,
    meshes: Extract<Meshes>,
    mut changes: Extract<Changes>,
    mut events: Extract<MessageReader<AssetEvent<StandardMaterial>>>,
    lod_origin: Res<RenderShadowLodOrigin>,
) {
    let TracedScene { seen, members, shapes, .. } = &mut *traced;
    let altered = seen.altered_materials(&mut events, &meshes.materials);
    let old_origin = seen.lod_origin.replace(lod_origin.0);
    let mut describe = |entity| {
        let wish = meshes.described.get(entity).ok().and_then(|item| {
            let surface = item.material.map_or(Surface::Solid, |material| {
                let look_up = || Surface::of(meshes.materials.get(material));
                *seen.surfaces.entry(material.id()).or_insert_with(look_up)
            });
            item.wish(surface, lod_origin.0)
        });
        members.set(entity, wish, shapes);
    };

    changes.for_each(&mut describe);
    if old_origin != Some(lod_origin.0) {
        meshes.ranged.iter().for_each(&mut describe);
    }
    if old_origin.is_none() || !altered.is_empty() {
        for (entity, material) in &meshes.all {
            if old_origin.is_none()
                || material.is_some_and(|material| altered.contains(&material.id()))
            {
                describe(entity);
            }
        }
    }
}

impl Seen {
    /// The materials in use that rays now meet differently.
    fn altered_materials(
        &mut self,
        events: &mut MessageReader<AssetEvent<StandardMaterial>>,
        materials: &Assets<StandardMaterial>,
    ) -> HashSet<AssetId<StandardMaterial>> {
        let mut altered = HashSet::new();
        for event in events.read() {
            match *event {
                AssetEvent::Added { id } | AssetEvent::Modified { id } => {
                    let new = Surface::of(materials.get(id));
                    if self
                        .surfaces
                        .get_mut(&id)
                        .is_some_and(|old| std::mem::replace(old, new) != new)
                    {
                        altered.insert(id);
                    }
                }
                AssetEvent::Unused { id } => drop(self.surfaces.remove(&id)),
                _ => {}
            }
        }
        altered
    }
}

impl DescribedItem<'_, '_> {
    fn wish(&self, surface: Surface, lod_origin: Vec3) -> Option<Wish> {
        let cutout = match surface {
            Surface::Absent => return None,
            Surface::Solid => None,
            Surface::Cut(cutout) => Some(cutout),
        };
        Some(Wish {
            key: Key { mesh: self.mesh.id(), cutout, deforms: self.has_skin || self.has_morph },
            transform: self.transform.affine(),
            mask: if self.casts_no_shadow {
                NON_CASTERS
            } else {
                casters_on(self.layers.unwrap_or_default())
            },
            id: self.tag.map_or(0, |tag| tag.value & 0xFF_FFFF),
            is_shown: self.visibility.get() && self.is_in_range(lod_origin),
        })
    }

    /// Of levels of detail that fade into each other, only the more visible is in range.
    fn is_in_range(&self, origin: Vec3) -> bool {
        let Some(range) = self.range else { return true };
        let centre = self.bounds.filter(|_| range.use_aabb).map_or(Vec3::ZERO, |b| b.center.into());
        let [near, far] = [&range.start_margin, &range.end_margin].map(|m| m.start.midpoint(m.end));
        (near..far).contains(&self.transform.transform_point(centre).distance(origin))
    }
}

type Deformed = (
    Entity,
    &'static InheritedVisibility,
    AnyOf<(&'static SkinnedMesh, &'static MeshMorphWeights)>,
);

pub fn extract_poses(
    mut traced: ResMut<TracedScene>,
    deformed: Extract<Query<Deformed, Without<NotTraced>>>,
    transforms: Extract<Query<&GlobalTransform>>,
    shared_weights: Extract<Query<&MorphWeights>>,
    bindposes: Extract<Res<Assets<SkinnedMeshInverseBindposes>>>,
    mut pose: Local<Pose>,
) {
    for (entity, _, (skin, morph)) in deformed.iter().filter(|(_, visibility, _)| visibility.get())
    {
        pose.joints.clear();
        if let Some(skin) = skin {
            let inverses =
                bindposes.get(&skin.inverse_bindposes).map_or(&[][..], |inverses| inverses);
            // As in Bevy, a joint that lacks its entity or its bind pose moves nothing.
            pose.joints.extend(skin.joints.iter().enumerate().map(|(index, &joint)| {
                let parts = transforms.get(joint).ok().zip(inverses.get(index));
                parts.map_or(default(), |(joint, &inverse)| {
                    joint.affine() * bevy::math::Affine3A::from_mat4(inverse)
                })
            }));
        }
        pose.weights.clear();
        pose.weights.extend(match morph {
            Some(MeshMorphWeights::Value { weights }) => &weights[..],
            Some(&MeshMorphWeights::Reference(owner)) => {
                shared_weights.get(owner).map_or(&[][..], MorphWeights::weights)
            }
            None => &[],
        });
        traced.members.set_pose(entity, &pose);
    }
}

/// Sees the meshes and images that Bevy is about to upload, so that rays meet what is drawn.
pub fn note_assets(
    mut traced: ResMut<TracedScene>,
    meshes: Res<ExtractedAssets<RenderMesh>>,
    images: Res<ExtractedAssets<GpuImage>>,
    default_sampler: Res<DefaultImageSamplerDescriptor>,
) {
    let shapes = &mut traced.shapes;
    meshes.removed.iter().for_each(|&id| shapes.replace_mesh(id, None));
    meshes.extracted.iter().for_each(|(id, mesh)| shapes.replace_mesh(*id, Some(mesh)));
    images.removed.iter().for_each(|&id| shapes.replace_image(id, None));
    for (id, image) in &images.extracted {
        let sampler = match &image.sampler {
            ImageSampler::Default => &default_sampler.0,
            ImageSampler::Descriptor(sampler) => sampler,
        };
        shapes.replace_image(*id, Some(sampler.into()));
    }
}
