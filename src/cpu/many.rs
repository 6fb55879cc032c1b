//! Many rays on one thread: as packets where they run side by side, and otherwise several in flight.

use fearless_simd::{Level, Simd, dispatch};
use glam::Vec3;

use super::Tracer;
use super::judge::{Asks, Rules};
use super::met::Met;
use super::packet::{Packet, WIDTH};
use super::ray::RayProbe;
use super::rays::order;
use super::walk::{IN_FLIGHT, Walk};
use crate::format::Reader;
use crate::{Hit, Ray, RayFlags, TraceOptions};

/// Where the results go.
struct Results<'a> {
    reader: Reader<'a>,
    hits: &'a mut [Hit],
    normals: &'a mut [Vec3],
}

impl Results<'_> {
    #[inline(always)]
    fn put(&mut self, index: usize, hit: Hit, committed: &Option<Met>) {
        self.hits[index] = hit;
        if let Some(normal) = self.normals.get_mut(index) {
            *normal = committed.as_ref().map_or(Vec3::ZERO, |met| met.normal(self.reader));
        }
    }
}

impl Tracer<'_> {
    /// Gives each of `hits` what [`trace`](Self::trace) gives for the ray of that index. It runs on the calling
    /// thread, and is faster for having several rays under way at once. Rays that run side by side share their
    /// steps, so their `iterations` differ, and so may which hit is found if any will do.
    ///
    /// # Panics
    /// If there are not as many `hits` as `rays`.
    pub fn trace_many(&self, rays: &[Ray], options: TraceOptions, hits: &mut [Hit]) {
        self.trace_with_normals(rays, options, hits, &mut []);
    }

    /// As [`trace_many`](Self::trace_many), and gives each of the `normals` that of its triangle's front.
    pub(crate) fn trace_with_normals(
        &self,
        rays: &[Ray],
        options: TraceOptions,
        hits: &mut [Hit],
        normals: &mut [Vec3],
    ) {
        assert_eq!(rays.len(), hits.len(), "each ray needs one hit");
        let (rules, results) = (
            &mut Rules::new(self.reader, options, Asks::Nobody),
            &mut Results { reader: self.reader, hits, normals },
        );
        let is_usual = options.flags.is_legal()
            && !rules.has(RayFlags::SKIP_TRIANGLES)
            && options.max_iterations.is_none();
        if rays.len() < IN_FLIGHT || !is_usual {
            for (index, ray) in rays.iter().enumerate() {
                let committed = &mut None;
                results.put(index, self.search(ray, rules, None, committed), committed);
            }
            return;
        }
        let left = dispatch!(Level::new(), simd => self.trace_packets(simd, rays, rules, results));
        dispatch!(Level::new(), simd => Walk::new(simd, self.reader, order(options)).run_many(
            rules,
            left.len(),
            #[inline(always)]
            |job| self.start(simd, &rays[left[job]], true),
            #[inline(always)]
            |job, probe: &RayProbe, steps| results.put(left[job], probe.result(self.reader, steps), &probe.committed),
        ));
    }

    /// Gives the indices of the rays that it has left out.
    #[inline(always)]
    fn trace_packets<S: Simd>(
        &self,
        simd: S,
        rays: &[Ray],
        rules: &mut Rules<'_>,
        results: &mut Results<'_>,
    ) -> Vec<usize> {
        let (groups, rest) = rays.as_chunks::<WIDTH>();
        let (mut left, mut packet) =
            (Vec::from_iter(rays.len() - rest.len()..rays.len()), Packet::BLANK);
        // Each failure in a row doubles the number of groups that are not even tried.
        let (mut next_try, mut pause) = (0, 1);
        for (group, rays) in groups.iter().enumerate() {
            if group >= next_try
                && let Some(farthest) = packet.load(simd, rays)
            {
                let iterations = Walk::new(simd, self.reader, order(rules.options)).run(
                    &mut packet,
                    rules,
                    self.root_from(Vec3::splat(farthest)),
                );
                if !packet.has_failed {
                    for (index, committed) in (group * WIDTH..).zip(&packet.committed) {
                        let hit = committed.as_ref().map_or(Hit::MISS, |met| met.hit(self.reader));
                        results.put(index, Hit { iterations, ..hit }, committed);
                    }
                    pause = 1;
                    continue;
                }
                (next_try, pause) = (group + pause, 2 * pause);
            }
            left.extend(group * WIDTH..(group + 1) * WIDTH);
        }
        left
    }
}
