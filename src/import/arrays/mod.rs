//! Arrays of numbers in files, and the rays and hits that they hold.

mod array;
#[cfg(not(target_family = "wasm"))]
mod closest;
mod columns;
mod csv;
mod fortran;
#[cfg(not(target_family = "wasm"))]
mod hits;
mod layout;
mod npy;
mod npz;
mod points;
mod rays;
#[cfg(not(target_family = "wasm"))]
mod table;

#[cfg(not(target_family = "wasm"))]
pub use closest::{ClosestRecord, ClosestWriter};
#[cfg(not(target_family = "wasm"))]
pub use hits::HitWriter;
pub use points::PointReader;
pub use rays::RayReader;
