//! Inline ray tracing for every wgpu application, on any GPU, with no ray tracing hardware.
//!
//! Build a [`Blas`] for each mesh, place them in a [`Scene`] as [`Instance`]s, and call
//! `Scene::prepare` in your frame. `compose` appends to your WGSL the header that traces them. The
//! README has a complete program, and `docs/wgsl.md` describes the shader's side.
//!
//! | Feature | Adds |
//! |---|---|
//! | `gpu` (default) | Everything that needs wgpu. Without it: the builders, scenes, files and [`cpu`] |
//! | `import` | glTF, OBJ, STL, PLY and `.npy` |
//! | `hardware` | Tracing on ray tracing hardware where there is some, through wgpu's ray query |
//! | `cli` | The `xrq` program |
//! | `window` | Its viewer, `xrq inspect --window` |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod archive;
#[cfg(not(target_family = "wasm"))]
mod atomic_file;
mod build;
pub mod cpu;
#[cfg(all(feature = "gpu", not(target_family = "wasm")))]
pub mod doctor;
pub mod format;
mod geometry;
#[cfg(feature = "gpu")]
mod gpu;
#[cfg(feature = "import")]
pub mod import;
pub mod inspect;
pub mod limits;
pub mod model;
#[cfg(feature = "gpu")]
mod pipeline;
mod scene;
#[cfg(feature = "gpu")]
mod shader;

pub use archive::{Archive, ArchiveError, FileError};
#[cfg(not(target_family = "wasm"))]
pub use atomic_file::AtomicFile;
pub use build::{BinaryNode, BuildError, BuildOptions, Builder, Positions, TreeFault};
pub use format::Blas;
pub use geometry::*;
pub use glam;
#[cfg(feature = "gpu")]
pub use gpu::*;
#[cfg(feature = "gpu")]
pub use pipeline::*;
pub use scene::{
    BlasHandle, GpuInstance, InstanceFault, Scene, SceneError, TlasHandle, TlasOptions, TlasUpdate,
};
#[cfg(feature = "gpu")]
pub use shader::*;
#[cfg(feature = "gpu")]
pub use wgpu;

#[cfg(all(doctest, feature = "gpu"))]
#[doc = include_str!("../README.md")]
struct Readme;
