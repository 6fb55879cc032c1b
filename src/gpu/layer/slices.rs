//! Traces a slice of rays into a slice of hits, waiting for the GPU.

use std::sync::Mutex;

use rayon::prelude::*;

use super::blocking::Gpu;
use super::conveyor::{Cargo, Chunk, Conveyor, Input, PAGE_WORDS, first_pace, lock};
use super::{Batch, BatchTracer, Scene};
use crate::{Hit, Ray, TraceError};

/// What one thread copies at a time.
const PIECE_PAGES: usize = 8;

struct Slices<'a> {
    rays: &'a [Ray],
    hits: Mutex<&'a mut [Hit]>,
    hits_per_ray: usize,
}

impl Cargo for Slices<'_> {
    type Error = TraceError;

    fn plan(&self, first: usize, most: usize) -> Option<Chunk> {
        let count = most.min(self.rays.len() - first);
        (count > 0).then(|| Chunk {
            queries: first..first + count,
            input_words: count * size_of::<Ray>() / 4,
            output_words: count * self.hits_per_ray * size_of::<Hit>() / 4,
            tally_words: 0,
        })
    }

    fn pack(&self, chunk: &mut Chunk, mut input: Input<'_>) {
        let words: &[u32] = bytemuck::cast_slice(&self.rays[chunk.queries.clone()]);
        let pieces = Vec::from_iter(words.chunks(PIECE_PAGES * PAGE_WORDS));
        input.write(0, pieces.len(), PIECE_PAGES, |index, words| {
            words.extend_from_slice(pieces[index])
        });
    }

    fn unpack(&self, chunk: &Chunk, output: &[u32], _: &[u32]) -> Result<(), TraceError> {
        let hits = &mut lock(&self.hits)[chunk.queries.start * self.hits_per_ray..];
        let size = 4 * PIECE_PAGES * PAGE_WORDS;
        let pieces = bytemuck::cast_slice_mut(hits)[..output.len()].par_chunks_mut(size);
        pieces
            .zip(output.par_chunks(size))
            .for_each(|(to, from): (&mut [u32], _)| to.copy_from_slice(from));
        Ok(())
    }
}

impl Gpu {
    /// Prepares `scene` and traces `rays`. The work is cut into submissions whose size follows the
    /// time that the last one took, so that a slow GPU or scene does not meet a watchdog.
    pub fn trace(
        &self,
        tracer: &BatchTracer,
        scene: &mut Scene,
        batch: &Batch<'_>,
        rays: &[Ray],
    ) -> Result<Vec<Hit>, TraceError> {
        let mut hits = bytemuck::zeroed_vec(rays.len() * tracer.hits_per_ray() as usize);
        self.trace_into(tracer, scene, batch, rays, &mut hits).map(|()| hits)
    }

    /// As [`trace`](Self::trace), into the start of `hits`. Memory that has been written before is much
    /// faster to fill than a new `Vec`. The tracer keeps up to 110 MB of buffers for the next call.
    pub fn trace_into(
        &self,
        tracer: &BatchTracer,
        scene: &mut Scene,
        batch: &Batch<'_>,
        rays: &[Ray],
        hits: &mut [Hit],
    ) -> Result<(), TraceError> {
        let hits_per_ray = tracer.hits_per_ray() as usize;
        if hits.len() / hits_per_ray < rays.len() {
            let fault = format!(
                "has room for {} hits, and {} rays have {hits_per_ray} each",
                hits.len(),
                rays.len()
            );
            return Err(TraceError::Buffer { buffer: "hit", fault });
        }
        self.prepare(scene)?;
        let taken = lock(&tracer.kept).take();
        let (mut conveyor, mut pace) =
            taken.unwrap_or_else(|| (Conveyor::default(), first_pace(&tracer.kernel)));
        let slices = Slices { rays, hits: Mutex::new(hits), hits_per_ray };
        conveyor.carry(self, &mut pace, &slices, |encoder, chunk, tray| {
            let (rays, hits) = (..4 * chunk.input_words as u64, ..4 * chunk.output_words as u64);
            tracer.record(encoder, scene, batch, tray.input.slice(rays), tray.output.slice(hits))
        })?;
        *lock(&tracer.kept) = Some((conveyor, pace));
        Ok(())
    }
}
