//! Things to put on a stage.

use bevy::asset::RenderAssetUsages;
use bevy::image::{ImageAddressMode, ImageSampler, ImageSamplerDescriptor};
use bevy::light::SunDisk;
use bevy::mesh::VertexAttributeValues;
use bevy::mesh::morph::{MeshMorphWeights, MorphAttributes};
use bevy::mesh::skinning::{SkinnedMesh, SkinnedMeshInverseBindposes};
use bevy::prelude::*;
use bevy::render::render_resource::{Extent3d, TextureDimension, TextureFormat};
use bevy_xrq::TracedShadows;

use crate::stage::{Stage, TO_SUN};

pub fn chalk() -> StandardMaterial {
    StandardMaterial { perceptual_roughness: 1.0, reflectance: 0.0, ..default() }
}

pub fn foliage(image: Handle<Image>) -> StandardMaterial {
    let (base_color_texture, alpha_mode) = (Some(image), AlphaMode::Mask(0.5));
    StandardMaterial {
        base_color_texture,
        alpha_mode,
        double_sided: true,
        cull_mode: None,
        ..chalk()
    }
}

/// A white image that is solid where `is_solid` says of a point from -1 to 1. Its width is no multiple of 4.
pub fn stencil(is_solid: impl Fn(Vec2) -> bool) -> Image {
    let (width, height) = (30, 32);
    let texel = |n| {
        let uv = (UVec2::new(n % width, n / width).as_vec2() + 0.5)
            / UVec2::new(width, height).as_vec2();
        [255, 255, 255, if is_solid(2.0 * uv - 1.0) { 255 } else { 0 }]
    };
    let (size, data) =
        (Extent3d { width, height, ..default() }, (0..width * height).flat_map(texel).collect());
    let mut image = Image::new(
        size,
        TextureDimension::D2,
        data,
        TextureFormat::Rgba8UnormSrgb,
        RenderAssetUsages::all(),
    );
    let mut sampler = ImageSamplerDescriptor::nearest();
    sampler.set_address_mode(ImageAddressMode::Repeat);
    image.sampler = ImageSampler::Descriptor(sampler);
    image
}

/// It has no symmetry, so that a flipped lookup shows.
pub fn leaf() -> Image {
    stencil(|p| p.length() < 0.95 && p.distance(Vec2::new(0.4, 0.3)) > 0.45)
}

pub fn card() -> Mesh {
    Plane3d::default().mesh().size(2.4, 2.4).build()
}

pub struct Figure {
    pub body: Entity,
    pub hip: Entity,
    pub shoulder: Entity,
}

impl Stage {
    /// With a ground, under a sun that has traced shadows.
    pub fn sunny(mut self) -> Self {
        self.ground();
        self.sun();
        self
    }

    pub fn put(
        &mut self,
        mesh: impl Into<Mesh>,
        material: StandardMaterial,
        at: [f32; 3],
    ) -> Entity {
        let parts = (Mesh3d(self.add(mesh.into())), MeshMaterial3d(self.add(material)));
        self.spawn((parts, Transform::from_translation(at.into())))
    }

    pub fn ground(&mut self) -> Entity {
        self.put(Plane3d::default().mesh().size(14.0, 14.0), chalk(), [0.0; 3])
    }

    pub fn cube(&mut self, at: [f32; 3]) -> Entity {
        self.put(Cuboid::from_length(1.0), chalk(), at)
    }

    /// Its shadows are hard, as the CPU tracer's are.
    pub fn sun(&mut self) -> Entity {
        let light = DirectionalLight { illuminance: 3000.0, ..default() };
        self.spawn((
            light,
            SunDisk { angular_size: 0.0, ..default() },
            TracedShadows,
            Transform::default().looking_to(-TO_SUN, Vec3::Y),
        ))
    }

    pub fn place(&mut self, entity: Entity, at: [f32; 3]) {
        self.entity(entity).get_mut::<Transform>().unwrap().translation = at.into();
    }

    /// A column of two joints, whose one morph target thickens it.
    pub fn figure(&mut self, at: [f32; 3]) -> Figure {
        let mut mesh = Cylinder::new(0.3, 2.4)
            .mesh()
            .resolution(12)
            .segments(8)
            .build()
            .translated_by(1.2 * Vec3::Y);
        let positions =
            mesh.attribute(Mesh::ATTRIBUTE_POSITION).unwrap().as_float3().unwrap().to_vec();
        let weights =
            positions.iter().map(|p| (p[1] - 0.7).clamp(0.0, 1.0)).map(|w| [1.0 - w, w, 0.0, 0.0]);
        mesh.insert_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, weights.collect::<Vec<_>>());
        mesh.insert_attribute(
            Mesh::ATTRIBUTE_JOINT_INDEX,
            VertexAttributeValues::Uint16x4(vec![[0, 1, 0, 0]; positions.len()]),
        );
        let outward = |&[x, _, z]: &[f32; 3]| {
            MorphAttributes::new(Vec3::new(x, 0.0, z), Vec3::ZERO, Vec3::ZERO)
        };
        mesh.set_morph_targets(positions.iter().map(outward).collect());

        let hip = self.spawn(Transform::from_translation(at.into()));
        let shoulder = self.spawn((Transform::from_xyz(0.0, 1.2, 0.0), ChildOf(hip)));
        let inverses = vec![Mat4::IDENTITY, Mat4::from_translation(-1.2 * Vec3::Y)];
        let inverse_bindposes = self.add(SkinnedMeshInverseBindposes::from(inverses));
        // A skinned mesh ignores its own transform, but for culling.
        let body = self.put(mesh, chalk(), at);
        let skin = SkinnedMesh { inverse_bindposes, joints: vec![hip, shoulder] };
        self.entity(body).insert((skin, MeshMorphWeights::Value { weights: vec![0.0] }));
        Figure { body, hip, shoulder }
    }

    pub fn bend(&mut self, figure: &Figure, angle: f32) {
        self.entity(figure.shoulder).get_mut::<Transform>().unwrap().rotation =
            Quat::from_rotation_z(angle);
    }
}
