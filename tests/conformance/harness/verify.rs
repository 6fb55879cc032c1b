//! What must hold of every outcome, whichever test asked for it.

use anyhow::{Context, Result, ensure};

use super::job::*;
use super::outcome::{Brief, Glance, NOTHING, Outcome, PROCEDURAL, Seen, TRIANGLE};
use super::probe::{Form, Setup};
use crate::truth::getters::Getters;
use crate::truth::reference::{Meeting, Reference, is_valid};
use crate::truth::world::NO_DUPLICATE;
use crate::truth::{compare, getters};

/// Scripts after which the reference still knows the result.
const HARMLESS: u32 = REUSE_QUERY | COMMIT_OUTSIDE;

/// True means that the ray is excused. `setup` is `None` for the CPU tracer.
pub fn outcome(
    reference: &Reference,
    setup: Option<&Setup>,
    job: &Job,
    meetings: &[Meeting],
    outcome: &Outcome,
) -> Result<bool> {
    if job.start == START_IDLE {
        return Ok(false);
    }
    let (end, hit) = (&outcome.end, outcome.hit());
    ensure!((end.invalid != 0) == (job.searches() && !is_valid(job)));
    let getters = setup.map_or(Getters::AllButMatrices, Setup::getters);
    candidates(reference, getters, job, meetings, outcome)?;
    if hit.kind == NOTHING {
        let brief = Brief { t: 0.0, iterations: 0, ..hit };
        let rest = Seen { brief, non_opaque: 0, ..end.committed };
        ensure!(rest == Seen::default(), "a miss has {:?}", end.committed);
    } else {
        getters::check(reference, job, &end.committed, getters)
            .with_context(|| format!("committed {:?}", end.committed))?;
    }
    if let Some(setup) = setup {
        states(setup, job, outcome)?;
    }
    if job.script & !HARMLESS != 0 {
        return Ok(false);
    }

    let is_automatic = |meeting: &Meeting| meeting.is_triangle && meeting.is_opaque;
    let mut accepted = meetings.to_vec();
    accepted.retain(|meeting| is_automatic(meeting) || job.accepts(meeting.name));
    if end.cut_short != 0 {
        if hit.kind != NOTHING {
            compare::hit(job, &accepted, &hit)?;
        }
        return Ok(false);
    }
    if hit.kind == NOTHING || job.flags & ACCEPT_FIRST == 0 {
        let offered = outcome.offered();
        let t = if hit.kind == NOTHING { f32::INFINITY } else { hit.t };
        compare::none_lost(meetings, t, |m| is_automatic(m) || offered.contains(&m.name))?;
    }
    compare::nearest(job, &accepted, &hit)
}

fn candidates(
    reference: &Reference,
    getters: Getters,
    job: &Job,
    meetings: &[Meeting],
    outcome: &Outcome,
) -> Result<()> {
    for (n, step) in outcome.steps.iter().enumerate() {
        let (seen, brief) = (&step.candidate, step.candidate.brief);
        let (geometry, is_opaque) = getters::check(reference, job, seen, getters)
            .with_context(|| format!("candidate {seen:?}"))?;
        if brief.kind == TRIANGLE {
            ensure!(!is_opaque && seen.non_opaque == 0, "{brief:?} is opaque");
            compare::hit(job, meetings, &brief)?;
        } else {
            ensure!(brief.t == 0.0 && (seen.non_opaque == 0) == is_opaque, "wrong box: {seen:?}");
        }
        let is_repeat = outcome.steps[..n].iter().any(|s| s.candidate.brief.name == brief.name);
        ensure!(!is_repeat || geometry.flags & NO_DUPLICATE == 0, "{brief:?} came twice");
    }
    Ok(())
}

/// The rules about the query's states, which only shaders have.
fn states(setup: &Setup, job: &Job, outcome: &Outcome) -> Result<()> {
    let end = &outcome.end;
    ensure!(end.started.kind == NOTHING && end.started.iterations == 0);
    let Brief { kind, t, iterations, .. } = outcome.hit();
    let last = Glance { kind, t, iterations, leaf: end.committed.handle[1] };
    ensure!(end.finished == last || t.is_nan(), "one more Proceed changed the hit");
    ensure!(end.has_candidate == 0 || job.script & LEAVE != 0, "a candidate outlived the search");
    if job.searches() && is_valid(job) {
        ensure!(
            end.flags == job.flags && is_same_ray(job, outcome),
            "the getters gave {:?}",
            end.ray
        );
    }
    let kinds = outcome.steps.iter().map(|step| step.candidate.brief.kind);
    let pauses = match setup.form {
        Form::Loop => kinds.count(),
        Form::Hooks | Form::HooksWithoutState => 0,
        Form::AnyHitAndLoop => kinds.filter(|&kind| kind == PROCEDURAL).count(),
    };
    ensure!(end.pauses as usize == pauses);

    let is_inclusive = job.script & (SHORTEN_TO_VALUE | SHORTEN_TO_CANDIDATE) != 0;
    let mut before = Brief { t: job.ray.t_max, ..Brief::default() };
    for step in &outcome.steps {
        let candidate = step.candidate.brief;
        ensure!(before.kind == NOTHING || job.flags & ACCEPT_FIRST == 0, "it went on after a hit");
        let is_inside = candidate.t < before.t || (is_inclusive && candidate.t == before.t);
        ensure!(is_inside || candidate.kind != TRIANGLE, "{candidate:?} lies behind {before:?}");
        ensure!(step.committed.t <= before.t && candidate.iterations >= before.iterations);
        before = step.committed;
    }
    ensure!(outcome.hit().t <= before.t || !is_valid(job) || !job.searches());
    Ok(())
}

/// WGSL may flush a denormal, or drop the sign of a zero, whenever it moves one.
fn is_same_ray(job: &Job, outcome: &Outcome) -> bool {
    let [given, got]: [[f32; 8]; 2] =
        bytemuck::cast([job.ray, xrq::Ray { t_max: outcome.end.started.t, ..outcome.end.ray }]);
    given.iter().zip(got).all(|(a, b)| *a == b || (a.is_subnormal() && b == 0.0))
}
