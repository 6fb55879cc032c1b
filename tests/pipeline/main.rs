//! TraceRay and DispatchRays. Tests that start with a rule's id follow DXR's rules of that name.

#![cfg(feature = "gpu")]

mod compile_time;
mod dispatch;
mod driver;
mod errors;
mod recursion;
mod rig;
mod shaders;
mod tables;
