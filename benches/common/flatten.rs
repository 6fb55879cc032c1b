//! A scene as the peers take it.

use xrq::batch::Raycaster;
use xrq::format::Shape;
use xrq::glam::Vec3;

/// Every triangle, in the world.
pub fn flatten(scene: &Raycaster) -> Vec<[Vec3; 3]> {
    let meshes = Vec::from_iter(scene.model().blases.iter().map(xrq::Blas::primitives));
    let placed = scene.model().instances.iter().flat_map(|instance| {
        instance.blas.iter().flat_map(|&blas| &meshes[blas]).filter_map(|primitive| match primitive
            .shape
        {
            Shape::Triangle(corners) => {
                Some(corners.map(|corner| instance.transform.transform_point3(corner)))
            }
            Shape::Box(_) => None,
        })
    });
    placed.collect()
}
