//! Recovers from a BLAS the primitives that it was built from.

use glam::Vec3;

use super::{Blas, Kind, Node, PrimitiveInfo, TriangleRecord};
use crate::Aabb;

/// An active primitive of a BLAS.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Primitive {
    /// Its geometry's position in the BLAS.
    pub geometry: u32,
    /// Its position in the geometry.
    pub index: u32,
    /// Whether the geometry is opaque.
    pub is_opaque: bool,
    /// What it is.
    pub shape: Shape,
}

/// The extent of a [`Primitive`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// The exact vertices, after any transform of the geometry, in the caller's order.
    Triangle([Vec3; 3]),
    /// A procedural primitive's box, slightly enlarged.
    Box(Aabb),
}

impl Blas {
    /// Every active primitive, once, in the order of the input.
    pub fn primitives(&self) -> Vec<Primitive> {
        let primitive = |index, info: PrimitiveInfo, shape| Primitive {
            geometry: info.geometry(),
            index,
            is_opaque: info.is_opaque(),
            shape,
        };
        let mut primitives = Vec::new();
        for row in (0..self.node_count).map(|index| index * Node::ROWS) {
            let node = Node::at(&self.rows, row);
            for (slot, link) in node.children.into_iter().enumerate() {
                let rows = || &self.rows[link.row(row) as usize..];
                match link.kind() {
                    Kind::Box => {
                        let [index, info, ..] = rows()[0];
                        primitives.push(primitive(
                            index,
                            PrimitiveInfo(info),
                            Shape::Box(node.child_bounds(slot)),
                        ));
                    }
                    Kind::Triangles { pairs, records } => {
                        let records = rows()
                            .chunks(TriangleRecord::rows(pairs) as usize)
                            .take(records as usize);
                        let records = records.map(|rows| TriangleRecord::read(rows, pairs));
                        for t in
                            records.flat_map(|record| [Some(record.first), record.second]).flatten()
                        {
                            let corners = t.info.corners().map(|corner| t.corners[corner]);
                            primitives.push(primitive(
                                t.primitive,
                                t.info,
                                Shape::Triangle(corners),
                            ));
                        }
                    }
                    _ => {}
                }
            }
        }
        primitives.sort_unstable_by_key(|primitive| (primitive.geometry, primitive.index));
        primitives.dedup_by_key(|primitive| (primitive.geometry, primitive.index));
        primitives
    }
}
