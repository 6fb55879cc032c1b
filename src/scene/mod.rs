//! A scene: any number of BLASes and TLASes in one buffer, behind handles that stay valid.

mod error;
mod open;
mod placed;
mod store;
mod tlas;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use glam::Affine3A;
use rayon::prelude::*;

pub use error::{InstanceFault, SceneError};
use placed::Placed;
pub(crate) use store::Store;
use tlas::Tlas;

use crate::format::{InstanceRecord, Node, ROW_BYTES, Row, TlasHeader};
use crate::limits::{LONG_STACK_ENTRIES, MAX_INSTANCES};
use crate::{Aabb, Blas, Builder, Instance};

/// Names a BLAS in one scene, until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlasHandle(u64);

/// Names a TLAS in one scene, until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TlasHandle {
    serial: u64,
    header_row: u32,
}

impl TlasHandle {
    /// The value by which shaders name the TLAS. It stays the same through every change.
    pub fn id(self) -> u32 {
        self.header_row
    }
}

/// How a TLAS is built.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TlasOptions {
    /// Which builder makes the tree.
    pub builder: Builder,
    /// Whether large instances are replaced by their subtrees. That speeds up scenes whose
    /// instances overlap, and makes moving one cost several times as much.
    pub open_instances: bool,
}

impl TlasOptions {
    /// The options that trace fastest, for instances that seldom move.
    pub fn offline() -> Self {
        Self { builder: Builder::Offline, open_instances: true }
    }

    /// How many leaves the tree may have beyond one for each instance.
    fn extra_leaves(&self, instances: usize) -> usize {
        // Between 3 and 80 for each instance, 7 traced fastest on an NVIDIA H200. The cap keeps the
        // build quick, and costs little: only the largest instances gain from being opened.
        if self.open_instances { instances.saturating_mul(7).min(1 << 16) } else { 0 }
    }
}

/// What a scene remembers of a BLAS besides its rows.
struct BlasEntry {
    rows: Range<u32>,
    bounds: Aabb,
    user_data_row: u32,
    stack_need: u32,
    offline: bool,
    /// How many instances refer to it.
    users: usize,
}

/// BLASes and TLASes, laid out as the one storage buffer that shaders read.
///
/// Changes take effect on the host at once, and on the GPU with the next `prepare`. A call that
/// fails changes nothing.
pub struct Scene {
    pub(crate) store: Store,
    blases: BTreeMap<BlasHandle, BlasEntry>,
    tlases: BTreeMap<TlasHandle, Tlas>,
    /// Header rows are reused only as headers, so that a stale id never leads a shader astray.
    spare_headers: Vec<u32>,
    #[cfg(feature = "gpu")]
    pub(crate) mirror: Option<crate::gpu::Mirror>,
}

impl Default for Scene {
    fn default() -> Self {
        Self::new()
    }
}

impl Scene {
    /// An empty scene. It can be bound and traced as it is.
    pub fn new() -> Self {
        Self {
            store: Store::new(),
            blases: BTreeMap::new(),
            tlases: BTreeMap::new(),
            spare_headers: Vec::new(),
            #[cfg(feature = "gpu")]
            mirror: None,
        }
    }

    /// Copies a BLAS into the scene.
    pub fn add_blas(&mut self, blas: &Blas) -> Result<BlasHandle, SceneError> {
        let rows = self.store.allocate(blas.rows.len())?;
        let used = rows.start..rows.start + blas.rows.len() as u32;
        self.store.overwrite(used).copy_from_slice(&blas.rows);
        let handle = BlasHandle(next_serial());
        let entry = BlasEntry {
            bounds: blas.bounds(),
            user_data_row: rows.start + blas.user_data_row(),
            stack_need: blas.stack_need,
            offline: blas.offline,
            users: 0,
            rows,
        };
        self.blases.insert(handle, entry);
        Ok(handle)
    }

    /// Frees a BLAS that no instance uses.
    pub fn remove_blas(&mut self, blas: BlasHandle) -> Result<(), SceneError> {
        let entry = self.blases.get(&blas).ok_or(SceneError::StaleBlas)?;
        if entry.users > 0 {
            return Err(SceneError::BlasInUse { instances: entry.users });
        }
        self.store.free(entry.rows.clone());
        self.blases.remove(&blas);
        Ok(())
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
        let spare = self.spare_headers.pop();
        let header_row = match spare {
            Some(row) => row,
            None => self.store.allocate(1)?.start,
        };
        // The row may hold an old header that the GPU never received.
        self.store.overwrite(header_row..header_row + 1)[0] = bytemuck::cast(TlasHeader::EMPTY);
        let handle = TlasHandle { serial: next_serial(), header_row };
        self.tlases.insert(handle, Tlas::new(header_row, options));
        if let Err(error) = self.set_instances(handle, instances) {
            self.remove_tlas(handle)?;
            if spare.is_none() {
                self.spare_headers.pop();
                self.store.free(header_row..header_row + Node::ROWS);
            }
            return Err(error);
        }
        Ok(handle)
    }

    /// Frees a TLAS. Its id then misses, until a new TLAS takes it over.
    pub fn remove_tlas(&mut self, tlas: TlasHandle) -> Result<(), SceneError> {
        let tlas = self.tlases.remove(&tlas).ok_or(SceneError::StaleTlas)?;
        count_users(&mut self.blases, &tlas.instances, -1);
        if !tlas.rows.is_empty() {
            self.store.free(tlas.rows);
        }
        self.store.update(tlas.header_row, &TlasHeader::EMPTY);
        self.spare_headers.push(tlas.header_row);
        Ok(())
    }

    /// The instances of a TLAS.
    pub fn instances(&self, tlas: TlasHandle) -> Result<&[Instance<BlasHandle>], SceneError> {
        Ok(&self.tlas(tlas)?.instances)
    }

    /// Rebuilds a TLAS over other instances, of any number. Its handle and id stay.
    pub fn set_instances(
        &mut self,
        tlas: TlasHandle,
        instances: &[Instance<BlasHandle>],
    ) -> Result<(), SceneError> {
        if instances.len() > MAX_INSTANCES {
            return Err(SceneError::TooManyInstances { count: instances.len() });
        }
        let placed: Vec<_> = (instances.par_iter().enumerate().with_min_len(256))
            .map(|(index, instance)| place(&self.blases, index, instance))
            .collect();
        let placed = placed.into_iter().collect::<Result<Vec<_>, _>>()?;
        let tlas = self.tlases.get_mut(&tlas).ok_or(SceneError::StaleTlas)?;
        let old = tlas.build(instances.to_vec(), &placed, &mut self.store)?;
        count_users(&mut self.blases, instances, 1);
        count_users(&mut self.blases, &old, -1);
        Ok(())
    }

    /// Replaces one instance, in time that grows with the depth of the tree.
    pub fn set_instance(
        &mut self,
        tlas: TlasHandle,
        index: usize,
        instance: Instance<BlasHandle>,
    ) -> Result<(), SceneError> {
        self.change_instance(tlas, index, |old| *old = instance)
    }

    /// Moves one instance.
    pub fn set_transform(
        &mut self,
        tlas: TlasHandle,
        index: usize,
        transform: impl Into<Affine3A>,
    ) -> Result<(), SceneError> {
        self.change_instance(tlas, index, |instance| instance.transform = transform.into())
    }

    /// Sets which rays meet one instance. Mask 0 hides it.
    pub fn set_mask(&mut self, tlas: TlasHandle, index: usize, mask: u8) -> Result<(), SceneError> {
        self.change_instance(tlas, index, |instance| instance.mask = mask)
    }

    fn change_instance(
        &mut self,
        tlas: TlasHandle,
        index: usize,
        change: impl FnOnce(&mut Instance<BlasHandle>),
    ) -> Result<(), SceneError> {
        let tlas = self.tlases.get_mut(&tlas).ok_or(SceneError::StaleTlas)?;
        let count = tlas.instances.len();
        let old = *tlas.instances.get(index).ok_or(SceneError::NoSuchInstance { index, count })?;
        let mut new = old;
        change(&mut new);
        tlas.set(index, new, place(&self.blases, index, &new)?, &mut self.store);
        count_users(&mut self.blases, &[new], 1);
        count_users(&mut self.blases, &[old], -1);
        Ok(())
    }

    /// Rebuilds each TLAS that moving instances have made slow. `prepare` calls this.
    pub fn rebuild_decayed(&mut self) -> Result<(), SceneError> {
        let decayed = self.tlases.iter().filter(|(_, tlas)| tlas.has_decayed());
        let decayed: Vec<_> =
            decayed.map(|(&handle, tlas)| (handle, tlas.instances.clone())).collect();
        decayed.iter().try_for_each(|(handle, instances)| self.set_instances(*handle, instances))
    }

    /// The indices of the instances that no ray can hit: those with no BLAS, an empty one, or a
    /// singular or non-finite transform.
    pub fn inactive_instances(&self, tlas: TlasHandle) -> Result<Vec<usize>, SceneError> {
        let instances = self.instances(tlas)?;
        let is_inactive = |&i: &usize| matches!(place(&self.blases, i, &instances[i]), Ok(None));
        Ok((0..instances.len()).filter(is_inactive).collect())
    }

    /// A box around everything in a TLAS that can be hit.
    pub fn bounds(&self, tlas: TlasHandle) -> Result<Aabb, SceneError> {
        Ok(self.tlas(tlas)?.bounds)
    }

    /// The most stack entries that any ray can need in a TLAS.
    pub fn stack_need(&self, tlas: TlasHandle) -> Result<u32, SceneError> {
        let tlas = self.tlas(tlas)?;
        let blases = tlas.instances.iter().filter_map(|instance| self.blases.get(&instance.blas?));
        Ok(tlas.stack_need + blases.map(|blas| blas.stack_need).max().unwrap_or(0))
    }

    /// Whether it is proven that no ray in a TLAS overflows the LongStack variant.
    pub fn fits_long_stack(&self, tlas: TlasHandle) -> Result<bool, SceneError> {
        Ok(self.stack_need(tlas)? <= LONG_STACK_ENTRIES)
    }

    /// Whether any BLAS came from the offline builder.
    pub fn has_offline_blas(&self) -> bool {
        self.blases.values().any(|blas| blas.offline)
    }

    /// The size of the buffer that the scene needs now.
    pub fn size_bytes(&self) -> u64 {
        (self.rows().len() * ROW_BYTES) as u64
    }

    /// The most that adding a TLAS of `instances` instances can add to the size.
    pub fn max_tlas_size_bytes(instances: usize, options: TlasOptions) -> u64 {
        // There are fewer nodes than leaves, and an eighth more are kept spare.
        let leaves = instances as u64 + options.extra_leaves(instances) as u64;
        leaves * size_of::<InstanceRecord>() as u64
            + (leaves + leaves / 8 + 3) * size_of::<Node>() as u64
    }

    /// The contents of the scene's buffer, as [`format`](crate::format) describes them.
    pub fn rows(&self) -> &[Row] {
        self.store.rows()
    }

    fn tlas(&self, tlas: TlasHandle) -> Result<&Tlas, SceneError> {
        self.tlases.get(&tlas).ok_or(SceneError::StaleTlas)
    }
}

impl std::fmt::Debug for Scene {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scene")
            .field("blases", &self.blases.len())
            .field("tlases", &self.tlases.len())
            .field("bytes", &self.size_bytes())
            .finish_non_exhaustive()
    }
}

/// Serial numbers are unique in the process, so that a scene knows another scene's handle.
fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn place(
    blases: &BTreeMap<BlasHandle, BlasEntry>,
    index: usize,
    instance: &Instance<BlasHandle>,
) -> Result<Option<Placed>, SceneError> {
    let blas = instance.blas.map(|handle| blases.get(&handle).ok_or(InstanceFault::StaleBlas));
    let placed = blas.transpose().and_then(|blas| Placed::new(instance, blas));
    placed.map_err(|fault| SceneError::Instance { index, fault })
}

fn count_users(
    blases: &mut BTreeMap<BlasHandle, BlasEntry>,
    instances: &[Instance<BlasHandle>],
    change: isize,
) {
    for handle in instances.iter().filter_map(|instance| instance.blas) {
        blases.entry(handle).and_modify(|blas| blas.users = blas.users.wrapping_add_signed(change));
    }
}
