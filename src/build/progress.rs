//! Turns work done on many threads into one rising fraction, and carries cancellation back.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::BuildError;

/// The caller asked to stop.
#[derive(Debug)]
pub(super) struct Cancelled;

impl From<Cancelled> for BuildError {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

/// The progress of one build. The default reports to nobody and is never cancelled.
#[derive(Default)]
pub(super) struct Progress<'a> {
    callback: Option<&'a (dyn Fn(f32) -> ControlFlow<()> + Sync)>,
    reported: Mutex<f32>,
    cancelled: AtomicBool,
}

impl<'a> Progress<'a> {
    /// The least rise that is worth a call.
    const STEP: f32 = 1.0 / 1024.0;

    pub fn new(callback: Option<&'a (dyn Fn(f32) -> ControlFlow<()> + Sync)>) -> Self {
        Self { callback, ..Self::default() }
    }

    /// A phase of `work` units that takes the fraction from the start of `span` to its end.
    pub fn phase(&self, span: [f32; 2], work: usize) -> Phase<'_> {
        Phase { progress: self, span, work: work.max(1), done: AtomicUsize::new(0) }
    }

    pub fn finish(&self) -> Result<(), Cancelled> {
        self.report(1.0)
    }

    fn report(&self, fraction: f32) -> Result<(), Cancelled> {
        // A busy callback is skipped: waiting would deadlock one that itself uses rayon.
        if let Some(callback) = self.callback
            && let Ok(mut reported) = self.reported.try_lock()
            && !self.cancelled.load(Relaxed)
            && (fraction >= *reported + Self::STEP || fraction == 1.0)
        {
            *reported = fraction;
            self.cancelled.store(callback(fraction).is_break(), Relaxed);
        }
        if self.cancelled.load(Relaxed) { Err(Cancelled) } else { Ok(()) }
    }
}

/// One phase of a build.
pub(super) struct Phase<'a> {
    progress: &'a Progress<'a>,
    span: [f32; 2],
    work: usize,
    done: AtomicUsize,
}

impl Phase<'_> {
    /// Records `work` more units. With none, it only asks whether to go on.
    pub fn advance(&self, work: usize) -> Result<(), Cancelled> {
        if self.progress.callback.is_none() {
            return Ok(());
        }
        let share = (self.done.fetch_add(work, Relaxed) + work) as f32 / self.work as f32;
        let [start, end] = self.span;
        self.progress.report(start + (end - start) * share.min(1.0))
    }
}
