//! What can be told about a BLAS by looking through its nodes.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Blas, Kind, Link, PrimitiveInfo, RowIndex, Slot, StoredTriangle};
use crate::Aabb;

impl Blas {
    /// The steps that a random line through the BLAS's box takes, on average, if it hits nothing.
    ///
    /// Refits raise it as the shape departs from the one that was built. A scene rebuilds a tree once it has
    /// risen by 40%.
    pub fn sah_cost(&self) -> f64 {
        self.reader().cost(Link::BLAS_ROOT, |_| 0.0)
    }

    /// How many of the primitives that it was given are out of use. A tree that cannot be refitted
    /// has left out those with a coordinate that is not finite, and the triangles with no area.
    ///
    /// An updatable tree leaves nothing out. It counts those that were unusable when it was last
    /// built or refitted: a coordinate was not finite or, on the GPU, a coordinate or an index was
    /// out of range.
    pub fn inactive_count(&self) -> usize {
        if !self.parts.updatable {
            return (self.parts.primitive_count as usize).saturating_sub(self.stored_count());
        }
        let boxes = self.boxes().map(|(_, info, _)| info);
        let triangles = self.halves().flat_map(|[first, second]| {
            [Some(first.info), (second.primitive != first.primitive).then_some(second.info)]
        });
        boxes.chain(triangles.flatten()).filter(|info| info.is_inactive()).count()
    }

    /// How many primitives a tree that is not updatable holds. A split triangle counts once.
    fn stored_count(&self) -> usize {
        let triangles = self.halves().flatten().filter(StoredTriangle::is_alive);
        let mut names: Vec<_> = triangles.map(|t| [t.info.geometry(), t.primitive]).collect();
        names.par_sort_unstable();
        names.dedup();
        self.boxes().count() + names.len()
    }

    /// For each geometry of triangles that is not opaque: one more than the highest index among them.
    pub(crate) fn non_opaque_triangle_counts(&self) -> BTreeMap<u32, usize> {
        let mut counts = BTreeMap::new();
        for triangle in self.halves().flatten().filter(|triangle| !triangle.info.is_opaque()) {
            let count = counts.entry(triangle.info.geometry()).or_default();
            *count = (triangle.primitive as usize + 1).max(*count);
        }
        counts
    }

    fn slots(&self) -> impl Iterator<Item = Slot> {
        self.reader().descendants(Link::BLAS_ROOT).map(|(slot, _)| slot)
    }

    /// The index, info and box of each procedural primitive.
    pub(crate) fn boxes(&self) -> impl Iterator<Item = (u32, PrimitiveInfo, Aabb)> {
        self.slots().filter(|slot| slot.link.kind() == Kind::Box).map(|slot| {
            let (index, info) = self.reader().procedural(slot.link.row());
            (index, info, slot.bounds)
        })
    }

    /// Both triangles of each record, alive or not.
    pub(crate) fn halves(&self) -> impl Iterator<Item = [StoredTriangle; 2]> {
        self.records().map(|row| self.reader().halves(row))
    }

    /// The row of each triangle record.
    pub(crate) fn records(&self) -> impl Iterator<Item = RowIndex> {
        self.slots().flat_map(|slot| slot.link.records())
    }
}
