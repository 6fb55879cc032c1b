//! Walks a glTF node hierarchy, in `f64` and without recursion.
//!
//! The format forbids a node with two parents, but such files exist. It is placed once for each.

use glam::{DAffine3, DVec3, DVec4};
use gltf::json::accessor::Type;

use super::accessor::Accessors;
use super::document::{Document, Node, compose, lookup};
use crate::import::error::{Fault, Within, check_index, check_limit};
use crate::limits::{MAX_INSTANCES, MAX_NODE_DEPTH, MAX_NODES};

/// The top nodes of the default scene, else of the first, else of the whole file.
pub(super) fn scene_roots(document: &Document) -> Result<Vec<u32>, Fault> {
    let named = document.scene.map(|index| lookup(&document.scenes, index, "scenes"));
    let scene = named.transpose()?.or(document.scenes.first());
    Ok(scene.map_or_else(|| parentless(&document.nodes), |scene| scene.nodes.clone()))
}

pub(super) fn parentless(nodes: &[Node]) -> Vec<u32> {
    let mut is_root = vec![true; nodes.len()];
    for &child in nodes.iter().flat_map(|node| &node.children) {
        if let Some(is_root) = is_root.get_mut(child as usize) {
            *is_root = false;
        }
    }
    (0..).zip(is_root).filter_map(|(index, is_root)| is_root.then_some(index)).collect()
}

/// Calls `visit` with each node's number, its world transform and whether it is hidden, in depth-first order.
pub(super) fn walk(
    accessors: &Accessors,
    roots: &[u32],
    mut visit: impl FnMut(usize, DAffine3, bool) -> Result<(), Fault>,
) -> Result<(), Fault> {
    measure(accessors, roots)?;
    let mut stack = vec![(
        roots.iter(),
        DAffine3::from_translation(accessors.buffers.document.centre()),
        false,
    )];
    while let Some((siblings, parent, is_hidden)) = stack.last_mut() {
        if let Some(&index) = siblings.next() {
            let node = &accessors.buffers.document.nodes[index as usize];
            let (world, is_hidden) = (*parent * node.transform(), *is_hidden || node.is_hidden());
            visit(index as usize, world, is_hidden).within("node", index)?;
            stack.push((node.children.iter(), world, is_hidden));
        } else {
            stack.pop();
        }
    }
    Ok(())
}

/// What a subtree expands to.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: u64,
    instances: u64,
    depth: u64,
}

impl Size {
    fn add_child(&mut self, child: Self) -> Result<(), Fault> {
        self.nodes += child.nodes;
        self.instances = self.instances.saturating_add(child.instances);
        self.depth = self.depth.max(child.depth + 1);
        check_limit(self.instances, MAX_INSTANCES, "instances")?;
        check_limit(self.nodes, MAX_NODES, "nodes")?;
        check_limit(self.depth, MAX_NODE_DEPTH, "levels of nodes")
    }
}

#[derive(Clone, Copy)]
enum State {
    Unseen,
    OnPath,
    Measured(Size),
}

/// Refuses cycles and hierarchies past the limits, looking at each node only once.
fn measure(accessors: &Accessors, roots: &[u32]) -> Result<(), Fault> {
    let nodes = &accessors.buffers.document.nodes;
    let mut states = vec![State::Unseen; nodes.len()];
    let mut stack = vec![(None, roots, Size::default())];
    while let Some((parent, children, size)) = stack.last_mut() {
        let Some(&child) = children.first() else {
            if let Some(index) = *parent {
                states[index] = State::Measured(*size);
            }
            stack.pop();
            continue;
        };
        let parent = *parent;
        let at_parent = |fault: Fault| match parent {
            Some(index) => fault.at(format_args!("node {index}")),
            None => fault.at("scene"),
        };
        let index = check_index(child.into(), nodes.len(), "nodes").map_err(at_parent)? as usize;
        match states[index] {
            State::Unseen => {
                let instances = instances(accessors, &nodes[index]).within("node", index)?.len();
                let size = Size { nodes: 1, instances: instances as u64, depth: 0 };
                states[index] = State::OnPath;
                stack.push((Some(index), &nodes[index].children, size));
            }
            State::OnPath => {
                let cycle = Fault::malformed("it is its own ancestor, so the nodes form a cycle");
                return Err(cycle).within("node", index);
            }
            State::Measured(child) => {
                size.add_child(child).map_err(at_parent)?;
                *children = &children[1..];
            }
        }
    }
    Ok(())
}

/// The transforms, within its own space, at which a node places its mesh.
pub(super) fn instances(
    accessors: &Accessors,
    node: &Node,
) -> Result<impl ExactSizeIterator<Item = DAffine3>, Fault> {
    let mut count = usize::from(node.mesh.is_some());
    let attributes = node.instancing().filter(|_| node.mesh.is_some());
    if let Some(&first) = attributes.and_then(|attributes| attributes.values().next()) {
        let any = [Type::Vec3, Type::Vec4, Type::Vec2, Type::Scalar, Type::Mat4];
        count = accessors.get(first, &any, 0)?.backed_count()?;
    }
    let attribute = |name: &str, kind| {
        let index = attributes.and_then(|attributes| attributes.get(name));
        index.map(|&index| accessors.get(index, &[kind], count)).transpose()
    };
    let translation = attribute("TRANSLATION", Type::Vec3)?;
    let rotation = attribute("ROTATION", Type::Vec4)?;
    let scale = attribute("SCALE", Type::Vec3)?;
    Ok((0..count).map(move |i| {
        compose(
            translation.map_or(DVec3::ZERO, |accessor| accessor.vector(i).truncate()),
            rotation.map_or(DVec4::W, |accessor| accessor.vector(i)),
            scale.map_or(DVec3::ONE, |accessor| accessor.vector(i).truncate()),
        )
    }))
}
