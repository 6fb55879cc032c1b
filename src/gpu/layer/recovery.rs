//! Makes up for uploads that never reached the GPU, and names the trees whose data went with them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::ledger::Mishap;
use super::{Scene, wgpu};
use crate::format::{ROW_BYTES, RowIndex};
use crate::scene::Owner;
use crate::{BlasHandle, HostScene, LostTree, SceneError, TlasHandle, TlasUpdate};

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
    /// Bind groups from before keep the old copy, which no longer changes.
    pub fn forget_device(&mut self) {
        self.mirror = None;
        self.pending.clear();
        self.host.rows_in_copy = 0;
    }

    /// Counts as unsent all that the encoders of earlier calls to `prepare` failed to deliver.
    pub(super) fn recover(&mut self) {
        let Some(mirror) = &mut self.mirror else { return };
        // The caller may have taken changes from the host scene, or put another in its place.
        let has_missed =
            std::mem::replace(&mut mirror.epoch, self.host.store.epoch) != mirror.epoch;
        let uploads = match (mirror.ledger.settle(), has_missed) {
            (None, false) => return,
            (Some(Mishap::Uploads(uploads)), false) => uploads,
            _ => {
                let rows = (mirror.buffer.size() / ROW_BYTES as u64) as u32;
                self.host.store.mark(RowIndex::ZERO.span(rows.max(self.host.rows().len() as u32)));
                mirror.lost = Lost::all(&self.host);
                Vec::new()
            }
        };
        let mut oldest = None;
        for Upload { rows, copied_from, blases, tlases } in uploads {
            rows.into_iter().for_each(|rows| self.host.store.mark(rows.into()));
            oldest = oldest.or(copied_from);
            for (blas, was_build) in blases {
                *mirror.lost.blases.entry(blas).or_default() |= was_build;
            }
            mirror.lost.tlases.extend(tlases);
        }
        mirror.outgrown.splice(..0, oldest);
        mirror.forget_derived();
        // An outgrown buffer may have had its headers wiped.
        self.header_rows().into_iter().for_each(|row| self.host.store.mark(row.span(1)));
        self.gpu_tlases_mut().for_each(|tlas| tlas.request(TlasUpdate::Rebuild));
    }

    /// Every tree whose data the next [`prepare`](Self::prepare) would miss, as [`SceneError::Lost`]
    /// names the first. Ask after that error, and supply or remove them all.
    pub fn lost_trees(&self) -> Vec<LostTree> {
        match &self.mirror {
            Some(mirror) => self.unsupplied(&mirror.lost).collect(),
            None => self.unsupplied(&Lost::all(&self.host)).collect(),
        }
    }

    /// Checks that the work which waits supplies each of the `lost` trees that is still needed.
    pub(super) fn check_supplied(&self, lost: &Lost) -> Result<(), SceneError> {
        let (tree, id, remedy) = match self.unsupplied(lost).next() {
            None => return Ok(()),
            Some(LostTree::Refit(blas)) => ("BLAS", blas.id(), "refit_from"),
            Some(LostTree::Build(blas)) => ("BLAS", blas.id(), "rebuild_gpu_blas"),
            Some(LostTree::Instances(tlas)) => ("TLAS", tlas.id(), "set_instances_from"),
        };
        Err(SceneError::Lost { tree, id, remedy })
    }

    fn unsupplied(&self, lost: &Lost) -> impl Iterator<Item = LostTree> {
        let blases = lost.blases.iter().filter_map(|(&blas, &needs_build)| {
            self.blases.get(&blas).filter(|entry| entry.owner != Owner::Host)?;
            match (needs_build, self.pending.builds(blas)) {
                (false, None) => Some(LostTree::Refit(blas)),
                (true, None | Some(false)) => Some(LostTree::Build(blas)),
                _ => None,
            }
        });
        let fed = self.gpu_tlases().filter(|(_, tlas)| tlas.is_from_buffer).map(|(tlas, _)| tlas);
        let tlases = fed.filter(|tlas| {
            lost.tlases.contains(tlas) && !self.pending.instances.contains_key(tlas)
        });
        blases.chain(tlases.map(LostTree::Instances))
    }
}
