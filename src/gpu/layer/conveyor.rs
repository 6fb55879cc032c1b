//! Carries work to the GPU in chunks and the results back, waiting for it.
//!
//! The copies take far longer than the work. So the buffers are kept, since the first touch of a new one
//! costs more than filling it; all cores fill and empty them; and several chunks are under way at once,
//! so that the host copies while the GPU works.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use rayon::prelude::*;

use super::batch_kernel::BatchKernel;
use super::blocking::{Gpu, Pace};
use super::buffers::{STORAGE, buffer};
use super::wgpu::{self, BufferUsages, MapMode, WriteOnly};
use crate::TraceError;

/// The most hits in a chunk: enough to fill a large GPU.
pub(crate) const CHUNK_HITS: usize = 1 << 18;

/// How many chunks the GPU may have at once. It works on one while the host has the one before and the one after.
const UNDER_WAY: usize = 2;

/// The unit in which a chunk's input is written.
pub(crate) const PAGE_WORDS: usize = 1024;
type Page<'a> = WriteOnly<'a, [u8; 4 * PAGE_WORDS]>;

/// A job, as the conveyor sees it. One chunk is unpacked while a later one is packed.
pub(crate) trait Cargo: Sync {
    type Error: From<TraceError> + Send;

    /// The chunk that starts with query `first`, and has no more than `most`; none past the last.
    fn plan(&self, first: usize, most: usize) -> Option<Chunk>;

    /// Writes a chunk's input. It may lower the chunk's `input_words`.
    fn pack(&self, chunk: &mut Chunk, input: Input<'_>);

    /// Takes a chunk's results. Chunks come in their order.
    fn unpack(&self, chunk: &Chunk, output: &[u32], tally: &[u32]) -> Result<(), Self::Error>;
}

#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    pub queries: Range<usize>,
    pub input_words: usize,
    pub output_words: usize,
    /// Those of a second output, which starts as zeros.
    pub tally_words: usize,
}

/// A chunk's input, to be written.
pub(crate) struct Input<'a>(&'a mut wgpu::BufferViewMut);

impl Input<'_> {
    /// From page `first` on, writes `count` pieces of `pages` each, on all cores. `fill` is given the
    /// index of a piece and an empty list for its words, and may leave some out at the end.
    pub fn write(
        &mut self,
        first: usize,
        count: usize,
        pages: usize,
        fill: impl Fn(usize, &mut Vec<u32>) + Sync,
    ) {
        // wgpu 30 can send an array to another thread, but not a slice.
        let all = self.0.slice(..).into_chunks().0.into_iter();
        let all: Vec<Page<'_>> = all.skip(first).take(count * pages).collect();
        let pieces = all.into_par_iter().chunks(pages.max(1)).enumerate().with_min_len(4);
        pieces.for_each_init(Vec::new, |words, (index, pages)| {
            words.clear();
            fill(index, words);
            for (page, words) in pages.into_iter().zip(words.chunks(PAGE_WORDS)) {
                let bytes: &[u8] = bytemuck::cast_slice(words);
                WriteOnly::<[u8]>::from(page).into_slice(..bytes.len()).copy_from_slice(bytes);
            }
        });
    }
}

/// The buffers of one chunk.
#[derive(Debug)]
pub(super) struct Tray {
    /// It is mapped while the tray is spare.
    upload: wgpu::Buffer,
    pub input: wgpu::Buffer,
    pub output: wgpu::Buffer,
    pub tally: wgpu::Buffer,
    readback: wgpu::Buffer,
}

type Mapped = Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>;

/// A chunk that has been submitted.
struct Underway {
    chunk: Chunk,
    tray: Tray,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: [Mapped; 2],
}

/// The buffers that are kept between jobs.
#[derive(Debug, Default)]
pub(super) struct Conveyor {
    spare: Vec<Tray>,
}

/// The pace of a kernel that has not run yet.
pub(super) fn first_pace(kernel: &BatchKernel) -> Pace {
    // Packed queries and their answers take up to twice the room of a hit.
    let most =
        (CHUNK_HITS / kernel.hits_per_ray as usize).min(kernel.rays_per_dispatch() as usize / 2);
    Pace::new(1 << 12, most)
}

impl Conveyor {
    /// Does all of `cargo`. `record` records the work on one chunk.
    pub fn carry<C: Cargo>(
        &mut self,
        gpu: &Gpu,
        pace: &mut Pace,
        cargo: &C,
        record: impl Fn(&mut wgpu::CommandEncoder, &Chunk, &Tray) -> Result<(), TraceError>,
    ) -> Result<(), C::Error> {
        let (mut underway, mut planned, mut since) =
            (VecDeque::<Underway>::new(), 0, Instant::now());
        loop {
            let next = cargo.plan(planned, pace.size());
            let oldest = (next.is_none() || underway.len() == UNDER_WAY)
                .then(|| underway.pop_front())
                .flatten();
            if let Some(oldest) = &oldest {
                oldest.wait(gpu)?;
                pace.note(
                    oldest.chunk.queries.len(),
                    std::mem::replace(&mut since, Instant::now()).elapsed(),
                );
            }
            let unpack = || oldest.map(|oldest| oldest.unpack(cargo)).transpose();
            let mut emptied = Ok(None);
            match next {
                Some(chunk) => {
                    planned = chunk.queries.end;
                    underway.push_back(rayon::in_place_scope(|scope| {
                        scope.spawn(|_| emptied = unpack());
                        gpu.checked(|| self.submit(gpu, chunk, cargo, &record))
                    })?);
                }
                None => emptied = unpack(),
            }
            self.spare.extend(emptied?);
            if underway.is_empty() {
                return Ok(());
            }
        }
    }

    fn submit(
        &mut self,
        gpu: &Gpu,
        mut chunk: Chunk,
        cargo: &impl Cargo,
        record: impl Fn(&mut wgpu::CommandEncoder, &Chunk, &Tray) -> Result<(), TraceError>,
    ) -> Result<Underway, TraceError> {
        let tray = Tray::fitting(&gpu.device, self.spare.pop(), &chunk);
        cargo.pack(
            &mut chunk,
            Input(&mut tray.upload.get_mapped_range_mut(..).map_err(TraceError::device)?),
        );
        tray.upload.unmap();

        let [input_bytes, output_bytes, tally_bytes] = chunk.bytes();
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&tray.upload, 0, &tray.input, 0, input_bytes);
        encoder.clear_buffer(&tray.tally, 0, Some(tally_bytes));
        record(&mut encoder, &chunk, &tray)?;
        encoder.copy_buffer_to_buffer(&tray.output, 0, &tray.readback, 0, output_bytes);
        encoder.copy_buffer_to_buffer(&tray.tally, 0, &tray.readback, output_bytes, tally_bytes);
        let mapped = [(&tray.upload, MapMode::Write), (&tray.readback, MapMode::Read)].map(
            |(buffer, mode)| {
                let mapped = Mapped::default();
                let report = Arc::clone(&mapped);
                encoder.map_buffer_on_submit(buffer, mode, .., move |result| {
                    report.get_or_init(|| result);
                });
                mapped
            },
        );
        #[allow(clippy::useless_conversion, reason = "only wgpu 31 gives an `Option`")]
        let submission = gpu.queue.submit([encoder.finish()]).into();
        Ok(Underway { chunk, tray, submission, mapped })
    }
}

impl Chunk {
    fn bytes(&self) -> [u64; 3] {
        [self.input_words, self.output_words, self.tally_words].map(|words| 4 * words as u64)
    }
}

impl Tray {
    /// The `old` one if `chunk` fits it, and otherwise one that is no smaller.
    fn fitting(device: &wgpu::Device, old: Option<Self>, chunk: &Chunk) -> Self {
        let had = old
            .as_ref()
            .map_or([0; 3], |old| [&old.input, &old.output, &old.tally].map(wgpu::Buffer::size));
        let needed =
            chunk.bytes().map(|bytes| bytes.max(1).next_multiple_of(4 * PAGE_WORDS as u64));
        let sizes @ [input, output, tally] = [0, 1, 2].map(|i| had[i].max(needed[i]));
        old.filter(|_| sizes == had).unwrap_or_else(|| Self {
            upload: device.create_buffer(&wgpu::BufferDescriptor {
                label: Some("xrq upload"),
                size: input,
                usage: BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC,
                mapped_at_creation: true,
            }),
            input: buffer(device, input, STORAGE),
            output: buffer(device, output, STORAGE),
            tally: buffer(device, tally, STORAGE),
            readback: buffer(
                device,
                output + tally,
                BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            ),
        })
    }
}

impl Underway {
    fn wait(&self, gpu: &Gpu) -> Result<(), TraceError> {
        let [upload, readback] = &self.mapped;
        let both = || Ok(upload.get().cloned().zip(readback.get().cloned()).map(|(a, b)| a.and(b)));
        gpu.wait_for(self.submission.clone(), both)?.map_err(TraceError::device)
    }

    fn unpack<C: Cargo>(self, cargo: &C) -> Result<Tray, C::Error> {
        let Self { chunk, tray, .. } = self;
        let view = tray.readback.get_mapped_range(..).map_err(TraceError::device)?;
        let (output, rest) = bytemuck::cast_slice(&view).split_at(chunk.output_words);
        cargo.unpack(&chunk, output, &rest[..chunk.tally_words])?;
        drop(view);
        tray.readback.unmap();
        Ok(tray)
    }
}

/// A lock that takes no notice of an earlier panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
