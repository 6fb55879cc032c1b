//! A scene: any number of BLASes and TLASes in one buffer, behind handles that stay valid.

mod aligned;
mod blases;
mod changes;
mod compaction;
mod decay;
mod error;
mod gaps;
mod hand_over;
mod handles;
mod ids;
mod images;
mod instance_tree;
mod instances;
mod live_tree;
mod marks;
mod merged;
mod merging;
pub(crate) mod on_gpu;
mod open;
mod options;
mod placed;
mod rebuild;
mod relocation;
mod roster;
mod sizes;
mod store;
mod stored;
mod tlas;
mod upkeep;

use std::collections::BTreeMap;

pub(crate) use blases::{BlasEntry, Owner};
pub use changes::Changes;
pub(crate) use decay::Cost;
pub use error::{InstanceFault, SceneError};
pub(crate) use handles::next_serial;
pub use handles::{BlasHandle, InstanceHandle, InstanceKey, TlasHandle};
use ids::Ids;
use images::StoredImages;
use instances::home_again;
pub(crate) use merged::Merged;
pub use on_gpu::{GpuInstance, TlasUpdate};
pub use options::TlasOptions;
use relocation::GpuMove;
pub(crate) use store::{Store, Tenant};
use tlas::Tlas;
#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
pub(crate) use upkeep::Upkeep;

use crate::format::{Link, MergedTree, Reader, Row, RowIndex};
use crate::limits::LONG_STACK_ENTRIES;
use crate::{Aabb, Blas, Instance};

type Blases = BTreeMap<BlasHandle, BlasEntry>;

/// BLASes and TLASes as plain data, laid out as the one storage buffer that shaders read.
///
/// A call takes effect here at once. One that fails changes nothing, unless it says otherwise. To keep a copy
/// on a GPU through wgpu, use `Scene`, which wraps this. With any other graphics API, upload what
/// [`take_changes`](Self::take_changes) lists.
pub struct HostScene {
    pub(crate) store: Store,
    pub(crate) blases: Blases,
    tlases: BTreeMap<TlasHandle, Tlas>,
    pub(crate) images: StoredImages,
    blas_ids: Ids,
    tlas_ids: Ids,
    decayed: decay::Decayed,
    compaction: compaction::Compaction,
    /// The BLASes whose rows the GPU is to move, or is not yet known to have.
    pub(crate) gpu_moves: BTreeMap<BlasHandle, GpuMove>,
    /// Those that the host has moved although only the GPU knows them, with the rows at which the GPU has them.
    pub(crate) lifted: BTreeMap<BlasHandle, RowIndex>,
    /// False if the host is known to keep every BLAS.
    may_lack_blases: bool,
    /// How many steps of upkeep there have been.
    upkeeps: u64,
    /// The store's epoch after the last `take_changes`. If that has moved on, a device took some since.
    taken_epoch: Option<u64>,
}

impl Default for HostScene {
    fn default() -> Self {
        Self::new()
    }
}

impl HostScene {
    /// An empty scene. It can be bound and traced as it is.
    pub fn new() -> Self {
        Self {
            store: Store::new(),
            blases: BTreeMap::new(),
            tlases: BTreeMap::new(),
            images: StoredImages::default(),
            blas_ids: Ids::of_blases(),
            tlas_ids: Ids::of_tlases(),
            decayed: Default::default(),
            compaction: Default::default(),
            gpu_moves: BTreeMap::new(),
            lifted: BTreeMap::new(),
            may_lack_blases: false,
            upkeeps: 0,
            taken_epoch: None,
        }
    }

    /// Builds a TLAS with the default options.
    pub fn add_tlas(
        &mut self,
        instances: &[Instance<BlasHandle>],
    ) -> Result<TlasHandle, SceneError> {
        self.add_tlas_with(instances, TlasOptions::default())
    }

    /// Builds a TLAS.
    pub fn add_tlas_with(
        &mut self,
        instances: &[Instance<BlasHandle>],
        options: TlasOptions,
    ) -> Result<TlasHandle, SceneError> {
        self.new_tlas(instances, options, false, None)
    }

    /// Adds BLASes, and TLASes whose instances name them by index: all of them, or none. A TLAS takes
    /// the merged tree beside it if that fits.
    pub(crate) fn add_all<'a>(
        &mut self,
        trees: &[Blas],
        lists: impl IntoIterator<Item = (&'a [Instance<usize>], TlasOptions, Option<&'a MergedTree>)>,
    ) -> Result<(Vec<BlasHandle>, Vec<TlasHandle>), SceneError> {
        let (mut blases, mut tlases) = (Vec::new(), Vec::new());
        let add = || {
            for blas in trees {
                blases.push(self.add_blas(blas)?);
            }
            for (instances, options, merged) in lists {
                let merged = merged.filter(|tree| tree.fits(instances, trees));
                tlases.push(self.new_tlas(
                    &Instance::resolve(instances, &blases)?,
                    options,
                    false,
                    merged,
                )?);
            }
            Ok(())
        };
        if let Err(error) = add() {
            tlases.into_iter().try_for_each(|tlas| self.remove_tlas(tlas))?;
            blases.into_iter().try_for_each(|blas| self.remove_blas(blas))?;
            return Err(error);
        }
        Ok((blases, tlases))
    }

    pub(crate) fn new_tlas(
        &mut self,
        instances: &[Instance<BlasHandle>],
        options: TlasOptions,
        prefers_gpu: bool,
        merged: Option<&MergedTree>,
    ) -> Result<TlasHandle, SceneError> {
        let homes = self.homes(instances, prefers_gpu)?;
        let table = self.tlas_ids.table;
        let handle =
            TlasHandle { serial: next_serial(), id: self.tlas_ids.issue(&mut self.store)? };
        if table.is_none() {
            self.tlas_ids.write(&mut self.store);
        } else if table != self.tlas_ids.table {
            self.follow_headers();
        }
        self.tlases.insert(handle, Tlas::new(handle, options, prefers_gpu));
        let built = self.build_tlas(handle, instances, &homes, merged);
        built.map(|()| handle).or_else(|error| self.remove_tlas(handle).and(Err(error)))
    }

    /// Has the GPU write again what it keeps in the headers, which have moved.
    fn follow_headers(&mut self) {
        self.gpu_parts_mut().for_each(|part| part.request(TlasUpdate::Refit));
    }

    /// Frees a TLAS. Rays that are traced with its id then miss.
    pub fn remove_tlas(&mut self, tlas: TlasHandle) -> Result<(), SceneError> {
        let mut removed = self.tlases.remove(&tlas).ok_or(SceneError::StaleTlas)?;
        removed.clear(&mut self.store);
        removed.free_merged(&mut self.store);
        self.tlas_ids.release(tlas.id(), &mut self.store);
        Ok(())
    }

    /// The instances of a TLAS, by index. The list is empty if they came from a GPU buffer. The index of a
    /// removed instance holds one with no BLAS.
    pub fn instances(&self, tlas: TlasHandle) -> Result<&[Instance<BlasHandle>], SceneError> {
        Ok(&self.tlas(tlas)?.instances)
    }

    /// How many instances reach past [`MAX_COORDINATE`](crate::limits::MAX_COORDINATE) because their BLAS was
    /// refitted on the host. No ray hits them until they are back in range.
    pub fn out_of_range_count(&self) -> usize {
        self.tlases.values().map(|tlas| tlas.out_of_range.len()).sum()
    }

    /// The indices of the instances that no ray can hit: those with no BLAS, an empty one, a
    /// singular or non-finite transform, or a BLAS that a refit has taken out of range.
    pub fn inactive_instances(&self, tlas: TlasHandle) -> Result<Vec<usize>, SceneError> {
        let Tlas { instances, roster, .. } = self.host_tlas(tlas)?;
        let is_inactive = |&i: &usize| {
            !roster.seats[i].is_vacant
                && home_again(&self.blases, false, &instances[i]).placed().is_none()
        };
        Ok((0..instances.len()).filter(is_inactive).collect())
    }

    /// A box around everything in a TLAS that can be hit.
    pub fn bounds(&self, tlas: TlasHandle) -> Result<Aabb, SceneError> {
        Ok(self.host_tlas(tlas)?.main_tree().nodes.bounds)
    }

    /// The most stack entries that any ray can need in a TLAS.
    pub fn stack_need(&self, tlas: TlasHandle) -> Result<u32, SceneError> {
        let tlas = self.host_tlas(tlas)?;
        let blases = tlas.roster.users.keys().map(|blas| &self.blases[blas]);
        let below = blases
            .map(|blas| blas.stack_need)
            .chain(tlas.merged.as_ref().map(|merged| merged.stack_need));
        Ok(tlas.stack_need(self.reader()) + below.max().unwrap_or(0))
    }

    /// Whether the LongStack variant's stack is sure to be deep enough for every ray in a TLAS. It is false
    /// if the GPU built or refitted part of the TLAS, since the host cannot tell then.
    pub fn fits_long_stack(&self, tlas: TlasHandle) -> Result<bool, SceneError> {
        Ok(self.tlas(tlas)?.on_gpu.is_none() && self.stack_need(tlas)? <= LONG_STACK_ENTRIES)
    }

    /// A number that changes whenever the scene itself moves or rebuilds a tree. Discard then any `XrqHandle`
    /// that a shader has kept. Ids, and handles on the host, stay valid.
    pub fn layout_version(&self) -> u64 {
        self.store.layout_version
    }

    /// The contents of the scene's buffer, as [`format`](crate::format) describes them.
    pub fn rows(&self) -> &[Row] {
        self.store.rows()
    }

    /// A reader of those rows.
    pub fn reader(&self) -> Reader<'_> {
        self.store.reader()
    }

    /// A TLAS whose rows on the host are current.
    pub(crate) fn host_tlas(&self, tlas: TlasHandle) -> Result<&Tlas, SceneError> {
        Some(self.tlas(tlas)?).filter(|tlas| tlas.on_gpu.is_none()).ok_or(SceneError::OnGpu)
    }

    /// The root of the instances that the host knows, and how many more the GPU keeps. It fails if the
    /// GPU keeps them all.
    pub(crate) fn host_root(&self, tlas: TlasHandle) -> Result<Option<(Link, usize)>, SceneError> {
        let tlas = self.tlas(tlas)?;
        match &tlas.on_gpu {
            Some(part) if !part.is_joined => Err(SceneError::OnGpu),
            part => Ok(part.as_ref().map(|part| (tlas.tree.nodes.root, part.count as usize))),
        }
    }

    #[inline]
    pub(crate) fn tlas(&self, tlas: TlasHandle) -> Result<&Tlas, SceneError> {
        self.tlases.get(&tlas).ok_or(SceneError::StaleTlas)
    }
}

impl std::fmt::Debug for HostScene {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HostScene")
            .field("blases", &self.blases.len())
            .field("tlases", &self.tlases.len())
            .field("bytes", &self.size_bytes())
            .finish_non_exhaustive()
    }
}
