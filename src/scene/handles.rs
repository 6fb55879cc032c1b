//! The names by which callers and shaders know a scene's trees.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{InstanceFault, SceneError};
use crate::Instance;
use crate::format::{Node, RowIndex};

/// Names a BLAS in one scene, until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlasHandle {
    pub(super) serial: u64,
    pub(super) id: u32,
}

impl BlasHandle {
    /// The value by which a [`GpuInstance`](super::GpuInstance) names the BLAS.
    pub fn id(self) -> u32 {
        self.id
    }

    /// The row of its root.
    pub fn row(self) -> RowIndex {
        RowIndex(self.id & Node::ID_ROW_MASK)
    }
}

/// Names a TLAS in one scene, until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TlasHandle {
    pub(super) serial: u64,
    pub(super) header_row: RowIndex,
}

impl TlasHandle {
    /// The value by which shaders name the TLAS. It stays the same through every change.
    pub fn id(self) -> u32 {
        self.header_row.0
    }

    /// The row of its header.
    pub fn row(self) -> RowIndex {
        self.header_row
    }

    /// Whether it was made before `serial` was drawn.
    pub(crate) fn is_older_than(self, serial: u64) -> bool {
        self.serial < serial
    }
}

impl Instance<usize> {
    /// `instances` with each index replaced by the handle at that position in `blases`.
    pub fn resolve(
        instances: &[Self],
        blases: &[BlasHandle],
    ) -> Result<Vec<Instance<BlasHandle>>, SceneError> {
        let resolve = |(index, instance): (usize, &Self)| match instance.blas {
            Some(blas) if blas >= blases.len() => {
                Err(SceneError::Instance { index, fault: InstanceFault::NoSuchBlas { blas } })
            }
            _ => Ok(instance.map_blas(|blas| blases[blas])),
        };
        instances.iter().enumerate().map(resolve).collect()
    }
}

/// Serial numbers are unique in the process, so that a scene knows another scene's handle.
pub(crate) fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
