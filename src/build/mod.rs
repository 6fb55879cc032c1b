//! The host builders.
//!
//! Triangles are paired into records; a binary tree is built over the records' boxes, improved,
//! collapsed to four-wide nodes and written. Procedural boxes and instances skip the first step.

mod alpha_texture;
pub(crate) mod bake;
mod binary_tree;
mod binning;
mod blocks;
mod bounds;
mod box_tree;
mod clip;
mod collapse;
pub(crate) mod degenerate;
mod error;
mod holes;
mod input;
mod merge;
mod options;
mod pairing;
mod patches;
mod presplit;
mod progress;
mod rebuild;
mod record;
mod refit;
mod reinsertion;
mod slices;
mod spatial;
mod stitch;
mod sweep;
mod top_down;
mod tree;
mod treelets;
mod trim;
mod write;

pub use alpha_texture::AlphaTexture;
pub use binary_tree::BinaryNode;
pub(crate) use box_tree::{BoxChild, BoxTree, nodes_over_boxes};
pub use error::{BuildError, TreeFault};
pub(crate) use holes::Holes;
pub(crate) use merge::{Member, Sources, merge};
pub use options::{BuildOptions, Builder};
pub(crate) use rebuild::Rebuild;
pub use refit::Positions;
pub(crate) use refit::{Moved, Refit};

use crate::format::TriangleRecord;
use crate::limits::{MAX_GEOMETRIES, MAX_PRIMITIVES, MAX_SCENE_BYTES};
use crate::{Blas, Boxes, Opacity, Triangles};
use bounds::Bounds;
use collapse::{Collapsed, Content, Size};
use input::{Input, Mesh};
use progress::{Cancelled, Progress};
use record::Records;
use spatial::Splitter;
use tree::{Entry, Tree};

/// The most bytes that the runtime builder spends on a triangle. One that has no neighbour to pair
/// with takes 64 of them for its record.
const BYTES_PER_TRIANGLE: u64 = 128;

/// A mesh with fewer triangles may take as many bytes as one with this many.
const FEW_TRIANGLES: usize = 256;

/// The share of the spare references that may be spent before the tree is built.
const PRESPLIT_SHARE: f32 = 0.7;

/// The progress when the binary tree is done.
const TREE_DONE: f32 = 0.85;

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
        let mut mesh = Input::new(geometries)?;
        mesh.updatable = options.allow_update;
        mesh.has_rings = options.builder == Builder::Runtime;
        let progress = Progress::new(options.progress);
        let leaves = pairing::leaves(&mesh, &progress, [0.0, paired(options.builder)])?;
        over_records(&mesh, leaves, mesh.primitive_count, options, &progress)?
            .with_holes(opacities(geometries))
    }

    /// Builds a tree over procedural boxes, each in one leaf of its own.
    pub fn build_boxes(geometries: &[Boxes], options: &BuildOptions) -> Result<Self, BuildError> {
        options.check()?;
        let mut input = Input::new(geometries)?;
        input.updatable = options.allow_update;
        let progress = Progress::new(options.progress);
        let phase = progress.phase([0.0, 0.1], input.primitive_count);
        over_boxes(&input, input.map_active(&phase, box_leaf)?, options, &progress)
    }

    /// The most that [`size_bytes`](Self::size_bytes) can be for so many triangles or boxes in so many
    /// geometries, if none has an [`Opacity`]. Usual meshes take a fifth to a quarter of it.
    pub fn max_size_bytes(primitives: usize, geometries: usize, options: &BuildOptions) -> u64 {
        let primitives = primitives.min(MAX_PRIMITIVES);
        let references = (primitives + options.spare_references(primitives)) as u64;
        // Every node but a lone root has at least two children.
        let nodes = references.max(2) - 1;
        let leaf_rows = references * u64::from(TriangleRecord::ROWS);
        let leaf_rows = leaf_rows + if options.allow_update { references } else { 0 };
        write::size_bytes(nodes, leaf_rows, geometries.min(MAX_GEOMETRIES)).min(MAX_SCENE_BYTES)
    }
}

fn opacities<'a>(geometries: &[Triangles<'a>]) -> impl Iterator<Item = Option<&'a Opacity>> {
    geometries.iter().map(|geometry| geometry.opacity)
}

/// The progress when the triangles are paired.
fn paired(builder: Builder) -> f32 {
    if builder == Builder::Offline { 0.05 } else { 0.25 }
}

/// The BLAS over `leaves`, which are the records of so many of the mesh's `triangles`.
fn over_records(
    mesh: &Mesh,
    leaves: Vec<Entry>,
    triangles: usize,
    options: &BuildOptions,
    progress: &Progress,
) -> Result<Blas, BuildError> {
    let (builder, geometries) = (options.builder, mesh.geometries);
    let write = |tree: &Collapsed| {
        let mut blas = write::blas(mesh, tree, builder, progress)?;
        blas.link_rings();
        if options.allow_update { blas.with_vertex_numbers(geometries) } else { Ok(blas) }
    };
    let mut tree = tree_over_records(mesh, leaves, options, progress)?;
    if builder == Builder::Offline {
        return write(&Collapsed::new(&tree, Content::Records));
    }

    let most_bytes = triangles.max(FEW_TRIANGLES) as u64 * BYTES_PER_TRIANGLE;
    let phase = progress.phase([TREE_DONE; 2], 0);
    let fits = |Size { nodes, leaf_rows }| {
        // Empty geometries take bytes that no choice of tree can save, so they are not counted. Once
        // the build is cancelled any tree fits, which ends the search.
        let geometries = geometries.len().min(triangles);
        write::size_bytes(nodes.into(), leaf_rows.into(), geometries) <= most_bytes
            || phase.advance(0).is_err()
    };
    if let Some(collapsed) = Collapsed::fitting(&tree, fits) {
        return write(&collapsed);
    }
    // The tree is too large however it is collapsed, since a lopsided one cannot fill its leaves. An even
    // one can.
    top_down::balance(&mut tree, &phase)?;
    write(&Collapsed::fitting(&tree, fits).unwrap_or_else(|| Collapsed::smallest(&tree)))
}

/// The binary tree over `leaves`, which it may split.
fn tree_over_records(
    records: &dyn Records,
    mut leaves: Vec<Entry>,
    options: &BuildOptions,
    progress: &Progress,
) -> Result<Tree, Cancelled> {
    let (builder, count) = (options.builder, leaves.len());
    let spare = options.spare_references(count);
    presplit::cut_wasteful(records, &mut leaves, (spare as f32 * PRESPLIT_SHARE) as usize);
    let spare = count + spare - leaves.len();
    let splitter = (spare > 0).then(|| Splitter::new(records, &leaves, spare, builder));
    tree_over(leaves, builder, Content::Records, splitter.as_ref(), progress, paired(builder))
}

fn box_leaf(id: u32, bounds: Bounds) -> Entry {
    Entry::new(bounds.padded(0.0), [id, 0])
}

/// The BLAS over `leaves`, which are some of the input's boxes.
fn over_boxes<'a>(
    input: &Input<'a, Boxes<'a>>,
    leaves: Vec<Entry>,
    options: &BuildOptions,
    progress: &Progress,
) -> Result<Blas, BuildError> {
    let tree = tree_over(leaves, options.builder, Content::Items, None, progress, 0.1)?;
    let mut blas =
        write::blas(input, &Collapsed::new(&tree, Content::Items), options.builder, progress)?;
    if options.allow_update {
        blas.parts.updatable = true;
        blas.refit_boxes(input.geometries)?;
    }
    Ok(blas)
}

/// The binary tree over `leaves`. It reports the progress from `start` to [`TREE_DONE`].
fn tree_over(
    leaves: Vec<Entry>,
    builder: Builder,
    content: Content,
    splitter: Option<&Splitter>,
    progress: &Progress,
    start: f32,
) -> Result<Tree, Cancelled> {
    // The progress after dividing and after reinserting, and the share of nodes in each round.
    let (divided, reinserted, rounds): (_, _, &[f32]) = match builder {
        Builder::Runtime => (0.75, TREE_DONE, &[0.03; 3]),
        Builder::Offline => (0.5, 0.65, &[0.05, 0.05, 0.05, 0.5]),
    };
    let mut tree = top_down::build(leaves, splitter, progress, [start, divided])?;
    // So few leaves fit in one node, however they are arranged.
    if tree.first_inner > 4 {
        reinsertion::improve(&mut tree, rounds, progress, [divided, reinserted])?;
        if builder == Builder::Offline {
            treelets::improve(&mut tree, content, progress, [reinserted, TREE_DONE])?;
        }
    }
    Ok(tree)
}
