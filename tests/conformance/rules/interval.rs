//! T: rays and the interval of t.

use xrq::glam::{Affine3A, Vec3, vec3};

use crate::harness::job::*;
use crate::harness::outcome::{Outcome, PROCEDURAL};
use crate::harness::trial::{MISS, expect_ts, runs};
use crate::truth::world::*;

const INFINITY: f32 = f32::INFINITY;

fn sheet_and_slab() -> World {
    World::of_each([triangles([sheet(2.0)], OPAQUE), boxes([slab(4.0)], 0)])
}

fn assert_refused(jobs: &[Job]) {
    for run in runs(&sheet_and_slab(), jobs) {
        assert!(
            run.outcomes.iter().all(|outcome| outcome.end.invalid == 1 && outcome.steps.is_empty())
        );
        assert_eq!((run.hit_count(), run.iterations()), (0, vec![0; jobs.len()]));
    }
}

#[test]
fn t1_t_counts_lengths_of_the_direction() {
    let case = |exponent| {
        let length = 2f32.powi(exponent);
        (JOB.along(Vec3::Z * length).between(0.0, INFINITY), 2.0 / length)
    };
    expect_ts(&sheet_and_slab(), &[-100, -20, -1, 3, 20, 100].map(case));
}

#[test]
fn t2_t_is_the_same_in_every_instance() {
    let scaled = |z: f32| Placement::at(0, Affine3A::from_scale(vec3(1.0, 1.0, z)));
    let placements = [scaled(8.0), Placement::of(0), scaled(0.25), Placement::of(0), scaled(2.0)];
    for run in runs(&World::new([vec![triangles([sheet(2.0)], 0)]], placements), &[JOB.rejecting()])
    {
        let ts = [0, 1, 2, 3, 4].map(|instance| run[0].step([instance, 0, 0]).candidate.brief.t);
        assert_eq!(ts, [16.0, 2.0, 0.5, 2.0, 4.0]);
    }
}

#[test]
fn t3_triangles_use_an_open_interval_and_the_first_of_a_tie_stays() {
    let (below, above) = (2f32.next_down(), 2f32.next_up());
    let cases = [(2.0, 3.0, MISS), (1.0, 2.0, MISS), (below, 3.0, 2.0), (1.0, above, 2.0)];
    expect_ts(&sheet_and_slab(), &cases.map(|(from, to, t)| (JOB.between(from, to), t)));

    let copies = World::new([vec![triangles([sheet(2.0); 5], 0)]], [Placement::of(0); 2]);
    for run in runs(&copies, &[JOB, JOB.rejecting(), JOB.flags(FORCE_OPAQUE)]) {
        assert_eq!((run[0].steps.len(), run[1].offered().len()), (1, 10));
        assert_eq!(run.names(), [Some(run[1].order()[0]), None, Some(run[1].order()[0])]);
    }
}

#[test]
fn t4_boxes_use_a_closed_interval_and_the_last_of_a_tie_wins() {
    let flat = [vec3(0.0, 0.0, 2.0), vec3(4.0, 4.0, 2.0)];
    let cases = [
        (2.0, 3.0, 2.0),
        (1.0, 2.0, 2.0),
        (2f32.next_up(), 3.0, MISS),
        (1.0, 2f32.next_down(), MISS),
    ];
    expect_ts(
        &World::of([boxes([flat], 0)]),
        &cases.map(|(from, to, t)| (JOB.between(from, to), t)),
    );

    let world = World::of_each([triangles([sheet(2.0)], OPAQUE), boxes([flat; 5], 0)]);
    for run in runs(&world, &[JOB]) {
        assert_eq!((run[0].offered().len(), run[0].hit().kind), (5, PROCEDURAL));
        assert_eq!(run.names(), [run[0].order().pop()]);
    }
}

#[test]
fn t5_an_interval_of_one_point_meets_boxes_alone() {
    expect_ts(&sheet_and_slab(), &[(JOB.between(2.0, 2.0), MISS), (JOB.between(4.0, 4.0), 4.0)]);
    let inside = JOB.from(vec3(1.0, 2.0, 4.1)).rejecting();
    let jobs =
        [inside, inside.between(0.0, 0.0), inside.between(-0.0, -0.0), inside.along(Vec3::X)];
    for run in runs(&sheet_and_slab(), &jobs) {
        assert_eq!(run.each(Outcome::offered), [[[1, 0, 0]]; 4]);
    }
}

#[test]
fn t6_the_interval_must_be_ordered_and_nothing_may_be_nan() {
    let legal =
        [(0.0, INFINITY, 2.0), (-0.0, 9.0, 2.0), (INFINITY, INFINITY, MISS), (3.0, INFINITY, 4.0)];
    expect_ts(&sheet_and_slab(), &legal.map(|(from, to, t)| (JOB.between(from, to), t)));

    let disordered = [
        (-1.0, 9.0),
        (-1e-30, 9.0),
        (3.0, 1.0),
        (0.0, -1.0),
        (-INFINITY, INFINITY),
        (INFINITY, 9.0),
    ];
    let mut jobs = disordered.map(|(from, to)| JOB.between(from, to)).to_vec();
    for (field, nan) in (0..8).flat_map(|field| [(field, f32::NAN), (field, -f32::NAN)]) {
        let mut fields: [f32; 8] = bytemuck::cast(JOB.ray);
        fields[field] = nan;
        jobs.push(Job { ray: bytemuck::cast(fields), ..JOB });
    }
    assert_refused(&jobs);
}

#[test]
fn t7_zero_and_infinite_vectors_miss_at_once_but_zero_components_are_ordinary() {
    let mut jobs = vec![JOB.along(Vec3::ZERO), JOB.along(-Vec3::ZERO)];
    for (axis, value) in
        (0..3).flat_map(|axis| [(axis, INFINITY), (axis, -INFINITY), (axis, f32::MAX)])
    {
        let (mut origin, mut direction) = (JOB.ray.origin, Vec3::Z);
        (origin[axis], direction[axis]) = (value, value);
        jobs.extend([JOB.from(origin), JOB.along(direction)]);
    }
    assert_refused(&jobs);

    let zeros = [(0.0, 0.0), (-0.0, 0.0), (0.0, -0.0), (-0.0, -0.0)];
    let jobs = zeros.map(|(x, y)| JOB.along(vec3(x, y, 1.0)));
    for run in runs(&sheet_and_slab(), &jobs) {
        assert_eq!(run.ts(), [2.0; 4]);
    }
}
