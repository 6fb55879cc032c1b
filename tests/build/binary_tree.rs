//! Storing the trees of other builders.

use std::ops::Range;

use xrq::glam::Vec3;
use xrq::{Aabb, BinaryNode, Blas, BuildError, GeometryFlags, TreeFault};

use super::meshes::*;
use super::structure::check;
use convert::Preset;

#[path = "../../benches/obvhs_peer/convert.rs"]
mod convert;

/// A leaf for the slab of the unit cube between two values of x.
fn slab(x: Range<f32>, references: Range<u32>) -> BinaryNode {
    BinaryNode::Leaf { bounds: Aabb::new([x.start, 0.0, 0.0], [x.end, 1.0, 1.0]), references }
}

#[test]
fn obvhs_trees_are_stored_whole() {
    let mesh = [mapped(&terrain(30), |p| p / 30.0), slivers(30)].concat();
    for (preset, split) in [(Preset::Medium, false), (Preset::Slowest, true)] {
        let tree = preset.build(&convert::triangles(mesh.iter().copied()));
        let blas = convert::to_blas(&tree, &[geometry(&mesh)]).unwrap();
        let contents = check(&blas, &[&mesh]);
        assert_eq!(
            (contents.places.len(), contents.is_split(), blas.is_offline()),
            (mesh.len(), split, split)
        );
        assert!(contents.pairs > mesh.len() / 4);
    }
}

#[test]
fn empty_leaves_and_inactive_triangles_are_left_out() {
    let mesh = [[Vec3::ZERO; 3], UNIT];
    let nodes = [BinaryNode::Inner([1, 2]), slab(0.0..1.0, 0..1), slab(0.0..1.0, 1..3)];
    let blas = Blas::from_binary_tree(&[geometry(&mesh)], &nodes, &[0, 1, 1]).unwrap();
    assert_eq!(check(&blas, &[&mesh]).present(), [(0, 1)]);
    assert_eq!(Blas::from_binary_tree(&[], &[], &[]).unwrap().bounds(), Aabb::EMPTY);
}

#[test]
fn geometry_without_duplicates_stays_whole() {
    let mut input = geometry(&[UNIT]);
    input.flags = GeometryFlags::NO_DUPLICATE_ANYHIT_INVOCATION;
    let nodes = [BinaryNode::Inner([1, 2]), slab(0.0..0.5, 0..1), slab(0.5..1.0, 1..2)];
    let blas = Blas::from_binary_tree(&[input], &nodes, &[0, 0]).unwrap();
    assert!(!blas.is_offline() && check(&blas, &[&[UNIT]]).records == 1);
}

#[test]
fn a_triangle_that_rays_could_miss_is_refused() {
    let gap = [BinaryNode::Inner([1, 2]), slab(0.0..0.5, 0..1), slab(0.5001..1.0, 1..2)];
    for nodes in [&gap[..], &[slab(0.0..0.9, 0..1)], &[slab(0.0..1.0, 0..0)], &[]] {
        let result = Blas::from_binary_tree(&[geometry(&[UNIT])], nodes, &[0, 0]);
        assert_eq!(result, Err(BuildError::TriangleNotCovered { geometry: 0, triangle: 0 }));
    }
}

#[test]
fn faulty_nodes_are_named() {
    use BinaryNode::Inner;
    let leaf = |references| slab(0.0..1.0, references);
    let chain = |levels: u32| {
        let links = (0..levels).flat_map(|i| [Inner([2 * i + 2, 2 * i + 1]), leaf(0..0)]);
        links.chain([leaf(0..1)]).collect::<Vec<_>>()
    };
    let store = |nodes: &[BinaryNode]| Blas::from_binary_tree(&[geometry(&[UNIT])], nodes, &[0, 7]);
    assert!(store(&chain(BinaryNode::MAX_DEPTH)).is_ok());
    for (nodes, node, fault) in [
        (vec![Inner([1, 2]), leaf(0..1)], 2, TreeFault::Missing),
        (vec![Inner([0, 0])], 0, TreeFault::ReachedTwice),
        (vec![Inner([1, 1]), leaf(0..1)], 1, TreeFault::ReachedTwice),
        (chain(300), 514, TreeFault::TooDeep),
        (vec![leaf(0..3)], 0, TreeFault::BadRange),
        (vec![Inner([1, 2]), leaf(0..1), leaf(0..1)], 2, TreeFault::BadRange),
        (vec![leaf(0..2)], 0, TreeFault::UnknownTriangle(7)),
        (vec![slab(0.0..f32::NAN, 0..1)], 0, TreeFault::NanBounds),
    ] {
        assert_eq!(store(&nodes), Err(BuildError::InvalidTree { node, fault }));
    }
}
