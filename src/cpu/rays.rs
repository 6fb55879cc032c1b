//! The tracer's calls for rays.

use fearless_simd::{Level, Simd, dispatch};

use super::judge::{Asks, Rules};
use super::met::Met;
use super::ray::RayProbe;
use super::stack::Stack;
use super::walk::{Cursor, Order, Walk};
use super::{Candidate, Step, Tracer, Verdict};
use crate::format::{Kind, Link};
use crate::{Hit, HitStatus, Ray, RayFlags, TraceOptions};

impl<'a> Tracer<'a> {
    /// The nearest triangle, opaque or not; or the first found, if the flags ask for that. Of triangles at the
    /// same t, it is the first by instance, geometry and index.
    #[inline]
    pub fn trace(&self, ray: Ray, options: TraceOptions) -> Hit {
        self.search(&ray, &mut Rules::new(self.reader, options, Asks::Nobody), None, &mut None)
    }

    /// Asks `judge` about each non-opaque triangle and each procedural primitive. Returns the
    /// result, and the committed candidate if there is one.
    pub fn trace_with(
        &self,
        ray: Ray,
        options: TraceOptions,
        mut judge: impl FnMut(&Candidate<'a>) -> Verdict,
    ) -> (Hit, Option<Candidate<'a>>) {
        self.judged(ray, options, &mut judge, None)
    }

    /// As [`trace_with`](Self::trace_with), telling `observe` of each step before it is taken. It takes the
    /// steps that a shader would, which are a few more.
    pub fn trace_observed(
        &self,
        ray: Ray,
        options: TraceOptions,
        mut judge: impl FnMut(&Candidate<'a>) -> Verdict,
        mut observe: impl FnMut(Step<'a>),
    ) -> (Hit, Option<Candidate<'a>>) {
        self.judged(ray, options, &mut judge, Some(&mut observe))
    }

    /// Fills `hits` with the nearest triangles in order of t, instance, geometry and primitive, each
    /// once, and then with misses. `is_solid` is asked about the non-opaque ones.
    pub fn nearest_hits(
        &self,
        ray: Ray,
        options: TraceOptions,
        hits: &mut [Hit],
        mut is_solid: impl FnMut(&Candidate<'a>) -> bool,
    ) {
        hits.fill(Hit::MISS);
        let result = self.each_triangle(ray, options, &mut |met, is_opaque, probe| {
            let hit = met.hit(self.reader);
            let place = hits.partition_point(|other| other.rank() < hit.rank());
            let is_new = place < hits.len() && hits.iter().all(|other| other.name() != hit.name());
            if is_new && (is_opaque || is_solid(&met.candidate(self.reader, is_opaque, probe.ray)))
            {
                hits[place..].rotate_right(1);
                hits[place] = hit;
            }
            hits.last().map_or(Verdict::Abort, |last| Verdict::Shorten(last.t))
        });
        hits.iter_mut().for_each(|hit| *hit = hit.ended_as(result));
    }

    /// Appends to `hits` every triangle that the ray meets, as [`nearest_hits`](Self::nearest_hits) orders
    /// them. The result is a miss with the status and the steps of the search.
    pub fn all_hits(&self, ray: Ray, options: TraceOptions, hits: &mut Vec<Hit>) -> Hit {
        let first = hits.len();
        let result = self.each_triangle(ray, options, &mut |met, _, _| {
            hits.push(met.hit(self.reader));
            Verdict::Ignore
        });
        hits[first..].sort_unstable_by_key(Hit::name);
        let mut kept = first;
        for at in first..hits.len() {
            if kept == first || hits[kept - 1].name() != hits[at].name() {
                hits[kept] = hits[at].ended_as(result);
                kept += 1;
            }
        }
        hits.truncate(kept);
        hits[first..].sort_unstable_by_key(Hit::rank);
        result
    }

    fn each_triangle(
        &self,
        ray: Ray,
        options: TraceOptions,
        judge: &mut dyn FnMut(&Met, bool, &RayProbe) -> Verdict,
    ) -> Hit {
        let judge = &mut |met: &Met, is_opaque, probe: &RayProbe| match met.is_triangle {
            true => judge(met, is_opaque, probe),
            false => Verdict::Ignore,
        };
        self.search(&ray, &mut Rules::new(self.reader, options, Asks::All(judge)), None, &mut None)
    }

    fn judged(
        &self,
        ray: Ray,
        options: TraceOptions,
        judge: &mut dyn FnMut(&Candidate<'a>) -> Verdict,
        observe: Option<&mut dyn FnMut(Step<'a>)>,
    ) -> (Hit, Option<Candidate<'a>>) {
        let judge = &mut |met: &Met, is_opaque, probe: &RayProbe| {
            judge(&met.candidate(self.reader, is_opaque, probe.ray))
        };
        let (mut rules, mut committed) =
            (Rules::new(self.reader, options, Asks::Doubtful(judge)), None);
        let hit = self.search(&ray, &mut rules, observe, &mut committed);
        let candidate =
            |met: Met| met.candidate(self.reader, rules.opacity(&met) == Some(true), ray);
        (hit, committed.map(candidate))
    }

    #[inline(always)]
    pub(super) fn start<S: Simd>(
        &self,
        simd: S,
        ray: &Ray,
        are_flags_legal: bool,
    ) -> (RayProbe, Link) {
        let is_valid = ray.is_valid() & are_flags_legal;
        (
            RayProbe::new(simd, ray, is_valid),
            if is_valid { self.root_from(ray.origin) } else { Link::NOTHING },
        )
    }

    pub(super) fn search(
        &self,
        ray: &Ray,
        rules: &mut Rules<'_>,
        observe: Option<&mut dyn FnMut(Step<'a>)>,
        committed: &mut Option<Met>,
    ) -> Hit {
        if observe.is_some() || rules.options.max_iterations.is_some() {
            return self.search_watched(ray, rules, observe, committed);
        }
        dispatch!(Level::new(), simd => {
            let (mut probe, root) = self.start(simd, ray, rules.options.flags.is_legal());
            let steps = Walk::new(simd, self.reader, order(rules.options)).run(&mut probe, rules, root);
            *committed = probe.committed;
            probe.result(self.reader, steps)
        })
    }

    #[inline(never)]
    fn search_watched(
        &self,
        ray: &Ray,
        rules: &mut Rules<'_>,
        mut observe: Option<&mut dyn FnMut(Step<'a>)>,
        committed: &mut Option<Met>,
    ) -> Hit {
        let options = rules.options;
        let order = match order(options) {
            Order::ByDistance if observe.is_some() => Order::NearestFirst,
            order => order,
        };
        let may_step = |probe: &RayProbe, at: &Cursor| {
            let may_step = options.max_iterations != Some(at.steps);
            if let Some(observe) = observe.as_mut().filter(|_| may_step) {
                let is_top = matches!(at.link.kind(), Kind::TlasNode | Kind::Instance);
                observe(Step {
                    link: at.link,
                    instance: (!is_top).then(|| self.reader.instance(probe.instance)),
                });
            }
            may_step
        };
        let mut at = Cursor::at(Link::NOTHING);
        let (has_finished, mut probe) = dispatch!(Level::baseline(), simd => {
            let mut probe;
            (probe, at.link) = self.start(simd, ray, options.flags.is_legal());
            (Walk::new(simd, self.reader, order).run_watched(&mut probe, rules, (&mut at, &mut Stack::new()), may_step), probe)
        });
        if !has_finished {
            probe.status = HitStatus::CutShort;
        }
        *committed = probe.committed;
        probe.result(self.reader, at.steps)
    }
}

#[inline(always)]
pub(super) fn order(options: TraceOptions) -> Order {
    match options.flags.contains(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH) {
        true => Order::BySlot,
        false => Order::ByDistance,
    }
}

impl Hit {
    pub(super) fn name(&self) -> [u32; 3] {
        [self.instance, self.geometry, self.primitive]
    }

    /// Its place among the hits of a ray.
    pub(crate) fn rank(&self) -> (u32, [u32; 3]) {
        (self.t.to_bits(), self.name())
    }

    /// With the steps of the search that gave `result`, and its status if it failed.
    fn ended_as(self, result: Self) -> Self {
        let status = if result.status() == HitStatus::Miss { self.status } else { result.status };
        Self { status, iterations: result.iterations, ..self }
    }
}
