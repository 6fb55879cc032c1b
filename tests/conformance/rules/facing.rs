//! W: facing, barycentrics and watertightness.

use xrq::glam::{Affine3A, Vec3, vec3};
use xrq::{Blas, Triangles};

use crate::harness::built::{archive_of, options};
use crate::harness::job::*;
use crate::harness::outcome::Outcome;
use crate::harness::random::{Random, cube, grid};
use crate::harness::trial::{MISS, Run, Trial, runs};
use crate::truth::world::*;

fn fronts(run: &Run) -> Vec<u32> {
    run.each(|outcome| outcome.hit().front)
}

/// A ray through `point` at t = 4 along each of a few exact directions, on which z is not zero.
fn through(point: Vec3) -> [Job; 6] {
    let directions = [
        Vec3::Z,
        -Vec3::Z,
        vec3(1.0, 0.5, 2.0),
        vec3(1.0, 1.0, 1.0),
        vec3(-2.0, 1.0, -0.5),
        vec3(0.0, 4.0, 1.0),
    ];
    directions.map(|direction| Job::new(point - direction * 4.0, direction).listing())
}

/// Eight triangles around the origin, in the plane z = 0.
fn fan() -> Vec<Triangle> {
    let rim = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)];
    let rim = rim.map(|(x, y)| vec3(x as f32, y as f32, 0.0));
    (0..8).map(|i| [Vec3::ZERO, rim[i], rim[(i + 1) % 8]]).collect()
}

#[test]
fn w1_the_front_is_the_side_that_the_normal_leaves() {
    let world = World::of([triangles(cube(2, |p| p), OPAQUE)]);
    let axes = Vec3::AXES.into_iter().flat_map(|axis| [axis, -axis]);
    let inside = vec3(0.1, 0.35, 0.7);
    for (distance, front) in [(0.0, 0), (5.0, 1)] {
        let jobs: Vec<_> =
            axes.clone().map(|axis| Job::new(inside - axis * distance, axis)).collect();
        for run in runs(&world, &jobs) {
            assert_eq!((run.hit_count(), fronts(&run)), (6, vec![front; 6]));
        }
    }
}

#[test]
fn w2_the_counterclockwise_flag_swaps_the_faces() {
    let swapped = Placement { flags: COUNTERCLOCKWISE, ..Placement::of(0) };
    let world = World::new([vec![triangles([sheet(1.0), reversed(sheet(2.0))], 0)]], [swapped]);
    for run in runs(&world, &[JOB, JOB.flags(CULL_BACK), JOB.flags(CULL_FRONT)]) {
        assert_eq!((run.ts(), fronts(&run)), (vec![1.0, 1.0, 2.0], vec![1, 1, 0]));
    }
}

#[test]
fn w3_a_mirror_flips_the_faces_of_a_geometry_but_not_of_an_instance() {
    let mirror = Affine3A::from_scale(vec3(-1.0, 1.0, 1.0));
    let job = JOB.from(vec3(-1.0, 2.0, 0.0));
    let jobs = [job, job.flags(CULL_BACK), job.flags(CULL_FRONT)];
    for run in
        runs(&World::new([vec![triangles([sheet(1.0)], 0)]], [Placement::at(0, mirror)]), &jobs)
    {
        assert_eq!((run.ts(), fronts(&run)[0]), (vec![1.0, MISS, 1.0], 0));
    }

    let corners = sheet(1.0);
    let baked = World::of([triangles([corners.map(|p| mirror.transform_point3(p))], 0)]);
    let user_data = baked.user_data(0, 0);
    let geometry =
        [Triangles { transform: Some(mirror), user_data, ..Triangles::unindexed(&corners) }];
    let build = |b| archive_of(&baked, b, vec![Blas::build(&geometry, &options(b)).unwrap()]);
    for run in Trial::new(&baked, &jobs).built_by(build).runs() {
        assert_eq!((run.ts(), fronts(&run)[0]), (vec![1.0, 1.0, MISS], 1));
    }
}

/// The six orders of a triangle's corners.
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [1, 2, 0], [2, 0, 1], [0, 2, 1], [2, 1, 0], [1, 0, 2]];

#[test]
fn w4_barycentrics_follow_the_callers_order_however_triangles_are_paired() {
    // Each quad has its two triangles in another pair of orders.
    let quad = |n: usize| {
        let [a, b, c] = sheet(n as f32 + 1.0);
        let far = vec3(4.0, 4.0, a.z);
        [ORDERS[n / 6].map(|i| [a, b, c][i]), ORDERS[n % 6].map(|i| [far, b, c][i])]
    };
    let world = World::of([triangles((0..36).flat_map(quad), 0)]);
    let jobs =
        [vec3(0.5, 1.0, 0.0), vec3(3.0, 3.5, 0.0)].map(|origin| JOB.from(origin).rejecting());
    let weights = [0.625, 0.125, 0.25];
    for run in runs(&world, &jobs) {
        for (n, half) in (0..36).flat_map(|n| [(n, 0), (n, 1)]) {
            let order = ORDERS[[n / 6, n % 6][half]];
            let uv = run[half].step([0, 0, (2 * n + half) as u32]).candidate.brief.uv;
            assert_eq!(uv, [weights[order[1]], weights[order[2]]], "quad {n}");
        }
    }
}

#[test]
fn w5_the_contracts_example() {
    let triangle = [vec3(0.0, 0.0, 1.0), vec3(0.0, 1.0, 1.0), vec3(1.0, 0.0, 1.0)];
    let job = Job::new(vec3(0.25, 0.5, 0.0), vec3(0.0, 0.0, 2.0));
    for run in runs(&World::of([triangles([triangle], OPAQUE)]), &[job]) {
        assert_eq!((run[0].hit().t, run[0].hit().uv, run[0].hit().front), (0.5, [0.5, 0.25], 1));
    }
}

#[test]
fn w6_no_ray_slips_between_triangles_or_geometries() {
    let random = &mut Random::new(6);
    let blob = random.blob(5);
    let jobs = random.many(500, |random| {
        let ([a, b, _], origin) = (random.pick(&blob), random.point() * 0.2);
        let share = random.between(0.0, 1.0);
        Job::new(origin, a.lerp(b, random.pick(&[0.0, 0.5, share])) - origin)
    });
    let thirds = [0, 1, 2].map(|i| triangles(blob.iter().copied().skip(i).step_by(3), OPAQUE));
    for run in Trial::new(&World::of(thirds), &jobs).on_edges().runs() {
        assert_eq!(run.hit_count(), jobs.len());
    }
}

#[test]
fn w7_a_shared_edge_or_vertex_belongs_to_exactly_one_triangle() {
    let random = &mut Random::new(7);
    let mut mesh = grid(4, |i, j| vec3(i as f32, j as f32, 0.0));
    for triangle in &mut mesh {
        *triangle = random.pick(&ORDERS).map(|i| triangle[i]);
    }
    let points = (1..8).flat_map(|i| (1..8).map(move |j| vec3(i as f32, j as f32, 0.0) * 0.5));
    let jobs: Vec<_> = points.flat_map(through).collect();
    for run in Trial::new(&World::of([triangles(mesh, 0)]), &jobs).on_edges().in_software().runs() {
        assert_eq!(run.each(|outcome| outcome.offered().len()), vec![1; jobs.len()]);
    }
}

#[test]
fn w8_each_surface_through_an_edge_or_vertex_is_hit_once() {
    // Three pages of a book on one side of its spine, and two on the other.
    let tips = [(4.0, 0.0), (4.0, 0.25), (4.0, -0.25), (-4.0, 0.0), (-4.0, 0.25)];
    let pages = tips.map(|(x, z)| [-Vec3::Y, Vec3::Y, vec3(x, 0.0, z)]);
    let jobs = &through(Vec3::ZERO);
    let primitives =
        |outcome: &Outcome| outcome.offered().iter().map(|name| name[2]).collect::<Vec<_>>();
    for run in Trial::new(&World::of([triangles(pages, 0)]), jobs).on_edges().in_software().runs() {
        for side in run.each(primitives) {
            assert!(side == [0, 1, 2] || side == [3, 4], "{side:?}");
        }
    }

    let cone = |slope: f32| {
        fan().into_iter().map(move |t| t.map(|p| p.with_z(p.abs().max_element() * slope)))
    };
    let cones = triangles([0.0, 0.125, -0.125].into_iter().flat_map(cone), 0);
    for run in Trial::new(&World::of([cones]), jobs).on_edges().in_software().runs() {
        for hits in run.each(primitives) {
            assert!(hits.iter().map(|primitive| primitive / 8).eq(0..3), "{hits:?}");
        }
    }
}

#[test]
fn w9_the_owner_of_an_edge_follows_from_the_ray_alone() {
    let reordered =
        |order: [usize; 3]| triangles(fan().into_iter().map(|t| order.map(|i| t[i])), 0);
    let points = fan().into_iter().map(|t| t[1] * 0.5).chain([Vec3::ZERO]);
    let jobs: Vec<_> = points.flat_map(through).collect();
    let mut owners = None;
    for run in
        Trial::new(&World::of_each(ORDERS.map(reordered)), &jobs).on_edges().in_software().runs()
    {
        let offered = run.each(Outcome::offered);
        for names in &offered {
            assert_eq!(*names, [0, 1, 2, 3, 4, 5].map(|instance| [instance, 0, names[0][2]]));
        }
        assert_eq!(&offered, owners.get_or_insert_with(|| offered.clone()));
    }
}
