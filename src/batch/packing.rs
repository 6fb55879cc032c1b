//! Rays on their way to a GPU, as `shaders/kernels/batch_packed.wgsl` reads them, and their answers on the way back.

use std::sync::atomic::{AtomicBool, Ordering};

use glam::DVec3;
use rayon::prelude::*;

use super::RaycastError;
use super::job::{Job, PIECE, Tally, pieces};
use super::output::{Fields, Output};
use super::trace::Trace;
use crate::Ray;
use crate::layer::conveyor::{CHUNK_HITS, Cargo, Chunk, Input, PAGE_WORDS};

/// Each chunk has its own copy of the columns. Past this many, it is as cheap to send the rays.
const MOST_COLUMNS: usize = 1 << 15;

/// Those of `XrqI_PackedRays` and of `XrqI_Tally`, before their arrays.
const HEADER_WORDS: usize = 17;
pub(super) const TALLY_WORDS: usize = 3;

/// Of an origin, a direction, an interval, a weight and the end of a list.
const PART_WORDS: [usize; 5] = [3, 3, 2, 1, 1];
const ABSENT: u32 = u32::MAX;

// So a piece of rows takes a page for each word of a row.
const _: () = assert!(PIECE == PAGE_WORDS);

impl Tally {
    pub(super) fn of_chunk(chunk: &Chunk, words: &[u32]) -> Self {
        let first_invalid = (words[0] > 0).then(|| chunk.queries.start + !words[2] as usize);
        Self { invalid: words[0].into(), cut_short: words[1].into(), first_invalid }
    }
}

pub(super) struct PackedRays<'a, 'o> {
    trace: Trace<'a>,
    job: &'a mut Job,
    /// For the rays that have no answer yet, from the `answered` on.
    output: Output<'o>,
    fields: Fields,
    answered: usize,
    planned: usize,
    /// Those that the GPU adds to each row, if it does.
    columns: &'a [[f64; 6]],
    /// From this ray on, some are so far away that each is brought up to the scene on the host.
    far_from: usize,
}

impl<'a, 'o> PackedRays<'a, 'o> {
    pub fn new(trace: Trace<'a>, output: Output<'o>, job: &'a mut Job) -> Self {
        let is_listing = matches!(output, Output::Lists(..));
        let columns = trace
            .rays
            .columns
            .as_deref()
            .filter(|columns| columns.len() <= MOST_COLUMNS && !is_listing);
        let columns = columns.unwrap_or_default();
        Self {
            trace,
            job,
            fields: output.fields(),
            output,
            answered: 0,
            planned: 0,
            columns,
            far_from: usize::MAX,
        }
    }

    fn header_pages(&self) -> usize {
        (HEADER_WORDS + 6 * self.columns.len()).div_ceil(PAGE_WORDS)
    }

    /// Which of the parts a row has.
    fn parts(&self) -> [bool; 5] {
        let ([origin, direction, interval], is_listing) =
            (self.trace.rays.varying, matches!(self.output, Output::Lists(..)));
        match (&self.trace.rays.columns, self.columns) {
            _ if self.far_from != usize::MAX => [true, true, true, false, is_listing],
            (Some(_), []) => [true, true, interval, false, is_listing],
            _ => [origin, direction, interval, self.trace.rays.weights.is_some(), is_listing],
        }
    }

    /// Gives the words that it wrote; none if a ray turned out to be far away.
    fn write(&self, chunk: &Chunk, input: &mut Input<'_>) -> Option<usize> {
        let (Trace { rays, site, .. }, parts, columns) = (self.trace, self.parts(), self.columns);
        let (mut row_words, mut places) = (0, [ABSENT; 5]);
        for part in (0..5).filter(|&part| parts[part]) {
            places[part] = row_words as u32;
            row_words += PART_WORDS[part];
        }
        let across = columns.len().max(1);
        let rows = chunk.queries.start / across..chunk.queries.end.div_ceil(across);
        let read = |first, world: &mut [[f64; 8]]| match columns {
            [] => rays.read(first, world),
            _ => rays.read_rows(first, world),
        };

        let (first_page, mut usual) = (self.header_pages(), [[0.0; 8]]);
        read(rows.start, &mut usual);
        let layout = [
            row_words,
            first_page * PAGE_WORDS - HEADER_WORDS,
            columns.len(),
            chunk.queries.start % across,
        ];
        input.write(0, 1, first_page, |_, words| {
            words.extend(bytemuck::must_cast::<_, [u32; 8]>(Ray::rounded(usual[0], site.origin)));
            words.extend(
                places[..4]
                    .iter()
                    .copied()
                    .chain(layout.map(|number| number as u32))
                    .chain([self.fields.0]),
            );
            words.extend(columns.as_flattened().iter().map(|&number| (number as f32).to_bits()));
        });

        let reach =
            columns.iter().map(|column| DVec3::from_slice(column).length()).fold(0.0, f64::max);
        let (are_far, met_far) = (self.far_from != usize::MAX, AtomicBool::new(false));
        let starts = match self.output {
            Output::Lists(starts, _) => &starts[chunk.queries.start - self.answered..],
            _ => &[],
        };
        input.write(first_page, rows.len().div_ceil(PIECE), row_words, |piece, words| {
            const BLOCK: usize = 64;
            let (first, mut block) = (rows.start + piece * PIECE, [[0.0; 8]; BLOCK]);
            for range in pieces(first..rows.end.min(first + PIECE), BLOCK) {
                let world = &mut block[..range.len()];
                read(range.start, world);
                for (row, &ray) in range.zip(&*world) {
                    if !are_far && site.is_far(DVec3::from_slice(&ray), reach) {
                        return met_far.store(true, Ordering::Relaxed);
                    }
                    let local =
                        if are_far { site.local(ray) } else { Ray::rounded(ray, site.origin) };
                    let [x, y, z, t_min, dx, dy, dz, t_max]: [u32; 8] = bytemuck::must_cast(local);
                    if parts[0] {
                        words.extend([x, y, z]);
                    }
                    if parts[1] {
                        words.extend([dx, dy, dz]);
                    }
                    if parts[2] {
                        words.extend([t_min, t_max]);
                    }
                    if parts[3] {
                        words.push((rays.weight(row) as f32).to_bits());
                    }
                    if parts[4] {
                        words.push((starts[row - rows.start + 1] - starts[0]) as u32);
                    }
                }
            }
        });
        (!met_far.into_inner()).then_some(first_page * PAGE_WORDS + rows.len() * row_words)
    }
}

impl Cargo for PackedRays<'_, '_> {
    type Error = RaycastError;

    fn plan(&mut self, most: usize) -> Option<Chunk> {
        let (mut count, before) =
            (most.min(self.job.count - self.planned), self.planned - self.answered);
        if let Output::Lists(starts, _) = self.output {
            let fitting = starts[before + 1..][..count]
                .partition_point(|end| end - starts[before] <= CHUNK_HITS);
            count = count.min(fitting.max(1));
        }
        self.planned += count;
        (count > 0).then(|| Chunk {
            queries: self.planned - count..self.planned,
            input_words: (self.header_pages() + 9 * count.div_ceil(PIECE)) * PAGE_WORDS,
            output_words: self.output.words(before + count) - self.output.words(before),
            tally_words: TALLY_WORDS
                + if matches!(self.output, Output::Blocked(_)) { count.div_ceil(32) } else { 0 },
        })
    }

    fn pack(&mut self, chunk: &mut Chunk, mut input: Input<'_>) {
        chunk.input_words = loop {
            match self.write(chunk, &mut input) {
                Some(words) => break words,
                None => (self.far_from, self.columns) = (chunk.queries.start, &[]),
            }
        };
    }

    fn unpack(
        &mut self,
        chunk: &Chunk,
        mut output: &[u32],
        tally: &[u32],
    ) -> Result<(), RaycastError> {
        let (Trace { rays, site, .. }, fields, are_far) =
            (self.trace, self.fields, chunk.queries.start >= self.far_from);
        let parts = Vec::from_iter(pieces(chunk.queries.clone(), 4 * PIECE).map(|range| {
            let records = match self.output {
                Output::Blocked(_) => {
                    &tally[TALLY_WORDS + (range.start - chunk.queries.start) / 32..]
                }
                _ => output.split_off(..self.output.words(range.len())).unwrap_or_default(),
            };
            (self.output.take(range.len()), records, range)
        }));
        parts.into_par_iter().for_each(|(mut part, records, range)| {
            part.fill(records, fields);
            part.place(&site, rays, range, are_far);
        });
        self.answered = chunk.queries.end;
        self.job.advance(self.answered, Tally::of_chunk(chunk, tally))
    }
}
