//! Builds the subtree over a few leaves, trying every division along every key.
//!
//! The leaves are sorted once by each key and never moved: only their lists are divided.

use glam::Vec4;

use super::binning::Cheapest;
use super::bounds::{Bounds, Scale};
use super::tree::Entry;

/// The most leaves that a sweep takes.
pub(super) const MOST: usize = 32;

struct Sweep<'a> {
    boxes: [Bounds; MOST],
    /// The leaves sorted by each of four keys: `orders[position][key]` is the leaf at that position.
    orders: [[u8; 4]; MOST],
    /// The cost of the leaves from each position to the end of their range.
    after: [Vec4; MOST],
    scale: Scale,
    inner: &'a mut [Entry],
    first_leaf: u32,
    first_inner: u32,
}

/// Fills `inner` with the nodes over `leaves`, and gives the root and its box. The ids are those of
/// each slice's first entry. No leaf ends up more than `levels` below the root.
pub(super) fn build(
    leaves: &[Entry],
    inner: &mut [Entry],
    [first_leaf, first_inner]: [u32; 2],
    bounds: Bounds,
    levels: u32,
) -> (u32, Bounds) {
    let mut sweep = Sweep {
        boxes: [Bounds::EMPTY; MOST],
        orders: [[0; 4]; MOST],
        after: [Vec4::ZERO; MOST],
        scale: Scale::within(bounds),
        inner,
        first_leaf,
        first_inner,
    };
    let mut keys = [Vec4::ZERO; MOST];
    for (i, leaf) in leaves.iter().enumerate() {
        (sweep.boxes[i], keys[i]) = (leaf.bounds(), leaf.keys());
    }
    // Counting the leaves that come before each one sorts by all keys at once, with no branch.
    for (i, &own) in keys[..leaves.len()].iter().enumerate() {
        let one_if = |mask| Vec4::select(mask, Vec4::ONE, Vec4::ZERO);
        let earlier: Vec4 = keys[..i].iter().map(|key| one_if(key.cmple(own))).sum();
        let later: Vec4 = keys[i..leaves.len()].iter().map(|key| one_if(key.cmplt(own))).sum();
        for (key, rank) in (earlier + later).to_array().into_iter().enumerate() {
            sweep.orders[rank as usize][key] = i as u8;
        }
    }
    sweep.subtree(0, leaves.len(), levels)
}

impl Sweep<'_> {
    #[inline(always)]
    fn subtree(&mut self, start: usize, end: usize, levels: u32) -> (u32, Bounds) {
        if end - start == 1 {
            let leaf = self.orders[start][0];
            return (self.first_leaf + u32::from(leaf), self.boxes[usize::from(leaf)]);
        }
        self.node(start, end, levels)
    }

    fn node(&mut self, start: usize, end: usize, levels: u32) -> (u32, Bounds) {
        let middle = match end - start {
            2 => start + 1,
            3 => self.divide_three(start),
            _ => self.divide(start, end, levels),
        };
        let (left, left_bounds) = self.subtree(start, middle, levels - 1);
        let (right, right_bounds) = self.subtree(middle, end, levels - 1);
        let bounds = left_bounds.union(right_bounds);
        self.inner[middle - 1] = Entry::new(bounds, [left, right]);
        (self.first_inner + middle as u32 - 1, bounds)
    }

    #[inline]
    fn add(&self, boxes: &mut [Bounds; 4], position: usize, count: usize) -> Vec4 {
        for (bounds, leaf) in boxes.iter_mut().zip(self.orders[position]) {
            *bounds = bounds.union(self.boxes[usize::from(leaf) % MOST]);
        }
        // The cost is area times count. The two small extra terms make it rise faster than the count, so
        // that a set of equal boxes, or of points, is cheapest when cut in half.
        let count = count as i32 as f32;
        (self.scale.areas(boxes) + f32::MIN_POSITIVE) * (count + count * count / 1024.0)
    }

    /// Divides three leaves into one and two, where the two have the smallest box. Only the first key's
    /// order is kept right, since no other is read below three leaves.
    #[inline]
    fn divide_three(&mut self, start: usize) -> usize {
        let of = |i: usize| self.boxes[usize::from(self.orders[start + i][0]) % MOST];
        let (a, b, c) = (of(0), of(1), of(2));
        let without = self.scale.areas(&[b.union(c), a.union(c), a.union(b), b.union(c)]);
        self.orders.swap(start, start + without.min_position() % 3);
        start + 1
    }

    fn divide(&mut self, start: usize, end: usize, levels: u32) -> usize {
        let mut boxes = [Bounds::EMPTY; 4];
        for position in (start + 1..end).rev() {
            self.after[position] = self.add(&mut boxes, position, end - position);
        }
        let largest_part = 1 << (levels - 1).min(MOST.ilog2());
        let (mut boxes, mut best) = ([Bounds::EMPTY; 4], Cheapest::NONE);
        for middle in start + 1..end {
            let before = self.add(&mut boxes, middle - 1, middle - start);
            if (middle - start).max(end - middle) <= largest_part {
                best.offer(before + self.after[middle], middle);
            }
        }
        let (key, middle) = best.winner().unwrap_or((0, (start + end) / 2));

        let first = self.orders[start..middle].iter().fold(0u32, |set, at| set | 1 << at[key]);
        let (old, mut next) = (self.orders, [[middle, start]; 4]);
        for leaves in &old[start..end] {
            for (key, &leaf) in leaves.iter().enumerate() {
                let place = &mut next[key][(first >> leaf & 1) as usize];
                self.orders[*place % MOST][key] = leaf;
                *place += 1;
            }
        }
        middle
    }
}
