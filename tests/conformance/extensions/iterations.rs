//! Counting and limiting the steps of a search.

use xrq::Variant;
use xrq::glam::Vec3;

use crate::harness::cpu_probe;
use crate::harness::job::*;
use crate::harness::random::Random;
use crate::harness::trial::{Run, runs};
use crate::truth::world::*;

#[test]
fn x13_a_step_is_a_node_an_instance_or_a_primitive() {
    for geometry in [triangles([sheet(1.0)], 0), boxes([slab(1.0)], 0)] {
        let jobs = [JOB, JOB.along(-Vec3::Z), Job { mask: 0, ..JOB }];
        for run in runs(&World::of([geometry]), &jobs).filter(Run::counts) {
            assert_eq!(run.iterations(), [3, 2, 1]);
            assert!(!run.is_shader() || run[0].steps[0].candidate.brief.iterations == 3);
        }
    }
}

#[test]
fn x13_shaders_count_as_the_cpu_does() {
    let random = &mut Random::new(13);
    let (world, jobs) = (random.mixed_world(), random.mixed_jobs(300));
    let mut on_cpu = Vec::new();
    for run in runs(&world, &jobs) {
        if !run.is_shader() {
            on_cpu = jobs
                .iter()
                .map(|job| cpu_probe::trace(&run.built, job, true).hit().iterations)
                .collect();
            assert!(
                run.iterations().iter().sum::<u32>() < on_cpu.iter().sum(),
                "culling saves steps"
            );
        } else if run.is(Variant::LongStack) {
            // Rounding now and then decides a box the other way, and a shader takes a second step
            // for a pair of triangles that the ray may both hit.
            let equal = run.iterations().iter().zip(&on_cpu).filter(|(a, b)| a == b).count();
            assert!(equal * 100 >= jobs.len() * 97, "{equal} counts are equal");
        }
    }
}

#[test]
fn x14_the_limit_stops_after_exactly_that_many_steps_and_says_so() {
    let random = &mut Random::new(14);
    let (world, jobs) = (random.mixed_world(), random.plain_jobs(6));
    for run in runs(&world, &jobs).filter(Run::counts) {
        let limits = |(job, whole): (&Job, u32)| {
            let limits =
                (0..whole + 2).filter(|&limit| limit < 12 || limit % 7 == 0 || limit + 4 > whole);
            limits.map(|max_iterations| (Job { max_iterations, ..*job }, whole)).collect::<Vec<_>>()
        };
        let (limited, wholes): (Vec<_>, Vec<_>) =
            jobs.iter().zip(run.iterations()).flat_map(limits).unzip();
        let cut = run.then(&limited);
        for ((job, whole), outcome) in limited.iter().zip(wholes).zip(&cut.outcomes) {
            let limit = job.max_iterations;
            let found = (outcome.hit().iterations, outcome.end.cut_short != 0);
            assert_eq!(found, (limit.min(whole), limit < whole), "{limit} of {whole} steps");
        }
        assert!(cut.outcomes.iter().any(|o| o.end.cut_short != 0 && o.hit().hit_name().is_some()));
    }
}
