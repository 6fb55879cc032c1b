//! Closest points, the inside test and overlaps.

mod cases;
mod probe;
mod properties;
