//! Rounds a scene to `f32`, first moving it to the origin if it lies so far away that this would lose detail.
//!
//! The distance can be in the transforms, in the vertices or in both. So the world gets an origin,
//! each mesh gets one in its own space, and the transforms take up the difference in `f64`.

use std::collections::HashMap;

use glam::{DAffine3, DVec3};

use super::bulk::{self, Bounds, Shapes};
use super::precise::{PreciseModel, PrecisePart};
use super::{Camera, Mesh, Model, Part, Placement};

/// A model is far away when its distance is this many times its size, which costs four bits.
const FAR: f64 = 16.0;

impl Bounds {
    /// A point near the middle that `f32` data can be moved by exactly. On each axis it is zero, or
    /// an `f32` within a factor of two of every coordinate (Sterbenz's lemma).
    fn anchor(self) -> DVec3 {
        let middle = self.min.midpoint(self.max).as_vec3().as_dvec3().max(self.min).min(self.max);
        let clearance = self.min.max(-self.max);
        let exact = clearance.cmpge(self.max - self.min) & self.min.cmple(self.max);
        DVec3::select(exact, middle, DVec3::ZERO)
    }
}

impl From<PreciseModel> for Model {
    fn from(precise: PreciseModel) -> Self {
        let (origin, shifts) = shifts(&precise);
        let placements = precise.placements.iter().map(|&(mesh, mut transform)| {
            transform.translation = transform.transform_point3(shifts[mesh]) - origin;
            Placement { mesh, transform: transform.as_affine3a() }
        });
        let meshes = precise.meshes.into_iter().zip(&shifts).map(|(parts, &shift)| Mesh {
            parts: parts.into_iter().map(|part| round_part(part, shift)).collect(),
        });
        Model {
            placements: placements.collect(),
            meshes: meshes.collect(),
            camera: precise.camera.map(|camera| Camera {
                eye: (camera.transform.translation - origin).as_vec3(),
                forward: -camera.transform.z_axis.as_vec3(),
                up: camera.transform.y_axis.as_vec3(),
                fov_degrees: camera.fov_degrees,
            }),
            origin,
            mesh_origins: if shifts.iter().any(|&shift| shift != DVec3::ZERO) {
                shifts
            } else {
                Vec::new()
            },
            skipped_points_and_lines: precise.skipped.points + precise.skipped.lines,
            ..precise.rest
        }
    }
}

/// The world's origin, and each mesh's.
fn shifts(precise: &PreciseModel) -> (DVec3, Vec<DVec3>) {
    let meshes = precise.meshes.iter().map(|mesh| {
        mesh.iter().map(|part| (&part.positions[..], &part.rest.triangles[..])).collect()
    });
    let shapes = Shapes::new(meshes, precise.placements.iter().copied());
    let samples = shapes.samples();
    let region = bulk::region(&samples);
    // A mesh that is shown nowhere joins no group of meshes that are.
    let mut first = vec![&DAffine3::ZERO; precise.meshes.len()];
    for (mesh, transform) in shapes.shown.iter().rev() {
        first[*mesh] = transform;
    }
    let parted: Vec<_> = first
        .iter()
        .enumerate()
        .map(|(mesh, transform)| shapes.parted(mesh, transform, region))
        .collect();
    let meshes: Vec<_> =
        parted.iter().map(|[bulk, _]| Some(*bulk).filter(|bulk| bulk.size() >= 0.0)).collect();
    // A mesh that is first placed as a stray may be placed among the bulk too.
    let placed = shapes
        .shown
        .iter()
        .map(|(mesh, transform)| meshes[*mesh].unwrap_or(parted[*mesh][1]).placed(transform));
    let is_within =
        |bounds: &Bounds| region.holds(Bounds::around([bounds.min.midpoint(bounds.max)]));
    let bulk = placed.filter(is_within).fold(Bounds::EMPTY, Bounds::union);

    let (anchor, size) = (bulk.anchor(), bulk.size());
    let distance = anchor.abs().max_element();
    let corners =
        samples.iter().filter(|&&triangle| region.holds(Bounds::around(triangle))).flatten();
    let moved = corners
        .map(|corner| (corner.as_vec3().as_dvec3() - corner).abs().max_element())
        .fold(0.0, f64::max);
    // Rays are rounded too, so even exact vertices do not make any distance harmless.
    let blur = distance * f64::from(f32::EPSILON) / 2.0;
    let loses_detail =
        moved > f64::min(1e-5, size / 65536.0) || blur > f64::min(1e-3, size / 4096.0);
    let (origin, far) = match distance > FAR * size && loses_detail {
        true => (anchor, FAR * size),
        false => (DVec3::ZERO, f64::max(FAR * size, 2.0 * distance)),
    };
    let mut shifts = mesh_shifts(&first, &meshes, far);
    // A mesh that has no part in the bulk has no seam with it, and would lose its detail to the bulk's shift.
    for ((shift, bulk), [_, strays]) in shifts.iter_mut().zip(&meshes).zip(&parted) {
        if bulk.is_none() {
            let anchor = strays.anchor();
            *shift =
                if anchor.abs().max_element() > FAR * strays.size() { anchor } else { DVec3::ZERO };
        }
    }
    (origin, shifts)
}

/// Meshes that are first placed alike get the same shift, so that seams between them stay closed.
fn mesh_shifts(first: &[&DAffine3], bounds: &[Option<Bounds>], far: f64) -> Vec<DVec3> {
    // Adding zero makes the two zeros one.
    let key = |transform: &DAffine3| transform.to_cols_array().map(|x| (x + 0.0).to_bits());
    let mut groups = HashMap::new();
    for (transform, bounds) in
        first.iter().zip(bounds).filter_map(|(transform, bounds)| Some((transform, (*bounds)?)))
    {
        let group = groups.entry(key(transform)).or_insert(bounds);
        *group = group.union(bounds);
    }
    let shift = |transform: &&DAffine3| {
        let anchor =
            groups.get(&key(transform)).map_or(DVec3::ZERO, |group: &Bounds| group.anchor());
        if transform.transform_vector3(anchor).abs().max_element() > far {
            anchor
        } else {
            DVec3::ZERO
        }
    };
    first.iter().map(shift).collect()
}

fn round_part(part: PrecisePart, shift: DVec3) -> Part {
    let positions = part.positions.iter().map(|&position| (position - shift).as_vec3()).collect();
    Part { positions, ..part.rest }
}
