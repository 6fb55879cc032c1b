//! Where hits lie in the world.

use std::sync::OnceLock;

use glam::{DVec3, Vec3};
use rayon::prelude::*;

use super::{RaycastError, Raycaster, WorldRay};
use crate::format::{Primitive, Shape};
use crate::model::BuiltModel;
use crate::{Hit, HitPoint};

impl Raycaster {
    /// Gives each of the `hits` of `rays` its position and normal. A ray may have several hits, as from
    /// [`trace_nearest`](Self::trace_nearest). There must be as many `points` as `hits`.
    ///
    /// The first call lists the triangles of the meshes that were hit, in 52 bytes each.
    pub fn locate(
        &self,
        rays: &[impl WorldRay],
        hits: &[Hit],
        points: &mut [HitPoint],
    ) -> Result<(), RaycastError> {
        let each = hits.len().checked_div(rays.len()).unwrap_or(1).max(1);
        RaycastError::check_length("hits", hits.len(), rays.len() * each)?;
        RaycastError::check_length("points", points.len(), hits.len())?;
        let (model, primitives) = (&self.model, &self.primitives[..]);
        points.par_iter_mut().zip(hits).enumerate().with_min_len(1 << 10).for_each(
            |(index, (point, hit))| {
                *point = locate(model, primitives, rays[index / each].numbers(), hit)
                    .unwrap_or(HitPoint::NONE);
            },
        );
        Ok(())
    }
}

fn locate(
    model: &BuiltModel,
    lists: &[OnceLock<Vec<Primitive>>],
    ray: [f64; 8],
    hit: &Hit,
) -> Option<HitPoint> {
    let instance = model.instances.get(hit.instance as usize)?;
    let blas = instance.blas?;
    let primitives = lists[blas].get_or_init(|| model.blases[blas].primitives());
    let found = primitives
        .binary_search_by_key(&(hit.geometry, hit.primitive), |p| (p.geometry, p.index))
        .ok()?;
    let Shape::Triangle(corners) = primitives[found].shape else { return None };
    let to_world = instance.transform.as_daffine3();
    let [a, b, c] = corners.map(Vec3::as_dvec3).map(|corner| to_world.transform_point3(corner));
    let normal =
        ((b - a).cross(c - a) * to_world.matrix3.determinant().signum()).normalize_or_zero();

    // The ray meets the plane more exactly than t or the weights can say, unless it all but lies in it.
    let (origin, direction) =
        (DVec3::from_slice(&ray) - model.origin, DVec3::from_slice(&ray[3..]));
    let weighted = a + (b - a) * f64::from(hit.u) + (c - a) * f64::from(hit.v);
    let on_ray = origin + direction * (normal.dot(a - origin) / normal.dot(direction));
    let is_steep = normal.dot(direction).abs() > 1e-4 * direction.length();
    let position = if is_steep { on_ray - normal * normal.dot(on_ray - a) } else { weighted };
    Some(HitPoint { position: position + model.origin, normal: normal.as_vec3() })
}
