//! The normals, texture coordinates and colours of a part. No query reads them.

use glam::{Vec2, Vec3, Vec4};

use super::Wrap;

/// How a part looks. Each list has an entry for each position, or is empty if the file has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Shading {
    /// In the mesh's space, and of unit length. A vertex that lacks one has zero.
    pub normals: Vec<Vec3>,
    /// Where `texture` is read, from (0, 0) at its top left to (1, 1).
    pub uvs: Vec<Vec2>,
    /// Linear red, green, blue and alpha, which multiply the base colour.
    pub colours: Vec<Vec4>,
    /// The material's colour, as linear red, green, blue and alpha.
    pub base_colour: Vec4,
    /// The image that multiplies the base colour, as an index into
    /// [`Model::textures`](super::Model::textures).
    pub texture: Option<usize>,
    /// How the texture continues past its edges, across and down.
    pub wrap: [Wrap; 2],
}

impl Default for Shading {
    /// Plain white.
    fn default() -> Self {
        let (normals, uvs, colours) = Default::default();
        Self {
            normals,
            uvs,
            colours,
            base_colour: Vec4::ONE,
            texture: None,
            wrap: [Wrap::Repeat; 2],
        }
    }
}

/// A texture of base colours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColourImage {
    /// Texels across.
    pub width: u32,
    /// Texels down.
    pub height: u32,
    /// Red, green and blue in sRGB, and alpha, row by row from the top.
    pub texels: Vec<[u8; 4]>,
}
