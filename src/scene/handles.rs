//! The names by which callers and shaders know a scene's trees.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{InstanceFault, SceneError};
use crate::Instance;

/// Names a BLAS in one scene, until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlasHandle {
    pub(super) serial: u64,
    pub(super) id: u32,
}

impl BlasHandle {
    /// The value by which a [`GpuInstance`](super::GpuInstance) names the BLAS. No other BLAS of the
    /// scene ever has it.
    pub fn id(self) -> u32 {
        self.id
    }
}

/// Names a TLAS in one scene, until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TlasHandle {
    pub(super) serial: u64,
    pub(super) id: u32,
}

impl TlasHandle {
    /// The value by which shaders name the TLAS. It stays the same through every change, and no other
    /// TLAS of the scene ever has it.
    pub fn id(self) -> u32 {
        self.id
    }

    /// Whether it was made before `serial` was drawn.
    pub(crate) fn is_older_than(self, serial: u64) -> bool {
        self.serial < serial
    }
}

/// Names an instance that was added to a TLAS, until it is removed or the TLAS gets a new list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceHandle {
    pub(super) serial: u64,
    pub(super) index: u32,
}

impl InstanceHandle {
    /// The instance's index, which hits report. It stays the same until the instance is removed, and may then
    /// be given to a new one.
    pub fn index(self) -> usize {
        self.index as usize
    }
}

/// Names an instance of a TLAS: an index, or an [`InstanceHandle`].
pub trait InstanceKey: Copy {
    /// The index, and the handle if it came as one.
    fn key(self) -> (usize, Option<InstanceHandle>);
}

impl InstanceKey for usize {
    fn key(self) -> (usize, Option<InstanceHandle>) {
        (self, None)
    }
}

impl InstanceKey for InstanceHandle {
    fn key(self) -> (usize, Option<InstanceHandle>) {
        (self.index(), Some(self))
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
