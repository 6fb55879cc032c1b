//! The scene on a device, and the kernels that xrq runs there, for one version of wgpu.

mod batch;
mod batch_kernel;
mod binding;
#[cfg(not(target_family = "wasm"))]
pub mod blocking;
pub(crate) mod buffers;
#[cfg(not(target_family = "wasm"))]
#[allow(dead_code, reason = "`batch` uses only the newest version's")]
pub(crate) mod conveyor;
mod device;
#[cfg(feature = "hardware")]
mod hardware;
#[cfg(not(feature = "hardware"))]
#[path = "hardware/absent.rs"]
mod hardware;
#[cfg(not(target_family = "wasm"))]
#[allow(dead_code, reason = "`batch` uses only the newest version's")]
pub(crate) mod kept;
mod ledger;
mod lift;
mod meshes;
mod mirror;
mod needs;
mod pipeline;
mod prepare;
mod readback;
mod recovery;
mod scatter;
mod scene;
#[cfg(not(target_family = "wasm"))]
mod slices;
mod snapshot;
mod staging;
mod stamps;
mod update;

pub use batch::{Batch, BatchTracer};
pub use buffers::{storage_buffer, uniform_buffer};
pub use meshes::GpuMeshes;
pub use needs::DeviceWork;
pub use pipeline::RayPipeline;
pub use readback::Readback;
pub use scene::Scene;
pub use snapshot::Snapshot;
use stamps::Stamps;
pub use update::{GpuTriangles, GpuVertices};

use super::is_same_device;
pub(crate) use super::texture_descriptor;
pub use super::wgpu;
#[cfg(feature = "hardware")]
use super::{DRIVER_INSTANCE_FLAGS, driver_instance};
