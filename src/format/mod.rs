//! Nodes, leaves and instances as they are stored.
//!
//! Everything is made of 16-byte rows, which WGSL reads as `array<vec4<u32>>`. This module owns
//! the sizes, offsets and bit values; `shaders/layout.wgsl` is generated from it. [`Reader`] is the one way
//! to read them on the host, and `shaders/format/read.wgsl` in a query.

mod blas;
mod compact;
mod decode;
mod directory;
mod ids;
mod instance;
mod leaf;
mod link;
mod merged;
mod node;
mod notes;
mod opacity;
mod parts;
mod reader;
mod rings;
mod row;
mod survey;
mod validate;
mod validate_blas;

pub use blas::Blas;
pub(crate) use blas::{Images, Transforms, moved_images};
pub use decode::{Primitive, Shape};
pub(crate) use directory::Directory;
pub use ids::{Ids, Original};
pub use instance::{InstanceRecord, TlasHeader};
pub(crate) use leaf::{Axis, Corners};
pub use leaf::{PrimitiveInfo, StoredTriangle, TriangleRecord};
pub use link::{Kind, Link};
pub use merged::MergedTree;
pub use node::Node;
pub(crate) use node::Side;
pub use notes::Notes;
pub(crate) use opacity::{MaskHeader, MaskedCorners, Micromap};
pub(crate) use parts::Parts;
pub use reader::{Reader, Slot};
pub(crate) use row::RowSpan;
pub use row::{ROW_BYTES, Row, RowIndex};
pub use validate::TreeError;
pub(crate) use validate::{Validator, require};

/// The version of the layout, in buffers, shaders and files alike.
pub const VERSION: u32 = 2;
