//! A built bottom-level structure.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::Affine3A;

use super::{Parts, ROW_BYTES, Reader, Row, RowIndex};
use crate::{Aabb, AlphaImage};

/// A tree over triangles or procedural boxes, ready to add to any scene.
///
/// It keeps no reference to its input, but it shares the images of its alpha masks.
#[derive(Clone, PartialEq)]
pub struct Blas {
    /// Its links count from its own first row.
    pub(crate) rows: Vec<Row>,
    pub(crate) parts: Parts,
    /// The most nodes with several children on a path from the root: each takes a stack entry.
    pub(crate) stack_need: u32,
    pub(crate) transforms: Transforms,
    pub(crate) images: Images,
}

/// The transform of each geometry of an updatable tree that has one. A refit that gives none keeps it.
pub(crate) type Transforms = BTreeMap<u32, Affine3A>;

/// The image of each alpha mask of a BLAS, by how many rows after the root its header lies.
pub(crate) type Images = BTreeMap<u32, Arc<AlphaImage>>;

/// `images` once their masks have moved on by `rows`, which wraps.
pub(crate) fn moved_images(images: &Images, rows: u32) -> Images {
    images.iter().map(|(row, image)| (row.wrapping_add(rows), image.clone())).collect()
}

impl Blas {
    /// A tree with no transforms and no images.
    pub(crate) fn new(rows: Vec<Row>, parts: Parts, stack_need: u32) -> Self {
        Self { rows, parts, stack_need, transforms: Transforms::new(), images: Images::new() }
    }

    /// A box around every active primitive, slightly enlarged.
    pub fn bounds(&self) -> Aabb {
        self.reader().node(RowIndex::ZERO).bounds()
    }

    /// The bytes that it takes in a scene, without its images, and before rounding up to a multiple of 128.
    pub fn size_bytes(&self) -> u64 {
        (self.rows.len() * ROW_BYTES) as u64
    }

    /// How many triangles or boxes it was built from, inactive ones included.
    pub fn primitive_count(&self) -> u32 {
        self.parts.primitive_count
    }

    /// Whether it may offer a triangle twice, as a tree from the offline builder may.
    pub fn is_offline(&self) -> bool {
        self.parts.offline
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
        self.parts.updatable
    }
}

impl std::fmt::Debug for Blas {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Blas")
            .field("primitives", &self.parts.primitive_count)
            .field("bytes", &self.size_bytes())
            .finish_non_exhaustive()
    }
}
