//! Judges one ray's result by the reference's meetings (contract rule V14).
//!
//! A result may differ from the `f64` answer only where the reference itself finds the ray within a
//! rounding distance of an edge, a tie or an end of the interval. Such a ray is *excused*.

use anyhow::{Context, Result, ensure};
use xrq::glam::DVec2;

use super::reference::Meeting;
use crate::harness::job::*;
use crate::harness::outcome::{Brief, NOTHING, TRIANGLE};

/// The share of rays that may be excused, unless they are aimed at edges or ties on purpose.
pub const FEW: f64 = 0.01;

/// Checks that a reported hit is one of `meetings`, in the right place and facing the right way.
pub fn hit<'a>(job: &Job, meetings: &'a [Meeting], hit: &Brief) -> Result<&'a Meeting> {
    let meeting = meetings.iter().find(|meeting| meeting.name == hit.name);
    let meeting = meeting.with_context(|| format!("{hit:?} is not to be hit"))?;
    let Meeting { at, is_triangle, .. } = *meeting;
    let fault = |what| format!("wrong {what}: {hit:?}, not {meeting:?}");
    ensure!(is_triangle == (hit.kind == TRIANGLE), fault("kind"));
    ensure!((at.t_range[0]..=at.t_range[1]).contains(&hit.t.into()), fault("t"));
    ensure!(job.ray.t_min <= hit.t && hit.t <= job.ray.t_max, fault("interval"));
    if is_triangle {
        ensure!(job.ray.t_min < hit.t && hit.t < job.ray.t_max, fault("open interval"));
        let uv = DVec2::from(hit.uv.map(f64::from));
        ensure!(uv.min_element() >= 0.0 && uv.element_sum() <= 1.000_001, fault("weights"));
        let is_close = (uv - at.uv).abs().max_element() <= at.uv_error;
        ensure!(is_close || at.is_front.is_none(), fault("barycentrics"));
        ensure!(at.is_front.is_none_or(|is_front| hit.front == u32::from(is_front)), fault("face"));
    }
    Ok(meeting)
}

/// Checks the result of a whole search, given the meetings that would be committed. True means
/// that the ray is excused.
pub fn nearest(job: &Job, accepted: &[Meeting], result: &Brief) -> Result<bool> {
    let mut met = accepted.iter().filter(|meeting| meeting.is_met);
    if result.kind == NOTHING {
        none_lost(accepted, f32::INFINITY, |_| false)?;
        return Ok(met.next().is_some());
    }
    let found = hit(job, accepted, result)?;
    if job.flags & ACCEPT_FIRST != 0 {
        return Ok(!found.is_met);
    }
    none_lost(accepted, result.t, |_| false)?;
    Ok(!found.is_met || met.any(|meeting| meeting.at.t < found.at.t))
}

/// Checks that each certain meeting that is certainly nearer than `t` was reported.
pub fn none_lost(
    meetings: &[Meeting],
    t: f32,
    is_reported: impl Fn(&Meeting) -> bool,
) -> Result<()> {
    for meeting in meetings.iter().filter(|m| m.is_certain && m.at.t_range[1] < t.into()) {
        ensure!(is_reported(meeting), "lost {meeting:?}, which is nearer than {t}");
    }
    Ok(())
}

/// Fails if more than `share` of the rays were excused.
pub fn assert_few_excused(excused: impl IntoIterator<Item = bool>, share: f64) {
    let excused: Vec<_> = excused.into_iter().collect();
    let (count, all) = (excused.iter().filter(|&&is| is).count(), excused.len());
    assert!(count as f64 <= share * all as f64, "{count} of {all} rays had to be excused");
}

mod tests {
    use xrq::glam::vec3;

    use super::super::reference::Reference;
    use super::super::world::*;
    use super::*;

    fn verdict(job: Job, change: impl FnOnce(&mut Brief)) -> Option<bool> {
        let world = World::of([triangles([sheet(1.0), sheet(1.0001)], OPAQUE)]);
        let mut result = Brief { kind: TRIANGLE, t: 1.0, uv: [0.25, 0.5], ..Brief::default() };
        change(&mut result);
        nearest(&job, &Reference::new(world).meetings(&job), &result).ok()
    }

    #[test]
    fn small_errors_are_caught() {
        assert_eq!(verdict(JOB, |_| {}), Some(false));
        assert_eq!(verdict(JOB, |hit| hit.kind = NOTHING), None);
        assert_eq!(verdict(JOB, |hit| hit.t = 1.00001), None);
        assert_eq!(verdict(JOB, |hit| hit.uv[1] = 0.50001), None);
        assert_eq!(verdict(JOB, |hit| hit.front = 1), None);
        assert_eq!(verdict(JOB, |hit| (hit.name[2], hit.t) = (1, 1.0001)), None);
        assert_eq!(verdict(JOB.flags(CULL_BACK), |_| {}), None);
    }

    #[test]
    fn only_a_miss_within_rounding_of_an_edge_is_excused() {
        let missing = |x| verdict(JOB.from(vec3(x, 2.0, 0.0)), |hit| hit.kind = NOTHING);
        assert_eq!([-1e-5, 1e-6, 1e-5].map(missing), [Some(false), Some(true), None]);
    }
}
