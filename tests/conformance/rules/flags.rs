//! F: ray, instance and geometry flags.

use xrq::{
    InstanceFault, QueryConfig, RayFlags, Scene, SceneError, ShaderConfig, ShaderError, Variant,
};

use crate::harness::built::instance;
use crate::harness::job::*;
use crate::harness::kernel::Stage;
use crate::harness::outcome::Outcome;
use crate::harness::probe::{Form, Probe, WIDE};
use crate::harness::random::Random;
use crate::harness::trial::{MISS, Run, Trial, expect_ts, runs};
use crate::truth::reference::are_legal;
use crate::truth::world::*;

static FIXED: [Probe; 4] = [
    Probe::new(Variant::ShortStack, Some(1), Form::Loop, WIDE)
        .with_flags(FORCE_OPAQUE | SKIP_PROCEDURAL),
    Probe::new(Variant::LongStack, None, Form::Loop, Stage::Fragment)
        .with_flags(CULL_NON_OPAQUE | SKIP_PROCEDURAL | CULL_FRONT),
    Probe::new(Variant::Coherent, Some(2), Form::Loop, WIDE)
        .with_flags(FORCE_NON_OPAQUE | ACCEPT_FIRST | CULL_BACK),
    Probe::new(Variant::ShortStack, None, Form::Loop, WIDE)
        .with_flags(CULL_OPAQUE | SKIP_TRIANGLES),
];

fn fixed_runs(probes: &'static [Probe], jobs: &[Job]) -> impl Iterator<Item = Run> + use<> {
    let world = Random::new(1).mixed_world();
    Trial::new(&world, jobs).on_probes(probes).runs().filter(Run::is_shader)
}

#[test]
fn f1_compile_time_flags_join_those_of_the_trace() {
    let jobs = Random::new(1).mixed_jobs(600);
    for run in fixed_runs(&FIXED, &jobs) {
        let fixed = run.setup().unwrap().fixed_flags;
        for (job, outcome) in jobs.iter().zip(&run.outcomes) {
            assert_eq!(outcome.end.flags, job.flags | fixed);
            assert_eq!(outcome.end.invalid == 0, are_legal(job.flags | fixed));
        }
        assert!(run.hit_count() > 15);
    }
}

#[test]
fn f2_the_ray_overrides_the_instance_and_the_instance_the_geometry() {
    // For each instance flag, whether the non-opaque and the opaque geometry end up opaque.
    let table =
        [(0, [false, true]), (INSTANCE_OPAQUE, [true; 2]), (INSTANCE_NON_OPAQUE, [false; 2])];
    let meshes = [
        vec![triangles([sheet(1.0)], 0)],
        vec![triangles([sheet(1.0)], OPAQUE)],
        vec![boxes([slab(1.0)], 0)],
        vec![boxes([slab(1.0)], OPAQUE)],
    ];
    let cases: Vec<_> =
        table.iter().flat_map(|&row| [0, 1, 2, 3].map(|mesh| (row, mesh))).collect();
    let tlases =
        cases.iter().map(|&((flags, _), mesh)| vec![Placement { flags, ..Placement::of(mesh) }]);
    let world = World { meshes: meshes.into(), tlases: tlases.collect() };
    let ray_flags = [0, FORCE_OPAQUE, FORCE_NON_OPAQUE, CULL_OPAQUE, CULL_NON_OPAQUE];
    let job = |tlas| ray_flags.map(|flags| Job { tlas, ..JOB.rejecting().flags(flags) });
    let jobs: Vec<_> = (0..cases.len() as u32).flat_map(job).collect();

    let opacity = |outcome: &Outcome| match outcome.steps.first() {
        Some(step) => Some(step.candidate.brief.t == 0.0 && step.candidate.non_opaque == 0),
        None => outcome.hit().hit_name().map(|_| true),
    };
    for run in runs(&world, &jobs) {
        for (found, &((_, opaque), mesh)) in run.each(opacity).chunks(5).zip(&cases) {
            let is = opaque[mesh % 2];
            assert_eq!(
                found,
                [Some(is), Some(true), Some(false), (!is).then_some(is), is.then_some(is)]
            );
        }
    }
}

#[test]
fn f3_cull_disable_cancels_face_culling_alone() {
    let mesh = vec![triangles([sheet(1.0)], OPAQUE), triangles([reversed(sheet(2.0))], 0)];
    let world = World::new([mesh], [Placement { flags: CULL_DISABLE, ..Placement::of(0) }]);
    let second = JOB.between(1.5, 9.0);
    let jobs = [
        JOB.flags(CULL_BACK),
        second.flags(CULL_FRONT),
        JOB.flags(CULL_OPAQUE),
        second.flags(CULL_NON_OPAQUE),
        JOB.flags(SKIP_TRIANGLES),
    ];
    for run in runs(&world, &jobs) {
        assert_eq!(run.ts(), [1.0, 2.0, 2.0, MISS, MISS]);
        assert_eq!(run.each(|outcome| outcome.hit().front)[..2], [0, 1]);
    }
}

#[test]
fn f4_illegal_flags_miss_at_run_time_and_are_refused_at_compile_time() {
    let world = World::of_each([
        triangles([sheet(1.0), reversed(sheet(2.0))], 0),
        triangles([sheet(3.0), reversed(sheet(4.0))], OPAQUE),
        boxes([slab(5.0)], 0),
        boxes([slab(6.0)], OPAQUE),
    ]);
    let all: Vec<_> = (0..0x400).chain((10..32).map(|bit| 1 << bit)).collect();
    let jobs: Vec<_> = all.iter().map(|&flags| JOB.flags(flags)).collect();
    for run in runs(&world, &jobs) {
        // 5 ways with opacity, 7 with faces and kinds, and two free flags.
        assert_eq!(run.hit_count(), 5 * 7 * 4);
        assert_eq!(run.each(|outcome| outcome.end.invalid).iter().sum::<u32>(), 1046 - 140);
    }
    for flags in all.into_iter().filter(|&flags| !are_legal(flags)) {
        let query = QueryConfig::default().with_flags(RayFlags::from_bits_retain(flags));
        let result = xrq::compose(&ShaderConfig::default().with_queries([query]), "");
        assert!(matches!(result, Err(ShaderError::Flags { bits, .. }) if bits == flags));
    }
}

#[test]
fn f5_both_force_flags_on_an_instance_are_refused() {
    let both =
        Placement { mesh: None, flags: INSTANCE_OPAQUE | INSTANCE_NON_OPAQUE, ..Placement::of(0) };
    let result = Scene::new().add_tlas(&[instance(&both).map_blas(|_| unreachable!())]);
    assert_eq!(
        result,
        Err(SceneError::Instance { index: 0, fault: InstanceFault::Flags { bits: 0xC } })
    );
}

#[test]
fn f6_a_dropped_primitive_is_no_candidate_and_hides_nothing() {
    let world = World::of_each([
        boxes([slab(1.0)], 0),
        triangles([sheet(2.0)], OPAQUE),
        triangles([reversed(sheet(3.0))], 0),
        triangles([reversed(sheet(4.0))], OPAQUE),
    ]);
    let triangles = JOB.flags(SKIP_PROCEDURAL);
    expect_ts(
        &world,
        &[
            (JOB.flags(CULL_BACK), 1.0),
            (JOB.flags(CULL_FRONT), 1.0),
            (triangles, 2.0),
            (JOB.flags(CULL_NON_OPAQUE), 2.0),
            (triangles.flags(CULL_OPAQUE), 3.0),
            (triangles.flags(CULL_BACK), 3.0),
            (JOB.flags(CULL_BACK | CULL_NON_OPAQUE), 4.0),
            (JOB.flags(SKIP_TRIANGLES | CULL_NON_OPAQUE), MISS),
        ],
    );
}

#[test]
fn f7_opaque_triangles_alone_need_one_proceed() {
    let random = &mut Random::new(7);
    let plain = random.plain_jobs(100);
    let flagged = |flags| plain.iter().map(move |job| job.flags(SKIP_PROCEDURAL | flags));
    let jobs: Vec<_> = flagged(FORCE_OPAQUE).chain(flagged(CULL_NON_OPAQUE)).collect();
    for run in runs(&random.mixed_world(), &jobs).chain(fixed_runs(&FIXED[..2], &plain)) {
        assert!(
            run.outcomes.iter().all(|outcome| outcome.steps.is_empty() && outcome.end.pauses == 0)
        );
        assert!(run.hit_count() > 20);
    }
}
