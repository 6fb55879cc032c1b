//! The choices that a caller has over a TLAS.

use crate::Builder;

/// How a TLAS is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TlasOptions {
    /// Which builder makes the tree.
    pub builder: Builder,
    /// Whether the TLAS may hold a large instance as several parts of its BLAS, each with a tighter box. It
    /// does so only where that is estimated to pay. It speeds up scenes whose instances overlap, and makes
    /// moving one cost several times as much.
    pub open_instances: bool,
    /// The most bytes for the tree into which [`STATIC`](crate::InstanceFlags::STATIC) instances are merged.
    /// It is 96 MiB by default, and 0 merges nothing. If the scene fits wgpu's default binding of 128 MiB,
    /// merging also stops when the scene reaches 120 MiB, so that it still fits.
    pub merge_budget_bytes: u64,
}

impl Default for TlasOptions {
    fn default() -> Self {
        Self { builder: Builder::default(), open_instances: false, merge_budget_bytes: 96 << 20 }
    }
}

impl TlasOptions {
    /// The options that trace fastest, for instances that seldom move.
    pub fn offline() -> Self {
        Self { builder: Builder::Offline, open_instances: true, ..Self::default() }
    }

    /// How many leaves the tree may have beyond one for each instance.
    pub(super) fn extra_leaves(&self, instances: usize) -> usize {
        // Between 3 and 80 for each instance, 7 traced fastest on an NVIDIA H200. The cap keeps the
        // build quick, and costs little: only the largest instances gain from being opened.
        if self.open_instances { instances.saturating_mul(7).min(1 << 16) } else { 0 }
    }
}

/// The options that go with BLASes from that builder.
impl From<Builder> for TlasOptions {
    fn from(builder: Builder) -> Self {
        match builder {
            Builder::Runtime => Self::default(),
            Builder::Offline => Self::offline(),
        }
    }
}
