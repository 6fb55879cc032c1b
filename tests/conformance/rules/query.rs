//! Q: the query's states and methods.

use xrq::glam::{Affine3A, Mat3, Vec3, Vec3A, vec3, vec4};
use xrq::{QueryConfig, Variant};

use crate::harness::job::*;
use crate::harness::kernel::Stage;
use crate::harness::outcome::{Brief, NOTHING, Outcome, PROCEDURAL, Seen, TRIANGLE};
use crate::harness::pairs;
use crate::harness::probe::WIDE;
use crate::harness::random::Random;
use crate::harness::trial::{MISS, Run, expect_ts, runs};
use crate::truth::world::*;

/// On the standard ray: a non-opaque triangle, an opaque box, a non-opaque box, an opaque triangle.
fn one_of_each() -> World {
    World::of_each([
        triangles([sheet(1.0)], 0),
        boxes([slab(2.0)], OPAQUE),
        boxes([slab(3.0)], 0),
        triangles([sheet(4.0)], OPAQUE),
    ])
}

fn six_sheets() -> World {
    World::of([triangles([1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(sheet), 0)])
}

/// Instance 1 holds the triangle that the standard ray meets, at t = 7, as primitive 2 of geometry 1.
/// Instance 2 holds a box in the same way, at t = 9.
fn placed() -> World {
    let (far_sheet, far_slab) = (sheet(-50.0), slab(-50.0));
    let target = [vec3(-2.0, -1.0, 1.0), vec3(2.0, -1.0, 1.0), vec3(-2.0, 3.0, 1.0)];
    let meshes = [
        vec![triangles([far_sheet], 0), triangles([far_sheet, far_sheet, target], 0)],
        vec![
            boxes([far_slab], 0),
            boxes([far_slab, far_slab, slab(2.0).map(|p| p - Vec3::X * 2.0)], 0),
        ],
    ];
    let turn = Mat3::from_cols(Vec3::Y, Vec3::X * -4.0, Vec3::Z * 2.0);
    let transform = Affine3A::from_mat3_translation(turn, vec3(5.0, 3.0, 5.0));
    let placement = |mesh| Placement { id: 77, contribution: 99, ..Placement::at(mesh, transform) };
    World::new(meshes, [Placement { mask: 0, ..Placement::of(0) }, placement(0), placement(1)])
}

fn assert_placed(run: &Run, seen: &Seen, instance: u32) {
    assert_eq!(
        (seen.brief.name, seen.brief.object_origin),
        ([instance, 1, 2], vec3(-1.0, 1.0, -2.5))
    );
    if run.has_details() {
        assert_eq!([seen.details.id, seen.details.contribution], [77, 99]);
        assert_eq!(seen.details.object_direction, Vec3A::Z * 0.5);
    }
    if run.has_details() && run.is_shader() {
        let to_world = [[0.0, -4.0, 0.0, 5.0], [1.0, 0.0, 0.0, 3.0], [0.0, 0.0, 2.0, 5.0]];
        assert_eq!(seen.details.to_world, to_world.map(Into::into));
        assert_eq!(seen.details.to_object[1], vec4(-0.25, 0.0, 0.0, 1.25));
    }
}

#[test]
fn q1_a_trace_drops_the_earlier_one_and_traverses_nothing_yet() {
    let reusing = |job: Job| job.doing(REUSE_QUERY, 0);
    let null = Job { tlas: NULL_TLAS, ..JOB };
    let jobs = [JOB.rejecting(), reusing(JOB.rejecting()), reusing(JOB.along(-Vec3::Z)), null];
    for run in runs(&one_of_each(), &jobs) {
        assert_eq!(run.ts(), [4.0, 4.0, MISS, MISS]);
        assert_eq!(run[0], run[1]);
        for started in run.each(|outcome| outcome.end.started) {
            assert_eq!((started.kind, started.t, started.iterations), (NOTHING, 100.0, 0));
        }
    }
}

#[test]
fn q2_proceed_commits_opaque_triangles_and_offers_all_else() {
    for run in runs(&one_of_each(), &[JOB.rejecting()]) {
        assert_eq!(run[0].offered(), [[0, 0, 0], [1, 0, 0], [2, 0, 0]]);
        assert_eq!(run.names(), [Some([3, 0, 0])]);
    }
}

#[test]
fn q3_a_finished_query_stays_finished() {
    let jobs = [JOB, JOB.rejecting(), JOB.flags(ACCEPT_FIRST), JOB.doing(ABORT_AFTERWARDS, 0)];
    for run in runs(&six_sheets(), &jobs) {
        assert_eq!(run.each(|outcome| outcome.steps.len())[1..], [6, 1, 1]);
        for outcome in &run.outcomes {
            let (first, again) = (outcome.end.finished, outcome.hit());
            assert_eq!(
                (first.kind, first.t, first.iterations),
                (again.kind, again.t, again.iterations)
            );
        }
    }
}

#[test]
fn q4_abort_ends_the_search_and_keeps_the_committed_hit() {
    for run in runs(&six_sheets(), &[JOB.rejecting().doing(ABORT, 2)]) {
        assert_eq!((run[0].steps.len(), run.ts()), (3, vec![MISS]));
    }
    let jobs = [JOB.doing(ABORT_AT_START, 0), JOB.doing(ABORT_AFTERWARDS, 0), JOB.doing(LEAVE, 0)];
    for run in runs(&six_sheets(), &jobs) {
        assert_eq!(run.each(|outcome| outcome.steps.len()), [0, 1, 1]);
        assert_eq!(run.names(), [None, Some(run[1].order()[0]), Some(run[2].order()[0])]);
    }
}

#[test]
fn q5_the_candidate_type_tells_triangles_from_boxes() {
    for run in runs(&one_of_each(), &[JOB.listing()]) {
        let kinds = [0, 1, 2, 3].map(|instance| run[0].step([instance, 0, 0]).candidate.brief.kind);
        assert_eq!(kinds, [TRIANGLE, PROCEDURAL, PROCEDURAL, TRIANGLE]);
    }
}

#[test]
fn q6_a_box_reports_its_opacity_as_advice() {
    let jobs = [0, FORCE_OPAQUE, FORCE_NON_OPAQUE].map(|flag| JOB.rejecting().flags(flag));
    for run in runs(&World::of([boxes([slab(2.0)], OPAQUE), boxes([slab(3.0)], 0)]), &jobs) {
        let advice =
            |outcome: &Outcome| [0, 1].map(|g| outcome.step([0, g, 0]).candidate.non_opaque);
        assert_eq!(run.each(advice), [[0, 1], [0, 0], [1, 1]]);
        assert_eq!(run.hit_count(), 0);
    }
}

#[test]
fn q7_committing_a_triangle_sets_the_hit_once() {
    for run in runs(&six_sheets(), &[JOB, JOB.doing(COMMIT_TRIANGLE, EVERY_CANDIDATE)]) {
        assert_eq!(run[0], run[1]);
        assert_eq!(run.ts(), [1.0; 2]);
        assert!(run[0].steps.iter().all(|step| step.committed == step.candidate.brief));
    }
}

#[test]
fn q8_a_box_can_be_committed_any_number_of_times() {
    let world = World::of([boxes([slab(2.0)], 0)]);
    let once = JOB.rejecting().doing(COMMIT_FIRST_VALUE, 0);
    let twice = JOB.rejecting().doing(COMMIT_FIRST_VALUE | COMMIT_SECOND_VALUE, 0);
    // The box does not clip what the shader reports.
    expect_ts(&world, &[(once.with_values(2.1, 0.0), 2.1), (once.with_values(70.0, 0.0), 70.0)]);
    expect_ts(&world, &[(twice.with_values(2.2, 1.9), 1.9), (twice.with_values(2.2, 2.2), 2.2)]);
}

#[test]
fn q9_the_committed_status_and_t_can_be_read_on_the_way() {
    let jobs = [JOB.rejecting(), JOB.rejecting().doing(COMMIT_TRIANGLE, 2)];
    for run in runs(&six_sheets(), &jobs) {
        let states = |outcome: &Outcome| -> Vec<_> {
            outcome.steps.iter().map(|step| (step.committed.kind, step.committed.t)).collect()
        };
        assert_eq!(states(&run[0]), [(NOTHING, 100.0); 6]);
        let (states, t) = (states(&run[1]), run[1].steps[2].candidate.brief.t);
        assert_eq!(states[..2], [(NOTHING, 100.0); 2]);
        assert!(states[2..].iter().all(|&state| state == (TRIANGLE, t)));
    }
}

#[test]
fn q10_the_inputs_come_back_unchanged() {
    let job = JOB
        .along(vec3(-0.0, 0.001, 3.0))
        .between(0.125, 50.0)
        .flags(CULL_OPAQUE | SKIP_CLOSEST_HIT);
    for run in runs(&placed(), &[job]).filter(Run::is_shader) {
        let end = run[0].end;
        assert_eq!((end.flags, run.hit_count()), (0x48, 1));
        assert_eq!(xrq::Ray { t_max: end.started.t, ..end.ray }, job.ray);
    }
}

#[test]
fn q11_a_candidate_describes_its_instance_and_primitive() {
    for run in runs(&placed(), &[JOB.rejecting()]) {
        for instance in [1, 2] {
            assert_placed(&run, &run[0].step([instance, 1, 2]).candidate, instance);
        }
    }
}

#[test]
fn q12_a_triangle_candidate_has_a_t_barycentrics_and_a_face() {
    for run in runs(&placed(), &[JOB.rejecting()]) {
        let Brief { t, uv, front, .. } = run[0].step([1, 1, 2]).candidate.brief;
        assert_eq!((t, uv, front), (7.0, [0.25, 0.5], 0));
    }
}

#[test]
fn q13_the_committed_hit_is_described_even_from_inside_another_instance() {
    for run in runs(&placed(), &[JOB, JOB.flags(SKIP_TRIANGLES)]) {
        assert_placed(&run, &run[0].end.committed, 1);
        assert_placed(&run, &run[1].end.committed, 2);
    }
    // Each box holds the ray's origin, so all are offered after the first is committed.
    let around = vec![boxes([[Vec3::splat(-50.0), Vec3::splat(50.0)]], 0)];
    let moved = |i| Placement::at(0, Affine3A::from_translation(Vec3::X * i as f32));
    let job = JOB.rejecting().doing(COMMIT_FIRST_VALUE, 0).with_values(5.0, 0.0);
    for run in runs(&World::new([around], (0..6).map(moved)), &[job]).filter(Run::is_shader) {
        let first = run[0].steps[0].candidate.brief;
        assert_eq!(run[0].offered().len(), 6);
        for Brief { name, object_origin, t, .. } in run[0].steps.iter().map(|step| step.committed) {
            assert_eq!((name, object_origin, t), (first.name, first.object_origin, 5.0));
        }
    }
}

#[test]
fn q14_a_committed_triangle_has_barycentrics_and_a_face() {
    let from_behind = JOB.from(vec3(1.0, 2.0, 8.0)).along(-Vec3::Z);
    for run in runs(&placed(), &[JOB, JOB.flags(FORCE_OPAQUE), from_behind]) {
        assert_eq!(run.each(|outcome| outcome.hit().uv), [[0.25, 0.5]; 3]);
        assert_eq!(run.each(|outcome| outcome.hit().front), [0, 0, 1]);
    }
}

#[test]
fn q15_triangles_give_their_object_positions() {
    let world = placed();
    let corners = world.meshes[0][1].triangles[2].map(Vec3A::from);
    for run in runs(&world, &[JOB]).filter(Run::has_details) {
        assert_eq!(run[0].step([1, 1, 2]).candidate.details.positions, corners);
        assert_eq!(run[0].end.committed.details.positions, corners);
    }
}

#[test]
fn q16_a_call_outside_its_state_does_nothing() {
    let never = Job { start: START_NEVER, ..JOB.doing(COMMIT_OUTSIDE, 0) };
    let outside = JOB.rejecting().doing(COMMIT_OUTSIDE, 0).with_values(0.5, 0.0);
    for run in runs(&one_of_each(), &[never, outside, outside.between(0.0, 3.5)]) {
        assert_eq!(run.ts(), [MISS, 4.0, MISS]);
        assert_eq!((run[0].end.committed, run[0].steps.len()), (Seen::default(), 0));
    }

    let commit = JOB.rejecting().between(1.0, 3.0).doing(COMMIT_FIRST_VALUE, 0);
    expect_ts(&World::of([triangles([sheet(2.0)], 0)]), &[(commit.with_values(2.0, 0.0), MISS)]);
    let world = World::of([boxes([slab(2.0)], 0)]);
    let outside = [1f32.next_down(), 3f32.next_up(), -2.0, f32::NAN, -f32::NAN, f32::INFINITY];
    expect_ts(&world, &outside.map(|t| (commit.with_values(t, 0.0), MISS)));
    let farther = commit.doing(COMMIT_FIRST_VALUE | COMMIT_SECOND_VALUE, 0).with_values(1.5, 2.0);
    expect_ts(&world, &[(commit.doing(COMMIT_TRIANGLE, 0), MISS), (farther, 1.5)]);
}

#[test]
fn q17_a_candidate_can_be_committed_after_abort() {
    let zs = [1.0, 2.0, 3.0];
    for geometry in [triangles(zs.map(sheet), 0), boxes(zs.map(slab), 0)] {
        for run in runs(&World::of([geometry]), &[JOB.doing(ABORT, 0)]) {
            assert_eq!(run[0].order(), [run.names()[0].unwrap()]);
        }
    }
}

const INTERLEAVED: &str = "
    fn run(index: u32) {
        let one = jobs[index];
        let two = next_job(index);
        var a: XboxRayQuery;
        var b: XboxRayQuery;
        var tally_a = Tally(one.accept, 0u, 0u);
        var tally_b = Tally(two.accept, 0u, 0u);
        xrq_trace_ray_inline(&a, one.tlas, one.flags, one.mask, ray_of(one));
        xrq_trace_ray_inline(&b, two.tlas, two.flags, two.mask, ray_of(two));
        loop {
            let a_waits = xrq_proceed(&a);
            let b_waits = xrq_proceed(&b);
            if a_waits { tally_candidate(&a, &tally_a); }
            if b_waits { tally_candidate(&b, &tally_b); }
            if !(a_waits || b_waits) { break; }
        }
        summaries[index] = array(summary(&a, tally_a), summary(&b, tally_b));
    }";

#[test]
fn q18_two_live_queries_do_not_disturb_each_other() {
    let random = &mut Random::new(18);
    let (world, mut jobs) = (random.mixed_world(), random.mixed_jobs(150));
    jobs.extend(random.plain_jobs(150).into_iter().map(|job| job.flags(FORCE_NON_OPAQUE)));
    for (variant, stack_size, stage) in [
        (Variant::ShortStack, None, Stage::Fragment),
        (Variant::ShortStackNoMultibox, Some(1), WIDE),
        (Variant::LongStack, None, WIDE),
        (Variant::Coherent, Some(2), WIDE),
    ] {
        let query = QueryConfig { variant, stack_size, ..QueryConfig::default() };
        let kernel = pairs::kernel([query], INTERLEAVED, stage);
        for (together, alone) in pairs::beside_lone_runs(&kernel, &world, &jobs) {
            assert!(
                alone.windows(2).filter(|pair| pair.iter().all(|s| s.candidates > 1)).count() > 10
            );
            for (index, side) in (0..jobs.len()).flat_map(|index| [(index, 0), (index, 1)]) {
                let summary = together[index][side];
                // LongStack cannot find overwritten entries again, and says so.
                if !(variant == Variant::LongStack && summary.cut_short != 0) {
                    let expected = alone[(index + side) % jobs.len()].story();
                    assert_eq!(summary.story(), expected, "{variant:?}, job {index}");
                }
            }
        }
    }
}
