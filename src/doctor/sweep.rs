//! Rays aimed at shared edges and vertices, each of which must cross a surface exactly once.

use glam::{Affine3A, DVec3, Vec3, dvec3, vec3};

use super::cases::SLANTED_QUAD;
use super::exam::{Exam, Result, Subject};
use super::solids::{Solid, solids};
use crate::{GeometryFlags, HitStatus, Ray, RayFlags, Triangles};

/// With two builders, each tracer gets a million rays.
const RAYS_PER_BUILDER: usize = 500_000;

pub(super) fn shared_edge_sweep_never_leaks(exam: &mut Exam<'_>) -> Result {
    let ray = |n: u32| {
        let origin = vec3((n % 31) as f32, (n / 31 % 31) as f32, (40 + n % 37) as f32) / 10.0;
        Ray::new(origin, vec3(3., 3., 2.) * (n % 9 + 1) as f32 / 10.0 - origin)
    };
    let rays: Vec<_> = (0..20_000).map(ray).collect();
    let (mut solid, mut counted) = (exam.solid(&SLANTED_QUAD)?, exam.counted(&SLANTED_QUAD)?);
    exam.expect_all(&mut solid, RayFlags::empty(), &rays, "leaks: ", |_, a| a.is_hit_at(1.0))?;
    exam.expect_all(&mut counted, RayFlags::empty(), &rays, "crossings: ", |_, a| a.candidates == 1)
}

/// Where a ray starts, which settles how often it crosses the surface.
#[derive(Clone, Copy)]
enum Path {
    /// From the middle outward: once.
    Outward,
    /// From outside, with the middle at t = 1: twice.
    Through,
    /// From anywhere outside, so that some graze the outline: an even number of times.
    Past,
}

impl Path {
    fn of(index: usize) -> Self {
        [Self::Outward, Self::Through, Self::Outward, Self::Past][index % 4]
    }
}

pub(super) fn closed_meshes_never_leak(exam: &mut Exam<'_>) -> Result {
    let solids = solids();
    let count = RAYS_PER_BUILDER.div_ceil(solids.len());
    for solid in &solids {
        let rays = aim(solid, count, if exam.is_offline() { count } else { 0 });

        // Only triangles that may be offered twice are ever split, so both kinds are built.
        let mut opaque = subject(exam, solid, GeometryFlags::OPAQUE)?;
        let label = format!("{}, leaks: ", solid.name);
        exam.expect_all(&mut opaque, RayFlags::empty(), &rays, &label, |index, answer| {
            let is_hit = answer.hit.status() == HitStatus::Triangle;
            match Path::of(index) {
                Path::Outward => is_hit,
                Path::Through => is_hit && answer.hit.t < 1.0,
                Path::Past => is_hit || answer.is_miss(),
            }
        })?;

        let mut counted = subject(exam, solid, GeometryFlags::NO_DUPLICATE_ANYHIT_INVOCATION)?;
        let label = format!("{}, crossings: ", solid.name);
        exam.expect_all(&mut counted, RayFlags::empty(), &rays, &label, |index, answer| {
            match Path::of(index) {
                Path::Outward => answer.candidates == 1,
                Path::Through => answer.candidates == 2,
                Path::Past => answer.candidates % 2 == 0,
            }
        })?;
    }
    Ok(())
}

fn subject(exam: &Exam<'_>, solid: &Solid, flags: GeometryFlags) -> Result<Subject> {
    let corners = solid.triangles.as_flattened().iter();
    let corners: Vec<_> = corners.map(|&corner| solid.baked.transform_point3(corner)).collect();
    let parts = corners.chunks(if solid.is_unpaired { 3 } else { corners.len() });
    let parts: Vec<_> =
        parts.map(|part| Triangles { flags, ..Triangles::unindexed(part) }).collect();
    let blas = exam.build(&parts)?;
    if solid.placed == Affine3A::IDENTITY {
        return exam.alone(&blas);
    }
    // With a hidden twin in the same place, the offline builder opens the instance.
    let mut twins = exam.place(&[(&blas, solid.placed); 2])?;
    twins.scene.set_mask(twins.tlas, 1, 0)?;
    Ok(twins)
}

/// `count` rays, from number `first` on, at the edges and vertices near the middle of `solid`.
fn aim(solid: &Solid, count: usize, first: usize) -> Vec<Ray> {
    let edges = solid.triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]);
    let edges: Vec<_> = edges.filter(|[start, _]| start.length() < 4.0).collect();
    let to_world = |point: Vec3| {
        let stored = solid.baked.transform_point3(point);
        solid.placed.as_daffine3().transform_point3(stored.as_dvec3())
    };
    let primes = [2., 3., 5., 7., 11., 13., 17., 19.];
    let ray = |index: usize| {
        // Multiples of irrational numbers spread evenly, and are the same on every machine.
        let [edge, along, x, y, z, distance, is_round, is_vertex] =
            primes.map(|prime: f64| (prime.sqrt() * (first + index) as f64).fract());
        // Short binary fractions survive rounding, so on the cubes such rays meet an edge exactly.
        let round = |value: f64| if is_round < 0.5 { (value * 8.0).floor() / 8.0 } else { value };
        let spread = (dvec3(x, y, z).map(round) - 0.5).as_vec3();

        let [start, end] = edges[(edge * edges.len() as f64) as usize];
        let along = if is_vertex < 0.25 { 0.0 } else { round(along) };
        let along = along / f64::from(start.distance(end) / 4.0).max(1.0);
        let target = DVec3::lerp(to_world(start), to_world(end), along);
        let middle = to_world(spread * 0.25);
        let (origin, toward) = match Path::of(index) {
            Path::Outward => (middle, target),
            Path::Through => (middle.lerp(target, (distance * 8.0).floor().exp2() + 1.0), middle),
            Path::Past => (to_world(spread * 40.0 + Vec3::X * 4f32.copysign(spread.x)), target),
        };
        let origin = origin.as_vec3();
        Ray::new(origin, (toward - origin.as_dvec3()).as_vec3())
    };
    (0..count).map(ray).collect()
}
