//! Divides a large range of leaves by the surface area heuristic, over bins.

use glam::Vec4;
use rayon::prelude::*;

use super::bounds::{Bounds, Scale};
use super::tree::Entry;

const BINS: usize = 32;

/// The leaves that one thread takes at a time. Fixed, since the leaves' order depends on it.
pub(super) const BLOCK: usize = 4096;

/// What is known of a range of leaves before it is divided.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub bounds: Bounds,
    /// The least and greatest of each of [`Entry::keys`].
    keys: [Vec4; 2],
}

impl Summary {
    const EMPTY: Self = Self { bounds: Bounds::EMPTY, keys: [Vec4::MAX, Vec4::MIN] };

    pub fn of(leaves: &[Entry]) -> Self {
        let block = |leaves: &[Entry]| {
            let one = |leaf: &Entry| Self { bounds: leaf.bounds(), keys: [leaf.keys(); 2] };
            leaves.iter().map(one).fold(Self::EMPTY, Self::union)
        };
        fold_blocks(leaves, block, Self::union)
    }

    #[inline]
    fn union(self, other: Self) -> Self {
        let keys = [self.keys[0].min(other.keys[0]), self.keys[1].max(other.keys[1])];
        Self { bounds: self.bounds.union(other.bounds), keys }
    }

    /// The key in which the leaves differ most.
    pub fn widest_key(&self) -> usize {
        (self.keys[1] - self.keys[0]).max_position()
    }
}

/// Maps each block of `leaves` and merges the results, in parallel if there are several.
pub(super) fn fold_blocks<T: Send>(
    leaves: &[Entry],
    map: impl Fn(&[Entry]) -> T + Sync,
    merge: impl Fn(T, T) -> T + Sync,
) -> T {
    if leaves.len() <= 2 * BLOCK {
        return map(leaves);
    }
    leaves.par_chunks(BLOCK).map(&map).reduce_with(&merge).expect("there are blocks")
}

/// Finds a leaf's bin for each of its keys.
#[derive(Clone, Copy)]
struct Grid {
    origin: Vec4,
    scale: Vec4,
    bins: usize,
}

impl Grid {
    fn new(summary: &Summary, bins: usize) -> Self {
        let [low, high] = summary.keys;
        let scale = ((bins as f32 - 0.01) / (high - low)).min(Vec4::MAX);
        Self { origin: low, scale, bins }
    }

    #[inline]
    fn places(&self, leaf: &Entry) -> Vec4 {
        (leaf.keys() - self.origin) * self.scale - 0.499
    }

    #[inline]
    fn bins(&self, leaf: &Entry) -> [usize; 4] {
        // Adding 1.5 * 2^23 leaves the nearest integer in the low bits, in all lanes at once.
        let bits: [u32; 4] = bytemuck::cast(self.places(leaf) + 12_582_912.0);
        bits.map(|bits| bits as usize % BINS)
    }
}

struct Bins {
    bounds: [[Bounds; 4]; BINS],
    counts: [[u32; 4]; BINS],
}

impl Bins {
    #[inline]
    fn of(leaves: &[Entry], grid: &Grid) -> Self {
        let mut bins = Self { bounds: [[Bounds::EMPTY; 4]; BINS], counts: [[0; 4]; BINS] };
        for leaf in leaves {
            for (key, bin) in grid.bins(leaf).into_iter().enumerate() {
                bins.bounds[bin][key] = bins.bounds[bin][key].union(leaf.bounds());
                bins.counts[bin][key] += 1;
            }
        }
        bins
    }

    fn merge(mut self, other: Self) -> Self {
        for bin in 0..BINS {
            grow(&mut self.bounds[bin], &other.bounds[bin]);
            for key in 0..4 {
                self.counts[bin][key] += other.counts[bin][key];
            }
        }
        self
    }
}

#[inline]
fn grow(boxes: &mut [Bounds; 4], by: &[Bounds; 4]) {
    for key in 0..4 {
        boxes[key] = boxes[key].union(by[key]);
    }
}

/// A division of a range by one key.
pub(super) struct ObjectSplit {
    grid: Grid,
    key: usize,
    /// The first bin of the second part.
    bin: usize,
}

impl ObjectSplit {
    /// The cheapest division, unless the bins cannot tell the leaves apart.
    pub fn find(leaves: &[Entry], summary: &Summary) -> Option<Self> {
        let grid = Grid::new(summary, (4 + leaves.len() / 8).min(BINS));
        let bins = fold_blocks(leaves, |block| Bins::of(block, &grid), Bins::merge);
        let scale = Scale::within(summary.bounds);
        // An empty side has an infinite area and no leaves, and NaN never compares as cheaper.
        let add = |(boxes, counts): &mut ([Bounds; 4], Vec4), bin: usize| {
            grow(boxes, &bins.bounds[bin]);
            *counts += Vec4::from(bins.counts[bin].map(|count| count as i32 as f32));
            scale.areas(boxes) * *counts
        };
        let nothing = ([Bounds::EMPTY; 4], Vec4::ZERO);
        let (mut side, mut after) = (nothing, [Vec4::ZERO; BINS]);
        for bin in (1..grid.bins).rev() {
            after[bin] = add(&mut side, bin);
        }
        let (mut side, mut best) = (nothing, Cheapest::NONE);
        for (bin, after) in after.into_iter().enumerate().take(grid.bins).skip(1) {
            best.offer(add(&mut side, bin - 1) + after, bin);
        }
        best.winner().map(|(key, bin)| Self { grid, key, bin })
    }

    #[inline]
    pub fn goes_first(&self, leaf: &Entry) -> bool {
        self.grid.bins(leaf)[self.key] < self.bin
    }
}

/// The cheapest place so far to divide by each of the four keys.
pub(super) struct Cheapest {
    costs: Vec4,
    places: Vec4,
}

impl Cheapest {
    pub const NONE: Self = Self { costs: Vec4::INFINITY, places: Vec4::ZERO };

    #[inline]
    pub fn offer(&mut self, costs: Vec4, place: usize) {
        let cheaper = costs.cmplt(self.costs);
        self.costs = Vec4::select(cheaper, costs, self.costs);
        self.places = Vec4::select(cheaper, Vec4::splat(place as i32 as f32), self.places);
    }

    /// The best key and its place, if any cost was finite.
    #[inline]
    pub fn winner(&self) -> Option<(usize, usize)> {
        let key = self.costs.min_position();
        (self.costs[key] < f32::INFINITY).then(|| (key, self.places[key] as usize))
    }
}

/// Moves the leaves that go first to the front. Gives their number, and both parts' summaries.
pub(super) fn partition(
    leaves: &mut [Entry],
    goes_first: impl Fn(&Entry) -> bool + Sync,
) -> (usize, [Summary; 2]) {
    let block = |leaves: &mut [Entry]| {
        // Always swapping is faster than a branch that cannot be predicted.
        let mut count = 0;
        for i in 0..leaves.len() {
            let first = goes_first(&leaves[i]);
            leaves.swap(i, count);
            count += usize::from(first);
        }
        (count, [Summary::of(&leaves[..count]), Summary::of(&leaves[count..])])
    };
    if leaves.len() <= 2 * BLOCK {
        return block(leaves);
    }
    let blocks: Vec<_> = leaves.par_chunks_mut(BLOCK).map(block).collect();
    let middle: usize = blocks.iter().map(|block| block.0).sum();

    // Each block is now in order. What lies on the wrong side of the middle changes places.
    let (mut early, mut late) = (Vec::new(), Vec::new());
    for (index, (block, &(count, _))) in leaves.chunks_mut(BLOCK).zip(&blocks).enumerate() {
        let cut = middle.saturating_sub(index * BLOCK).min(block.len());
        if count < cut {
            early.push(&mut block[count..cut]);
        } else if cut < count {
            late.push(&mut block[cut..count]);
        }
    }
    let mut swaps = Vec::new();
    while let (Some(a), Some(b)) = (early.pop(), late.pop()) {
        let length = a.len().min(b.len());
        let ((a, a_rest), (b, b_rest)) = (a.split_at_mut(length), b.split_at_mut(length));
        swaps.push((a, b));
        early.extend((!a_rest.is_empty()).then_some(a_rest));
        late.extend((!b_rest.is_empty()).then_some(b_rest));
    }
    swaps.into_par_iter().for_each(|(a, b)| a.swap_with_slice(b));
    let side = |side: usize| blocks.iter().map(|b| b.1[side]).fold(Summary::EMPTY, Summary::union);
    (middle, [side(0), side(1)])
}
