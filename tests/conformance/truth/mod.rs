//! The right answers. Nothing here calls the product.

pub mod alpha;
pub mod compare;
pub mod distance;
pub mod getters;
pub mod polygon;
pub mod reference;
pub mod world;
