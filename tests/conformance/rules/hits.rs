//! H: finding hits.

use xrq::Builder;
use xrq::glam::{Vec3, vec3};

use crate::harness::job::*;
use crate::harness::outcome::{Outcome, TRIANGLE};
use crate::harness::random::{Random, for_seeds};
use crate::harness::trial::{MISS, expect_ts, runs};
use crate::truth::world::*;

#[test]
fn h1_every_primitive_on_the_ray_is_found() {
    for_seeds(|random| {
        let world = random.mixed_world();
        let jobs = random.many(200, |random| random.job(4.0).listing());
        for run in runs(&world, &jobs) {
            assert!(run.each(|outcome| outcome.offered().len()).iter().sum::<usize>() > 1000);
        }
    });
}

#[test]
fn h2_a_triangle_candidate_lies_inside_the_current_interval() {
    // The sheets lean and overlap, so that no box test can tell which are too far.
    let leaning = (1..=24).map(|i| {
        let z = (i * 7 % 25) as f32;
        [vec3(0.0, 0.0, z - 32.0), vec3(4.0, 0.0, z - 32.0), vec3(0.0, 4.0, z + 32.0)]
    });
    for run in runs(&World::of([triangles(leaning, 0)]), &[JOB.between(3.5, 20.5)]) {
        let ts: Vec<_> = run[0].steps.iter().map(|step| step.candidate.brief.t).collect();
        assert!(ts.is_sorted_by(|a, b| a > b) && ts[0] <= 20.0, "{ts:?}");
        assert_eq!(ts.last(), Some(&4.0));
    }
}

#[test]
fn h3_the_nearest_accepted_hit_wins() {
    let world = World::of([triangles([5.0, 1.0, 4.0, 2.0, 3.0].map(sheet), 0)]);
    let even = Job { accept: ACCEPT_EVEN, ..JOB };
    expect_ts(&world, &[(JOB, 1.0), (even, 3.0), (JOB.rejecting(), MISS)]);
    for_seeds(|random| {
        for run in runs(&random.mixed_world(), &random.mixed_jobs(500)) {
            assert!(run.hit_count() > 100);
        }
    });
}

#[test]
fn h4_the_first_commit_ends_the_search_and_a_rejection_does_not() {
    let zs = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    for geometry in [triangles(zs.map(sheet), 0), boxes(zs.map(slab), 0)] {
        let first = JOB.flags(ACCEPT_FIRST);
        let at_third = first.rejecting().doing(COMMIT_TRIANGLE | COMMIT_FIRST_VALUE, 2);
        let jobs =
            [first, first.rejecting(), at_third.with_values(50.0, 0.0), first.flags(FORCE_OPAQUE)];
        for run in runs(&World::of([geometry]), &jobs) {
            assert_eq!(run.each(|outcome| outcome.steps.len())[..3], [1, 6, 3]);
            assert_eq!(run.names()[..3], [Some(run[0].order()[0]), None, Some(run[2].order()[2])]);
            assert!(!run.counts() || run.iterations()[3] < run.iterations()[1]);
        }
    }
}

/// Long slivers, which the offline builder splits, and rays that skim along them.
fn skimmed_slivers(flags: u32) -> (World, Vec<Job>) {
    let random = &mut Random::new(5);
    let slivers = random.slivers(60, 3.0, 0.05);
    let jobs = random.many(200, |random| {
        let sliver = random.pick(&slivers);
        let along = random.inside(sliver) - random.inside(sliver);
        let direction = along.normalize() + random.direction() * 0.02;
        Job::new(random.inside(sliver) - direction * 3.0, direction).rejecting()
    });
    let mesh = vec![triangles(slivers, flags), triangles(random.soup(300, 0.05), flags)];
    (World::new([mesh], [Placement::of(0); 2]), jobs)
}

#[test]
fn h5_the_no_duplicate_flag_offers_a_triangle_once_for_each_instance() {
    let repeats = |outcome: &Outcome| outcome.order().len() - outcome.offered().len();
    for flags in [0, NO_DUPLICATE] {
        let (world, jobs) = skimmed_slivers(flags);
        for run in runs(&world, &jobs) {
            let is_split =
                flags == 0 && run.built.builder == Builder::Offline && !run.is_hardware();
            assert_eq!(run.each(repeats).iter().any(|&count| count > 0), is_split);
            for offered in run.each(Outcome::offered) {
                let (first, second) = offered.split_at(offered.len() / 2);
                assert!(first.iter().map(|&[_, g, p]| [1, g, p]).eq(second.iter().copied()));
            }
        }
    }
}

#[test]
fn h6_the_no_duplicate_flag_offers_a_box_once() {
    let long = (0..40).map(|i| [Vec3::splat(-20.0 + i as f32 * 0.4), Vec3::splat(3.0 + i as f32)]);
    let world = World::new([vec![boxes(long, NO_DUPLICATE)]], [Placement::of(0); 3]);
    for run in runs(&world, &[JOB.rejecting()]) {
        assert_eq!([run[0].order().len(), run[0].offered().len()], [120; 2]);
        assert!(run[0].steps.iter().all(|step| step.candidate.brief.kind != TRIANGLE));
    }
}

#[test]
fn h7_equal_inputs_give_the_same_hits_in_the_same_order() {
    let random = &mut Random::new(7);
    let (world, jobs) = (random.mixed_world(), random.mixed_jobs(100));
    // Another build of it lies at other addresses, and its rays have other neighbours.
    let mut moved = world.clone();
    moved.meshes.push(vec![triangles(random.soup(50, 0.1), 0)]);
    let backward: Vec<_> = jobs.iter().rev().copied().collect();
    let story = |outcome: &Outcome| (outcome.hit(), outcome.order());
    for (first, second) in runs(&world, &jobs).zip(runs(&moved, &backward)) {
        assert!(first.each(story).iter().eq(second.each(story).iter().rev()));
    }
}
