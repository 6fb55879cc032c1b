//! What callers hand in: triangles, boxes, instances, flags and rays.

mod aabb;
mod boxes;
mod flags;
mod instance;
mod opacity;
mod point;
mod ray;
mod transform;
mod triangles;
mod vertex;
mod vertex_format;

pub use aabb::Aabb;
pub use boxes::Boxes;
pub use flags::{GeometryFlags, InstanceFlags, RayFlags};
pub use instance::Instance;
pub use opacity::{AlphaImage, AlphaMask, Coverage, Opacity, Wrap};
pub(crate) use point::VOTING_DIRECTION;
pub use point::{ClosestPoint, PointOptions, Region};
pub use ray::{Hit, HitPoint, HitStatus, Ray, TraceOptions};
pub use transform::Transform;
pub use triangles::{Indices, Triangles, Vertices};
pub use vertex::{Bounded, Vertex};
pub use vertex_format::VertexFormat;
