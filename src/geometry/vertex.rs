//! The types that can be handed in as vertices and as boxes. Any other type does not compile, since
//! its bytes would be misread.

use bytemuck::Pod;
use glam::{DVec3, DVec4, Vec2, Vec3, Vec3A, Vec4};

use super::{Aabb, VertexFormat};

/// A type that holds a position. Arrays and glam's vectors of `f32` or `f64` implement it, with the position
/// first. For a type of your own, say where the position is and how it is stored:
///
/// ```
/// #[repr(C)]
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// struct Textured {
///     uv: [f32; 2],
///     position: [f32; 3],
/// }
///
/// impl xrq::Vertex for Textured {
///     const FORMAT: xrq::VertexFormat = xrq::VertexFormat::Float32x3;
///     const OFFSET_BYTES: usize = std::mem::offset_of!(Self, position);
/// }
/// ```
///
/// Integers could be any of several formats, so they take [`Vertices::with_format`](super::Vertices::with_format):
///
/// ```compile_fail
/// xrq::Triangles::unindexed(&[[0i32, 0, 0], [1, 0, 0], [0, 1, 0]]);
/// ```
///
/// Nor is a flat list of coordinates a list of vertices; `as_chunks::<3>` makes it one:
///
/// ```compile_fail
/// xrq::Triangles::unindexed(&[0f32; 9]);
/// ```
#[diagnostic::on_unimplemented(
    message = "xrq does not know where the position is in `{Self}`, or how it is stored",
    note = "implement `xrq::Vertex` for it, or use `xrq::Vertices::with_format`"
)]
pub trait Vertex: Pod {
    /// How the position is stored.
    const FORMAT: VertexFormat;
    /// Where in the vertex it starts.
    const OFFSET_BYTES: usize;
}

impl<const N: usize> Vertex for [f32; N] {
    const FORMAT: VertexFormat = match N {
        0 | 1 => panic!("a position has at least two coordinates"),
        2 => VertexFormat::Float32x2,
        _ => VertexFormat::Float32x3,
    };
    const OFFSET_BYTES: usize = 0;
}

impl<const N: usize> Vertex for [f64; N] {
    const FORMAT: VertexFormat = match N {
        0..3 => panic!("a position in `f64` has three coordinates"),
        _ => VertexFormat::Float64x3,
    };
    const OFFSET_BYTES: usize = 0;
}

macro_rules! vertices {
    ($($vector:ty => $format:ident),*) => {$(
        impl Vertex for $vector {
            const FORMAT: VertexFormat = VertexFormat::$format;
            const OFFSET_BYTES: usize = 0;
        }
    )*};
}
vertices!(
    Vec2 => Float32x2, Vec3 => Float32x3, Vec3A => Float32x3, Vec4 => Float32x3,
    DVec3 => Float64x3, DVec4 => Float64x3
);

/// A type that starts with an [`Aabb`]: three `f32` for the low corner, and three for the high one. For a
/// type of your own that does, write `impl xrq::Bounded for MySphere {}`.
///
/// ```compile_fail
/// xrq::Boxes::new(&[[[0f64; 3], [1.0; 3]]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "xrq does not know that `{Self}` opens with an `Aabb`",
    note = "if it opens with six `f32`, implement `xrq::Bounded` for it"
)]
pub trait Bounded: Pod {}

impl Bounded for Aabb {}
impl Bounded for [Vec3; 2] {}
impl Bounded for [[f32; 3]; 2] {}
impl Bounded for [f32; 6] {}
impl Bounded for [f32; 8] {}
