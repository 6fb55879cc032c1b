//! A built bottom-level structure.

use super::{Node, ROW_BYTES, Row};
use crate::Aabb;

/// A tree over triangles or procedural boxes, ready to add to any scene.
///
/// It keeps no reference to its input, and its bytes mean the same at any address.
#[derive(Clone, PartialEq)]
pub struct Blas {
    /// The nodes, root first and each after its parent; then the leaves; then each geometry's
    /// user data, four to a row.
    pub(crate) rows: Vec<Row>,
    pub(crate) node_count: u32,
    pub(crate) geometry_count: u32,
    /// The caller's primitives, inactive ones included.
    pub(crate) primitive_count: u32,
    /// The most nodes with several children on a path from the root: each takes a stack entry.
    pub(crate) stack_need: u32,
    /// Whether the offline builder made it, so that a triangle may lie in several leaves.
    pub(crate) offline: bool,
}

impl Blas {
    /// A box around every active primitive, slightly enlarged.
    pub fn bounds(&self) -> Aabb {
        Node::at(&self.rows, 0).bounds()
    }

    /// The bytes that it takes in a scene, before rounding up to a multiple of 128.
    pub fn size_bytes(&self) -> u64 {
        (self.rows.len() * ROW_BYTES) as u64
    }

    /// How many triangles or boxes it was built from, inactive ones included.
    pub fn primitive_count(&self) -> u32 {
        self.primitive_count
    }

    /// Whether the offline builder made it.
    pub fn is_offline(&self) -> bool {
        self.offline
    }

    /// The stored bytes.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The row at which the geometries' user data starts.
    pub(crate) fn user_data_row(&self) -> u32 {
        self.rows.len() as u32 - self.geometry_count.div_ceil(4)
    }
}

impl std::fmt::Debug for Blas {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Blas")
            .field("primitives", &self.primitive_count)
            .field("bytes", &self.size_bytes())
            .finish_non_exhaustive()
    }
}
