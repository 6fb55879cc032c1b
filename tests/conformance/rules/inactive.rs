//! D: inactive and degenerate input.

use xrq::glam::{Affine3A, Vec3, vec3};
use xrq::{Blas, Triangles};

use crate::harness::built::{archive_of, options};
use crate::harness::job::*;
use crate::harness::outcome::Outcome;
use crate::harness::random::Random;
use crate::harness::trial::{Trial, runs};
use crate::truth::world::*;

/// `shape` with each coordinate on `axes` in turn set to each of `values`, and then as it is.
fn spoilt<const N: usize>(shape: [Vec3; N], axes: &[usize], values: &[f32]) -> Vec<[Vec3; N]> {
    let mut shapes = Vec::new();
    for (corner, &axis) in (0..N).flat_map(|corner| axes.iter().map(move |axis| (corner, axis))) {
        shapes.extend(values.iter().map(|&value| {
            let mut shape = shape;
            shape[corner][axis] = value;
            shape
        }));
    }
    shapes.push(shape);
    shapes
}

fn assert_only_the_last_are_met(axes: &[usize], values: &[f32]) {
    let (sheets, slabs) = (spoilt(sheet(1.0), axes, values), spoilt(slab(2.0), axes, values));
    let last = [[0, 0, sheets.len() as u32 - 1], [1, 0, slabs.len() as u32 - 1]];
    for run in runs(&World::of_each([triangles(sheets, 0), boxes(slabs, 0)]), &[JOB.rejecting()]) {
        assert_eq!(run[0].offered(), last);
    }
}

#[test]
fn d1_nan_in_x_and_a_null_blas_are_inactive() {
    assert_only_the_last_are_met(&[0], &[f32::NAN]);

    let mesh = vec![triangles([[Vec3::NAN; 3]], 0), triangles([sheet(1.0)], 0)];
    let world =
        World::new([mesh], [Placement { mesh: None, ..Placement::of(0) }, Placement::of(0)]);
    let corners = sheet(1.0);
    let whole = Triangles { user_data: world.user_data(0, 1), ..Triangles::unindexed(&corners) };
    let geometries = [Triangles { transform: Some(Affine3A::NAN), ..whole }, whole];
    let build = |b| archive_of(&world, b, vec![Blas::build(&geometries, &options(b)).unwrap()]);
    for run in Trial::new(&world, &[JOB.rejecting()]).built_by(build).runs() {
        assert_eq!(run[0].offered(), [[1, 1, 0]]);
    }
}

#[test]
fn d2_any_coordinate_that_is_not_finite_is_inactive() {
    assert_only_the_last_are_met(&[0, 1, 2], &[f32::NAN, f32::INFINITY, f32::NEG_INFINITY]);
}

#[test]
fn d3_degenerate_input_is_legal_and_disturbs_nothing() {
    let point = vec3(3.0, 3.0, 1.0);
    let meshes = [
        vec![],
        vec![triangles([], 0)],
        vec![triangles([[Vec3::NAN; 3]], 0)],
        vec![triangles([[point; 3], [point, point * 2.0, point * 3.0]], 0)],
        vec![boxes([[point; 2]], 0)],
        vec![triangles([sheet(2.0)], 0)],
    ];
    let mut world = World::new(meshes, (0..6).map(Placement::of));
    world.tlases.extend((0..5).map(|mesh| vec![Placement::of(mesh)]).chain([vec![]]));
    let jobs: Vec<_> = (0..7).map(|tlas| Job { tlas, ..JOB }).collect();
    for run in runs(&world, &jobs) {
        assert_eq!((run.names()[0], run.hit_count()), (Some([5, 0, 0]), 1));
    }
}

#[test]
fn d4_a_degenerate_triangle_is_never_hit_and_an_inverted_box_is_its_centre() {
    // Rounding in a tracer's shear would give these lines some area.
    let random = &mut Random::new(4);
    let lines = random.many(40, |random| {
        let [start, step] = [(); 2].map(|()| (random.point() * 64.0).round() / 64.0);
        [start, start + step * 3.0, start + step * random.pick(&[0.0, 1.0, 3.0])]
    });
    let jobs = random.many(400, |random| {
        let (line, origin) = (random.pick(&lines), random.point() * 4.0);
        Job::new(origin, random.inside(line) - origin).listing()
    });
    for run in runs(&World::of([triangles(lines, 0)]), &jobs) {
        assert!(run.outcomes.iter().all(|outcome| outcome.steps.is_empty()));
    }

    let [min, max] = slab(2.0);
    let inverted =
        [[max, min], [min.with_z(max.z), max.with_z(min.z)], [min.with_x(4.0), max.with_x(0.0)]];
    let jobs = [JOB.rejecting(), JOB.from(vec3(2.0, 2.0, 0.0)).rejecting()];
    for run in runs(&World::of([boxes(inverted, 0)]), &jobs) {
        assert_eq!(run.each(|outcome| outcome.offered().len()), [0, 3]);
    }
}

#[test]
fn d5_a_triangle_with_a_repeated_index_is_as_good_as_discarded() {
    let [a, b, c] = sheet(1.0);
    let world = World::of([triangles([[a, a, b], [a, b, c], [c, b, c], [b, b, b]], 0)]);
    let jobs = [a, b, c, a.midpoint(b), b.midpoint(c), JOB.ray.origin]
        .map(|p| JOB.from(p.with_z(0.0)).listing());
    for run in Trial::new(&world, &jobs).on_edges().runs() {
        assert!(run.each(Outcome::offered).concat().iter().all(|&name| name == [0, 0, 1]));
        assert_eq!(run[5].steps.len(), 1);
    }
}
