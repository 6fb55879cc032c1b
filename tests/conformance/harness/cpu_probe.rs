//! Runs jobs on the CPU tracer, and reports as the shader probe does.

use bytemuck::Zeroable;
use xrq::cpu::{Candidate, Verdict};
use xrq::glam::Vec3;
use xrq::{HitStatus, RayFlags, TraceOptions};

use super::built::Built;
use super::job::*;
use super::outcome::{Brief, Details, Ending, Outcome, Seen, Step};

/// Whether the job needs no more than one verdict for each candidate.
pub fn can_run(job: &Job) -> bool {
    let verdicts = [ABORT, COMMIT_FIRST_VALUE, SHORTEN_TO_VALUE, SHORTEN_TO_CANDIDATE];
    matches!(job.start, START_INLINE | START_IDLE)
        && job.tlas != NULL_TLAS
        && (job.script == 0 || (job.accept == ACCEPT_NONE && verdicts.contains(&job.script)))
}

pub fn options(job: &Job) -> TraceOptions {
    TraceOptions {
        flags: RayFlags::from_bits_retain(job.flags),
        mask: job.mask as u8,
        max_iterations: (job.max_iterations != NO_LIMIT).then_some(job.max_iterations),
    }
}

/// With `as_shader`, it takes the steps that a shader does.
pub fn trace(built: &Built, job: &Job, as_shader: bool) -> Outcome {
    let (mut end, mut steps) = (Ending::zeroed(), Vec::new());
    if job.start == START_IDLE {
        return Outcome { end, steps };
    }
    let tracer = built.scene.cpu_tracer(built.tlases[job.tlas as usize]).unwrap();
    let judge = |candidate: &Candidate<'_>| {
        let is_chosen = job.at == steps.len() as u32 || job.at == EVERY_CANDIDATE;
        let mut seen = seen(candidate);
        let is_triangle = candidate.hit.status() == HitStatus::Triangle;
        if !is_triangle {
            seen.brief.t = 0.0;
        }
        steps.push(Step { candidate: seen, ..Step::default() });
        match if is_chosen { job.script } else { 0 } {
            ABORT => Verdict::Abort,
            COMMIT_FIRST_VALUE => Verdict::AcceptAt(job.values[0]),
            SHORTEN_TO_VALUE => Verdict::Shorten(job.values[0]),
            SHORTEN_TO_CANDIDATE => Verdict::Shorten(seen.brief.t),
            _ if !job.accepts(seen.brief.name) => Verdict::Ignore,
            _ if is_triangle => Verdict::Accept,
            _ => Verdict::AcceptAt(tile_t(built, candidate)),
        }
    };
    let (hit, committed) = match as_shader {
        true => tracer.trace_observed(job.ray, options(job), judge, |_| {}),
        false => tracer.trace_with(job.ray, options(job), judge),
    };
    end.committed.brief.t = job.ray.t_max;
    if let Some(committed) = committed {
        assert_eq!(Brief::from(hit).name, Brief::from(committed.hit).name);
        assert_eq!(hit.t, committed.hit.t);
        end.committed = seen(&committed);
        let surface = committed.surface();
        end.spawn_back = surface.spawn_point(surface.normal).into();
        end.spawn_through = surface.spawn_point(-surface.normal).into();
    }
    end.committed.brief.iterations = hit.iterations;
    end.cut_short = (hit.status() == HitStatus::CutShort).into();
    end.invalid = (hit.status() == HitStatus::Invalid).into();
    Outcome { end, steps }
}

fn tile_t(built: &Built, candidate: &Candidate<'_>) -> f32 {
    let [low, high] = built.tiles[(candidate.user_data + candidate.hit.primitive) as usize];
    let ray = candidate.object_ray;
    let t = (low.z - ray.origin.z) / ray.direction.z;
    let point = (ray.origin + ray.direction * t).truncate();
    if point.cmpgt(low.truncate()).all() && point.cmplt(high.truncate()).all() { t } else { -1.0 }
}

fn seen(candidate: &Candidate<'_>) -> Seen {
    let mut details = Details {
        id: candidate.instance.id,
        contribution: candidate.instance.hit_group_contribution,
        object_direction: candidate.object_ray.direction.into(),
        user_data: candidate.user_data,
        positions: candidate.object_positions.map(Into::into),
        ..Details::default()
    };
    let is_triangle = candidate.hit.status() == HitStatus::Triangle;
    if is_triangle {
        let surface = candidate.surface();
        (details.position, details.offset) = (surface.position, surface.offset);
        details.facing_normal = surface.normal.into();
        let [a, b, c] = candidate.object_positions.map(Vec3::as_dvec3);
        let side = (b - a).cross(c - a).dot(candidate.object_ray.direction.as_dvec3());
        details.world_normal = details.facing_normal * -side.signum() as f32;
    }
    let brief = Brief { object_origin: candidate.object_ray.origin, ..candidate.hit.into() };
    let non_opaque = (!is_triangle && !candidate.is_opaque).into();
    Seen { brief, non_opaque, details, ..Seen::default() }
}
