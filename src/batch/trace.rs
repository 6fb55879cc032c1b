//! A raycaster's calls for rays, and their work on the CPU.

use std::ops::Range;

use glam::Vec3;

use super::job::Tally;
use super::output::{Fields, Output};
use super::site::Site;
use super::{HitArrays, HitLists, RayFault, RaycastError, Raycaster, Rays, Warning};
use crate::cpu::Tracer;
use crate::limits::MAX_HITS_PER_RAY;
use crate::{Hit, Ray, RayFlags, TraceOptions};

/// Waking a thread takes about as long as tracing this many rays.
const FEWEST_FOR_A_THREAD: usize = 128;

/// All that either engine needs to know of a call.
#[derive(Clone, Copy)]
pub(super) struct Trace<'a> {
    pub rays: &'a Rays<'a>,
    pub site: Site,
    pub options: TraceOptions,
}

impl Raycaster {
    /// Gives each ray its nearest hit, or with `ACCEPT_FIRST_HIT_AND_END_SEARCH` any. There must be as
    /// many `hits` as `rays`.
    pub fn trace<'a>(
        &mut self,
        rays: impl Into<Rays<'a>>,
        options: &TraceOptions,
        hits: &mut [Hit],
    ) -> Result<(), RaycastError> {
        let rays = &rays.into();
        RaycastError::check_length("hits", hits.len(), rays.len())?;
        self.run(rays, *options, Output::Hits(hits), 0.0..1.0)
    }

    /// As [`trace`](Self::trace), into an array for each field that is wanted.
    pub fn trace_arrays<'a>(
        &mut self,
        rays: impl Into<Rays<'a>>,
        options: &TraceOptions,
        hits: HitArrays<'_>,
    ) -> Result<(), RaycastError> {
        let rays = &rays.into();
        hits.check(rays.len())?;
        self.run(rays, *options, Output::Arrays(hits), 0.0..1.0)
    }

    /// Says of each ray whether it hits anything. An invalid one does not. A GPU sends back one bit for each.
    pub fn blocked<'a>(
        &mut self,
        rays: impl Into<Rays<'a>>,
        options: &TraceOptions,
        blocked: &mut [bool],
    ) -> Result<(), RaycastError> {
        let (rays, flags) =
            (&rays.into(), options.flags | RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH);
        RaycastError::check_length("blocked", blocked.len(), rays.len())?;
        self.run(rays, TraceOptions { flags, ..*options }, Output::Blocked(blocked), 0.0..1.0)
    }

    /// Gives each ray its `count` nearest triangles in order, and then misses. There must be `count`
    /// times as many `hits` as `rays`.
    pub fn trace_nearest<'a>(
        &mut self,
        rays: impl Into<Rays<'a>>,
        options: &TraceOptions,
        count: u32,
        hits: &mut [Hit],
    ) -> Result<(), RaycastError> {
        if !(1..=MAX_HITS_PER_RAY).contains(&count) {
            return Err(RaycastError::HitsPerRay { count });
        }
        let (rays, each) = (&rays.into(), count as usize);
        RaycastError::check_length("hits", hits.len(), rays.len().saturating_mul(each))?;
        self.run(rays, *options, Output::Nearest(each, hits), 0.0..1.0)
    }

    /// Counts the triangles that each ray meets. A ray through an edge or a vertex of a mesh meets just one there.
    pub fn count_hits<'a>(
        &mut self,
        rays: impl Into<Rays<'a>>,
        options: &TraceOptions,
        counts: &mut [u32],
    ) -> Result<(), RaycastError> {
        let rays = &rays.into();
        RaycastError::check_length("counts", counts.len(), rays.len())?;
        self.run(rays, *options, Output::Counts(counts), 0.0..1.0)
    }

    /// Lists the triangles that [`count_hits`](Self::count_hits) counts.
    pub fn trace_all<'a>(
        &mut self,
        rays: impl Into<Rays<'a>>,
        options: &TraceOptions,
    ) -> Result<HitLists, RaycastError> {
        self.list(&rays.into(), *options)
    }

    fn list(&mut self, rays: &Rays<'_>, options: TraceOptions) -> Result<HitLists, RaycastError> {
        let too_many = |count| move |()| RaycastError::Memory { count };
        let mut counts = bytemuck::try_zeroed_vec(rays.len()).map_err(too_many(rays.len()))?;
        self.run(rays, options, Output::Counts(&mut counts), 0.0..0.5)?;
        let mut total = 0;
        let starts = Vec::from_iter([0].iter().chain(&counts).map(|&count| {
            total += count as usize;
            total
        }));
        let mut hits = bytemuck::try_zeroed_vec(total).map_err(too_many(total))?;
        self.run(rays, options, Output::Lists(&starts, &mut hits), 0.5..1.0)?;
        Ok(HitLists { starts, hits })
    }

    fn run(
        &mut self,
        rays: &Rays<'_>,
        options: TraceOptions,
        mut output: Output<'_>,
        share: Range<f32>,
    ) -> Result<(), RaycastError> {
        if rays.is_empty() {
            return Ok(());
        }
        let (trace, mut job) = (Trace { rays, site: self.site(), options }, self.job(rays.len()));
        job.share = share;
        match self.device.as_mut().filter(|device| device.is_worth(rays.len())) {
            Some(device) => {
                let warnings =
                    device.trace((&mut self.scene, self.tlas), trace, output, &mut job)?;
                warnings.into_iter().for_each(|warning| self.warn(warning));
            }
            None => {
                let tracer = self.cpu_tracer();
                let answer =
                    |scratch: &mut Scratch, range, part| scratch.answer(tracer, trace, range, part);
                job.on_cpu(FEWEST_FOR_A_THREAD, |count| output.take(count), answer)?;
            }
        }
        let Tally { invalid, cut_short, first_invalid } = job.tally;
        if let Some(first) = first_invalid {
            self.warn(Warning::InvalidRays {
                rays: invalid,
                fault: RayFault::of(trace.site.local(rays.get(first))),
            });
        }
        if cut_short > 0 && options.max_iterations.is_none() {
            self.warn(Warning::CutShort { rays: cut_short });
        }
        Ok(())
    }
}

/// What a thread keeps from one piece of a batch to the next.
#[derive(Default)]
struct Scratch {
    world: Vec<[f64; 8]>,
    local: Vec<Ray>,
    hits: Vec<Hit>,
}

impl Scratch {
    fn answer(
        &mut self,
        tracer: Tracer<'_>,
        trace: Trace<'_>,
        range: Range<usize>,
        mut part: Output<'_>,
    ) -> Tally {
        let (Self { world, local, hits }, Trace { rays, site, options }) = (self, trace);
        world.resize(range.len(), [0.0; 8]);
        rays.read(range.start, world);
        local.resize(range.len(), bytemuck::Zeroable::zeroed());
        let are_far = site.localise(world, 0.0, local);
        let tally = |hits: &[Hit], each| {
            Tally::of(range.start, hits.iter().step_by(each).map(|hit| hit.status))
        };
        let tally = match &mut part {
            Output::Hits(hits) => {
                tracer.trace_many(local, options, hits);
                tally(hits, 1)
            }
            Output::Arrays(arrays) => {
                hits.resize(local.len(), Hit::MISS);
                tracer.trace_with_normals(
                    local,
                    options,
                    hits,
                    bytemuck::cast_slice_mut::<_, Vec3>(arrays.normal),
                );
                part.fill(bytemuck::cast_slice(hits), Fields::HIT);
                tally(hits, 1)
            }
            Output::Blocked(blocked) => {
                hits.resize(local.len(), Hit::MISS);
                tracer.trace_many(local, options, hits);
                blocked.iter_mut().zip(&*hits).for_each(|(is, hit)| *is = hit.is_hit());
                tally(hits, 1)
            }
            Output::Nearest(each, hits) => {
                hits.chunks_mut(*each)
                    .zip(&*local)
                    .for_each(|(hits, &ray)| tracer.nearest_hits(ray, options, hits, |_| true));
                tally(hits, *each)
            }
            Output::Counts(counts) => {
                let statuses = counts.iter_mut().zip(&*local).map(|(count, &ray)| {
                    hits.clear();
                    let result = tracer.all_hits(ray, options, hits);
                    *count = hits.len() as u32;
                    result.status
                });
                Tally::of(range.start, statuses)
            }
            Output::Lists(starts, lists) => {
                hits.clear();
                for (&ray, _) in
                    local.iter().zip(starts.windows(2)).filter(|(_, ends)| ends[0] < ends[1])
                {
                    tracer.all_hits(ray, options, hits);
                }
                lists.iter_mut().zip(&*hits).for_each(|(to, from)| *to = *from);
                // The count has already told of those that failed.
                Tally::default()
            }
        };
        part.place(&site, rays, range, are_far);
        tally
    }
}
