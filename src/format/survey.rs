//! What can be told about a BLAS by looking through its nodes.

use rayon::prelude::*;

use super::{Blas, Kind, Link, Node, PrimitiveInfo, TriangleRecord};

impl Blas {
    /// The steps that a random line through the BLAS's box takes, on average, if it hits nothing.
    ///
    /// Refits raise it as the shape departs from the one that was built. Once it is half as much
    /// again as it was at first, a rebuild usually pays.
    pub fn sah_cost(&self) -> f64 {
        let steps = |link: Link| match link.kind() {
            Kind::Triangles { records, .. } => f64::from(records),
            _ => 1.0,
        };
        let area: f64 = self
            .slots()
            .map(|(node, slot, link)| node.child_bounds(slot).half_area() * steps(link))
            .sum();
        1.0 + area / self.bounds().half_area().max(f64::MIN_POSITIVE)
    }

    /// How many of the primitives that it was given are out of use. A tree that cannot be refitted
    /// has left out those with a coordinate that is not finite, and the triangles with no area.
    ///
    /// An updatable tree leaves nothing out. It counts those that were unusable when it was last
    /// built or refitted: a coordinate was not finite or, on the GPU, a coordinate or an index was
    /// out of range.
    pub fn inactive_count(&self) -> usize {
        if !self.updatable {
            return (self.primitive_count as usize).saturating_sub(self.stored_count());
        }
        let boxes = self.slots().filter(|(.., link)| link.kind() == Kind::Box);
        let boxes = boxes.map(|(.., link)| PrimitiveInfo(self.rows[link.row(0) as usize][1]));
        let triangles = self.records().flat_map(|(row, pairs)| {
            let [first, second] = TriangleRecord::halves(&self.rows[row as usize..], pairs);
            [Some(first.info), (second.primitive != first.primitive).then_some(second.info)]
        });
        boxes.chain(triangles.flatten()).filter(|info| info.is_inactive()).count()
    }

    /// How many primitives a tree that is not updatable holds. A split triangle counts once.
    fn stored_count(&self) -> usize {
        let boxes = self.slots().filter(|(.., link)| link.kind() == Kind::Box).count();
        let triangles = self.records().flat_map(|(row, pairs)| {
            let record = TriangleRecord::read(&self.rows[row as usize..], pairs);
            [Some(record.first), record.second].into_iter().flatten()
        });
        let mut names: Vec<_> = triangles.map(|t| [t.info.geometry(), t.primitive]).collect();
        names.par_sort_unstable();
        names.dedup();
        boxes + names.len()
    }

    /// Each used slot: its node, its number, and its link counted from the start of the BLAS.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (&Node, usize, Link)> {
        (0..self.node_count).map(|index| index * Node::ROWS).flat_map(|row| {
            let node = Node::at(&self.rows, row);
            let used = (0..4).filter(|&slot| node.children[slot] != Link::NOTHING);
            used.map(move |slot| (node, slot, node.children[slot].absolute(row)))
        })
    }

    /// The row of each triangle record, and whether it is a pair.
    pub(crate) fn records(&self) -> impl Iterator<Item = (u32, bool)> {
        self.slots().flat_map(|(.., link)| link.records())
    }
}
