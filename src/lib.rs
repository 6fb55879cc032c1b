//! Inline ray tracing for every wgpu application.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod atomic_file;
pub mod format;
mod geometry;
#[cfg(feature = "import")]
pub mod import;
pub mod limits;
pub mod model;

pub use atomic_file::AtomicFile;
pub use format::Blas;
pub use geometry::*;
pub use glam;
