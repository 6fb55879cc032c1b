//! Builds obvhs's binary trees and stores them as BLASes, so that one shader traces both builders'.

use std::time::Duration;

use obvhs::BvhBuildParams;
use obvhs::bvh2::Bvh2;
use obvhs::bvh2::builder::build_bvh2_from_tris;
use obvhs::triangle::Triangle;
use xrq::glam::Vec3;
use xrq::{Aabb, BinaryNode, Blas, BuildError, Triangles};

/// The presets that the two builders are measured against.
#[derive(Clone, Copy, Debug)]
pub enum Preset {
    /// The runtime builder's peer.
    Medium,
    /// The offline builder's peer, which splits triangles beforehand.
    Slowest,
}

impl Preset {
    /// All of obvhs's own work, and so the part to time.
    pub fn build(self, triangles: &[Triangle]) -> Bvh2 {
        let parameters = match self {
            Self::Medium => BvhBuildParams::medium_build(),
            Self::Slowest => BvhBuildParams::very_slow_build(),
        };
        build_bvh2_from_tris(triangles, parameters, &mut Duration::default())
    }
}

/// obvhs's input, from the corners of every geometry's triangles in order.
pub fn triangles(corners: impl IntoIterator<Item = [Vec3; 3]>) -> Vec<Triangle> {
    let triangle = |corners: [Vec3; 3]| {
        let [v0, v1, v2] = corners.map(|corner| corner.to_array().into());
        Triangle { v0, v1, v2 }
    };
    corners.into_iter().map(triangle).collect()
}

/// Stores a tree that was built over the [`triangles`] of `geometries`.
pub fn to_blas(tree: &Bvh2, geometries: &[Triangles]) -> Result<Blas, BuildError> {
    let nodes = tree.nodes.iter().map(|node| {
        let first = node.first_index;
        if node.is_leaf() {
            let bounds = Aabb::new(node.aabb().min.to_array(), node.aabb().max.to_array());
            BinaryNode::Leaf { bounds, references: first..first + node.prim_count }
        } else {
            BinaryNode::Inner([first, first + 1])
        }
    });
    Blas::from_binary_tree(geometries, &nodes.collect::<Vec<_>>(), &tree.primitive_indices)
}
