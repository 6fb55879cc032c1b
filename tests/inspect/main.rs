//! The inspector: captures and their replay, findings, the command line and the viewer.

#![cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]

mod capture;
#[cfg(feature = "cli")]
mod cli;
mod findings;
#[allow(dead_code, unused_imports, unused_macros, reason = "the product's tests use the rest")]
#[path = "../product/rig.rs"]
mod rig;
#[cfg(all(feature = "window", target_os = "linux"))]
#[path = "../common/screen.rs"]
mod screen;
#[cfg(feature = "cli")]
#[path = "../common/skip.rs"]
mod skip;
#[cfg(all(feature = "window", target_os = "linux"))]
mod window;
