//! The holes in triangles: alpha masks as files have them, and what is baked from those.

use std::sync::Arc;

use glam::Vec2;

/// An alpha test, as in glTF's `MASK` mode: a point is solid where its alpha is at least the cutoff.
#[derive(Clone, Debug, PartialEq)]
pub struct AlphaMask {
    /// An index into the textures given to [`Opacity::from_mask`], or into a model's images. Without an
    /// image, the alpha is just the vertices' factor.
    pub image: Option<usize>,
    /// For each vertex: its texture coordinates, and a factor on the image's alpha.
    pub vertices: Vec<(Vec2, f32)>,
    /// The lowest alpha that is solid, where alpha goes from 0 to 1.
    pub cutoff: f32,
    /// How the image continues past its edges, across and down.
    pub wrap: [Wrap; 2],
    /// Whether to take the nearest texel rather than blend four.
    pub nearest: bool,
}

/// How an image continues past its edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wrap {
    /// It tiles.
    #[default]
    Repeat = 0,
    /// The edge texel continues.
    Clamp = 1,
    /// It tiles, with every other copy mirrored.
    Mirror = 2,
}

/// The alpha channel of an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AlphaImage {
    /// Texels across: at least 1.
    pub width: u32,
    /// Texels down: at least 1.
    pub height: u32,
    /// Row by row from the top, 255 being solid.
    pub texels: Vec<u8>,
}

/// What is known of a region of a triangle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// It may have both solid and clear points, so each hit is tested.
    Mixed = 0,
    /// Every point stops a ray.
    Solid = 1,
    /// No point does.
    Clear = 2,
}

/// The holes in the triangles of one geometry. Each triangle has a micromap: a grid whose cells each have a
/// [`Coverage`].
///
/// Give it to [`Triangles::with_opacity`](crate::Triangles::with_opacity). Every query then sees the
/// holes, unless a flag forces opacity. A clone shares the data.
#[derive(Clone, PartialEq)]
pub struct Opacity {
    /// As a BLAS stores them, but for the row of the image.
    pub(crate) rows: Arc<[[u32; 4]]>,
    pub(crate) triangle_count: usize,
    pub(crate) level: u32,
    /// Without it, a hook decides in the mixed cells.
    pub(crate) image: Option<Arc<AlphaImage>>,
}

impl std::fmt::Debug for Opacity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Opacity")
            .field("triangles", &self.triangle_count)
            .field("bytes", &size_of_val(&*self.rows))
            .finish_non_exhaustive()
    }
}
