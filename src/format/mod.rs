//! Nodes, leaves and instances as they are stored.
//!
//! Everything is made of 16-byte rows, which WGSL reads as `array<vec4<u32>>`. This module owns
//! the sizes, offsets and bit values; `shaders/layout.wgsl` is generated from it. [`Reader`] is the one way
//! to read them on the host, and `shaders/format/read.wgsl` in a query.

mod blas;
mod compact;
mod decode;
mod instance;
mod leaf;
mod link;
mod node;
mod notes;
mod reader;
mod row;
mod survey;
mod validate;

pub use blas::Blas;
pub(crate) use blas::{Parts, Transforms};
pub use decode::{Primitive, Shape};
pub use instance::{InstanceRecord, TlasHeader};
pub use leaf::{PrimitiveInfo, StoredTriangle, TriangleRecord};
pub use link::{Kind, Link};
pub use node::Node;
pub use notes::Notes;
pub use reader::{Reader, Slot};
pub(crate) use row::RowSpan;
pub use row::{ROW_BYTES, Row, RowIndex};
pub use validate::TreeError;
pub(crate) use validate::{Validator, require};

/// The version of the layout, in buffers, shaders and files alike.
pub const VERSION: u32 = 1;
