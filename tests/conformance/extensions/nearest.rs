//! Shortening the interval, and the nearest few hits that are built on it.

use std::sync::LazyLock;

use xrq::{Backend, Batch, BatchConfig, BatchHooks, BatchTracer, Hit, HitStatus, Variant};

use crate::harness::built::{BUILDERS, Built};
use crate::harness::cpu_probe;
use crate::harness::job::*;
use crate::harness::kernel::GPU;
use crate::harness::random::{Random, for_seeds};
use crate::harness::trial::{MISS, expect_ts, runs};
use crate::truth::compare::{self, FEW};
use crate::truth::reference::Reference;
use crate::truth::world::*;

#[test]
fn a_shortened_interval_keeps_its_end_and_drops_what_lies_beyond() {
    let world = World::of([triangles([3.0, 3.0, 3.0, 4.0, 5.0, 6.0, 2.0].map(sheet), 0)]);
    let to = |t| JOB.rejecting().between(1.0, 9.0).doing(SHORTEN_TO_VALUE, 0).with_values(t, 0.0);
    let ignored = [9.0, 10.0, 0.5, -1.0, f32::NAN].map(to);
    for run in runs(&world, &[&[to(3.0), to(3f32.next_down())], &ignored[..]].concat()) {
        let later = |job: usize, t: f32| {
            run[job].steps[1..].iter().filter(|s| s.candidate.brief.t > t).count()
        };
        assert_eq!([later(0, 3.0), later(1, 2.0)], [0; 2]);
        assert!(
            [0, 1, 2, 6].iter().all(|&primitive| run[0].offered().contains(&[0, 0, primitive]))
        );
        assert_eq!(run.each(|outcome| outcome.offered().len())[2..], [7; 5]);
    }

    let ties = World::of([triangles([sheet(3.0); 4], 0)]);
    for run in runs(&ties, &[JOB.rejecting().doing(SHORTEN_TO_CANDIDATE, EVERY_CANDIDATE)]) {
        assert_eq!(run[0].offered().len(), 4);
    }
    // Each job first commits its candidate, at t = 3.
    let after_commit = |t| JOB.doing(SHORTEN_TO_VALUE, 0).with_values(t, 0.0);
    expect_ts(
        &ties,
        &[(after_commit(2.0), MISS), (after_commit(3.0), 3.0), (after_commit(4.0), 3.0)],
    );
}

/// They take every other non-opaque triangle for solid.
static TRACERS: LazyLock<[BatchTracer; 5]> = LazyLock::new(|| {
    let wgsl = "fn is_even(q: ptr<function, XboxRayQuery>) -> bool {
        return (xrq_candidate_instance_index(q) + xrq_candidate_primitive_index(q)) % 2u == 0u;
    }";
    let hooks =
        BatchHooks { wgsl: wgsl.into(), is_solid: Some("is_even".into()), intersection: None };
    let configs = [
        (Variant::ShortStack, Some(1), 4, Backend::Software),
        (Variant::ShortStackNoMultibox, None, 1, Backend::Software),
        (Variant::LongStack, None, 20, Backend::Software),
        (Variant::Coherent, Some(2), 3, Backend::Software),
        (Variant::ShortStack, None, 3, Backend::Best),
    ];
    configs.map(|(variant, stack_size, count, backend)| {
        let config = BatchConfig {
            variant,
            stack_size,
            nearest_hits: Some(count),
            hooks: hooks.clone(),
            backend,
        };
        BatchTracer::new(&GPU.device, &config).unwrap()
    })
});

/// Calls `check` with each ray's list, from each tracer and its twin on the CPU. The jobs must have
/// the same flags and mask.
fn for_each_list(world: &World, jobs: &[Job], mut check: impl FnMut(&Job, &[Hit])) {
    let rays: Vec<_> = jobs.iter().map(|job| job.ray).collect();
    let options = cpu_probe::options(&jobs[0]);
    for (builder, tracer) in BUILDERS.iter().flat_map(|&b| TRACERS.iter().map(move |t| (b, t))) {
        let Built { mut scene, tlases, .. } = Built::new(world, builder);
        if scene.bind_group_entries(tracer.shader()).is_err() {
            continue;
        }
        let batch = Batch { options, ..Batch::new(tlases[0]) };
        let hits = GPU.trace(tracer, &mut scene, &batch, &rays).unwrap();
        let cpu = scene.cpu_tracer(tlases[0]).unwrap();
        println!("{builder:?}, {:?}", tracer.shader().config().queries[0].variant);
        for (job, list) in jobs.iter().zip(hits.chunks(tracer.hits_per_ray() as usize)) {
            check(job, list);
            let mut twin = list.to_vec();
            cpu.nearest_hits(job.ray, options, &mut twin, |c| {
                (c.hit.instance + c.hit.primitive) % 2 == 0
            });
            check(job, &twin);
        }
    }
}

fn name(hit: &Hit) -> Name {
    [hit.instance, hit.geometry, hit.primitive]
}

#[test]
fn nearest_hits_are_the_references_in_order_and_each_once() {
    for_seeds(|random| {
        // The offline builder splits this world's slivers.
        let reference = Reference::new(random.mixed_world());
        let all_flags = [
            0,
            FORCE_OPAQUE | CULL_BACK,
            FORCE_NON_OPAQUE,
            CULL_OPAQUE,
            CULL_NON_OPAQUE | CULL_FRONT,
        ];
        for flags in all_flags {
            let mask = random.pick(&[0xFF, 0x11]);
            let like = Job { mask, accept: ACCEPT_EVEN, ..JOB.flags(flags | SKIP_PROCEDURAL) };
            let jobs: Vec<_> =
                random.mixed_jobs(100).iter().map(|job| Job { ray: job.ray, ..like }).collect();
            let mut excused = Vec::new();
            for_each_list(&reference.world, &jobs, |job, list| {
                let mut solid = reference.meetings(job);
                solid.retain(|meeting| meeting.is_opaque || job.accepts(meeting.name));
                let (hits, rest) = list.split_at(list.partition_point(Hit::is_hit));
                assert!(
                    rest.iter().all(|hit| *hit == Hit { iterations: hit.iterations, ..Hit::MISS })
                );
                assert!(hits.is_sorted_by(|a, b| (a.t, name(a)) < (b.t, name(b))), "{hits:?}");
                for (n, &hit) in hits.iter().enumerate() {
                    assert!(
                        hit.status() == HitStatus::Triangle
                            && !hits[..n].iter().any(|h| name(h) == name(&hit))
                    );
                    compare::hit(job, &solid, &hit.into()).unwrap();
                }
                let is_listed = |name_of: Name| hits.iter().any(|hit| name(hit) == name_of);
                compare::none_lost(&solid, list[list.len() - 1].t, |m| is_listed(m.name)).unwrap();

                solid.retain(|meeting| meeting.is_met);
                solid.sort_by(|a, b| a.at.t.total_cmp(&b.at.t));
                excused
                    .push(!solid.iter().take(list.len()).map(|m| m.name).eq(hits.iter().map(name)));
            });
            compare::assert_few_excused(excused, FEW);
        }
    });
}

#[test]
fn nearest_hits_at_equal_t_are_ordered_by_their_indices() {
    let random = &mut Random::new(0);
    // The other triangles make the builders put the ties in leaves that are met in no set order.
    let mut geometry = || {
        let far = random.soup(40, 0.3).into_iter().map(|t| t.map(|p| p * 3.0 - 5.0));
        let scaled = [8.0, 1.0, 4.0].map(|scale| sheet(2.0).map(|p| (p * scale).with_z(2.0)));
        triangles(scaled.into_iter().chain([sheet(3.0)]).chain(far), OPAQUE)
    };
    let world = World::new([vec![geometry(), geometry()]], [Placement::of(0); 3]);
    let ties = (0..18).map(|n| [n / 6, n / 3 % 2, n % 3]);
    let expected: Vec<_> = ties.chain([[0, 0, 3], [0, 1, 3]]).collect();
    let from_behind = JOB.from(JOB.ray.origin.with_z(2.5)).along(-JOB.ray.direction);
    for_each_list(&world, &[JOB, from_behind], |job, list| {
        let count = list.len().min(if job.ray == JOB.ray { 20 } else { 18 });
        assert_eq!(list[..count].iter().map(name).collect::<Vec<_>>(), expected[..count]);
    });
}
