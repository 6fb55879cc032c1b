//! Nodes, leaves and instances as they are stored.
//!
//! Everything is made of 16-byte rows, which WGSL reads as `array<vec4<u32>>`. This module owns
//! the sizes, offsets and bit values; `shaders/layout.wgsl` is generated from it.

mod blas;
mod compact;
mod decode;
mod instance;
mod leaf;
mod link;
mod node;
mod survey;
mod validate;

pub use blas::Blas;
pub(crate) use blas::{Parts, Transforms};
pub use decode::{Primitive, Shape};
pub use instance::{InstanceRecord, TlasHeader};
pub use leaf::{PrimitiveInfo, StoredTriangle, TriangleRecord};
pub use link::{Kind, Link};
pub use node::Node;
pub use validate::TreeError;

/// The unit of storage and of addresses.
pub type Row = [u32; 4];

/// The size of a [`Row`].
pub const ROW_BYTES: usize = size_of::<Row>();

/// The version of the layout, in buffers, shaders and files alike.
pub const VERSION: u32 = 1;
