//! Step 5: meshes with an alpha test.

use xrq::glam::{Vec2, Vec3};
use xrq::{AlphaMask, AlphaTexture, Opacity, Wrap};
use xrq::{Blas, BlasHandle, BuildOptions, Scene, SceneError, Triangles};

/// As `add_mesh`, for a mesh that is solid only where `alpha` is at least a half.
pub fn add_leaves(
    scene: &mut Scene,
    positions: &[Vec3],
    indices: &[[u32; 3]],
    uvs: &[Vec2],
    alpha: &AlphaTexture,
) -> Result<BlasHandle, SceneError> {
    let mask = AlphaMask {
        // An index into the textures that `from_mask` is given.
        image: Some(0),
        // Each vertex has texture coordinates, and a factor on the texture's alpha.
        vertices: uvs.iter().map(|&uv| (uv, 1.0)).collect(),
        cutoff: 0.5,
        wrap: [Wrap::Clamp; 2],
        nearest: false,
    };
    let opacity = Opacity::from_mask(&mask, std::slice::from_ref(alpha), indices)?;
    let triangles = Triangles::indexed(positions, indices).with_opacity(&opacity);
    scene.add_blas(&Blas::build(&[triangles], &BuildOptions::default())?)
}
