//! All that needs wgpu.
//!
//! `layer` is compiled once for each supported version, as a module of `wgpu_30` and of `wgpu_31`.
//! Those two files name the crate and cover what differs. Every file of `layer` takes `wgpu` from its
//! parent, and the layer's other types too: the names at the crate's root are the newest version's.

pub(crate) mod device;
mod error;
mod prepared;
#[cfg(feature = "wgpu-30")]
pub(crate) mod wgpu_30;
#[cfg(feature = "wgpu-31")]
pub(crate) mod wgpu_31;

pub use device::{AnyDevice, AnyShaderStages};
pub use error::TraceError;
pub use prepared::{BindingsVersion, LostTree, Prepared};
