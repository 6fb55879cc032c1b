//! The host builders.
//!
//! Triangles are paired into records; a binary tree is built over the records' boxes, collapsed to
//! four-wide nodes and written. Procedural boxes and instances skip the first step.

mod binning;
mod bounds;
mod box_tree;
mod collapse;
mod degenerate;
mod error;
mod input;
mod morton;
mod options;
mod pairing;
mod progress;
mod record;
mod sweep;
mod top_down;
mod tree;
mod write;

pub(crate) use box_tree::{BoxChild, BoxTree, nodes_over_boxes};
pub use error::BuildError;
pub use options::{BuildOptions, Builder};

use crate::format::TriangleRecord;
use crate::limits::{MAX_GEOMETRIES, MAX_PRIMITIVES, MAX_SCENE_BYTES};
use crate::{Blas, Boxes, Triangles};
use collapse::{Collapsed, Content};
use input::Input;
use progress::Progress;
use tree::Entry;

impl Blas {
    /// Builds a tree over triangles, on rayon's current thread pool. The bytes are the same on any
    /// number of threads.
    ///
    /// ```
    /// use xrq::{Blas, BuildOptions, Triangles};
    ///
    /// let positions = [[0.0f32, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.0]];
    /// let quad = Triangles::indexed(&positions, &[0u16, 1, 2, 2, 1, 3]).opaque();
    /// let blas = Blas::build(&[quad], &BuildOptions::default())?;
    /// assert_eq!(blas.primitive_count(), 2);
    /// # Ok::<(), xrq::BuildError>(())
    /// ```
    pub fn build(geometries: &[Triangles], options: &BuildOptions) -> Result<Self, BuildError> {
        options.check()?;
        let mesh = Input::new(geometries)?;
        let progress = Progress::new(options.progress);
        let leaves = pairing::leaves(&mesh, &progress, [0.0, 0.3])?;
        let tree = top_down::build(leaves, &progress, [0.3, 0.8])?;
        let tree = Collapsed::new(&tree, Content::Records, 1.0);
        write::blas(&mesh, &tree, options.builder, &progress, 0.8)
    }

    /// Builds a tree over procedural boxes, each in one leaf of its own.
    pub fn build_boxes(geometries: &[Boxes], options: &BuildOptions) -> Result<Self, BuildError> {
        options.check()?;
        let input = Input::new(geometries)?;
        let progress = Progress::new(options.progress);
        let stage = progress.stage([0.0, 0.1], input.primitive_count);
        let leaves =
            input.map_active(&stage, |id, bounds| Entry::new(bounds.padded(0.0), [id, 0]))?;
        let tree = top_down::build(leaves, &progress, [0.1, 0.8])?;
        let tree = Collapsed::new(&tree, Content::Items, 1.0);
        write::blas(&input, &tree, options.builder, &progress, 0.8)
    }

    /// A bound on [`size_bytes`](Self::size_bytes) for any input, triangles or boxes, of at most
    /// these counts. Usual meshes take about a third of it.
    pub fn max_size_bytes(primitives: usize, geometries: usize, options: &BuildOptions) -> u64 {
        let primitives = primitives.min(MAX_PRIMITIVES);
        let references = (primitives + options.spare_references(primitives)) as u64;
        // Every node but a lone root has at least two children.
        let nodes = references.max(2) - 1;
        let leaf_rows = references * u64::from(TriangleRecord::rows(true));
        write::size_bytes(nodes, leaf_rows, geometries.min(MAX_GEOMETRIES)).min(MAX_SCENE_BYTES)
    }
}
