//! What every kind of batch keeps track of: the queries that failed, and how far it has come.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::RaycastError;
use crate::HitStatus;

/// Is told on any thread what share of a call is done, and can cancel it.
pub type ProgressFn = Arc<dyn Fn(f32) -> ControlFlow<()> + Send + Sync>;

/// The most queries that a thread takes at once. Their numbers stay in its cache.
pub(super) const PIECE: usize = 1024;

/// How much room the answers to some queries take on their way from a GPU.
#[derive(Clone, Copy)]
pub(super) enum Shape<'a> {
    Bits,
    /// So many for each.
    Words(usize),
    /// Whole hits, from where each query's start.
    Lists(&'a [usize]),
}

/// Takes the first `count` items of a slice, or all that it has.
pub(super) fn front<'a, T>(slice: &mut &'a mut [T], count: usize) -> &'a mut [T] {
    slice.split_off_mut(..count.min(slice.len())).unwrap_or_default()
}

pub(super) fn read_bits(words: &[u32], bits: &mut [bool]) {
    bits.iter_mut()
        .zip(0..)
        .for_each(|(is_set, bit)| *is_set = (words[bit / 32] >> (bit % 32)) & 1 != 0);
}

/// The queries that failed.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub invalid: u64,
    pub cut_short: u64,
    pub first_invalid: Option<usize>,
}

impl Tally {
    /// Of the queries from `first` on.
    pub fn of(first: usize, statuses: impl IntoIterator<Item = u32>) -> Self {
        let failed =
            (first..).zip(statuses).filter(|&(_, status)| status >= HitStatus::Invalid as u32);
        failed.fold(Self::default(), |all, (index, status)| {
            let is_invalid = status == HitStatus::Invalid as u32;
            all.and(Self {
                invalid: is_invalid.into(),
                cut_short: (!is_invalid).into(),
                first_invalid: is_invalid.then_some(index),
            })
        })
    }

    /// With that of `later` queries.
    #[must_use]
    pub fn and(self, later: Self) -> Self {
        Self {
            invalid: self.invalid + later.invalid,
            cut_short: self.cut_short + later.cut_short,
            first_invalid: self.first_invalid.or(later.first_invalid),
        }
    }
}

/// One pass over `count` queries.
pub(super) struct Job {
    pub count: usize,
    pub tally: Tally,
    progress: Option<ProgressFn>,
    /// The part of the call's progress that it makes up.
    pub share: Range<f32>,
}

impl Job {
    pub fn new(count: usize, progress: Option<ProgressFn>) -> Self {
        Self { count, tally: Tally::default(), progress, share: 0.0..1.0 }
    }

    /// Notes that all queries before `end` are done, the latest of them with this `tally`.
    pub fn advance(&mut self, end: usize, tally: Tally) -> Result<(), RaycastError> {
        self.tally = self.tally.and(tally);
        self.report(end)
    }

    fn report(&self, done: usize) -> Result<(), RaycastError> {
        let share = self.share.start
            + (self.share.end - self.share.start) * (done as f32 / self.count as f32);
        match self.progress.as_ref().map(|progress| progress(share)) {
            Some(ControlFlow::Break(())) => Err(RaycastError::Cancelled),
            _ => Ok(()),
        }
    }

    /// Runs on all cores. `take` gives the room for the answers to so many more queries, and `answer` fills it.
    /// A thread is woken for no fewer than the `fewest` queries.
    pub fn on_cpu<P: Send, S: Default>(
        &mut self,
        fewest: usize,
        mut take: impl FnMut(usize) -> P,
        answer: impl Fn(&mut S, Range<usize>, P) -> Tally + Sync,
    ) -> Result<(), RaycastError> {
        if self.count <= fewest {
            let tally = answer(&mut S::default(), 0..self.count, take(self.count));
            return self.advance(self.count, tally);
        }
        let threads = rayon::current_num_threads();
        let piece = (self.count / (4 * threads)).clamp(fewest, PIECE.min(16 * fewest));
        for round in pieces(0..self.count, 64 * threads * piece) {
            let parts = Vec::from_iter(
                pieces(round.clone(), piece).map(|range| (take(range.len()), range)),
            );
            let done = Mutex::new(round.start);
            let tallies = parts.into_par_iter().map_init(S::default, |scratch, (part, range)| {
                let (count, tally) = (range.len(), answer(scratch, range, part));
                let done = &mut *done.lock().unwrap_or_else(PoisonError::into_inner);
                *done += count;
                self.report(*done).map(|()| tally)
            });
            self.tally = self.tally.and(tallies.try_reduce(Tally::default, |a, b| Ok(a.and(b)))?);
        }
        Ok(())
    }
}

pub(super) fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}
