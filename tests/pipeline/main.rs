//! TraceRay and DispatchRays. Tests that start with a rule's id follow DXR's rules of that name.

#![cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]

mod compile_time;
mod dispatch;
// wgpu 30 has no ray tracing pipelines.
#[cfg(feature = "wgpu-31")]
mod driver;
mod errors;
mod recursion;
mod rig;
mod shaders;
#[cfg(feature = "wgpu-31")]
#[path = "../common/skip.rs"]
mod skip;
mod tables;
