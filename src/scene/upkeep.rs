//! The bounded step of work that a scene does by itself in each frame.

use super::{HostScene, home_again};
use crate::format::ROW_BYTES;
use crate::limits::MAX_SCENE_BYTES;

/// A merged tree that is spent lets go of so many members in each step.
const MEMBERS_IN_STEP: usize = 16;

/// What a step of upkeep may do.
#[derive(Clone, Copy)]
pub(crate) struct Upkeep {
    /// The most rows that the scene's copy can have. A scene that has more is closed up at once.
    pub most_rows: u32,
    /// Whether there is a GPU to move what only it knows.
    pub has_gpu: bool,
}

impl HostScene {
    /// Does one frame's upkeep: it rebuilds BLASes that refits have made slow, and moves about a megabyte to
    /// close the gaps that removals left. `prepare` and [`take_changes`](Self::take_changes) do this already.
    /// Call it yourself, once a frame, only if you trace on the CPU alone.
    pub fn maintain(&mut self) {
        self.keep_up(Upkeep {
            most_rows: (MAX_SCENE_BYTES / ROW_BYTES as u64) as u32,
            has_gpu: false,
        });
    }

    pub(crate) fn keep_up(&mut self, upkeep: Upkeep) {
        self.upkeeps += 1;
        self.rebuild_on_host(upkeep.most_rows);
        self.thin_tlases();
        self.close_gaps(upkeep);
        self.store.shrink();
    }

    /// Gives up merged trees that are spent, and the room of the GPU's parts that few instances are left in.
    fn thin_tlases(&mut self) {
        for tlas in self.tlases.values_mut() {
            let others = tlas.tree.leaf_count.saturating_sub(1) as usize;
            let thin = tlas.merged.as_ref().filter(|merged| merged.is_spent(others));
            for index in Vec::from_iter(
                thin.into_iter().flat_map(|merged| merged.held().take(MEMBERS_IN_STEP)),
            ) {
                let instance = tlas.instances[index as usize];
                let home = home_again(&self.blases, false, &instance);
                tlas.set(index as usize, &instance, &home, &mut self.store);
                self.store.layout_version += 1;
            }
            if let Some(count) = tlas
                .on_gpu
                .as_ref()
                .filter(|part| part.room > 2 * part.count + 256)
                .map(|part| part.count)
            {
                tlas.move_gpu_part(count + count / 4, None, &mut self.store);
            }
        }
    }
}
