//! The whole job in two calls: open a scene file or take arrays, and answer arrays of rays or of points.
//!
//! ```
//! use xrq::batch::Raycaster;
//! use xrq::{Hit, TraceOptions};
//!
//! let corners = [[500_000.0, 0.0, 2.0], [500_004.0, 0.0, 2.0], [500_000.0, 4.0, 2.0]];
//! let mut roof = Raycaster::from_mesh(&corners, &[[0, 1, 2]])?;
//! // Each ray is an origin and a direction.
//! let rays = [[500_001.0, 1.0, 0.0, 0.0, 0.0, 1.0], [499_999.999, 1.0, 0.0, 0.0, 0.0, 1.0]];
//! let mut hits = [Hit::MISS; 2];
//! roof.trace(&rays, &TraceOptions::default(), &mut hits)?;
//! assert_eq!(hits.map(|hit| hit.t), [2.0, f32::INFINITY]);
//! # Ok::<(), xrq::batch::RaycastError>(())
//! ```

mod contents;
#[cfg_attr(
    any(not(any(feature = "wgpu-30", feature = "wgpu-31")), target_family = "wasm"),
    path = "no_device.rs"
)]
mod device;
mod error;
mod fault;
mod job;
mod locate;
mod measure;
mod moving;
mod options;
mod output;
#[cfg(all(any(feature = "wgpu-30", feature = "wgpu-31"), not(target_family = "wasm")))]
mod packing;
mod patterns;
#[cfg(all(any(feature = "wgpu-30", feature = "wgpu-31"), not(target_family = "wasm")))]
mod point_packing;
mod points;
mod raycaster;
mod rays;
mod site;
mod trace;
#[cfg(all(any(feature = "wgpu-30", feature = "wgpu-31"), not(target_family = "wasm")))]
mod unpacking;

pub use contents::Contents;
pub use error::{RaycastError, Warning};
pub use fault::RayFault;
pub use job::ProgressFn;
pub use measure::PointArrays;
pub use options::{Engine, RaycasterOptions, TreeBuilder};
pub use output::{HitArrays, HitLists};
pub use points::Points;
pub use raycaster::Raycaster;
pub use rays::{Rays, WorldRay};
