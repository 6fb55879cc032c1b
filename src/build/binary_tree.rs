//! Turns a binary tree from another builder into a BLAS.

use std::ops::Range;

use rayon::prelude::*;

use super::bounds::Bounds;
use super::clip::is_covered;
use super::collapse::{Collapsed, Content};
use super::input::{Input, Mesh};
use super::pairing::Patch;
use super::patches::PATCH;
use super::progress::{Cancelled, Phase, Progress};
use super::record::{ONE_CUT, Records};
use super::tree::{Entry, Tree};
use super::{BuildError, Builder, TreeFault, opacities, top_down, write};
use crate::{Aabb, Blas, GeometryFlags, Triangles};

/// A node of a tree for [`Blas::from_binary_tree`].
#[derive(Clone, Debug, PartialEq)]
pub enum BinaryNode {
    /// An inner node: the indices of its two children among the nodes. Its box is worked out from theirs.
    Inner([u32; 2]),
    /// Some triangles, or parts of them.
    Leaf {
        /// The leaf's box. Any part of its triangles that lies outside it must be in another leaf.
        bounds: Aabb,
        /// Which of the `references` list its triangles. No two leaves' ranges may overlap.
        references: Range<u32>,
    },
}

impl BinaryNode {
    /// The most levels between the root and a leaf.
    pub const MAX_DEPTH: u32 = 256;
}

impl Blas {
    /// Stores the tree of another builder, to trace it or to compare it with those built here.
    ///
    /// Node 0 is the root. Each of `references` is a triangle's number, counted through all the geometries in
    /// order. A triangle may be in several leaves, whose boxes together must cover it to within a few
    /// roundings. If its geometry has [`GeometryFlags::NO_DUPLICATE_ANYHIT_INVOCATION`], it is stored whole
    /// in the first of them.
    ///
    /// The triangles of each leaf are paired and given a subtree, and the whole is turned into four-wide
    /// nodes as by [`build`](Self::build). If any triangle is in several leaves, the result counts as
    /// [offline-built](Self::is_offline), since that triangle can be a candidate more than once.
    ///
    /// ```
    /// use xrq::{Aabb, BinaryNode, Blas, Triangles};
    ///
    /// let corners = [[0.0f32, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 1.0, 1.0]];
    /// let nodes = [
    ///     BinaryNode::Inner([1, 2]),
    ///     BinaryNode::Leaf { bounds: Aabb::new([0.0; 3], [2.0, 1.0, 1.0]), references: 0..1 },
    ///     BinaryNode::Leaf { bounds: Aabb::new([2.0, 0.0, 0.0], [4.0; 3]), references: 1..2 },
    /// ];
    /// let blas = Blas::from_binary_tree(&[Triangles::unindexed(&corners)], &nodes, &[0, 0])?;
    /// assert!(blas.is_offline());
    /// # Ok::<(), xrq::BuildError>(())
    /// ```
    pub fn from_binary_tree(
        geometries: &[Triangles],
        nodes: &[BinaryNode],
        references: &[u32],
    ) -> Result<Self, BuildError> {
        let mesh = Input::new(geometries)?;
        let progress = Progress::default();
        let phase = progress.phase([0.0; 2], 0);
        let active = mesh.map_active(&phase, |id, _| id)?;
        let leaves = checked_leaves(nodes, references, mesh.primitive_count)?;
        let parts = parts(&mesh, &active, &leaves)?;
        let builder = if parts.len() > active.len() { Builder::Offline } else { Builder::Runtime };

        let mut members = vec![Vec::new(); leaves.len()];
        for part in parts {
            members[part.leaf].push(part);
        }
        let runs: Vec<_> = members
            .par_iter()
            .map_init(Patch::default, |patch, parts| records(&mesh, patch, parts))
            .collect();
        let counts: Vec<_> = runs.iter().map(Vec::len).collect();
        let count = counts.iter().sum::<usize>();
        let tree = Tree::unbuilt(runs.concat(), count);
        let mut copier = Copier { nodes, counts: counts.into_iter(), position: 0, tree, phase };
        if count > 0 {
            copier.tree.root = copier.subtree(0)?.expect("some leaf has a record");
        }
        let tree = Collapsed::new(&copier.tree, Content::Records);
        write::blas(&mesh, &tree, builder, &progress)?.with_holes(opacities(geometries))
    }
}

/// The box and the triangles of each leaf, depth first.
fn checked_leaves<'a>(
    nodes: &[BinaryNode],
    references: &'a [u32],
    triangle_count: usize,
) -> Result<Vec<(Bounds, &'a [u32])>, BuildError> {
    let (mut reached, mut taken) = (vec![false; nodes.len()], vec![false; references.len()]);
    let mut leaves = Vec::new();
    let mut stack = Vec::from_iter((!nodes.is_empty()).then_some((0, 0)));
    while let Some((node, depth)) = stack.pop() {
        let refuse = |fault| Err(BuildError::InvalidTree { node, fault });
        match nodes.get(node) {
            None => return refuse(TreeFault::Missing),
            Some(_) if reached[node] => return refuse(TreeFault::ReachedTwice),
            Some(_) if depth > BinaryNode::MAX_DEPTH => return refuse(TreeFault::TooDeep),
            Some(&BinaryNode::Inner([a, b])) => {
                stack.extend([b, a].map(|child| (child as usize, depth + 1)))
            }
            Some(BinaryNode::Leaf { bounds, references: range }) => {
                let range = range.start as usize..range.end as usize;
                match taken.get_mut(range.clone()) {
                    Some(taken) if !taken.contains(&true) => taken.fill(true),
                    _ => return refuse(TreeFault::BadRange),
                }
                let ids = &references[range];
                if let Some(&id) = ids.iter().find(|&&id| id as usize >= triangle_count) {
                    return refuse(TreeFault::UnknownTriangle(id));
                }
                if bounds.min.is_nan() || bounds.max.is_nan() {
                    return refuse(TreeFault::NanBounds);
                }
                leaves.push(((*bounds).into(), ids));
            }
        }
        reached[node] = true;
    }
    Ok(leaves)
}

/// A leaf's share of a triangle.
#[derive(Clone, Copy)]
struct Part {
    id: u32,
    leaf: usize,
    region: Bounds,
}

/// The parts of all active triangles in order, with regions that are proven to cover them.
fn parts(
    mesh: &Mesh,
    active: &[u32],
    leaves: &[(Bounds, &[u32])],
) -> Result<Vec<Part>, BuildError> {
    let mut uses: Vec<(u32, usize)> = (leaves.iter().enumerate())
        .flat_map(|(leaf, (_, ids))| ids.iter().map(move |&id| (id, leaf)))
        .collect();
    uses.par_sort_unstable();
    uses.dedup();
    let mut parts = Vec::with_capacity(uses.len());
    let mut groups = uses.chunk_by(|a, b| a.0 == b.0);
    for &id in active {
        let uses =
            groups.find(|uses| uses[0].0 >= id).filter(|uses| uses[0].0 == id).unwrap_or_default();
        let (geometry, triangle) = mesh.locate(id);
        let corners = mesh.corners(geometry, triangle);
        let whole = Bounds::of_triangle(corners);
        // Other builders clip in `f32`, and round either way.
        let slack = whole.min.abs().max(whole.max.abs()).max_element() * 4.0 * f32::EPSILON
            + f32::MIN_POSITIVE;
        if !is_covered(corners, uses.iter().map(|&(_, leaf)| leaves[leaf].0), slack.into()) {
            return Err(BuildError::TriangleNotCovered { geometry, triangle });
        }
        let flags = mesh.geometries[geometry].flags;
        if uses.len() == 1 || flags.contains(GeometryFlags::NO_DUPLICATE_ANYHIT_INVOCATION) {
            parts.push(Part { id, leaf: uses[0].1, region: whole });
        } else {
            let region = |leaf: usize| leaves[leaf].0.padded(3.0 * slack).intersection(whole);
            let shares = uses.iter().map(|&(_, leaf)| Part { id, leaf, region: region(leaf) });
            parts.extend(shares.filter(|part| !part.region.is_empty()));
        }
    }
    Ok(parts)
}

/// The records for the parts in one leaf, which are in the order of their ids.
fn records(mesh: &Mesh, patch: &mut Patch, parts: &[Part]) -> Vec<Entry> {
    let mut leaves = Vec::new();
    for parts in parts.chunks(PATCH) {
        patch.pair(mesh, parts.iter().map(|part| part.id));
        leaves.extend(patch.records().filter_map(|(record, _)| {
            let region = |id| parts[parts.partition_point(|part| part.id < id)].region;
            let region = record.ids().map(region).fold(Bounds::EMPTY, Bounds::union);
            let (outline, [first, second]) = (mesh.outline(record.0), record.0);
            let is_cut = outline.bounds().intersection(region) != outline.bounds();
            Some(Entry::new(
                outline.part_in(region)?,
                [first + u32::from(is_cut) * ONE_CUT, second],
            ))
        }));
    }
    leaves
}

/// Copies checked nodes into a tree whose leaves are in place.
struct Copier<'a> {
    nodes: &'a [BinaryNode],
    /// How many records each of the leaves still to come has.
    counts: std::vec::IntoIter<usize>,
    /// Where the next leaf's records start.
    position: usize,
    tree: Tree,
    phase: Phase<'a>,
}

impl Copier<'_> {
    /// The root of the copy, unless there is nothing in it.
    fn subtree(&mut self, node: u32) -> Result<Option<u32>, Cancelled> {
        let BinaryNode::Inner([a, b]) = self.nodes[node as usize] else {
            let start = self.position;
            self.position += self.counts.next().expect("each leaf has a count");
            let part = start..self.position;
            return (!part.is_empty())
                .then(|| top_down::build_part(&mut self.tree, part, &self.phase))
                .transpose();
        };
        let (first, middle, second) = (self.subtree(a)?, self.position, self.subtree(b)?);
        let (Some(a), Some(b)) = (first, second) else { return Ok(first.or(second)) };
        let id = self.tree.first_inner + middle as u32 - 1;
        self.tree.join(id, [a, b]);
        Ok(Some(id))
    }
}
