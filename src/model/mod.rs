//! Meshes, placements and alpha masks as plain data: what a scene file holds.

mod alpha;
mod built;
mod bulk;
mod camera;
mod origin;
pub(crate) mod precise;
mod saved;
mod shading;

pub use alpha::AlphaTable;
pub use built::{BuiltModel, ModelError};
pub use camera::{Camera, Up};
use glam::{Affine3A, DVec3, Vec3};
pub use shading::{ColourImage, Shading};

pub use crate::{AlphaImage, AlphaMask, Wrap};

/// A scene before it is built.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// Each becomes a BLAS.
    pub meshes: Vec<Mesh>,
    /// Each becomes an instance, in this order.
    pub placements: Vec<Placement>,
    /// The images that alpha masks refer to.
    pub images: Vec<AlphaImage>,
    /// The file's first perspective camera.
    pub camera: Option<Camera>,
    /// Where the model's world origin lies in the file's coordinates. It is zero unless the file
    /// is so far from its own origin that `f32` would lose detail. Subtract it from rays in `f64`.
    pub origin: DVec3,
    /// For each mesh, what was taken off its vertices for the same reason. Its placements make up for that.
    /// Where the list ends, it is zero.
    pub mesh_origins: Vec<DVec3>,
    /// How many points and lines the file held. They cannot be hit and are left out.
    pub skipped_points_and_lines: u64,
    /// Which axis points up, as far as the kind of file tells. It is only a hint: no vertex is rotated.
    pub up: Up,
    /// The images that [`Shading::texture`] refers to.
    pub textures: Vec<ColourImage>,
    /// What could not be read and did not stop the loading, each as a line that names the item and the cause.
    pub omissions: Vec<String>,
    /// The other files that the scene's file names, whether or not they were read, relative to its folder.
    pub companions: Vec<std::path::PathBuf>,
}

/// Geometries that are placed together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mesh {
    /// Each becomes a geometry, in this order.
    pub parts: Vec<Part>,
}

/// A list of triangles with one material.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    /// The vertices.
    pub positions: Vec<Vec3>,
    /// Three indices into `positions` for each triangle.
    pub triangles: Vec<[u32; 3]>,
    /// Where the triangles have holes. Without it they are opaque.
    pub mask: Option<AlphaMask>,
    /// Whether rays hit both sides, even if their flags cull one.
    pub two_sided: bool,
    /// Its normals, texture coordinates and colours. They are read from a file only with
    /// `ImportOptions::shading`.
    pub shading: Option<Shading>,
}

impl Part {
    /// Opaque, one-sided triangles.
    pub fn new(positions: Vec<Vec3>, triangles: Vec<[u32; 3]>) -> Self {
        Self { positions, triangles, ..Self::default() }
    }
}

/// One use of a mesh.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// An index into [`Model::meshes`].
    pub mesh: usize,
    /// From the mesh's space to the model's world space.
    pub transform: Affine3A,
}
