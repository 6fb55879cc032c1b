//! The host's side of the part of a TLAS that the GPU builds and refits: its place in the store, the instances
//! that the GPU reads, and what it must do next.

use bytemuck::{Pod, Zeroable};
use glam::Mat4;

use super::placed::{check_values, largest_entry};
use super::store::{Store, Tenant};
use super::tlas::Home;
use super::{BlasHandle, InstanceFault, TlasHandle};
use crate::Instance;
use crate::format::{InstanceRecord, Node, ROW_BYTES, RowIndex, RowSpan};
use crate::limits::MAX_INSTANCE_VALUE;

/// An instance as a GPU buffer holds it. These are DXR's 64 bytes, with the BLAS's id in place of its
/// address.
///
/// One whose transform is singular, not finite or out of range, whose flags are illegal, or whose
/// BLAS is 0 or was removed, is never hit. `Snapshot::inactive_instances` lists those.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct GpuInstance {
    /// The rows of the transform from object space to world space.
    pub transform: [[f32; 4]; 3],
    /// The id in the low 24 bits, and the mask in the high 8.
    pub id_and_mask: u32,
    /// The hit group contribution in the low 24 bits, and the flags in the high 8.
    pub contribution_and_flags: u32,
    /// The [`id`](BlasHandle::id) of a BLAS that is in the scene, or 0.
    pub blas: u32,
    /// Not read.
    pub reserved: u32,
}

impl GpuInstance {
    /// Packs `instance`, unless a TLAS on the host would refuse one of its values.
    pub fn new(instance: Instance<BlasHandle>) -> Result<Self, InstanceFault> {
        check_values(&instance).map(|()| instance.into())
    }
}

/// An instance that [`GpuInstance::new`] would refuse gets no BLAS, and so is listed as inactive.
impl From<Instance<BlasHandle>> for GpuInstance {
    fn from(instance: Instance<BlasHandle>) -> Self {
        let fits = instance.id.max(instance.hit_group_contribution) <= MAX_INSTANCE_VALUE
            && instance.flags.bits() <= 0xFF;
        let [x, y, z, _] = Mat4::from(instance.transform).transpose().to_cols_array_2d();
        let pack = |low: u32, high: u32| (low & 0xFF_FFFF) | (high << 24);
        Self {
            transform: [x, y, z],
            id_and_mask: pack(instance.id, instance.mask.into()),
            contribution_and_flags: pack(instance.hit_group_contribution, instance.flags.bits()),
            blas: instance.blas.filter(|_| fits).map_or(0, BlasHandle::id),
            reserved: 0,
        }
    }
}

const INPUT_ROWS: u32 = (size_of::<GpuInstance>() / ROW_BYTES) as u32;

/// What to do to a TLAS when it gets new instances from a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlasUpdate {
    /// Keep the tree's shape and fit its boxes. It is quicker, but tracing slows as instances move.
    Refit,
    /// Build a new tree.
    Rebuild,
}

/// The instances of a TLAS that the GPU keeps. Its rows hold the node that joins its tree with the host's,
/// its nodes, an `InstanceRecord` for each instance, and the [`GpuInstance`]s from which the GPU makes those.
///
/// The host cannot see what refits do to the tree. So it is built anew whenever an instance comes, goes or
/// leaps, and after a few refits for anything less.
pub(crate) struct GpuPart {
    pub rows: RowSpan,
    pub count: u32,
    pub room: u32,
    /// The index of the instance at each position, and the position of each index that has one.
    indices: Vec<u32>,
    positions: Vec<Option<u32>>,
    /// Whether the instances came from a buffer, so that the host does not know their BLASes.
    pub is_from_buffer: bool,
    /// Whether the next `prepare` copies them from there again.
    pub is_fed: bool,
    /// Whether the host's tree stands beside it.
    pub is_joined: bool,
    /// What the next `prepare` must do.
    pub pending: Option<TlasUpdate>,
    /// Those since the last build.
    refits: u32,
}

/// A tree is built anew after this many refits. An instance leaps if so many such moves would take it past its own size.
const MOST_REFITS: u32 = 8;

/// The GPU's builder makes at most this many leaves of 16 triangles, which bounds the room for nodes.
pub(crate) const LEAVES_IN_16: u32 = 11;

pub(crate) fn most_leaves(triangles: u32) -> u32 {
    (triangles * LEAVES_IN_16).div_ceil(16)
}

impl GpuPart {
    pub fn rows_for(room: usize) -> usize {
        (Node::most_from_gpu(room as u32) as usize + 1) * Node::ROWS as usize
            + room * (InstanceRecord::ROWS + INPUT_ROWS) as usize
    }

    /// A part of `tlas` with `room` for so many of its `instances`, which takes over those of an `old` one.
    pub(super) fn new(
        old: Option<Self>,
        room: u32,
        at: Option<RowIndex>,
        (tlas, instances): (TlasHandle, &[Instance<BlasHandle>]),
        store: &mut Store,
    ) -> Self {
        let (indices, positions, pending) = (Vec::new(), Vec::new(), None);
        let old = old.unwrap_or(Self {
            rows: RowSpan::default(),
            count: 0,
            room,
            indices,
            positions,
            is_from_buffer: false,
            is_fed: false,
            is_joined: false,
            pending,
            refits: 0,
        });
        store.free(old.rows);
        let rows = match at {
            Some(start) => store.occupy(start.span(old.rows.count), Tenant::GpuPart(tlas)),
            None => {
                store.allocate_anyway(Self::rows_for(room as usize) as u32, Tenant::GpuPart(tlas))
            }
        };
        let part = Self { rows, room, pending: Some(TlasUpdate::Rebuild), ..old };
        store.put(part.joint(), &Node::EMPTY);
        store.put(part.root(), &Node::EMPTY);
        (0..part.indices.len()).for_each(|position| part.write(position as u32, instances, store));
        part
    }

    pub fn joint(&self) -> RowIndex {
        self.rows.start
    }

    pub fn root(&self) -> RowIndex {
        self.joint() + Node::ROWS
    }

    pub fn leaves_row(&self) -> RowIndex {
        self.root() + Node::most_from_gpu(self.room) * Node::ROWS
    }

    pub fn inputs_row(&self) -> RowIndex {
        self.leaves_row() + self.room * InstanceRecord::ROWS
    }

    fn position(&self, index: u32) -> Option<u32> {
        *self.positions.get(index as usize)?
    }

    /// The row of the record of instance `index`, if the GPU keeps it.
    pub fn record(&self, index: u32) -> Option<RowIndex> {
        Some(self.leaves_row() + self.position(index)? * InstanceRecord::ROWS)
    }

    /// An instance from the host has its index in the word that one from a buffer leaves unread.
    fn write(&self, position: u32, instances: &[Instance<BlasHandle>], store: &mut Store) {
        let index = self.indices[position as usize];
        let input = GpuInstance { reserved: index, ..instances[index as usize].into() };
        store.put(self.inputs_row() + position * INPUT_ROWS, &input);
    }

    /// Notes that instance `index` has changed from `old`, and where its `home` is now.
    #[inline]
    pub(super) fn set(
        &mut self,
        (index, old): (u32, &Instance<BlasHandle>),
        home: &Home,
        instances: &[Instance<BlasHandle>],
        store: &mut Store,
    ) {
        let position = match (self.position(index), home) {
            (Some(position), &Home::Gpu { size })
                if is_near(old, &instances[index as usize], size) =>
            {
                self.write(position, instances, store);
                return self.request_mending();
            }
            (Some(position), Home::Gpu { .. }) => position,
            (None, Home::Gpu { .. }) => {
                self.indices.push(index);
                self.positions.resize(self.positions.len().max(index as usize + 1), None);
                self.count
            }
            (None, _) => return,
            (Some(position), _) => {
                self.indices.swap_remove(position as usize);
                store.layout_version += 1;
                self.positions[index as usize] = None;
                position
            }
        };
        self.count = self.indices.len() as u32;
        if let Some(&index) = self.indices.get(position as usize) {
            self.positions[index as usize] = Some(position);
            self.write(position, instances, store);
        }
        self.request(TlasUpdate::Rebuild);
    }

    pub fn request(&mut self, update: TlasUpdate) {
        self.pending = self.pending.max(Some(update));
    }

    /// Asks for what suits a small change.
    pub(super) fn request_mending(&mut self) {
        self.request(if self.refits < MOST_REFITS {
            TlasUpdate::Refit
        } else {
            TlasUpdate::Rebuild
        });
    }

    /// Notes that what was pending has been recorded.
    pub fn note_recorded(&mut self) {
        self.is_fed = false;
        match self.pending.take() {
            Some(TlasUpdate::Refit) => self.refits = self.refits.saturating_add(1),
            Some(TlasUpdate::Rebuild) => self.refits = 0,
            None => {}
        }
    }
}

/// Whether an instance of a BLAS of this `size` has changed by less than a leap.
fn is_near(old: &Instance<BlasHandle>, new: &Instance<BlasHandle>, size: f32) -> bool {
    let (from, to) = (old.transform, new.transform);
    let turn = largest_entry(to.matrix3 - from.matrix3) * size;
    let step = (to.translation - from.translation).length() + turn;
    old.blas == new.blas && step * MOST_REFITS as f32 <= largest_entry(to.matrix3) * size
}
