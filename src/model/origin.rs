//! Rounds a scene to `f32`, first moving it to the origin if it lies so far away that this would lose detail.
//!
//! The distance can be in the transforms, in the vertices or in both. So the world gets an origin,
//! each mesh gets one in its own space, and the transforms take up the difference in `f64`.

use std::collections::HashMap;

use glam::{BVec3, DAffine3, DVec3};

use super::precise::{PreciseModel, PrecisePart};
use super::{Camera, Mesh, Model, Part, Placement};

/// A model is far away when its distance is this many times its size, which costs four bits.
const FAR: f64 = 16.0;

/// About this many triangles tell where the bulk of a model lies.
const SAMPLES: usize = 4096;

type Triangle = [DVec3; 3];

#[derive(Clone, Copy)]
struct Bounds {
    min: DVec3,
    max: DVec3,
}

impl Bounds {
    const EMPTY: Self = Self { min: DVec3::INFINITY, max: DVec3::NEG_INFINITY };
    const ALL: Self = Self { min: DVec3::NEG_INFINITY, max: DVec3::INFINITY };

    fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn around(points: impl IntoIterator<Item = DVec3>) -> Self {
        let points = points.into_iter().filter(|point| point.is_finite());
        points.fold(Self::EMPTY, |bounds, point| bounds.union(Self { min: point, max: point }))
    }

    fn holds(self, other: Self) -> bool {
        self.min.cmple(other.min).all() && self.max.cmpge(other.max).all()
    }

    fn size(self) -> f64 {
        (self.max - self.min).max_element()
    }

    fn placed(self, transform: &DAffine3) -> Self {
        let corner = |i| BVec3::new(i & 1 != 0, i & 2 != 0, i & 4 != 0);
        Self::around(
            (0..8)
                .map(|i| transform.transform_point3(DVec3::select(corner(i), self.min, self.max))),
        )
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
            skipped_points_and_lines: precise.skipped.points + precise.skipped.lines,
            ..precise.rest
        }
    }
}

/// The world's origin, and each mesh's.
fn shifts(precise: &PreciseModel) -> (DVec3, Vec<DVec3>) {
    let bounds = |mesh: &[PrecisePart], within: Bounds, to_world: &DAffine3| {
        let is_within =
            |triangle: &Triangle| within.holds(Bounds::around(placed(*triangle, to_world)));
        Bounds::around(
            triangles(mesh, 0, 1)
                .filter(|triangle| within.size().is_infinite() || is_within(triangle))
                .flatten(),
        )
    };
    let samples = samples(precise);
    let region = far_region(&samples).unwrap_or(Bounds::ALL);
    // A mesh that is shown nowhere joins no group of meshes that are.
    let mut first = vec![&DAffine3::ZERO; precise.meshes.len()];
    for (mesh, transform) in shown(precise).rev() {
        first[*mesh] = transform;
    }
    let bulk_of = |(mesh, transform): (&Vec<PrecisePart>, &&DAffine3)| {
        Some(bounds(mesh, region, transform)).filter(|bulk| bulk.size() >= 0.0)
    };
    let meshes: Vec<_> = precise.meshes.iter().zip(&first).map(bulk_of).collect();
    // A mesh that is first placed as a stray may be placed among the bulk too.
    let whole: Vec<_> = precise
        .meshes
        .iter()
        .zip(&meshes)
        .map(|(mesh, bulk)| bulk.unwrap_or_else(|| bounds(mesh, Bounds::ALL, &DAffine3::IDENTITY)))
        .collect();
    let placed = shown(precise).map(|(mesh, transform)| whole[*mesh].placed(transform));
    let bulk = placed
        .filter(|&bounds| region.holds(Bounds::around([bounds.min.midpoint(bounds.max)])))
        .fold(Bounds::EMPTY, Bounds::union);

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
    (origin, mesh_shifts(&first, &meshes, far))
}

/// The placements that are not hidden by a scale of zero.
fn shown(precise: &PreciseModel) -> impl DoubleEndedIterator<Item = &(usize, DAffine3)> {
    precise.placements.iter().filter(|(_, transform)| transform.matrix3.determinant() != 0.0)
}

/// Every `step`th triangle of each part, if it can be hit: a stray vertex, point or line must not anchor a far model.
fn triangles(mesh: &[PrecisePart], phase: usize, step: usize) -> impl Iterator<Item = Triangle> {
    let mut before = phase;
    let all = mesh.iter().flat_map(move |part| {
        let first = (step - before % step) % step;
        before += part.rest.triangles.len();
        part.rest
            .triangles
            .iter()
            .skip(first)
            .step_by(step)
            .map(|corners| corners.map(|i| part.positions[i as usize]))
    });
    all.filter(|&[a, b, c]| (a + b + c).is_finite() && (b - a).cross(c - a) != DVec3::ZERO)
}

fn placed(triangle: Triangle, transform: &DAffine3) -> Triangle {
    triangle.map(|corner| transform.transform_point3(corner))
}

/// Triangles from all over the scene, in world space.
fn samples(precise: &PreciseModel) -> Vec<Triangle> {
    let counts: Vec<u64> = precise
        .meshes
        .iter()
        .map(|mesh| mesh.iter().map(|part| part.rest.triangles.len() as u64).sum())
        .collect();
    let step = (shown(precise).map(|(mesh, _)| counts[*mesh]).sum::<u64>() / SAMPLES as u64)
        .min(1 << 30)
        | 1;
    let (mut samples, mut before) = (Vec::new(), 0);
    for (mesh, transform) in shown(precise) {
        let phase = before % step;
        before += counts[*mesh];
        if phase == 0 || phase + counts[*mesh] > step {
            samples.extend(
                triangles(&precise.meshes[*mesh], phase as usize, step as usize)
                    .map(|triangle| placed(triangle, transform)),
            );
        }
    }
    samples
}

/// A box, small beside its distance from zero, that holds at least half of the triangles.
fn far_region(samples: &[Triangle]) -> Option<Bounds> {
    let mut corners: Vec<_> = samples.iter().map(|triangle| triangle[0]).collect();
    corners.sort_by(|a, b| a.length_squared().total_cmp(&b.length_squared()));
    let middle = *corners.get(corners.len() / 2)?;
    let reach = 2.0 * middle.abs().max_element() / FAR;
    let region = Bounds { min: middle - reach, max: middle + reach };
    let within = samples.iter().filter(|&&triangle| region.holds(Bounds::around(triangle)));
    (2 * within.count() >= samples.len()).then_some(region)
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
