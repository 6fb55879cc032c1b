//! The product as its users meet it: scenes, batches, shaders, saved files and the program.

#![cfg(feature = "gpu")]

mod archive;
mod backends;
mod batch;
mod browser;
mod chromium;
#[cfg(feature = "cli")]
mod cli;
mod compose;
mod device;
mod encoders;
mod hard_cases;
mod large;
mod limits;
mod loop_limit;
mod memory;
mod misuse;
mod moving;
mod recovery;
mod rig;
mod scene;
mod shaders;
mod steps;
mod upload;
#[cfg(feature = "cli")]
mod web;
