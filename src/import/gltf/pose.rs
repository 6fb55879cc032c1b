//! The rest pose of a glTF mesh: its default morph weights, then its skin.

use glam::{DAffine3, DMat4, DVec3};
use gltf::json::accessor::Type;
use gltf::json::mesh::{MorphTarget, Semantic};
use gltf::json::{self, Index};

use super::accessor::{Accessor, Accessors};
use super::document::lookup;
use super::nodes;
use super::primitive::Primitive;
use crate::import::error::{Fault, Within, check_index};

/// Every node's world transform. Joints may stand outside the scene that is shown.
pub(super) fn world_transforms(accessors: &Accessors) -> Result<Vec<DAffine3>, Fault> {
    let nodes = &accessors.buffers.document.nodes;
    let mut worlds = vec![DAffine3::IDENTITY; nodes.len()];
    nodes::walk(accessors, &nodes::parentless(nodes), |index, world, _| {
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

/// The values of `vertices` in `base`, with those of each morph target added.
pub(super) fn morph(
    primitive: &Primitive,
    vertices: &[usize],
    weights: &[f32],
    base: &Accessor,
    of_target: fn(&MorphTarget) -> Option<Index<json::Accessor>>,
) -> Result<Vec<DVec3>, Fault> {
    let mut values: Vec<_> =
        vertices.iter().map(|&vertex| base.vector(vertex).truncate()).collect();
    for (target, &weight) in primitive.json.targets.iter().flatten().zip(weights) {
        let Some(index) = of_target(target).filter(|_| weight != 0.0) else { continue };
        let offsets = primitive.accessors.get(index, &[Type::Vec3], primitive.positions.count)?;
        for (value, &vertex) in values.iter_mut().zip(vertices) {
            *value += f64::from(weight) * offsets.vector(vertex).truncate();
        }
    }
    Ok(values)
}

/// Calls `apply` with the place of each vertex and its transform to world space. One that no joint pulls gets `unbound`.
pub(super) fn skin(
    primitive: &Primitive,
    vertices: &[usize],
    joints: &[DAffine3],
    unbound: DAffine3,
    mut apply: impl FnMut(usize, DMat4),
) -> Result<(), Fault> {
    let mut sets = Vec::new();
    for set in 0.. {
        let indices = primitive.attribute(Semantic::Joints(set), &[Type::Vec4])?;
        let weights = primitive.attribute(Semantic::Weights(set), &[Type::Vec4])?;
        let Some(pair) = indices.zip(weights) else { break };
        sets.push(pair);
    }
    for (place, &vertex) in vertices.iter().enumerate() {
        let pulls = sets.iter().flat_map(|(indices, weights)| {
            indices.get(vertex, [0.0; 4]).into_iter().zip(weights.get(vertex, [0.0; 4]))
        });
        let (mut sum, mut total) = (DMat4::ZERO, 0.0);
        for (joint, weight) in pulls.filter(|&(_, weight)| weight != 0.0) {
            let joint =
                check_index(joint as i64, joints.len(), "joints").within("vertex", vertex)?;
            sum += DMat4::from(joints[joint as usize]) * weight;
            total += weight;
        }
        // Rounded weights do not quite add up to one, which shows far from the origin.
        apply(place, if total == 0.0 { unbound.into() } else { sum / total });
    }
    Ok(())
}

/// Where a skinned mesh is placed. Joints take it to world space, but its own node still says whether it is
/// mirrored. If so it is stored mirrored back, so that its front is that of a rigid mesh.
pub(super) fn skinned_placement(world: DAffine3) -> DAffine3 {
    DAffine3::from_scale(DVec3::new(
        if world.matrix3.determinant() < 0.0 { -1.0 } else { 1.0 },
        1.0,
        1.0,
    ))
}
