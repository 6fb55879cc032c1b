//! Collects the distinct meshes that a glTF scene places, sizes them, and then reads them.

use std::collections::HashMap;

use glam::DAffine3;
use gltf::json::{self, Index};

use super::accessor::Accessors;
use super::document::{Mesh, Node, lookup};
use super::mask::{Masks, masked_material};
use super::pose;
use super::primitive::Primitive;
use crate::import::error::{Fault, Within, check_limit};
use crate::limits::{MAX_FILE_TRIANGLES, MAX_GEOMETRIES, MAX_PRIMITIVES};
use crate::model::precise::{PreciseModel, PrecisePart, Skipped};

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
    posed: Vec<Posed<'a>>,
    /// From a shape, a skin and the bits of the morph weights to a place in `posed`.
    places: HashMap<(usize, Option<usize>, Vec<u32>), usize>,
    /// Meshes that differ only in opaque materials have one shape, and are stored once.
    shapes: HashMap<String, usize>,
    shape_of_mesh: HashMap<usize, usize>,
    triangles: u64,
    parts: u64,
    skipped: Skipped,
}

impl<'a, 'b> Meshes<'a, 'b> {
    pub fn new(accessors: &'b Accessors<'a>) -> Self {
        Self {
            accessors,
            posed: Vec::new(),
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
            node.skin.map(|skin| skin.value()),
            weights.iter().map(|weight| weight.to_bits()).collect(),
        );
        let place = *self.places.entry(key).or_insert(self.posed.len());
        if place == self.posed.len() {
            self.measure(mesh).within("mesh", index)?;
            let skin = node.skin.map(|skin| (skin, world));
            self.posed.push(Posed { index, mesh, weights, skin });
        }
        Ok(place)
    }

    fn shape(&mut self, index: Index<Mesh>, mesh: &Mesh) -> Result<usize, Fault> {
        if let Some(&shape) = self.shape_of_mesh.get(&index.value()) {
            return Ok(shape);
        }
        let mut description = String::new();
        for primitive in &mesh.primitives {
            let json::mesh::Primitive { attributes, indices, mode, targets, .. } = &**primitive;
            let mask = masked_material(self.accessors.buffers.document, primitive)?;
            let mask = mask.and(primitive.material);
            description += &format!("{:?}", (attributes, indices, mode, targets, mask));
        }
        let shape = *self.shapes.entry(description).or_insert(index.value());
        self.shape_of_mesh.insert(index.value(), shape);
        Ok(shape)
    }

    fn measure(&mut self, mesh: &'a Mesh) -> Result<(), Fault> {
        let mut triangles = 0;
        for (number, json) in mesh.primitives.iter().enumerate() {
            let primitive = Primitive::open(self.accessors, json).within("primitive", number)?;
            if let Some(primitive) = primitive {
                triangles += primitive.triangle_count() as u64;
                primitive.count_skipped(&mut self.skipped);
            }
        }
        self.triangles += triangles;
        self.parts += mesh.primitives.len() as u64;
        check_limit(triangles, MAX_PRIMITIVES, "triangles")?;
        check_limit(self.triangles, MAX_FILE_TRIANGLES, "triangles in all meshes")?;
        check_limit(self.parts, MAX_GEOMETRIES, "primitives in all meshes")
    }

    /// A scene with the meshes and their images, but no placements.
    pub fn read(self) -> Result<PreciseModel, Fault> {
        let is_skinned = self.posed.iter().any(|posed| posed.skin.is_some());
        let worlds = if is_skinned { pose::world_transforms(self.accessors)? } else { Vec::new() };
        let mut masks = Masks::default();
        let meshes = (self.posed.iter())
            .map(|posed| self.read_mesh(posed, &worlds, &mut masks).within("mesh", posed.index))
            .collect::<Result<_, _>>()?;
        Ok(PreciseModel {
            meshes,
            images: masks.images,
            skipped: self.skipped,
            ..PreciseModel::default()
        })
    }

    fn read_mesh(
        &self,
        posed: &Posed<'a>,
        worlds: &[DAffine3],
        masks: &mut Masks,
    ) -> Result<Vec<PrecisePart>, Fault> {
        let joints =
            posed.skin.map(|(skin, _)| pose::joint_transforms(self.accessors, skin, worlds));
        let joints = joints.transpose()?.unwrap_or_default();
        let mut read_part = |json| {
            let primitive = Primitive::open(self.accessors, json)?;
            let Some(primitive) = primitive.filter(|p| p.triangle_count() > 0) else {
                return Ok(PrecisePart::default());
            };
            let (vertices, triangles) = primitive.triangles()?;
            let mut positions = pose::morph(&primitive, &vertices, posed.weights)?;
            if let Some((_, world)) = posed.skin {
                pose::skin(&primitive, &vertices, &joints, world, &mut positions)?;
            }
            Ok(PrecisePart { positions, triangles, mask: masks.read(&primitive, &vertices)? })
        };
        let primitives = posed.mesh.primitives.iter().enumerate();
        primitives.map(|(number, json)| read_part(json).within("primitive", number)).collect()
    }
}
