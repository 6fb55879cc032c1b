//! The scene on a wgpu device, and tracing it in batches.

mod batch;
#[cfg(not(target_family = "wasm"))]
pub mod blocking;
mod mirror;

pub use batch::{Batch, BatchConfig, BatchHooks, BatchTracer, TraceError, uniform_buffer};
pub(crate) use mirror::{Mirror, largest_binding};
pub use mirror::Prepared;
