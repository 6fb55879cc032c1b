//! The figures of a BLAS or a TLAS, and the check of a TLAS.

use std::collections::HashMap;

use super::tree::{Slot, is_node, records, slots};
use crate::format::{InstanceRecord, Kind, Link, Node, Row, TreeError, TriangleRecord};
use crate::{Blas, HostScene, SceneError, TlasHandle};

/// The figures of one tree.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    /// The triangles, boxes or instances that it was built from.
    pub primitives: u64,
    /// How many of them its leaves hold, counting each part of one that was split or opened.
    pub references: u64,
    /// Its nodes, each with four slots.
    pub nodes: u64,
    /// The most nodes on the way to a leaf.
    pub depth: u32,
    /// The share of the nodes' slots that are used.
    pub fill: f64,
    /// The steps that a random line through its box takes in it, if it hits nothing.
    pub sah_cost: f64,
    /// Its size in the scene's buffer.
    pub bytes: u64,
    /// The most stack entries that a ray can need. A TLAS's includes its BLASes'.
    pub stack_need: u32,
}

impl Statistics {
    /// The figures of `blas`.
    pub fn of_blas(blas: &Blas) -> Self {
        let triangles = blas
            .records()
            .flat_map(|(row, pairs)| TriangleRecord::halves(&blas.rows()[row as usize..], pairs));
        let boxes = blas.slots().filter(|(.., link)| link.kind() == Kind::Box);
        Self {
            primitives: blas.primitive_count().into(),
            references: (triangles.filter(|half| half.is_alive()).count() + boxes.count()) as u64,
            sah_cost: blas.sah_cost(),
            bytes: blas.size_bytes(),
            stack_need: blas.stack_need,
            ..Self::of_nodes(blas.rows(), Link::new(Kind::BlasNode, 0, 0))
        }
    }

    /// The figures of a TLAS that the host keeps.
    pub fn of_tlas(scene: &HostScene, tlas: TlasHandle) -> Result<Self, SceneError> {
        let (rows, root) = (scene.rows(), scene.cpu_tracer(tlas)?.root);
        let shape = Self::of_nodes(rows, root);
        let references = records(rows, root).count() as u64;
        Ok(Self {
            primitives: scene.instances(tlas)?.len() as u64,
            references,
            sah_cost: cost(rows, root),
            bytes: (shape.nodes + references) * size_of::<Node>() as u64,
            stack_need: scene.stack_need(tlas)?,
            ..shape
        })
    }

    fn of_nodes(rows: &[Row], root: Link) -> Self {
        let (mut nodes, mut used, mut depth) = (u64::from(is_node(root)), 0.0, 0);
        for slot in slots(rows, root) {
            nodes += u64::from(is_node(slot.link));
            used += 1.0;
            depth = depth.max(slot.depth);
        }
        Self { nodes, depth, fill: used / (4 * nodes.max(1)) as f64, ..Self::default() }
    }
}

/// As [`Blas::sah_cost`], for any subtree of one level.
fn cost(rows: &[Row], root: Link) -> f64 {
    let steps = |link: Link| link.records().count().max(1) as f64;
    let area: f64 = slots(rows, root).map(|slot| slot.bounds.half_area() * steps(slot.link)).sum();
    let whole = if is_node(root) { Node::at(rows, root.row(0)).bounds().half_area() } else { 0.0 };
    steps(root) + area / whole.max(f64::MIN_POSITIVE)
}

impl HostScene {
    /// The steps that a random line through a TLAS's box takes in both levels, if it hits nothing.
    /// It is an estimate, since it takes a BLAS's boxes to be scaled as its instance's box is.
    pub fn sah_cost(&self, tlas: TlasHandle) -> Result<f64, SceneError> {
        let (rows, root) = (self.rows(), self.cpu_tracer(tlas)?.root);
        let mut costs = HashMap::new();
        let mut below = |link: Link| match link.kind() {
            Kind::Instance => {
                let entry = InstanceRecord::at(rows, link.row(0)).entry;
                *costs.entry(entry.0).or_insert_with(|| cost(rows, entry))
            }
            _ => 0.0,
        };
        let area: f64 =
            slots(rows, root).map(|slot| slot.bounds.half_area() * below(slot.link)).sum();
        Ok(cost(rows, root)
            + below(root)
            + area / self.bounds(tlas)?.half_area().max(f64::MIN_POSITIVE))
    }

    /// What is wrong with a TLAS that the host keeps, if anything: a node outside its box, a wrong
    /// parent link, or an instance with no leaf. [`Blas::validate`] checks the trees below.
    pub fn tlas_fault(&self, tlas: TlasHandle) -> Result<Option<TreeError>, SceneError> {
        let (rows, root) = (self.rows(), self.cpu_tracer(tlas)?.root);
        let fault = |Slot { link, bounds, parent: (parent, slot), .. }| {
            let row = link.row(0);
            let (up, inner) = match link.kind() {
                Kind::TlasNode => (Node::at(rows, row).parent, Node::at(rows, row).bounds()),
                Kind::Instance => (InstanceRecord::at(rows, row).parent, bounds),
                _ => return Some(TreeError { row, fault: "a link leads out of the TLAS" }),
            };
            // A record's links are absolute.
            let from = if is_node(link) { row } else { 0 };
            if up.parent_slot(from) != Some((parent.row(0), slot)) {
                return Some(TreeError { row, fault: "the parent link is wrong" });
            }
            (bounds.union(inner) != bounds)
                .then_some(TreeError { row, fault: "the node reaches outside its box" })
        };
        let mut is_known = vec![false; self.instances(tlas)?.len()];
        let leaves = records(rows, root).map(|record| record.index as usize);
        leaves.chain(self.inactive_instances(tlas)?).for_each(|index| is_known[index] = true);
        let lost = TreeError { row: root.row(0), fault: "an instance has no leaf" };
        Ok(slots(rows, root).find_map(fault).or(is_known.contains(&false).then_some(lost)))
    }
}
