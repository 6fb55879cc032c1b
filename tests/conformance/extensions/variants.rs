//! The four variants, the stack and the stages.

use xrq::glam::Vec3;
use xrq::{Aabb, BinaryNode, Blas, Builder, SceneError, StackStorage, Triangles, Variant};

use crate::harness::built::{Built, archive_of};
use crate::harness::job::*;
use crate::harness::kernel::Stage;
use crate::harness::outcome::{Outcome, TRIANGLE};
use crate::harness::probe::{Form, PROBES};
use crate::harness::random::{Random, for_seeds};
use crate::harness::trial::{Run, Trial, runs};
use crate::truth::world::*;

fn kept_its_interval(outcome: &Outcome) -> bool {
    outcome.hit().t == outcome.end.started.t
}

/// Each ray's hit and candidates. Once the interval has shrunk, a box that lies beyond it is a false
/// positive (H2) which one walk may offer and another not, so then boxes are left out.
fn stories(run: &Run) -> Vec<(Option<Name>, Vec<Name>)> {
    run.each(|outcome| {
        let candidates = outcome.steps.iter().map(|step| step.candidate.brief);
        let counted = candidates.filter(|c| c.kind == TRIANGLE || kept_its_interval(outcome));
        (outcome.hit().hit_name(), counted.map(|candidate| candidate.name).collect())
    })
}

/// Compares each shader that `is_tested` picks with the first: ShortStack in a compute loop.
fn beside_the_first(
    world: &World,
    jobs: &[Job],
    is_tested: impl Fn(&Run) -> bool,
    compare: impl Fn(&Run, &Run),
) {
    let (mut first, mut count) = (None, 0);
    for run in Trial::new(world, jobs).in_software().runs().filter(Run::is_shader) {
        if run.setup() == Some(&PROBES[0].setup) {
            first = Some(run);
        } else if is_tested(&run) {
            let first = first.as_ref().unwrap();
            for (index, (a, b)) in stories(first).iter().zip(&stories(&run)).enumerate() {
                assert_eq!(a, b, "job {index}");
            }
            compare(first, &run);
            count += 1;
        }
    }
    assert!(count > 0);
}

#[test]
fn x2_a_small_stack_recovers_and_gives_the_same_candidates_in_the_same_order() {
    for_seeds(|random| {
        let (world, jobs) = (random.mixed_world(), random.mixed_jobs(400));
        let is_small = |run: &Run| run.setup().unwrap().stack_size.is_some();
        beside_the_first(&world, &jobs, is_small, |roomy, small| {
            let pairs = || roomy.iterations().into_iter().zip(small.iterations());
            // Recovery tests a node again, which can save steps if the interval has shrunk since.
            let kept = roomy.each(kept_its_interval);
            assert!(pairs().zip(kept).all(|((roomy, small), kept)| roomy <= small || !kept));
            assert!(
                pairs().filter(|(roomy, small)| roomy < small).count() > 20,
                "it never overflowed"
            );
        });
    });
}

#[test]
fn x3_coherent_lanes_may_differ_in_everything_or_be_idle() {
    for_seeds(|random| {
        let world = random.mixed_world();
        // Workgroups of equal rays, of close ones, of unrelated ones and of mostly idle lanes, and
        // then part of one.
        let one = random.plain_jobs(1)[0];
        let mut jobs = vec![one; 64];
        jobs.extend(random.many(64, |r| one.along(one.ray.direction + r.point() * 0.2)));
        jobs.extend(random.mixed_jobs(128 + 128 + 13));
        for job in &mut jobs[256..384] {
            job.start = random.pick(&[START_INLINE, START_IDLE, START_IDLE]);
        }
        for job in jobs.iter_mut().skip(128).step_by(11) {
            *job = random.pick(&[
                job.along(Vec3::NAN),
                Job { tlas: NULL_TLAS, ..*job },
                job.doing(LEAVE, 0),
            ]);
        }
        beside_the_first(&world, &jobs, |run| run.is(Variant::Coherent), |_, _| {});
    });
}

#[test]
fn x5_no_multibox_is_refused_on_an_offline_structure() {
    let random = &mut Random::new(5);
    let (world, jobs) = (random.mixed_world(), random.mixed_jobs(100));
    let is_tested = |run: &Run| run.is(Variant::ShortStackNoMultibox);
    beside_the_first(&world, &jobs, is_tested, |_, run| {
        assert_eq!(run.built.builder, Builder::Runtime)
    });

    let offline = Built::new(&world, Builder::Offline);
    for probe in &PROBES {
        let result = offline.scene.bind_group_entries(&probe.kernel().shader);
        let is_refused = matches!(result, Err(SceneError::Multibox { .. }));
        assert_eq!(is_refused, probe.setup.variant == Variant::ShortStackNoMultibox);
    }
}

/// A tree with one sheet on each level, the farthest at the top, so that a ray along z leaves work
/// behind at every node on its way down.
fn comb(count: u32) -> (World, Blas) {
    let sheets: Vec<_> = (0..count).map(|i| sheet((count - i) as f32)).collect();
    let leaf = |i: u32| BinaryNode::Leaf {
        bounds: Aabb::of_points(sheets[i as usize]),
        references: i..i + 1,
    };
    let spine = (0..count - 1).flat_map(|i| [BinaryNode::Inner([2 * i + 1, 2 * i + 2]), leaf(i)]);
    let nodes: Vec<_> = spine.chain([leaf(count - 1)]).collect();
    let world = World::of([triangles(sheets.clone(), 0)]);
    let geometry = Triangles {
        user_data: world.user_data(0, 0),
        ..Triangles::unindexed(sheets.as_flattened())
    };
    let blas = Blas::from_binary_tree(&[geometry], &nodes, &Vec::from_iter(0..count)).unwrap();
    (world, blas)
}

#[test]
fn x6_long_stack_is_proven_to_fit_or_reports_its_overflow() {
    let need = |count| {
        let (world, blas) = comb(count);
        let built = Built::from_archive(
            &world,
            Builder::Runtime,
            &archive_of(&world, Builder::Runtime, vec![blas]),
        );
        built.scene.stack_need(built.tlases[0]).unwrap()
    };
    let counts = Vec::from_iter(2..=250);
    let too_deep = counts[counts.partition_point(|&count| need(count) <= 32)];
    let mut overflows = 0;
    for count in [too_deep - 1, too_deep, 250] {
        let (world, blas) = comb(count);
        let jobs =
            [JOB.between(0.0, 999.0).rejecting(), JOB.between(0.0, 999.0), JOB.between(0.0, 0.5)];
        let trial =
            Trial::new(&world, &jobs).built_by(|b| archive_of(&world, b, vec![blas.clone()]));
        for run in trial.letting_long_stack_overflow().runs() {
            let fits = run.built.scene.fits_long_stack(run.built.tlases[0]).unwrap();
            assert_eq!(fits, count < too_deep);
            let is_cut_short = run[0].end.cut_short != 0;
            assert_eq!(is_cut_short, run[0].offered().len() < count as usize);
            assert!(!(fits && is_cut_short) && run[2].end.cut_short == 0);
            overflows += u32::from(is_cut_short);
        }
    }
    assert!(overflows > 0);
}

#[test]
fn x7_fragment_shaders_trace_alike_on_a_private_stack() {
    let random = &mut Random::new(7);
    let (world, jobs) = (random.mixed_world(), random.mixed_jobs(333));
    beside_the_first(&world, &jobs, |run| run.setup().unwrap().stage == Stage::Fragment, |_, _| {});
    for probe in &PROBES {
        let is_private = probe.kernel().shader.config().queries[0].storage == StackStorage::Private;
        assert_eq!(is_private, probe.setup.stage == Stage::Fragment);
    }
}

#[test]
fn x10_the_no_ahs_and_no_is_forms_and_members_stand_for_flags() {
    let random = &mut Random::new(10);
    let forms = [
        (START_NO_AHS, FORCE_OPAQUE),
        (START_MEMBER_AHS, FORCE_OPAQUE),
        (START_NO_IS, SKIP_PROCEDURAL),
        (START_MEMBER_IS, SKIP_PROCEDURAL),
        (START_NO_AHS_NO_IS, FORCE_OPAQUE | SKIP_PROCEDURAL),
    ];
    let pair = |job: Job| forms.map(|(start, flags)| [Job { start, ..job }, job.flags(flags)]);
    let mut jobs = random.plain_jobs(40).into_iter().flat_map(pair).collect::<Vec<_>>().concat();
    let compared = jobs.len();
    let with_flags = random.mixed_jobs(200).into_iter();
    jobs.extend(with_flags.map(|job| Job { start: random.pick(&forms).0, ..job }));
    let advice =
        |outcome: &Outcome| outcome.steps.iter().map(|s| s.candidate.non_opaque).sum::<u32>();
    for run in runs(&random.mixed_world(), &jobs) {
        let results: Vec<_> = stories(&run).into_iter().zip(run.each(advice)).collect();
        assert!(results[..compared].chunks(2).all(|pair| pair[0] == pair[1]));
    }
}

#[test]
fn x15_hooks_give_the_results_of_the_loop_in_one_proceed() {
    for_seeds(|random| {
        let (world, jobs) = (random.mixed_world(), random.mixed_jobs(300));
        let form = |run: &Run| run.setup().unwrap().form;
        beside_the_first(
            &world,
            &jobs,
            |run| form(run) != Form::Loop,
            |looped, hooked| {
                let pauses = |run: &Run| run.each(|outcome| outcome.end.pauses).iter().sum::<u32>();
                assert!(pauses(hooked) < pauses(looped));
                assert_eq!(pauses(hooked) > 0, form(hooked) == Form::AnyHitAndLoop);
            },
        );
    });
}

#[test]
fn x16_a_hook_may_commit_abort_or_do_nothing_as_the_loop_may() {
    let random = &mut Random::new(16);
    let world = random.mixed_world();
    let scripts =
        [0, ABORT, ABORT_AFTERWARDS, COMMIT_TRIANGLE, COMMIT_FIRST_VALUE, SHORTEN_TO_VALUE];
    let script =
        |job: Job| job.doing(random.pick(&scripts), random.0.u32(..3)).with_values(0.85, 0.0);
    let jobs: Vec<_> =
        Random::new(61).plain_jobs(400).into_iter().map(Job::listing).map(script).collect();
    beside_the_first(&world, &jobs, |_| true, |_, run| assert!(run.hit_count() > 50));
}
