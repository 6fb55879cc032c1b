//! Hooks that trace, and the one-line helpers.

use xrq::{QueryConfig, Variant};

use crate::harness::built::{BUILDERS, Built};
use crate::harness::job::*;
use crate::harness::kernel::Stage;
use crate::harness::pairs;
use crate::harness::probe::WIDE;
use crate::harness::random::Random;
use crate::truth::compare::{self, FEW};
use crate::truth::reference::Reference;

/// At each candidate the hook runs the next job to its end, as the query `inner`.
const NESTED: &str = "
    struct Nest { tally: Tally, job: Job, inner: Summary }
    fn nest(q: ptr<function, XboxRayQuery>, state: ptr<function, Nest>) {
        var inner: XboxRayQuery;
        var tally = Tally(state.job.accept, 0u, 0u);
        inner_trace_ray_inline(&inner, state.job.tlas, state.job.flags, state.job.mask, ray_of(state.job));
        while inner_proceed(&inner) { tally_candidate(&inner, &tally); }
        state.inner = summary(&inner, tally);
        tally = state.tally;
        tally_candidate(q, &tally);
        state.tally = tally;
    }
    fn run(index: u32) {
        let job = jobs[index];
        var q: XboxRayQuery;
        var state = Nest(Tally(job.accept, 0u, 0u), next_job(index), Summary());
        xrq_trace_ray_inline(&q, job.tlas, job.flags, job.mask, ray_of(job));
        xrq_proceed(&q, &state);
        summaries[index] = array(summary(&q, state.tally), state.inner);
    }";

#[test]
fn x16_a_hook_may_trace_with_another_configuration() {
    let random = &mut Random::new(16);
    let world = random.mixed_world();
    let job = |(job, tlas): (Job, u32)| Job { tlas: tlas % 2, ..job.flags(SKIP_PROCEDURAL) };
    let jobs: Vec<_> = random.plain_jobs(200).into_iter().zip(0..).map(job).collect();
    for (outer, inner, stack_size, stage) in [
        (Variant::ShortStack, Variant::LongStack, None, WIDE),
        (Variant::Coherent, Variant::Coherent, Some(2), WIDE),
        (Variant::LongStack, Variant::ShortStack, Some(1), Stage::Fragment),
    ] {
        let queries = [
            QueryConfig::default().with_variant(outer).with_any_hit("nest").with_state("Nest"),
            QueryConfig { stack_size, ..QueryConfig::named("inner").with_variant(inner) },
        ];
        let kernel = pairs::kernel(queries, NESTED, stage);
        for (nested, alone) in pairs::beside_lone_runs(&kernel, &world, &jobs) {
            assert!(nested.iter().filter(|[outer, _]| outer.candidates > 0).count() > 50);
            for (index, [first, second]) in nested.into_iter().enumerate() {
                // LongStack cannot find overwritten entries again, and says so.
                if !(outer == Variant::LongStack && first.cut_short != 0) {
                    assert_eq!(first.story(), alone[index].story(), "{outer:?}, job {index}");
                }
                if first.candidates > 0 {
                    assert_eq!(second.story(), alone[(index + 1) % jobs.len()].story());
                }
            }
        }
    }
}

/// STATE stands for the helpers' last argument, if they have one.
const HELPERS: &str = "
    fn even(q: ptr<function, XboxRayQuery>) {
        var tally = Tally(ACCEPT_EVEN, 0u, 0u);
        tally_candidate(q, &tally);
    }
    fn run(index: u32) {
        let job = jobs[index];
        var tally = Tally(job.accept, 0u, 0u);
        var q = xrq_closest_hit(job.tlas, ray_of(job) STATE);
        summaries[index][0] = summary(&q, tally);
        summaries[index][1].hit.kind = u32(xrq_is_blocked(job.tlas, ray_of(job) STATE));
        // Only hooks read the tiles, and their binding must stay.
        summaries[index][1].hit.t = tiles[0][0].x;
    }";

#[test]
fn the_one_line_helpers_run_the_hooks_or_accept_every_triangle() {
    let random = &mut Random::new(1);
    let reference = Reference::new(random.mixed_world());
    let rays = random.mixed_jobs(400);
    let plain = QueryConfig::default();
    let with_state = plain.clone().with_any_hit("tally_candidate").with_state("Tally");
    // The job that each configuration's helpers stand for.
    let cases = [
        (plain.clone().with_variant(Variant::Coherent), WIDE, JOB.flags(SKIP_PROCEDURAL)),
        (
            plain.with_any_hit("even").with_intersection("even"),
            WIDE,
            Job { accept: ACCEPT_EVEN, ..JOB },
        ),
        (
            with_state.with_variant(Variant::LongStack),
            Stage::Fragment,
            JOB.flags(SKIP_PROCEDURAL).rejecting(),
        ),
    ];
    for (query, stage, like) in cases {
        let has_state = query.hooks.state.is_some();
        let wgsl = HELPERS.replace("STATE", if has_state { ", &tally" } else { "" });
        let kernel = pairs::kernel([query], &wgsl, stage);
        let jobs: Vec<_> =
            rays.iter().map(|job| Job { ray: job.ray, tlas: job.tlas, ..like }).collect();
        for builder in BUILDERS {
            let results = pairs::trace(&kernel, &Built::new(&reference.world, builder), &jobs);
            assert_eq!(results.iter().any(|[closest, _]| closest.candidates > 0), has_state);
            let judge = |(job, [closest, blocked]): (&Job, [pairs::Summary; 2])| {
                let mut accepted = reference.meetings(job);
                accepted.retain(|m| (m.is_triangle && m.is_opaque) || job.accepts(m.name));
                assert_eq!(blocked.hit.kind != 0, closest.hit.hit_name().is_some(), "{job:?}");
                compare::nearest(job, &accepted, &closest.hit).unwrap()
            };
            compare::assert_few_excused(jobs.iter().zip(results).map(judge), FEW);
        }
    }
}
