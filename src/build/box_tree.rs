//! A four-wide tree over bare boxes, from which a TLAS is made.

use rayon::prelude::*;

use super::collapse::{Collapsed, Content};
use super::progress::Progress;
use super::tree::Entry;
use super::write::TASK;
use super::{Builder, tree_over};
use crate::Aabb;

/// A tree with one box in each leaf.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BoxTree {
    /// In depth-first order: the root, which always exists, comes first.
    pub nodes: Vec<BoxNode>,
    /// The most nodes with several children on a path from the root.
    pub stack_need: u32,
}

/// A node of a [`BoxTree`]. Used slots come first; the others have [`Aabb::EMPTY`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BoxNode {
    pub bounds: [Aabb; 4],
    pub children: [BoxChild; 4],
}

/// What a slot of a [`BoxNode`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BoxChild {
    None,
    /// An index into [`BoxTree::nodes`].
    Node(u32),
    /// An index into the boxes.
    Item(u32),
}

/// The tree over `boxes`, which are finite and not empty. They are stored as they are, unpadded.
pub(crate) fn nodes_over_boxes(boxes: &[Aabb], builder: Builder) -> BoxTree {
    const RUN: usize = 4096;
    let runs = boxes.par_chunks(RUN).enumerate().map(|(run, boxes)| {
        let leaf = |(&aabb, id): (&Aabb, usize)| Entry::new(aabb.into(), [id as u32, 0]);
        boxes.iter().zip(run * RUN..).map(leaf).collect()
    });
    let tree = tree_over(runs.collect(), builder, Content::Items, None, &Progress::default(), 0.0)
        .expect("nobody can cancel it");
    let tree = Collapsed::new(&tree, Content::Items);
    let unused = BoxNode { bounds: [Aabb::EMPTY; 4], children: [BoxChild::None; 4] };
    let mut nodes = vec![unused; tree.size().nodes as usize];
    let stack_need = write(&tree, None, &mut nodes, 0);
    BoxTree { nodes, stack_need }
}

/// Fills `nodes`, which start at index `start`, with a subtree. Gives its stack need.
fn write(tree: &Collapsed, id: Option<u32>, nodes: &mut [BoxNode], start: u32) -> u32 {
    let small = nodes.len() <= TASK as usize;
    let (node, mut rest) = nodes.split_first_mut().expect("the sizes were planned");
    let (children, mut next) = (tree.children(id), start + 1);
    let mut below = [const { None }; 4];
    for (slot, child) in children.iter().enumerate() {
        node.bounds[slot] = child.bounds.into();
        node.children[slot] = if child.size.nodes == 0 {
            BoxChild::Item(tree.leaf(child.id).expect("it was planned as a leaf").words()[0][0])
        } else {
            below[slot] = rest
                .split_off_mut(..child.size.nodes as usize)
                .map(|nodes| (child.id, nodes, next));
            BoxChild::Node(next)
        };
        next += child.size.nodes;
    }
    let write = |(id, nodes, start)| write(tree, Some(id), nodes, start);
    let need = if small {
        below.into_iter().flatten().map(write).max()
    } else {
        below.into_par_iter().flatten().map(write).max()
    };
    need.unwrap_or(0) + u32::from(children.len() > 1)
}
