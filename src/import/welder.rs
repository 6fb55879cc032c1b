//! Stores equal vertices once. STL repeats each about six times.
//!
//! The table of a large mesh is far beyond the caches. This one costs a lookup one cache line, and can be prefetched.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use glam::DVec3;
use prefetch_index::prefetch_index;

/// So many corners wait while their slots are fetched.
const BATCH: usize = 96;

/// A hash, and one more than a vertex's number. An empty slot has zeros.
type Slot = [u32; 2];

pub(super) struct Welder {
    positions: Vec<DVec3>,
    corners: Vec<u32>,
    waiting: Vec<(DVec3, u32)>,
    slots: Vec<Slot>,
    hasher: RandomState,
}

impl Welder {
    pub fn with_capacity(triangles: usize) -> Self {
        Self {
            positions: Vec::with_capacity(triangles / 2),
            corners: Vec::with_capacity(3 * triangles),
            waiting: Vec::new(),
            slots: vec![[0; 2]; triangles + 4 * BATCH],
            hasher: RandomState::default(),
        }
    }

    /// The triangles so far.
    pub fn count(&self) -> usize {
        (self.corners.len() + self.waiting.len()) / 3
    }

    pub fn push(&mut self, triangle: [DVec3; 3]) {
        for corner in triangle {
            let hash = self.hasher.hash_one(bits(corner)) as u32;
            prefetch_index(&self.slots, home(&self.slots, hash));
            self.waiting.push((corner, hash));
        }
        if self.waiting.len() >= BATCH {
            self.weld();
        }
    }

    /// The positions and the triangles.
    pub fn finish(mut self) -> (Vec<DVec3>, Vec<[u32; 3]>) {
        self.weld();
        (self.positions, self.corners.as_chunks().0.to_vec())
    }

    fn weld(&mut self) {
        if 3 * (self.positions.len() + BATCH) > 2 * self.slots.len() {
            let larger = vec![[0; 2]; 2 * self.slots.len()];
            for slot in
                std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot[1] != 0)
            {
                *find(&mut self.slots, slot[0], |_| false) = slot;
            }
        }
        for (corner, hash) in self.waiting.drain(..) {
            let slot =
                find(&mut self.slots, hash, |index| bits(self.positions[index]) == bits(corner));
            if slot[1] == 0 {
                self.positions.push(corner);
                *slot = [hash, self.positions.len() as u32];
            }
            self.corners.push(slot[1] - 1);
        }
    }
}

fn bits(position: DVec3) -> [u64; 3] {
    position.to_array().map(f64::to_bits)
}

fn home(slots: &[Slot], hash: u32) -> usize {
    ((u64::from(hash) * slots.len() as u64) >> 32) as usize
}

/// The slot of the vertex that `is_same`, or the empty one where it is to go.
fn find(slots: &mut [Slot], hash: u32, is_same: impl Fn(usize) -> bool) -> &mut Slot {
    let mut place = home(slots, hash);
    while slots[place][1] != 0
        && !(slots[place][0] == hash && is_same(slots[place][1] as usize - 1))
    {
        place = if place + 1 == slots.len() { 0 } else { place + 1 };
    }
    &mut slots[place]
}
