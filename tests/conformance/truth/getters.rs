//! Checks what the getters say about a candidate or a committed hit against the scene's description.

use anyhow::{Context, Result, ensure};
use xrq::glam::{DMat3, DVec3, Vec3, Vec4};

use super::polygon::EPSILON;
use super::reference::{ObjectRay, Reference};
use super::world::{COUNTERCLOCKWISE, Geometry, Placement, Triangle};
use crate::harness::job::Job;
use crate::harness::outcome::{Details, Seen, TRIANGLE};

/// How many of the getters a tracer reports.
#[derive(Clone, Copy, PartialEq)]
pub enum Getters {
    Main,
    AllButMatrices,
    All,
}

/// Returns the primitive's geometry, and whether it is opaque.
pub fn check<'a>(
    reference: &'a Reference,
    job: &Job,
    seen: &Seen,
    getters: Getters,
) -> Result<(&'a Geometry, bool)> {
    let [instance, index, primitive] = seen.brief.name.map(|index| index as usize);
    let placement = reference.placements(job).get(instance).context("no such instance")?;
    let mesh = placement.mesh.context("the instance has no BLAS")?;
    let ray = ObjectRay::new(placement, job).context("the instance is singular")?;
    let geometry = reference.world.meshes[mesh].get(index).context("no such geometry")?;
    let is_opaque = Reference::opacity(job, placement, geometry).context("it is to be dropped")?;

    ensure!(is_near(seen.brief.object_origin, ray.origin, ray.origin_error));
    if seen.brief.kind != TRIANGLE {
        let corners = geometry.boxes.get(primitive).context("no such box")?;
        ensure!(corners.iter().all(|corner| corner.is_finite()), "the box is inactive");
        ensure!(seen.brief.uv == [0.0; 2] && seen.brief.front == 0);
    }
    if getters == Getters::Main {
        return Ok((geometry, is_opaque));
    }

    let details = &seen.details;
    ensure!([details.id, details.contribution] == [placement.id, placement.contribution]);
    ensure!(details.user_data == reference.world.user_data(mesh, index));
    ensure!(is_near(details.object_direction, ray.direction, ray.direction_error));
    if getters == Getters::All {
        check_matrices(placement, ray.inverse, details)?;
    }
    let positions = details.positions.map(Vec3::from);
    if seen.brief.kind == TRIANGLE {
        ensure!(Some(&positions) == geometry.triangles.get(primitive));
        check_surface(placement, &ray, positions, seen)?;
    } else {
        ensure!(positions == [Vec3::ZERO; 3] && details.world_normal.length() == 0.0);
    }
    Ok((geometry, is_opaque))
}

/// A GPU may flush each term of a sum to zero.
fn is_near(value: impl Into<Vec3>, exact: DVec3, error: DVec3) -> bool {
    (value.into().as_dvec3() - exact).abs().cmple(error + 4.0 * f64::from(f32::MIN_POSITIVE)).all()
}

fn check_matrices(placement: &Placement, inverse: DMat3, details: &Details) -> Result<()> {
    let column = |rows: [Vec4; 3], i: usize| Vec3::from(rows.map(|row| row[i]));
    let columns = [0, 1, 2, 3].map(|i| column(details.to_world, i).to_array());
    ensure!(columns == placement.transform.to_cols_array_2d());
    ensure!(details.transposes_differ == 0);
    for i in 0..3 {
        let error = inverse.col(i).abs() * 2.0 * EPSILON;
        ensure!(is_near(column(details.to_object, i), inverse.col(i), error));
    }
    let translation = placement.transform.translation.as_dvec3();
    let error = inverse.abs() * translation.abs() * 6.0 * EPSILON;
    ensure!(is_near(column(details.to_object, 3), -(inverse * translation), error));
    Ok(())
}

fn check_surface(
    placement: &Placement,
    ray: &ObjectRay,
    corners: Triangle,
    seen: &Seen,
) -> Result<()> {
    let [a, b, c] = corners.map(|corner| corner.as_dvec3());
    let transform = placement.transform.as_daffine3();
    let [u, v] = seen.brief.uv.map(f64::from);
    let reach =
        transform.matrix3.abs() * (a.abs() + b.abs() + c.abs()) + transform.translation.abs();
    let position = transform.transform_point3(a + (b - a) * u + (c - a) * v);
    let on_ray = transform.transform_point3(ray.origin + ray.direction * f64::from(seen.brief.t));
    // On a triangle that is far larger than the ray is long, the ray tells the point better.
    let width = (b - a).length().max((c - a).length());
    let is_short = 8.0 * ray.direction.length() * f64::from(seen.brief.t) < width;
    let is_at = |point| {
        is_near(seen.details.position, point, DVec3::splat(reach.max_element() * 12.0 * EPSILON))
    };
    ensure!(is_at(position) || (is_short && is_at(on_ray)));
    ensure!(seen.details.offset > 0.0 && seen.details.offset.is_finite());

    // The cross product loses digits on a sliver, and the transform may magnify the loss.
    let area = (b - a).cross(c - a);
    let gradient = ray.inverse.transpose() * area;
    let stretch = ray.inverse.abs().to_cols_array().into_iter().sum::<f64>();
    let error = DVec3::splat(8.0 * EPSILON * (1.0 + width * width * stretch / gradient.length()));
    let normal = gradient.normalize();
    ensure!((seen.details.facing_normal.length() - 1.0).abs() < 1e-5);
    let is_front = (seen.brief.front != 0) != (placement.flags & COUNTERCLOCKWISE != 0);
    let is_edge_on = area.normalize().dot(ray.direction.normalize()).abs() < 1e-3;
    let facing = if is_front { normal } else { -normal };
    ensure!(is_near(seen.details.world_normal, normal, error) || error.x > 0.5);
    ensure!(is_near(seen.details.facing_normal, facing, error) || is_edge_on || error.x > 1e-3);
    Ok(())
}
