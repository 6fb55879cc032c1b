//! Random scenes, flags and masks against an implementation that is not ours: wgpu's ray query.

mod driver;

use driver::{Answer, Driver};
use xrq::glam::Vec2;

use crate::harness::job::*;
use crate::harness::outcome::{NOTHING, Outcome, TRIANGLE};
use crate::harness::random::for_seeds;
use crate::harness::trial::runs;
use crate::skip::skip;
use crate::truth::compare::assert_few_excused;
use crate::truth::reference::{Meeting, Reference};
use crate::truth::world::CULL_DISABLE;

/// Whether the ray is clear of every edge, tie and end, so that the two must agree (V14).
fn is_clear(meetings: &[Meeting]) -> bool {
    let is_apart = |a: &Meeting, b: &Meeting| {
        a.name == b.name || a.at.t_range[1] < b.at.t_range[0] || b.at.t_range[1] < a.at.t_range[0]
    };
    meetings.iter().all(|a| a.is_certain && meetings.iter().all(|b| is_apart(a, b)))
}

fn assert_same(job: &Job, meetings: &[Meeting], ours: &Outcome, theirs: &Answer) {
    let (a, b) = (ours.hit(), theirs.hit);
    assert_eq!(a.kind == NOTHING, b.kind == NOTHING, "{job:?}: ours {a:?}, theirs {b:?}");
    if a.kind == NOTHING {
        let mut offered = ours.offered();
        offered.retain(|name| meetings.iter().any(|meeting| meeting.name == *name));
        assert_eq!(offered, theirs.offered(), "{job:?}");
    } else if job.flags & ACCEPT_FIRST == 0 {
        assert_eq!((a.kind, a.name), (b.kind, b.name), "{job:?}");
        let at = meetings.iter().find(|meeting| meeting.name == a.name).unwrap().at;
        // The driver's errors are its own, so it gets some more room than this library has.
        assert!(
            f64::from(a.t - b.t).abs() <= 4.0 * (at.t_range[1] - at.t_range[0]),
            "{a:?}, {b:?}"
        );
        if a.kind == TRIANGLE {
            assert!(
                Vec2::from(a.uv).abs_diff_eq(b.uv.into(), 4.0 * at.uv_error as f32),
                "{a:?}, {b:?}"
            );
            assert_eq!(a.front, b.front, "{job:?}");
        }
    }
}

#[test]
fn with_ray_queries_v1_to_v14_random_scenes_agree_with_wgpus() {
    let driver = match Driver::open() {
        Ok(driver) => driver,
        Err(adapter) => {
            return skip(&format!("{adapter} has no ray queries to compare with"));
        }
    };
    for_seeds(|random| {
        for _ in 0..3 {
            let mut world = random.mixed_world();
            // wgpu has no flag for this (V7).
            world.tlases[0].iter_mut().for_each(|placement| placement.flags &= !CULL_DISABLE);
            let mut jobs = random.mixed_jobs(500);
            jobs.extend(random.many(100, |random| random.job(4.0).listing()));
            jobs.iter_mut().for_each(|job| job.tlas = 0);

            let answers = driver.trace(&world, &jobs);
            let reference = Reference::new(world.clone());
            let meetings: Vec<_> = jobs.iter().map(|job| reference.meetings(job)).collect();
            assert_few_excused(meetings.iter().map(|meetings| !is_clear(meetings)), 0.03);
            for run in runs(&world, &jobs) {
                for i in (0..jobs.len()).filter(|&i| is_clear(&meetings[i])) {
                    assert_same(&jobs[i], &meetings[i], &run[i], &answers[i]);
                }
            }
            for answer in answers.iter().filter(|answer| answer.hit.kind != NOTHING) {
                assert_eq!(answer.id, world.tlases[0][answer.hit.name[0] as usize].id);
            }
        }
    });
}
