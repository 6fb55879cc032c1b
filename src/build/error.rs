//! Why a build can fail.

use super::BinaryNode;
use crate::limits::{
    MAX_COORDINATE, MAX_GEOMETRIES, MAX_IMAGE_SIDE, MAX_PRIMITIVES, MAX_SCENE_BYTES,
};

/// Why a [`Blas`](crate::Blas) could not be built. Of several faults of a kind, the first in the
/// input's order is named.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// An index names a vertex that the geometry does not have.
    #[error("geometry {geometry}, triangle {triangle}: index {index} is past the {count} vertices")]
    IndexOutOfRange {
        /// The geometry's position in the input.
        geometry: usize,
        /// The triangle's position in its geometry.
        triangle: usize,
        /// The index.
        index: usize,
        /// How many vertices there are.
        count: usize,
    },
    /// A buffer ends before its last vertex or box does.
    #[error(
        "geometry {geometry}: its offset, stride and count need {needed_bytes} bytes, but the \
         buffer has {size_bytes}"
    )]
    BufferTooShort {
        /// The geometry's position in the input.
        geometry: usize,
        /// Where the last vertex or box ends.
        needed_bytes: u128,
        /// The length of the buffer.
        size_bytes: usize,
    },
    /// The indices, or the vertices of an unindexed geometry, do not come in threes.
    #[error("geometry {geometry}: {count} corners do not make whole triangles of three each")]
    IncompleteTriangle {
        /// The geometry's position in the input.
        geometry: usize,
        /// How many indices there are, or vertices if there are no indices.
        count: usize,
    },
    /// A finite coordinate, after the geometry's transform, lies beyond [`MAX_COORDINATE`].
    #[error(
        "geometry {geometry}, primitive {primitive}: coordinate {value:e} is beyond the limit of \
         {MAX_COORDINATE:e} either way"
    )]
    CoordinateOutOfRange {
        /// The geometry's position in the input.
        geometry: usize,
        /// The triangle's or box's position in its geometry.
        primitive: usize,
        /// The coordinate.
        value: f32,
    },
    /// There are more than [`MAX_PRIMITIVES`] triangles or boxes.
    #[error("{count} primitives are more than the {MAX_PRIMITIVES} that one BLAS can hold")]
    TooManyPrimitives {
        /// How many there are in all geometries.
        count: usize,
    },
    /// There are more than [`MAX_GEOMETRIES`] geometries.
    #[error("{count} geometries are more than the {MAX_GEOMETRIES} that one BLAS can hold")]
    TooManyGeometries {
        /// How many there are.
        count: usize,
    },
    /// The tree to refit was not built with [`allow_update`](crate::BuildOptions::allow_update).
    #[error("the BLAS was not built with `allow_update`, so it cannot be refitted")]
    NotUpdatable,
    /// An update has another number of geometries than the build had.
    #[error("{given} geometries were given, and the BLAS was built with {built}")]
    GeometryCount {
        /// How many the update has.
        given: usize,
        /// How many the build had.
        built: usize,
    },
    /// A refit gives triangles to a tree of boxes, or the reverse.
    #[error("a BLAS of triangles takes `refit`, and one of boxes `refit_boxes`")]
    OtherKind,
    /// A refit has fewer boxes than the build had.
    #[error("geometry {geometry}: the BLAS holds box {index}, and {count} boxes were given")]
    BoxMissing {
        /// The geometry's position in the input.
        geometry: usize,
        /// The box's position in its geometry.
        index: usize,
        /// How many boxes there are.
        count: usize,
    },
    /// The result would be larger than [`MAX_SCENE_BYTES`].
    #[error("the BLAS would take {size_bytes} bytes, but a scene holds at most {MAX_SCENE_BYTES}")]
    TooLarge {
        /// What it would take.
        size_bytes: u64,
    },
    /// [`BuildOptions::split_budget`](crate::BuildOptions::split_budget) is negative or not finite.
    #[error("the split budget is {value}, but must be finite and not negative")]
    InvalidSplitBudget {
        /// The budget.
        value: f32,
    },
    /// A node given to [`Blas::from_binary_tree`](crate::Blas::from_binary_tree) is at fault.
    #[error("node {node} of the binary tree {fault}")]
    InvalidTree {
        /// The node's position in the input.
        node: usize,
        /// What is wrong with it.
        fault: TreeFault,
    },
    /// Rays could miss a triangle in a tree given to
    /// [`Blas::from_binary_tree`](crate::Blas::from_binary_tree).
    #[error(
        "geometry {geometry}, triangle {triangle}: the leaves that refer to it do not cover it"
    )]
    TriangleNotCovered {
        /// The geometry's position in the input.
        geometry: usize,
        /// The triangle's position in its geometry.
        triangle: usize,
    },
    /// An [`AlphaImage`](crate::AlphaImage) cannot be used.
    #[error(
        "an image of {width} by {height} has {texels} texels: it needs as many as its size says, and \
         sides from 1 to {MAX_IMAGE_SIDE}"
    )]
    InvalidImage {
        /// Its stated width.
        width: u32,
        /// Its stated height.
        height: u32,
        /// How many texels it has.
        texels: usize,
    },
    /// An [`AlphaMask`](crate::AlphaMask) has a cutoff of NaN.
    #[error("the alpha mask's cutoff is not a number")]
    MaskCutoff,
    /// An [`AlphaMask`](crate::AlphaMask) lacks an image or a vertex that it needs.
    #[error("the alpha mask needs {item} {index}, and there are {count}")]
    MaskLacks {
        /// "image" or "vertex".
        item: &'static str,
        /// Which one.
        index: usize,
        /// How many there are.
        count: usize,
    },
    /// A geometry's [`Opacity`](crate::Opacity) was baked for other triangles.
    #[error("geometry {geometry} has {triangles} triangles, and its opacity was baked for {baked}")]
    OpacityCount {
        /// The geometry's position in the input.
        geometry: usize,
        /// How many triangles it has.
        triangles: usize,
        /// How many the opacity has.
        baked: usize,
    },
    /// The progress callback asked to stop.
    #[error("the build was cancelled")]
    Cancelled,
}

/// What is wrong with a [`BinaryNode`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TreeFault {
    /// It is named as a child, but lies past the nodes.
    #[error("does not exist")]
    Missing,
    /// It is its own ancestor, or has two parents.
    #[error("is reached twice")]
    ReachedTwice,
    /// It lies more than [`BinaryNode::MAX_DEPTH`] levels below the root.
    #[error("lies more than {} levels deep", BinaryNode::MAX_DEPTH)]
    TooDeep,
    /// Its range is reversed, ends past the list of references, or overlaps another leaf's.
    #[error("has a range of references that is not its own")]
    BadRange,
    /// It refers to this triangle, which the geometries do not have.
    #[error("refers to triangle {0}, which does not exist")]
    UnknownTriangle(u32),
    /// Its box has a NaN.
    #[error("has a NaN in its box")]
    NanBounds,
}
