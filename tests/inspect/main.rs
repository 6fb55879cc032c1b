//! The inspector: captures and their replay, findings, the command line and the viewer.

#![cfg(feature = "gpu")]

mod capture;
#[cfg(feature = "cli")]
mod cli;
mod findings;
#[allow(dead_code, unused_imports, unused_macros, reason = "the product's tests use the rest")]
#[path = "../product/rig.rs"]
mod rig;
#[cfg(all(feature = "window", target_os = "linux"))]
mod window;
