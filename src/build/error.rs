//! Why a build can fail.

use crate::limits::{MAX_COORDINATE, MAX_GEOMETRIES, MAX_PRIMITIVES, MAX_SCENE_BYTES};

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
    /// The progress callback asked to stop.
    #[error("the build was cancelled")]
    Cancelled,
}
