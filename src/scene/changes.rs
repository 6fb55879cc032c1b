//! What an engine must upload to keep its own copy of a scene's buffer, with any graphics API.

use std::ops::Range;

use super::{HostScene, Owner, SceneError};
use crate::format::ROW_BYTES;

/// How a scene's [`bytes`](HostScene::bytes) differ from what they were at the last
/// [`take_changes`](HostScene::take_changes).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// The least size that your buffer must have. If you replace the buffer to resize it, copy its contents
    /// over, or upload all the bytes.
    pub size_bytes: usize,
    /// The ranges of bytes to upload, each to the same offset in your buffer. They are in rising order, do
    /// not overlap, and start and end at multiples of 16.
    pub ranges: Vec<Range<usize>>,
}

impl HostScene {
    /// The contents of the scene's buffer, to bind as a read-only storage buffer.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.rows())
    }

    /// What has changed since the last call; everything, the first time. Call it once a frame. It
    /// first does a step of [upkeep](Self::maintain).
    ///
    /// It fails with [`SceneError::OnGpu`] if xrq's own kernels have built or refitted a tree, since
    /// the host's bytes then lack that tree.
    pub fn take_changes(&mut self) -> Result<Changes, SceneError> {
        self.may_lack_blases =
            self.may_lack_blases && self.blases.values().any(|blas| blas.owner != Owner::Host);
        if self.may_lack_blases || self.gpu_parts().next().is_some() {
            return Err(SceneError::OnGpu);
        }
        self.maintain();
        if self.taken_epoch != Some(self.store.epoch) {
            self.store.mark(self.store.span());
        }
        let changed = self.store.take_changes();
        self.taken_epoch = Some(self.store.epoch);
        let (mut rows, mut tail) = (changed.written, changed.regrown);
        while let Some(last) = rows.pop_if(|last| last.end >= tail.start) {
            tail.start = tail.start.min(last.start);
        }
        rows.extend((!tail.is_empty()).then_some(tail));
        let in_bytes =
            |rows: Range<u32>| rows.start as usize * ROW_BYTES..rows.end as usize * ROW_BYTES;
        Ok(Changes {
            size_bytes: self.bytes().len(),
            ranges: rows.into_iter().map(in_bytes).collect(),
        })
    }
}
