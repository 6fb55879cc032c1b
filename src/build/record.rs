//! What a leaf of the binary tree holds for triangles: one, or two that share an edge.

use glam::Vec3A;

use super::bounds::Bounds;
use super::input::Mesh;
use super::tree::Entry;
use crate::format::{StoredTriangle, TriangleRecord};

/// Two words, each a triangle's id times four plus the corner that lies off the shared edge.
/// A single's second word is [`Record::ALONE`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Record(pub [u32; 2]);

impl Record {
    const ALONE: u32 = u32::MAX;

    pub fn single(id: u32) -> Self {
        Self([id << 2 | 2, Self::ALONE])
    }

    /// From each triangle's id and the corner that it does not share.
    pub fn pair(halves: [(u32, usize); 2]) -> Self {
        Self(halves.map(|(id, apex)| id << 2 | apex as u32))
    }

    pub fn is_pair(self) -> bool {
        self.0[1] != Self::ALONE
    }

    /// The leaf for the whole record, whose exact bounds are given.
    pub fn leaf(self, bounds: Bounds) -> Entry {
        Entry::new(bounds.padded(bounds.margin()), self.0)
    }

    /// The record as the format stores it.
    #[inline]
    pub fn stored(self, mesh: &Mesh) -> TriangleRecord {
        let (geometry, primitive) = mesh.locate(self.0[0] >> 2);
        let info = mesh.info(geometry);
        let start = (self.0[0] >> 2) - primitive as u32;
        let half = |word: u32, edge_start: Option<Vec3A>| {
            let primitive = (word >> 2) - start;
            let corners = mesh.corners(geometry, primitive as usize);
            let apex = (word & 3) as usize;
            let mut order = [(apex + 1) % 3, (apex + 2) % 3, apex];
            if edge_start.is_some_and(|a| a != corners[order[0]]) {
                order.swap(0, 1);
            }
            let mut places = [0; 3];
            for (place, vertex) in order.into_iter().enumerate() {
                places[vertex] = place;
            }
            let corners = order.map(|vertex| corners[vertex].into());
            StoredTriangle { corners, primitive, info: info.with_corners(places) }
        };
        let first = half(self.0[0], None);
        let second = self.is_pair().then(|| half(self.0[1], Some(first.corners[0].into())));
        TriangleRecord { first, second }
    }
}
