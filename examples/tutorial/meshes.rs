//! Step 1: the renderer's meshes and objects, as a scene that rays can search.

use xrq::glam::{Affine3A, Vec3};
use xrq::{Blas, BlasHandle, BuildOptions, Instance, Scene, SceneError, TlasHandle, Triangles};

/// Call it once for each mesh.
pub fn add_mesh(
    scene: &mut Scene,
    positions: &[Vec3],
    indices: &[[u32; 3]],
) -> Result<BlasHandle, SceneError> {
    let triangles = Triangles::indexed(positions, indices).opaque();
    scene.add_blas(&Blas::build(&[triangles], &BuildOptions::default())?)
}

/// Each object is a mesh, a transform and the number of a material.
pub fn add_objects(
    scene: &mut Scene,
    objects: &[(BlasHandle, Affine3A, u32)],
) -> Result<TlasHandle, SceneError> {
    let instance = |&(mesh, transform, id)| Instance { id, ..Instance::new(mesh, transform) };
    scene.add_tlas(&Vec::from_iter(objects.iter().map(instance)))
}
