//! Traces captured rays again on the host, and compares the results.
//!
//! The shader's own tests are not at hand. If the model has an alpha table, that judges non-opaque
//! triangles. If not, the record does: those before the recorded hit were rejected. A procedural
//! primitive is hit where the record says.

use rayon::prelude::*;

use super::{CapturedRay, Notes};
use crate::cpu::{Candidate, Tracer, Verdict};
use crate::model::AlphaTable;
use crate::{Hit, HitStatus, RayFlags, TraceOptions};

/// Two hits this close, as a share of t, are a tie that either tracer may break its own way.
const TIE: f32 = 1e-4;

/// How the host's results compare with the recorded ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Replay {
    /// The rays that gave their recorded result.
    pub same: usize,
    /// The rays with nothing to compare: invalid ones, handles, and unfinished ones with no hit.
    pub unchecked: usize,
    /// The indices of the rays that gave another result.
    pub different: Vec<usize>,
}

fn name(hit: &Hit) -> [u32; 3] {
    [hit.instance, hit.geometry, hit.primitive]
}

impl CapturedRay {
    /// What the shader is taken to have said about `candidate`.
    pub fn judge(&self, alpha: &AlphaTable, candidate: &Candidate<'_>) -> Verdict {
        let is_recorded = name(&candidate.hit) == name(&self.hit);
        if candidate.hit.status() == HitStatus::Procedural {
            return if is_recorded { Verdict::AcceptAt(self.hit.t) } else { Verdict::Ignore };
        }
        if alpha.has_masks() {
            return alpha.judge(candidate);
        }
        // A search for any hit may have ended before it came to the nearer candidates.
        let may_be_unseen = self.hit.is_hit() && self.wants_any_hit();
        let is_solid = is_recorded || may_be_unseen || candidate.hit.t >= self.hit.t;
        if is_solid { Verdict::Accept } else { Verdict::Ignore }
    }

    fn wants_any_hit(&self) -> bool {
        self.options().flags.contains(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH)
    }

    fn is_at_recorded_t(&self, hit: &Hit) -> bool {
        // Near the origin, t is only as exact as the origin's coordinates.
        let scale = self.ray.origin.abs().max_element() / self.ray.direction.abs().max_element();
        hit.is_hit() && (hit.t - self.hit.t).abs() <= TIE * self.hit.t + 8.0 * f32::EPSILON * scale
    }

    /// Whether the ray meets the recorded primitive at the recorded t.
    fn meets_its_hit(&self, tracer: &Tracer<'_>) -> bool {
        let options = self.options();
        let flags = (options.flags - RayFlags::EXCLUSIVE[0]) | RayFlags::FORCE_NON_OPAQUE;
        let only_recorded = |candidate: &Candidate<'_>| match candidate.hit.status() {
            _ if name(&candidate.hit) != name(&self.hit) => Verdict::Ignore,
            HitStatus::Procedural => Verdict::AcceptAt(self.hit.t),
            _ => Verdict::Accept,
        };
        let (hit, _) =
            tracer.trace_with(self.ray, TraceOptions { flags, ..options }, only_recorded);
        self.is_at_recorded_t(&hit)
    }

    fn replays(&self, tracer: &Tracer<'_>, alpha: &AlphaTable) -> Option<bool> {
        if !self.is_complete() {
            // A handle may belong to another TLAS.
            let can_check = self.hit.is_hit() && !self.notes.contains(Notes::HANDLE);
            return can_check.then(|| self.meets_its_hit(tracer));
        }
        let (hit, _) = tracer.trace_with(self.ray, self.options(), |c| self.judge(alpha, c));
        Some(match self.hit.is_hit() {
            false => hit.status() == HitStatus::Miss,
            true if name(&hit) == name(&self.hit) => self.is_at_recorded_t(&hit),
            true => {
                let is_as_good =
                    self.is_at_recorded_t(&hit) || (self.wants_any_hit() && hit.is_hit());
                is_as_good && self.meets_its_hit(tracer)
            }
        })
    }
}

impl Tracer<'_> {
    /// Traces `rays` again. A search for the nearest hit must give the recorded one, or a tie with
    /// it. One for any hit must agree on whether there is one. Every recorded hit, also that of an
    /// unfinished search, must lie on its ray.
    pub fn replay(&self, rays: &[CapturedRay], alpha: &AlphaTable) -> Replay {
        let results: Vec<_> = rays.par_iter().map(|ray| ray.replays(self, alpha)).collect();
        let count = |wanted| results.iter().filter(|&&result| result == wanted).count();
        Replay {
            same: count(Some(true)),
            unchecked: count(None),
            different: (0..rays.len()).filter(|&index| results[index] == Some(false)).collect(),
        }
    }
}
