//! The product as its users meet it: scenes, batches, shaders, saved files and the program.

#![cfg(feature = "gpu")]

mod archive;
mod batch;
mod browser;
mod chromium;
#[cfg(feature = "cli")]
mod cli;
mod compose;
mod device;
mod hard_cases;
mod large;
mod loop_limit;
mod moving;
mod recovery;
mod rig;
mod scene;
mod steps;
mod upload;
#[cfg(feature = "cli")]
mod web;
