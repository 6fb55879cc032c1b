//! Rays on their way to a GPU, as `shaders/kernels/batch_packed.wgsl` reads them, and their answers on the way back.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use bytemuck::Zeroable;
use glam::DVec3;

use super::RaycastError;
use super::job::{Job, PIECE, Shape, pieces};
use super::output::{Fields, Output};
use super::trace::Trace;
use crate::Ray;
use crate::layer::conveyor::{CHUNK_HITS, Cargo, Chunk, Input, PAGE_WORDS, lock};

/// Each chunk has its own copy of the columns. Past this many, it is as cheap to send the rays.
const MOST_COLUMNS: usize = 1 << 15;

/// Those of `XrqI_PackedRays`, before its array.
const HEADER_WORDS: usize = 17;

/// Of an origin, a direction, an interval, a weight and the end of a list.
const PART_WORDS: [usize; 5] = [3, 3, 2, 1, 1];
const ABSENT: u32 = u32::MAX;

// So a piece of rows takes a page for each word of a row.
const _: () = assert!(PIECE == PAGE_WORDS);

pub(super) struct PackedRays<'a, 'o> {
    trace: Trace<'a>,
    count: usize,
    /// The job, and the room for the answers that have not come yet.
    answers: Mutex<(&'a mut Job, Output<'o>)>,
    fields: Fields,
    shape: Shape<'o>,
    /// From this ray on, some are so far away that each is brought up to the scene on the host.
    far_from: AtomicUsize,
}

impl<'a, 'o> PackedRays<'a, 'o> {
    pub fn new(trace: Trace<'a>, output: Output<'o>, job: &'a mut Job) -> Self {
        let (count, fields, shape) = (job.count, output.fields(), output.shape());
        Self {
            trace,
            count,
            answers: Mutex::new((job, output)),
            fields,
            shape,
            far_from: usize::MAX.into(),
        }
    }

    fn are_far(&self, chunk: &Chunk) -> bool {
        chunk.queries.start >= self.far_from.load(Ordering::Relaxed)
    }

    /// Which of the parts a row has, and the columns that the GPU adds to it, if it does.
    fn form(&self, are_far: bool) -> ([bool; 5], &'a [[f64; 6]]) {
        let (rays, is_listing) = (self.trace.rays, matches!(self.shape, Shape::Lists(_)));
        let [origin, direction, interval] = rays.varying;
        match rays.columns.as_deref() {
            _ if are_far => ([true, true, true, false, is_listing], &[]),
            Some(columns) if columns.len() > MOST_COLUMNS || is_listing => {
                ([true, true, interval, false, is_listing], &[])
            }
            columns => (
                [origin, direction, interval, rays.weights.is_some(), is_listing],
                columns.unwrap_or_default(),
            ),
        }
    }

    /// Gives the words that it wrote; none if a ray turned out to be far away.
    fn write(&self, chunk: &Chunk, input: &mut Input<'_>) -> Option<usize> {
        let (Trace { rays, site, .. }, are_far) = (self.trace, self.are_far(chunk));
        let (parts, columns) = self.form(are_far);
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

        let (first_page, mut usual) = (header_pages(columns), [[0.0; 8]]);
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
        let met_far = AtomicBool::new(false);
        let starts = match self.shape {
            Shape::Lists(starts) => &starts[chunk.queries.start..],
            _ => &[],
        };
        input.write(first_page, rows.len().div_ceil(PIECE), row_words, |piece, words| {
            const BLOCK: usize = 64;
            let (first, mut world, mut local) =
                (rows.start + piece * PIECE, [[0.0; 8]; BLOCK], [Ray::zeroed(); BLOCK]);
            let all = first..rows.end.min(first + PIECE);
            words.resize(all.len() * row_words, 0);
            for (range, words) in pieces(all, BLOCK).zip(words.chunks_mut(BLOCK * row_words)) {
                let (world, local) = (&mut world[..range.len()], &mut local[..range.len()]);
                read(range.start, world);
                if site.localise(world, reach, local) && !are_far {
                    return met_far.store(true, Ordering::Relaxed);
                }
                let local: &[[u32; 8]] = bytemuck::cast_slice(local);
                let mut rows = Rows { words, row_words, places };
                rows.put(0, |row| [local[row][0], local[row][1], local[row][2]]);
                rows.put(1, |row| [local[row][4], local[row][5], local[row][6]]);
                rows.put(2, |row| [local[row][3], local[row][7]]);
                rows.put(3, |row| [(rays.weight(range.start + row) as f32).to_bits()]);
                rows.put(4, |row| {
                    [(starts[range.start + row + 1 - chunk.queries.start] - starts[0]) as u32]
                });
            }
        });
        (!met_far.into_inner()).then_some(first_page * PAGE_WORDS + rows.len() * row_words)
    }
}

/// The words of some rows, and where in each its parts start.
struct Rows<'a> {
    words: &'a mut [u32],
    row_words: usize,
    places: [u32; 5],
}

impl Rows<'_> {
    /// Writes one part of each, if they have it.
    #[inline]
    fn put<const N: usize>(&mut self, part: usize, words_of: impl Fn(usize) -> [u32; N]) {
        if self.places[part] != ABSENT {
            for (row, words) in self.words.chunks_exact_mut(self.row_words).enumerate() {
                words[self.places[part] as usize..][..N].copy_from_slice(&words_of(row));
            }
        }
    }
}

fn header_pages(columns: &[[f64; 6]]) -> usize {
    (HEADER_WORDS + 6 * columns.len()).div_ceil(PAGE_WORDS)
}

impl Cargo for PackedRays<'_, '_> {
    type Error = RaycastError;

    fn plan(&self, first: usize, most: usize) -> Option<Chunk> {
        let mut count = most.min(self.count - first);
        if let Shape::Lists(starts) = self.shape {
            let fitting = starts[first + 1..][..count]
                .partition_point(|end| end - starts[first] <= CHUNK_HITS);
            count = count.min(fitting.max(1));
        }
        (count > 0).then(|| Chunk {
            queries: first..first + count,
            input_words: (header_pages(self.form(false).1) + 9 * count.div_ceil(PIECE))
                * PAGE_WORDS,
            output_words: self.shape.words(first..first + count),
            tally_words: self.shape.tally_words(count),
        })
    }

    fn pack(&self, chunk: &mut Chunk, mut input: Input<'_>) {
        chunk.input_words = loop {
            match self.write(chunk, &mut input) {
                Some(words) => break words,
                None => self.far_from.store(chunk.queries.start, Ordering::Relaxed),
            }
        };
    }

    fn unpack(&self, chunk: &Chunk, output: &[u32], tally: &[u32]) -> Result<(), RaycastError> {
        let ((job, room), Trace { rays, site, .. }) = (&mut *lock(&self.answers), self.trace);
        self.shape.unpack(
            job,
            chunk,
            [output, tally],
            |count| room.take(count),
            |mut part, records, range| {
                part.fill(records, self.fields);
                part.place(&site, rays, range, self.are_far(chunk));
            },
        )
    }
}
