//! Collects the distinct meshes that a glTF scene places, sizes them, and then reads them.

use std::collections::HashMap;

use glam::{DAffine3, DMat3, DMat4};
use gltf::json::accessor::Type;
use gltf::json::mesh::Semantic;
use gltf::json::{self, Index};

use super::accessor::Accessors;
use super::document::{Mesh, Node, lookup};
use super::materials::{Materials, material};
use super::pose;
use super::primitive::{Outline, Primitive};
use crate::import::ImportOptions;
use crate::import::error::{Fault, Within, check_limit};
use crate::limits::{MAX_FILE_TRIANGLES, MAX_GEOMETRIES, MAX_PRIMITIVES};
use crate::model::precise::{PreciseModel, PrecisePart, Skipped};
use crate::model::{Model, Part};

type Pose = (usize, Option<(usize, bool)>, Vec<u32>);

/// A mesh of the file in one pose.
struct Posed<'a> {
    index: Index<Mesh>,
    mesh: &'a Mesh,
    weights: &'a [f32],
    /// With the world transform of the node that it was first met in.
    skin: Option<(Index<json::Skin>, DAffine3)>,
}

pub(super) struct Meshes<'a, 'b> {
    accessors: &'b Accessors<'a>,
    options: ImportOptions,
    /// Nothing stands for the empty mesh, which hidden nodes get.
    posed: Vec<Option<Posed<'a>>>,
    hidden: Option<usize>,
    /// From a shape, a skin with whether it is mirrored, and the bits of the morph weights to a place in `posed`.
    places: HashMap<Pose, usize>,
    /// Meshes that differ only in what is not read of their materials have one shape, and are stored once.
    shapes: HashMap<String, usize>,
    shape_of_mesh: HashMap<usize, usize>,
    triangles: u64,
    parts: u64,
    skipped: Skipped,
}

impl<'a, 'b> Meshes<'a, 'b> {
    pub fn new(accessors: &'b Accessors<'a>, options: ImportOptions) -> Self {
        Self {
            accessors,
            options,
            posed: Vec::new(),
            hidden: None,
            places: HashMap::new(),
            shapes: HashMap::new(),
            shape_of_mesh: HashMap::new(),
            triangles: 0,
            parts: 0,
            skipped: Skipped::default(),
        }
    }

    /// The place that a node's mesh will have in the model.
    pub fn add(
        &mut self,
        index: Index<Mesh>,
        node: &'a Node,
        world: DAffine3,
    ) -> Result<usize, Fault> {
        let mesh = lookup(&self.accessors.buffers.document.meshes, index, "meshes")?;
        let weights = node.weights.as_deref().or(mesh.weights.as_deref()).unwrap_or_default();
        let key = (
            self.shape(index, mesh).within("mesh", index)?,
            node.skin.map(|skin| (skin.value(), world.matrix3.determinant() < 0.0)),
            weights.iter().map(|weight| weight.to_bits()).collect(),
        );
        let place = *self.places.entry(key).or_insert(self.posed.len());
        if place == self.posed.len() {
            self.measure(mesh).within("mesh", index)?;
            let skin = node.skin.map(|skin| (skin, world));
            self.posed.push(Some(Posed { index, mesh, weights, skin }));
        }
        Ok(place)
    }

    /// The place of a mesh with nothing in it.
    pub fn empty(&mut self) -> usize {
        *self.hidden.get_or_insert_with(|| {
            self.posed.push(None);
            self.posed.len() - 1
        })
    }

    fn shape(&mut self, index: Index<Mesh>, mesh: &Mesh) -> Result<usize, Fault> {
        if let Some(&shape) = self.shape_of_mesh.get(&index.value()) {
            return Ok(shape);
        }
        let mut description = String::new();
        for primitive in &mesh.primitives {
            let json::mesh::Primitive { attributes, indices, mode, targets, .. } = &**primitive;
            let material = material(self.accessors.buffers.document, primitive)?;
            let is_masked = !self.options.opaque
                && material.is_some_and(|material| material.cutoff().is_some());
            let read = (
                primitive.material.filter(|_| is_masked || self.options.shading),
                material.is_some_and(|material| material.double_sided),
            );
            description +=
                &format!("{:?}", (attributes, indices, mode, targets, &primitive.extensions, read));
        }
        let shape = *self.shapes.entry(description).or_insert(index.value());
        self.shape_of_mesh.insert(index.value(), shape);
        Ok(shape)
    }

    fn measure(&mut self, mesh: &'a Mesh) -> Result<(), Fault> {
        let mut triangles = 0;
        for (number, json) in mesh.primitives.iter().enumerate() {
            let outline =
                Outline::of(self.accessors.buffers.document, json).within("primitive", number)?;
            triangles = outline.triangle_count().saturating_add(triangles);
            outline.count_skipped(&mut self.skipped);
        }
        self.triangles = self.triangles.saturating_add(triangles);
        self.parts += mesh.primitives.len() as u64;
        check_limit(triangles, MAX_PRIMITIVES, "triangles")?;
        check_limit(self.triangles, MAX_FILE_TRIANGLES, "triangles in all meshes")?;
        check_limit(self.parts, MAX_GEOMETRIES, "primitives in all meshes")
    }

    /// A scene with the meshes and their images, but no placements.
    pub fn read(self) -> Result<PreciseModel, Fault> {
        let is_skinned = self.posed.iter().flatten().any(|posed| posed.skin.is_some());
        let worlds = if is_skinned { pose::world_transforms(self.accessors)? } else { Vec::new() };
        let mut materials = Materials::default();
        let mut read = |posed: &Posed<'a>| {
            self.read_mesh(posed, &worlds, &mut materials).within("mesh", posed.index)
        };
        let meshes = self
            .posed
            .iter()
            .map(|posed| posed.as_ref().map_or(Ok(Vec::new()), &mut read))
            .collect::<Result<_, _>>()?;
        let rest = Model {
            omissions: materials.omissions(),
            images: materials.images.alphas,
            textures: materials.images.colours,
            companions: self.accessors.buffers.companions(),
            ..Model::default()
        };
        Ok(PreciseModel { meshes, skipped: self.skipped, rest, ..PreciseModel::default() })
    }

    fn read_mesh(
        &self,
        posed: &Posed<'a>,
        worlds: &[DAffine3],
        materials: &mut Materials,
    ) -> Result<Vec<PrecisePart>, Fault> {
        let joints =
            posed.skin.map(|(skin, _)| pose::joint_transforms(self.accessors, skin, worlds));
        let joints = joints.transpose()?.unwrap_or_default();
        let mut read_part = |json| match Primitive::open(self.accessors, json)? {
            Some(primitive) => self.read_part(&primitive, posed, &joints, materials),
            None => Ok(PrecisePart::default()),
        };
        let primitives = posed.mesh.primitives.iter().enumerate();
        primitives.map(|(number, json)| read_part(json).within("primitive", number)).collect()
    }

    fn read_part(
        &self,
        primitive: &Primitive,
        posed: &Posed<'a>,
        joints: &[DAffine3],
        materials: &mut Materials,
    ) -> Result<PrecisePart, Fault> {
        let (vertices, triangles) = primitive.triangles()?;
        let morph =
            |base, of_target| pose::morph(primitive, &vertices, posed.weights, base, of_target);
        let mut positions = morph(&primitive.positions, |target| target.positions)?;
        let normals = self
            .options
            .shading
            .then(|| primitive.attribute(Semantic::Normals, &[Type::Vec3]))
            .transpose()?
            .flatten();
        let mut normals = normals
            .as_ref()
            .map_or(Ok(Vec::new()), |normals| morph(normals, |target| target.normals))?;
        if let Some((_, world)) = posed.skin {
            let back = DMat4::from(pose::skinned_placement(world));
            pose::skin(primitive, &vertices, joints, world, |place, to_world| {
                let to_stored = back * to_world;
                positions[place] = (to_stored * positions[place].extend(1.0)).truncate();
                if let Some(normal) = normals.get_mut(place) {
                    *normal = DMat3::from_mat4(to_stored).inverse().transpose() * *normal;
                }
            })?;
        }
        let mut shading =
            self.options.shading.then(|| materials.shading(primitive, &vertices)).transpose()?;
        if let Some(shading) = &mut shading {
            shading.normals =
                normals.iter().map(|normal| normal.normalize_or_zero().as_vec3()).collect();
        }
        let rest = Part {
            mask: if self.options.opaque { None } else { materials.mask(primitive, &vertices)? },
            two_sided: material(self.accessors.buffers.document, primitive.json)?
                .is_some_and(|material| material.double_sided),
            shading,
            ..Part::new(Vec::new(), triangles)
        };
        Ok(PrecisePart { positions, rest })
    }
}
