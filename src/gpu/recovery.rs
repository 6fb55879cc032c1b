//! Makes up for uploads that never reached the GPU, and names the trees whose data went with them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::ledger::Mishap;
use crate::scene::Owner;
use crate::{BlasHandle, Scene, SceneError, TlasHandle, TlasUpdate};

/// What one `prepare` carried.
pub(super) struct Upload {
    pub rows: Vec<Range<u32>>,
    /// The buffer whose contents it copied to the scene's new one.
    pub copied_from: Option<wgpu::Buffer>,
    /// Each BLAS that it read from the caller's buffers, and whether that was a build.
    pub blases: Vec<(BlasHandle, bool)>,
    /// The TLASes whose instances it read from the caller's buffers.
    pub tlases: Vec<TlasHandle>,
}

/// The trees that the caller must supply again. The caller's buffers are not read a second time
/// unasked, since they may hold something else by now.
#[derive(Default)]
pub(super) struct Lost {
    /// With each, whether it needs a build and not only a refit.
    blases: BTreeMap<BlasHandle, bool>,
    tlases: BTreeSet<TlasHandle>,
}

impl Scene {
    /// Drops the GPU's copy, so that the next [`prepare`](Self::prepare) uploads everything, to any
    /// device, with no rebuild on the host. What only the GPU knew is lost, as is work that still
    /// waited for it. `prepare` names each such tree until it has its data again or is removed.
    pub fn forget_device(&mut self) {
        self.mirror = None;
        self.pending.clear();
    }

    /// Counts as unsent all that the encoders of earlier calls to `prepare` failed to deliver.
    pub(super) fn recover(&mut self) {
        let Some(mirror) = &mut self.mirror else { return };
        let uploads = match mirror.ledger.settle() {
            None => return,
            Some(Mishap::Everything) => return self.mirror = None,
            Some(Mishap::Uploads(uploads)) => uploads,
        };
        for Upload { rows, copied_from, blases, tlases } in uploads {
            rows.into_iter().for_each(|rows| self.store.mark(rows));
            mirror.outgrown = mirror.outgrown.take().or(copied_from);
            for (blas, was_build) in blases {
                *mirror.lost.blases.entry(blas).or_default() |= was_build;
            }
            mirror.lost.tlases.extend(tlases);
        }
        mirror.forget_derived();
        // An outgrown buffer may have had its headers wiped.
        self.tlas_handles().iter().for_each(|tlas| self.store.mark(tlas.id()..tlas.id() + 1));
        self.gpu_tlases_mut().for_each(|tlas| tlas.request(TlasUpdate::Rebuild));
    }

    /// What a new device lacks: every tree that the host does not know.
    pub(super) fn all_gpu_trees(&self) -> Lost {
        let blases = self.blases.iter().filter(|(_, entry)| entry.owner != Owner::Host);
        Lost {
            blases: blases.map(|(&blas, entry)| (blas, entry.owner == Owner::BuiltOnGpu)).collect(),
            tlases: self.gpu_tlases().map(|(handle, _)| handle).collect(),
        }
    }

    /// Checks that the work which waits supplies each of the `lost` trees that is still needed.
    pub(super) fn check_supplied(&self, lost: &Lost) -> Result<(), SceneError> {
        for (&blas, &needs_build) in &lost.blases {
            let Some(entry) = self.blases.get(&blas).filter(|e| e.owner != Owner::Host) else {
                continue;
            };
            let remedy = match (needs_build, self.pending.builds(blas, entry)) {
                (false, None) => "refit_from",
                (true, None | Some(false)) => "rebuild_gpu_blas",
                _ => continue,
            };
            return Err(SceneError::Lost { tree: "BLAS", id: blas.id(), remedy });
        }
        let mut fed =
            self.gpu_tlases().filter(|(_, tlas)| tlas.is_from_buffer).map(|(tlas, _)| tlas);
        fed.find(|tlas| lost.tlases.contains(tlas) && !self.pending.instances.contains_key(tlas))
            .map_or(Ok(()), |tlas| {
                Err(SceneError::Lost { tree: "TLAS", id: tlas.id(), remedy: "set_instances_from" })
            })
    }
}
