//! The importers, tried on generated files and on Debian's assimp-testmodels.

#![cfg(feature = "import")]

mod allocations;
mod as_viewed;
mod assimp;
mod compressed;
mod files;
mod gltf;
mod gltf_file;
mod gltf_mask;
mod gltf_refusals;
mod npy;
mod obj;
mod ply;
#[path = "../common/samples.rs"]
mod samples;
#[path = "../common/skip.rs"]
mod skip;
mod stl;
mod survey;
mod tables;
