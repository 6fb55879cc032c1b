//! Rounds a scene to `f32`, first moving it to the origin if it lies far away.
//!
//! The distance can be in the transforms, in the vertices or in both. So the world gets an origin,
//! each mesh gets one in its own space, and the transforms take up the difference in `f64`.

use std::collections::HashMap;

use glam::{BVec3, DAffine3, DVec3};

use super::precise::{PreciseModel, PrecisePart};
use super::{Camera, Mesh, Model, Part, Placement};

/// A model is far away when its distance is this many times its size, which costs four bits.
const FAR: f64 = 16.0;

#[derive(Clone, Copy)]
struct Bounds {
    min: DVec3,
    max: DVec3,
}

impl Bounds {
    const EMPTY: Self = Self { min: DVec3::INFINITY, max: DVec3::NEG_INFINITY };

    fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn around(points: impl Iterator<Item = DVec3>) -> Self {
        let points = points.filter(|point| point.is_finite());
        points.fold(Self::EMPTY, |bounds, point| bounds.union(Self { min: point, max: point }))
    }

    /// Only what can be hit counts: a stray vertex, point or line at zero must not anchor a far model.
    fn of_part(part: &PrecisePart) -> Self {
        let triangles = part.triangles.iter().map(|t| t.map(|i| part.positions[i as usize]));
        let has_area = |&[a, b, c]: &[DVec3; 3]| {
            (a + b + c).is_finite() && (b - a).cross(c - a) != DVec3::ZERO
        };
        Self::around(triangles.filter(has_area).flatten())
    }

    fn corners(self) -> impl Iterator<Item = DVec3> {
        let corner = |i| BVec3::new(i & 1 != 0, i & 2 != 0, i & 4 != 0);
        (0..8).map(move |i| DVec3::select(corner(i), self.min, self.max))
    }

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
        localise(precise)
    }
}

fn localise(precise: PreciseModel) -> Model {
    let bounds: Vec<Bounds> = (precise.meshes.iter())
        .map(|parts| parts.iter().map(Bounds::of_part).fold(Bounds::EMPTY, Bounds::union))
        .collect();
    let world = Bounds::around(shown(&precise.placements).flat_map(|(mesh, transform)| {
        bounds[*mesh].corners().map(|corner| transform.transform_point3(corner))
    }));
    let far = FAR * (world.max - world.min).max_element();
    let origin = anchor_if_far(world, &DAffine3::IDENTITY, far);
    let shifts = mesh_shifts(&precise.placements, &bounds, far);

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
        images: precise.images,
        camera: precise.camera.map(|camera| Camera {
            eye: (camera.transform.translation - origin).as_vec3(),
            forward: -camera.transform.z_axis.as_vec3(),
            up: camera.transform.y_axis.as_vec3(),
            fov_degrees: camera.fov_degrees,
        }),
        origin,
        skipped_points_and_lines: precise.skipped.points + precise.skipped.lines,
    }
}

/// The placements that are not hidden by a scale of zero.
fn shown(placements: &[(usize, DAffine3)]) -> impl DoubleEndedIterator<Item = &(usize, DAffine3)> {
    placements.iter().filter(|(_, transform)| transform.matrix3.determinant() != 0.0)
}

fn anchor_if_far(bounds: Bounds, to_world: &DAffine3, far: f64) -> DVec3 {
    let anchor = bounds.anchor();
    if to_world.transform_vector3(anchor).abs().max_element() > far { anchor } else { DVec3::ZERO }
}

/// Meshes that are first placed alike get the same shift, so that seams between them stay closed.
fn mesh_shifts(placements: &[(usize, DAffine3)], bounds: &[Bounds], far: f64) -> Vec<DVec3> {
    // A mesh that is shown nowhere joins no group of meshes that are.
    let mut first = vec![&DAffine3::ZERO; bounds.len()];
    for (mesh, transform) in shown(placements).rev() {
        first[*mesh] = transform;
    }
    // Adding zero makes the two zeros one.
    let key = |transform: &DAffine3| transform.to_cols_array().map(|x| (x + 0.0).to_bits());
    let mut groups = HashMap::new();
    for (transform, &bounds) in first.iter().zip(bounds) {
        let group = groups.entry(key(transform)).or_insert(bounds);
        *group = group.union(bounds);
    }
    first.iter().map(|transform| anchor_if_far(groups[&key(transform)], transform, far)).collect()
}

fn round_part(part: PrecisePart, shift: DVec3) -> Part {
    let positions = part.positions.iter().map(|&position| (position - shift).as_vec3()).collect();
    Part { positions, triangles: part.triangles, mask: part.mask }
}
