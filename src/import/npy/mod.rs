//! Rays from, and hits to, numpy's `.npy` files, in memory that does not grow with their number.
//!
//! `npyz` reads and writes the headers. The data moves in bulk.

mod fortran;
#[cfg(not(target_family = "wasm"))]
mod hits;
mod rays;

#[cfg(not(target_family = "wasm"))]
pub use hits::HitWriter;
pub use rays::RayReader;
