//! Inline ray tracing for every wgpu application.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod build;
pub mod format;
mod geometry;
pub mod limits;
pub mod model;

pub use build::{BuildError, BuildOptions, Builder};
pub use format::Blas;
pub use geometry::*;
pub use glam;
