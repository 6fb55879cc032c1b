//! The refits and builds that wait for the next `prepare`. Its memory is kept from frame to frame.

use std::collections::BTreeMap;

use super::source::Source;
use crate::format::Parts;
use crate::scene::BlasEntry;
use crate::{BlasHandle, TlasHandle};

#[derive(Default)]
pub(crate) struct Pending {
    works: Vec<Work>,
    sources: Vec<Source>,
    /// The buffer that a TLAS's instances are to be copied from, and where in it.
    pub instances: BTreeMap<TlasHandle, (wgpu::Buffer, u64)>,
}

pub(super) struct Work {
    pub blas: BlasHandle,
    pub parts: Parts,
    pub builds: bool,
    is_cancelled: bool,
    first_source: usize,
}

impl Pending {
    /// Notes a build or a refit of `blas`, with a source for each of its geometries, in place of any
    /// that was noted before.
    pub(super) fn add(
        &mut self,
        blas: BlasHandle,
        entry: &mut BlasEntry,
        builds: bool,
        sources: Vec<Source>,
    ) {
        let first_source = self.sources.len();
        let Some(work) = self.works.get_mut(entry.work).filter(|work| work.blas == blas) else {
            entry.work = self.works.len();
            self.works.push(Work {
                blas,
                parts: entry.parts,
                builds,
                is_cancelled: false,
                first_source,
            });
            return self.sources.extend(sources);
        };
        for (index, new) in sources.into_iter().enumerate() {
            let old = &mut self.sources[work.first_source + index];
            // A build that has not been recorded yet takes a refit's vertices with its own indices.
            if work.builds && !builds { old.take_vertices(new) } else { *old = new }
        }
        (work.builds, work.is_cancelled) = (work.builds || builds, false);
    }

    pub fn cancel(&mut self, blas: BlasHandle, entry: &BlasEntry) {
        if let Some(work) = self.works.get_mut(entry.work).filter(|work| work.blas == blas) {
            work.is_cancelled = true;
        }
    }

    /// If work on `blas` waits, whether it is a build.
    pub fn builds(&self, blas: BlasHandle, entry: &BlasEntry) -> Option<bool> {
        let work = self.works.get(entry.work).filter(|w| w.blas == blas && !w.is_cancelled);
        work.map(|work| work.builds)
    }

    pub(super) fn blases(&self) -> impl Iterator<Item = (&Work, &[Source])> {
        let sources =
            |work: &Work| &self.sources[work.first_source..][..work.parts.geometry_count as usize];
        self.works.iter().filter(|work| !work.is_cancelled).map(move |work| (work, sources(work)))
    }

    /// The BLASes that wait, each with whether it is to be built; and the TLASes that wait for instances.
    pub fn subjects(&self) -> (Vec<(BlasHandle, bool)>, Vec<TlasHandle>) {
        let blases = self.blases().map(|(work, _)| (work.blas, work.builds));
        (blases.collect(), self.instances.keys().copied().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.works.is_empty() && self.instances.is_empty()
    }

    pub fn clear(&mut self) {
        self.works.clear();
        self.sources.clear();
        self.instances.clear();
    }
}
