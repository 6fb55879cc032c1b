//! A built bottom-level structure.

use std::collections::BTreeMap;

use glam::Affine3A;

use super::{Node, ROW_BYTES, Row};
use crate::Aabb;

/// A tree over triangles or procedural boxes, ready to add to any scene.
///
/// It keeps no reference to its input, and its bytes mean the same at any address.
#[derive(Clone, PartialEq)]
pub struct Blas {
    /// The nodes, root first and each after its parent; then the leaves; then the sources; then
    /// each geometry's user data, four to a row.
    pub(crate) rows: Vec<Row>,
    pub(crate) node_count: u32,
    pub(crate) geometry_count: u32,
    /// The caller's primitives, inactive ones included.
    pub(crate) primitive_count: u32,
    /// The most nodes with several children on a path from the root: each takes a stack entry.
    pub(crate) stack_need: u32,
    /// Whether the offline builder made it, so that a triangle may lie in several leaves.
    pub(crate) offline: bool,
    pub(crate) updatable: bool,
    /// An updatable tree of triangles has a row for each three of its leaves. That of the record at
    /// row r of the leaves is row r / 3, and holds the vertex numbers of its four corners.
    pub(crate) source_rows: u32,
    pub(crate) transforms: Transforms,
}

/// The transform of each geometry of an updatable tree that has one. A refit that gives none keeps it.
pub(crate) type Transforms = BTreeMap<u32, Affine3A>;

/// Where the parts of a BLAS start, and all else about it that its rows do not tell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parts {
    pub leaves: u32,
    pub sources: u32,
    pub user_data: u32,
    pub geometry_count: u32,
    pub primitive_count: u32,
    pub offline: bool,
    pub updatable: bool,
}

impl Parts {
    pub fn end(&self) -> u32 {
        self.user_data + self.geometry_count.div_ceil(4)
    }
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

    /// Whether it can be refitted.
    pub fn is_updatable(&self) -> bool {
        self.updatable
    }

    pub(crate) fn parts(&self) -> Parts {
        let Self { geometry_count, primitive_count, offline, updatable, .. } = *self;
        let user_data = self.rows.len() as u32 - geometry_count.div_ceil(4);
        let (leaves, sources) = (self.node_count * Node::ROWS, user_data - self.source_rows);
        Parts { leaves, sources, user_data, geometry_count, primitive_count, offline, updatable }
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
