//! Carries a slice of rays through a batch tracer and their hits back, waiting for the GPU.
//!
//! The copies take far longer than the tracing. So the buffers are kept, since the first touch of a new
//! one costs more than filling it; hits are copied out on all cores; and two chunks are under way at
//! once, so that the host copies while the GPU works.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use rayon::prelude::*;

use super::blocking::{Gpu, Pace};
use super::buffers::{STORAGE, buffer};
use super::wgpu::{self, BufferUsages};
use super::{Batch, BatchTracer, Scene};
use crate::{Hit, Ray, TraceError};

/// The most hits in a chunk: enough to fill a large GPU, in buffers of 9 MiB.
const CHUNK_HITS: usize = 1 << 18;

/// What one thread copies at a time.
const PIECE_BYTES: usize = 1 << 18;

/// The buffers and the pace of one tracer.
pub(super) struct Conveyor {
    pace: Pace,
    hits_per_ray: usize,
    spare: Vec<Tray>,
}

/// The buffers of one chunk.
struct Tray {
    room: usize,
    rays: wgpu::Buffer,
    hits: wgpu::Buffer,
    readback: wgpu::Buffer,
}

/// A chunk that has been submitted.
struct Underway<'a> {
    tray: Tray,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
    hits: &'a mut [Hit],
}

impl Conveyor {
    pub fn new(tracer: &BatchTracer) -> Self {
        let hits_per_ray = tracer.hits_per_ray() as usize;
        let most = (CHUNK_HITS / hits_per_ray).min(tracer.rays_per_dispatch() as usize);
        Self { pace: Pace::new(1 << 12, most), hits_per_ray, spare: Vec::new() }
    }

    /// Traces `rays` in a prepared scene, into exactly as many `hits` as there will be.
    pub fn trace(
        &mut self,
        gpu: &Gpu,
        tracer: &BatchTracer,
        (scene, batch): (&Scene, &Batch<'_>),
        mut rays: &[Ray],
        mut hits: &mut [Hit],
    ) -> Result<(), TraceError> {
        let (mut earlier, mut since) = (None::<Underway<'_>>, Instant::now());
        loop {
            let chunk = rays.split_off(..self.pace.size().min(rays.len())).unwrap_or_default();
            let hits = hits
                .split_off_mut(..chunk.len() * self.hits_per_ray)
                .expect("the caller counted them");
            let submit = || {
                (!chunk.is_empty())
                    .then_some(hits)
                    .map(|hits| self.submit(gpu, tracer, (scene, batch), chunk, hits))
            };
            let later = gpu.checked(|| submit().transpose())?;
            if let Some(underway) = earlier {
                let count = underway.hits.len() / self.hits_per_ray;
                self.spare.push(underway.finish(gpu)?);
                self.pace.note(count, std::mem::replace(&mut since, Instant::now()).elapsed());
            }
            let Some(later) = later else { return Ok(()) };
            earlier = Some(later);
        }
    }

    fn submit<'a>(
        &mut self,
        gpu: &Gpu,
        tracer: &BatchTracer,
        (scene, batch): (&Scene, &Batch<'_>),
        rays: &[Ray],
        hits: &'a mut [Hit],
    ) -> Result<Underway<'a>, TraceError> {
        let (ray_bytes, hit_bytes) = (size_of_val(rays) as u64, size_of_val(hits) as u64);
        let tray =
            self.spare.pop().filter(|tray| tray.room >= rays.len()).unwrap_or_else(|| Tray {
                room: rays.len(),
                rays: buffer(&gpu.device, ray_bytes, STORAGE),
                hits: buffer(&gpu.device, hit_bytes, STORAGE),
                readback: buffer(
                    &gpu.device,
                    hit_bytes,
                    BufferUsages::MAP_READ | BufferUsages::COPY_DST,
                ),
            });
        gpu.queue.write_buffer(&tray.rays, 0, bytemuck::cast_slice(rays));
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        tracer.record(
            &mut encoder,
            scene,
            batch,
            tray.rays.slice(..ray_bytes),
            tray.hits.slice(..hit_bytes),
        )?;
        encoder.copy_buffer_to_buffer(&tray.hits, 0, &tray.readback, 0, hit_bytes);
        let mapped = Arc::new(OnceLock::new());
        let report = Arc::clone(&mapped);
        encoder.map_buffer_on_submit(
            &tray.readback,
            wgpu::MapMode::Read,
            ..hit_bytes,
            move |result| {
                report.get_or_init(|| result);
            },
        );
        #[allow(clippy::useless_conversion, reason = "only wgpu 31 gives an `Option`")]
        let submission = gpu.queue.submit([encoder.finish()]).into();
        Ok(Underway { submission, tray, mapped, hits })
    }
}

impl Underway<'_> {
    /// Waits for the hits, and copies them out.
    fn finish(self, gpu: &Gpu) -> Result<Tray, TraceError> {
        let Self { tray, submission, mapped, hits } = self;
        gpu.wait_for(submission, || Ok(mapped.get().cloned()))?.map_err(TraceError::device)?;
        let hits: &mut [u8] = bytemuck::cast_slice_mut(hits);
        let view =
            tray.readback.get_mapped_range(..hits.len() as u64).map_err(TraceError::device)?;
        let pieces = hits.par_chunks_mut(PIECE_BYTES).zip(view.par_chunks(PIECE_BYTES));
        pieces.for_each(|(to, from)| to.copy_from_slice(from));
        drop(view);
        tray.readback.unmap();
        Ok(tray)
    }
}
