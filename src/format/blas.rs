//! A built bottom-level structure.

use std::collections::BTreeMap;

use glam::Affine3A;

use super::{Node, ROW_BYTES, Reader, Row, RowIndex};
use crate::Aabb;

/// A tree over triangles or procedural boxes, ready to add to any scene.
///
/// It keeps no reference to its input, and its bytes mean the same at any address.
#[derive(Clone, PartialEq)]
pub struct Blas {
    /// The nodes, root first and each after its parent; then the leaves; then the vertex numbers; then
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
    /// The rows of vertex numbers, which only an updatable tree of triangles has. A record takes at
    /// least three rows, so one row for every three of the leaves is enough: see [`Parts::numbers_row`].
    pub(crate) number_rows: u32,
    pub(crate) transforms: Transforms,
}

/// The transform of each geometry of an updatable tree that has one. A refit that gives none keeps it.
pub(crate) type Transforms = BTreeMap<u32, Affine3A>;

/// How many rows after its root each part of a BLAS starts, and all else that its rows do not tell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parts {
    pub leaves: u32,
    pub vertex_numbers: u32,
    pub user_data: u32,
    pub geometry_count: u32,
    pub primitive_count: u32,
    pub offline: bool,
    pub updatable: bool,
}

impl Parts {
    /// Where the vertex numbers of the four corners of the record at `record` are.
    pub fn numbers_row(&self, record: RowIndex) -> RowIndex {
        RowIndex(self.vertex_numbers + (record.0 - self.leaves) / 3)
    }

    pub fn end(&self) -> u32 {
        self.user_data + self.geometry_count.div_ceil(4)
    }
}

impl Blas {
    /// A box around every active primitive, slightly enlarged.
    pub fn bounds(&self) -> Aabb {
        self.reader().node(RowIndex::ZERO).bounds()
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

    /// A reader of those bytes. The root is [`Link::BLAS_ROOT`](super::Link::BLAS_ROOT).
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(&self.rows)
    }

    /// Whether it can be refitted.
    pub fn is_updatable(&self) -> bool {
        self.updatable
    }

    pub(crate) fn parts(&self) -> Parts {
        let Self { geometry_count, primitive_count, offline, updatable, .. } = *self;
        let user_data = self.rows.len() as u32 - geometry_count.div_ceil(4);
        let (leaves, vertex_numbers) = (self.node_count * Node::ROWS, user_data - self.number_rows);
        Parts {
            leaves,
            vertex_numbers,
            user_data,
            geometry_count,
            primitive_count,
            offline,
            updatable,
        }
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
