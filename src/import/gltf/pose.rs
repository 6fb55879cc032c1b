//! The rest pose of a glTF mesh: its default morph weights, then its skin.

use glam::{DAffine3, DMat4, DVec3};
use gltf::json::accessor::Type;
use gltf::json::mesh::Semantic;
use gltf::json::{self, Index};

use super::accessor::Accessors;
use super::document::lookup;
use super::nodes;
use super::primitive::Primitive;
use crate::import::error::{Fault, Within, check_index};

/// Every node's world transform. Joints may stand outside the scene that is shown.
pub(super) fn world_transforms(accessors: &Accessors) -> Result<Vec<DAffine3>, Fault> {
    let nodes = &accessors.buffers.document.nodes;
    let mut worlds = vec![DAffine3::IDENTITY; nodes.len()];
    nodes::walk(accessors, &nodes::parentless(nodes), |index, world| {
        worlds[index] = world;
        Ok(())
    })?;
    Ok(worlds)
}

/// For each joint of a skin, the transform from the mesh's space to world space.
pub(super) fn joint_transforms(
    accessors: &Accessors,
    index: Index<json::Skin>,
    worlds: &[DAffine3],
) -> Result<Vec<DAffine3>, Fault> {
    let skin = lookup(&accessors.buffers.document.skins, index, "skins")?;
    let binds = skin.inverse_bind_matrices;
    let binds = binds.map(|binds| accessors.get(binds, &[Type::Mat4], skin.joints.len()));
    let binds = binds.transpose().within("skin", index)?;
    let transforms = skin.joints.iter().enumerate().map(|(joint, node)| {
        let world = worlds[check_index(node.value() as i64, worlds.len(), "nodes")? as usize];
        let bind = binds.map(|binds| DMat4::from_cols_array(&binds.get(joint, [0.0; 16])));
        Ok(bind.map_or(world, |bind| world * DAffine3::from_mat4(bind)))
    });
    transforms.collect::<Result<_, Fault>>().within("skin", index)
}

/// The positions of `vertices`, with the morph targets added.
pub(super) fn morph(
    primitive: &Primitive,
    vertices: &[usize],
    weights: &[f32],
) -> Result<Vec<DVec3>, Fault> {
    let mut positions: Vec<_> =
        vertices.iter().map(|&vertex| primitive.positions.vector(vertex).truncate()).collect();
    for (target, &weight) in primitive.json.targets.iter().flatten().zip(weights) {
        let Some(index) = target.positions.filter(|_| weight != 0.0) else { continue };
        let offsets = primitive.accessors.get(index, &[Type::Vec3], primitive.positions.count)?;
        for (position, &vertex) in positions.iter_mut().zip(vertices) {
            *position += f64::from(weight) * offsets.vector(vertex).truncate();
        }
    }
    Ok(positions)
}

/// Moves positions to world space. One that no joint pulls gets the transform `unbound`.
pub(super) fn skin(
    primitive: &Primitive,
    vertices: &[usize],
    joints: &[DAffine3],
    unbound: DAffine3,
    positions: &mut [DVec3],
) -> Result<(), Fault> {
    let mut sets = Vec::new();
    for set in 0.. {
        let indices = primitive.attribute(Semantic::Joints(set), &[Type::Vec4])?;
        let weights = primitive.attribute(Semantic::Weights(set), &[Type::Vec4])?;
        let Some(pair) = indices.zip(weights) else { break };
        sets.push(pair);
    }
    for (position, &vertex) in positions.iter_mut().zip(vertices) {
        let pulls = sets.iter().flat_map(|(indices, weights)| {
            indices.get(vertex, [0.0; 4]).into_iter().zip(weights.get(vertex, [0.0; 4]))
        });
        let (mut sum, mut total) = (DVec3::ZERO, 0.0);
        for (joint, weight) in pulls.filter(|&(_, weight)| weight != 0.0) {
            let joint =
                check_index(joint as i64, joints.len(), "joints").within("vertex", vertex)?;
            sum += weight * joints[joint as usize].transform_point3(*position);
            total += weight;
        }
        // Rounded weights do not quite add up to one, which shows far from the origin.
        *position = if total == 0.0 { unbound.transform_point3(*position) } else { sum / total };
    }
    Ok(())
}
