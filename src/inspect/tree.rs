//! Lists the slots of one tree, be it a BLAS or a TLAS.

use crate::Aabb;
use crate::format::{InstanceRecord, Kind, Link, Node, Row};

/// A used slot of a node.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// The child, by its absolute row.
    pub link: Link,
    pub bounds: Aabb,
    /// The node that holds the slot, and the slot's number.
    pub parent: (Link, usize),
    /// 1 in the root.
    pub depth: u32,
}

pub(super) fn is_node(link: Link) -> bool {
    matches!(link.kind(), Kind::BlasNode | Kind::TlasNode)
}

/// The slots of the node that `link` names; none if it names a leaf.
pub(super) fn children(rows: &[Row], link: Link, depth: u32) -> impl Iterator<Item = Slot> {
    let node = if is_node(link) { Node::at(rows, link.row(0)) } else { &Node::EMPTY };
    (0..4).filter(|&slot| node.children[slot] != Link::NOTHING).map(move |slot| Slot {
        link: node.children[slot].absolute(link.row(0)),
        bounds: node.child_bounds(slot),
        parent: (link, slot),
        depth,
    })
}

/// Every slot below `root`, without entering instances.
pub(super) fn slots(rows: &[Row], root: Link) -> impl Iterator<Item = Slot> {
    let mut pending: Vec<_> = children(rows, root, 1).collect();
    std::iter::from_fn(move || {
        let slot = pending.pop()?;
        pending.extend(children(rows, slot.link, slot.depth + 1));
        Some(slot)
    })
}

/// The leaves of the TLAS at `root` that a ray can enter. A lone instance is itself the root.
pub(crate) fn records(rows: &[Row], root: Link) -> impl Iterator<Item = &InstanceRecord> {
    let links = slots(rows, root).map(|slot| slot.link).chain([root]);
    links
        .filter(|link| link.kind() == Kind::Instance)
        .map(|link| InstanceRecord::at(rows, link.row(0)))
        .filter(|record| record.entry != Link::NOTHING)
}
