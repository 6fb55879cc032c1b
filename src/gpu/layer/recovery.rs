//! Makes up for uploads that never reached the GPU, and names the trees whose data went with them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::ledger::Mishap;
use super::{Scene, wgpu};
use crate::scene::Owner;
use crate::{BlasHandle, HostScene, SceneError, TlasHandle, TlasUpdate};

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

impl Lost {
    /// What a new device lacks: every tree that the host does not know.
    pub fn all(host: &HostScene) -> Self {
        let blases = host.blases.iter().filter(|(_, entry)| entry.owner != Owner::Host);
        Self {
            blases: blases.map(|(&blas, entry)| (blas, entry.owner == Owner::BuiltOnGpu)).collect(),
            tlases: host.gpu_tlases().map(|(handle, _)| handle).collect(),
        }
    }
}

impl Scene {
    /// Drops the GPU's copy, so that the next [`prepare`](Self::prepare) uploads everything, to any
    /// device, with no rebuild on the host. What only the GPU knew is lost, as is work that still
    /// waited for it. `prepare` names each such tree until it has its data again or is removed.
    pub fn forget_device(&mut self) {
        self.mirror = None;
        self.pending.clear();
        self.host.rows_in_copy = 0;
    }

    /// Counts as unsent all that the encoders of earlier calls to `prepare` failed to deliver.
    pub(super) fn recover(&mut self) {
        // If the caller has taken changes from the host scene, or replaced it, all must be sent again.
        self.mirror.take_if(|mirror| mirror.epoch != self.host.store.epoch);
        let Some(mirror) = &mut self.mirror else { return };
        let uploads = match mirror.ledger.settle() {
            None => return,
            Some(Mishap::Everything) => return self.mirror = None,
            Some(Mishap::Uploads(uploads)) => uploads,
        };
        let mut oldest = None;
        for Upload { rows, copied_from, blases, tlases } in uploads {
            rows.into_iter().for_each(|rows| self.host.store.mark(rows));
            oldest = oldest.or(copied_from);
            for (blas, was_build) in blases {
                *mirror.lost.blases.entry(blas).or_default() |= was_build;
            }
            mirror.lost.tlases.extend(tlases);
        }
        mirror.outgrown.splice(..0, oldest);
        mirror.forget_derived();
        // An outgrown buffer may have had its headers wiped.
        self.tlas_handles().iter().for_each(|tlas| self.host.store.mark(tlas.id()..tlas.id() + 1));
        self.gpu_tlases_mut().for_each(|tlas| tlas.request(TlasUpdate::Rebuild));
    }

    /// Checks that the work which waits supplies each of the `lost` trees that is still needed.
    pub(super) fn check_supplied(&self, lost: &Lost) -> Result<(), SceneError> {
        for (&blas, &needs_build) in &lost.blases {
            if self.blases.get(&blas).is_none_or(|entry| entry.owner == Owner::Host) {
                continue;
            }
            let remedy = match (needs_build, self.pending.builds(blas)) {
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
