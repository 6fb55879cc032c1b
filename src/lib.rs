//! Inline ray tracing for every wgpu application.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod format;
mod geometry;
pub mod limits;
pub mod model;

pub use format::Blas;
pub use geometry::*;
pub use glam;
