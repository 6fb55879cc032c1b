//! Rays from, and hits to, numpy's `.npy` files, in memory that does not grow with their number.
//!
//! `npyz` reads and writes the headers. The data moves in bulk.

mod fortran;
mod hits;
mod rays;

pub use hits::HitWriter;
pub use rays::RayReader;
