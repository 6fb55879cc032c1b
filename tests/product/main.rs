//! The product as its users meet it: scenes, batches, shaders, saved files and the program.

#![cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]

mod archive;
mod backends;
mod batch;
mod browser;
mod chromium;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod cli_files;
mod compose;
mod deforming;
mod device;
mod effects;
#[cfg(all(feature = "eframe", target_os = "linux"))]
mod eframe;
mod encoders;
mod engines;
mod hard_cases;
mod large;
mod limits;
mod live;
mod loop_limit;
mod memory;
mod merging;
mod misuse;
mod moving;
mod opacity;
mod point_arrays;
mod ray_arrays;
mod raycaster;
mod recovery;
mod released;
mod rig;
mod scene;
#[cfg(all(feature = "eframe", target_os = "linux"))]
#[path = "../common/screen.rs"]
mod screen;
mod shaders;
mod shading;
#[path = "../common/skip.rs"]
mod skip;
mod steps;
mod streaming;
#[path = "../common/studio.rs"]
mod studio;
mod timestamps;
mod upload;
#[cfg(feature = "cli")]
mod web;
