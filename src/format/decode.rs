//! Recovers from a BLAS the primitives that it was built from.

use glam::Vec3;

use super::{Blas, PrimitiveInfo, StoredTriangle};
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
        let boxes = self.boxes().map(|(index, info, bounds)| (index, info, Shape::Box(bounds)));
        let triangles = self.halves().flatten().filter(StoredTriangle::is_alive).map(|t| {
            (t.primitive, t.info, Shape::Triangle(t.info.corners().map(|corner| t.corners[corner])))
        });
        let active = boxes.chain(triangles).filter(|(_, info, _)| !info.is_inactive());
        let mut primitives: Vec<_> =
            active.map(|(index, info, shape)| primitive(index, info, shape)).collect();
        primitives.sort_unstable_by_key(|primitive| (primitive.geometry, primitive.index));
        primitives.dedup_by_key(|primitive| (primitive.geometry, primitive.index));
        primitives
    }
}
