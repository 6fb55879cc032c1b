//! Hands the results of a chunk from a GPU to their places, on all cores.

use std::ops::Range;

use rayon::prelude::*;

use super::RaycastError;
use super::job::{Job, PIECE, Shape, Tally, pieces};
use crate::Hit;
use crate::layer::conveyor::Chunk;

/// Those of `XrqI_Tally`, before its bits.
const TALLY_WORDS: usize = 3;

impl Shape<'_> {
    /// The words of output that these queries have.
    pub fn words(self, queries: Range<usize>) -> usize {
        match self {
            Self::Bits => 0,
            Self::Words(each) => each * queries.len(),
            Self::Lists(starts) => {
                (starts[queries.end] - starts[queries.start]) * size_of::<Hit>() / 4
            }
        }
    }

    pub fn tally_words(self, queries: usize) -> usize {
        TALLY_WORDS + if matches!(self, Self::Bits) { queries.div_ceil(32) } else { 0 }
    }

    /// `take` gives the room for the answers to so many more queries, and `fill` is given it with their records.
    pub fn unpack<P: Send>(
        self,
        job: &mut Job,
        chunk: &Chunk,
        [mut output, tally]: [&[u32]; 2],
        mut take: impl FnMut(usize) -> P,
        fill: impl Fn(P, &[u32], Range<usize>) + Sync,
    ) -> Result<(), RaycastError> {
        let parts = Vec::from_iter(pieces(chunk.queries.clone(), 4 * PIECE).map(|range| {
            let records = match self {
                Self::Bits => &tally[TALLY_WORDS + (range.start - chunk.queries.start) / 32..],
                _ => output.split_off(..self.words(range.clone())).unwrap_or_default(),
            };
            (take(range.len()), records, range)
        }));
        parts.into_par_iter().for_each(|(part, records, range)| fill(part, records, range));
        let first_invalid = (tally[0] > 0).then(|| chunk.queries.start + !tally[2] as usize);
        job.advance(
            chunk.queries.end,
            Tally { invalid: tally[0].into(), cut_short: tally[1].into(), first_invalid },
        )
    }
}
