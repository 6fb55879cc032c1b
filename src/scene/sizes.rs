//! How much room a scene takes, and may come to take.

use super::on_gpu::GpuPart;
use super::store::bytes_of;
use super::{HostScene, Owner, TlasOptions};
use crate::format::{Directory, Node};

const BLOCK_BYTES: u64 = size_of::<Node>() as u64;

impl HostScene {
    /// The size of the buffer that the scene needs now: its live bytes and its free ones.
    pub fn size_bytes(&self) -> u64 {
        bytes_of(self.store.span().count)
    }

    /// The bytes that are in use.
    pub fn live_bytes(&self) -> u64 {
        self.size_bytes() - self.free_bytes()
    }

    /// The bytes that removals have left between those in use. Additions fill them, and
    /// [`maintain`](Self::maintain) closes them up.
    pub fn free_bytes(&self) -> u64 {
        bytes_of(self.store.free_rows() + self.rows_in_transit())
    }

    /// The most that a new TLAS of `instances` instances can add to the scene's size. On top of that come the
    /// [merge budget](TlasOptions::merge_budget_bytes), if some are static, and 128 bytes for each TLAS that
    /// the scene already has.
    pub fn max_tlas_size_bytes(instances: usize, options: TlasOptions) -> u64 {
        let opened =
            if options.open_instances { instances + options.extra_leaves(instances) } else { 0 };
        // There are fewer nodes than leaves, and the GPU's part takes no more than the host's.
        (2 * (instances + opened) as u64 + 4) * BLOCK_BYTES + bytes_of(4 * Directory::TLAS_ROWS)
    }

    /// The most that moving and masking the present instances can add to the live bytes.
    pub(crate) fn room_to_move(&self) -> u64 {
        let blocks = self.tlases.values().flat_map(|tlas| {
            let trees = [&tlas.tree].into_iter().chain(tlas.opened.as_ref().map(|(tree, _)| tree));
            // Those that are merged or inactive have no leaves yet.
            let on_gpu = tlas.on_gpu.as_ref().map_or(0, |part| part.count as usize);
            let absent =
                tlas.roster.len().saturating_sub(on_gpu + tlas.tree.leaf_count as usize) as u64;
            trees.map(move |tree| {
                2 * (absent + 1) + u64::from(tree.leaf_count - tree.nodes.node_count)
            })
        });
        blocks.sum::<u64>() * BLOCK_BYTES
    }

    /// As `room_to_move`, for refitting the present BLASes on either side.
    pub(crate) fn room_to_refit(&self) -> u64 {
        let updatable = self.blases.iter().filter(|(_, entry)| entry.parts.updatable);
        let rows = updatable.map(|(&blas, entry)| {
            let users: usize =
                self.tlases.values().map(|tlas| tlas.roster.users_of(blas).len()).sum();
            let on_gpu =
                if entry.owner == Owner::Host { 2 * GpuPart::rows_for(users) as u64 } else { 0 };
            // The GPU copies a tree to give it room for more nodes, and so holds it twice for a while.
            let regrown = entry.parts.with_node_room().end();
            on_gpu + if regrown > entry.rows.count { u64::from(regrown) } else { 0 }
        });
        match rows.sum::<u64>() {
            0 => 0,
            rows => rows * bytes_of(1) + bytes_of(self.blas_ids.rows_for_one_more()),
        }
    }
}
