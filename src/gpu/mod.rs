//! The scene on a wgpu device, and tracing it in batches.

mod batch;
#[cfg(not(target_family = "wasm"))]
pub mod blocking;
mod buffers;
mod error;
#[cfg(not(target_family = "wasm"))]
mod film;
mod hardware;
mod ledger;
mod mirror;
pub(crate) mod needs;
mod readback;
mod recovery;
mod snapshot;
mod staging;
mod update;

pub use batch::{Batch, BatchConfig, BatchHooks, BatchTracer};
pub(crate) use buffers::{STORAGE, buffer, filled, largest_binding};
pub use buffers::{storage_buffer, uniform_buffer};
pub use error::TraceError;
pub(crate) use ledger::Ledger;
pub(crate) use mirror::Mirror;
pub use mirror::{BindingsVersion, Prepared};
pub use needs::DeviceWork;
pub use readback::Readback;
pub use snapshot::Snapshot;
pub(crate) use staging::Staging;
#[cfg(test)]
pub(crate) use update::GROUPS_ACROSS;
pub(crate) use update::Pending;
pub use update::{GpuTriangles, GpuVertices, UPDATE_WGSL};
