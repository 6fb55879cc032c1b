//! Inline ray tracing for every wgpu application.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod archive;
mod build;
pub mod cpu;
#[cfg(feature = "gpu")]
mod gpu;
mod scene;
#[cfg(feature = "gpu")]
mod shader;
mod atomic_file;
pub mod format;
mod geometry;
#[cfg(feature = "import")]
pub mod import;
pub mod limits;
pub mod model;

pub use build::{BinaryNode, BuildError, BuildOptions, Builder, TreeFault};
pub use atomic_file::AtomicFile;
pub use format::Blas;
pub use geometry::*;
pub use glam;
pub use archive::{Archive, ArchiveError, FileError};
#[cfg(feature = "gpu")]
pub use gpu::*;
pub use scene::{BlasHandle, InstanceFault, Scene, SceneError, TlasHandle, TlasOptions};
#[cfg(feature = "gpu")]
pub use shader::*;
#[cfg(feature = "gpu")]
pub use wgpu;
