//! The links that a search has yet to visit, each with its distance, the next one on top.

use fearless_simd::{i32x4, mask32x4, prelude::*, u8x16, u32x4};

use crate::format::{Link, Node};

/// The entries that are kept in place. A deeper search moves its oldest to the heap.
const ROOM: usize = 64;

/// Which lane has the largest key, the next largest and so on, as indices of bytes. The table's
/// index has a bit for each of the [`PAIRS`] whose first key is the larger.
static DESCENDING: [[u8; 16]; 64] = {
    let mut table = [[0; 16]; 64];
    let mut cell = 0;
    while cell < 64 * 16 {
        let (bits, byte) = (cell / 16, cell % 16);
        let (mut larger, mut pair) = (0, 0);
        while pair < PAIRS.len() {
            larger += (PAIRS[pair][(bits >> pair) & 1] == byte / 4) as usize;
            pair += 1;
        }
        table[bits][4 * larger + byte % 4] = byte as u8;
        cell += 1;
    }
    table
};
const PAIRS: [[usize; 2]; 6] = [[0, 1], [1, 2], [2, 3], [3, 0], [0, 2], [1, 3]];

/// Its height is kept by the caller, in a register. The lowest entry is [`Link::NOTHING`].
#[derive(Clone)]
pub(super) struct Stack {
    links: [u32; ROOM + 4],
    /// The bits of a distance that is not negative, with anything in the lowest two.
    keys: [i32; ROOM + 4],
    spilled: Vec<u32>,
}

impl Stack {
    /// The height of a stack with nothing to visit.
    pub const EMPTY: usize = 1;

    #[inline(always)]
    pub fn new() -> Self {
        let mut links = [0; ROOM + 4];
        links[0] = Link::NOTHING.0;
        Self { links, keys: [0; ROOM + 4], spilled: Vec::new() }
    }

    #[inline(always)]
    pub fn pop(&self, top: &mut usize) -> Link {
        *top -= 1;
        Link(self.links[*top % ROOM])
    }

    /// Whether the children of a node might not fit.
    #[inline(always)]
    pub fn is_full(top: usize) -> bool {
        top > ROOM - 4
    }

    #[inline(always)]
    pub fn push(&mut self, top: &mut usize, link: Link, key: i32) {
        (self.links[*top % ROOM], self.keys[*top % ROOM]) = (link.0, key);
        *top += 1;
    }

    /// Adds the children that are `met`, and takes the next link: that with the least key, if any is. No two keys are equal.
    #[inline(always)]
    pub fn push_and_pop<S: Simd>(
        &mut self,
        top: &mut usize,
        node: &Node,
        met: mask32x4<S>,
        keys: i32x4<S>,
    ) -> Link {
        let keys = met.select(keys, keys | i32::MIN);
        let beside = keys.simd_gt(keys.rotate_elements_left::<1>()).to_bitmask();
        let across = keys.simd_gt(keys.rotate_elements_left::<2>()).to_bitmask();
        let order = u8x16::simd_from(keys.simd, DESCENDING[(beside | across << 4) as usize % 64]);
        let links = u32x4::simd_from(keys.simd, node.children.map(|link| link.0));
        let at = *top % ROOM;
        links.swizzle_dyn_within_blocks(order).store_slice(&mut self.links[at..at + 4]);
        keys.swizzle_dyn_within_blocks(order).store_slice(&mut self.keys[at..at + 4]);
        *top += met.to_bitmask().count_ones() as usize;
        self.pop(top)
    }

    /// Drops the entries that lie beyond `reach`.
    #[inline(always)]
    pub fn cull(&mut self, top: &mut usize, reach: f32) {
        let (most, mut kept) = (reach.abs().to_bits() as i32 | 3, Self::EMPTY);
        for at in Self::EMPTY..(*top).min(ROOM) {
            (self.links[kept % ROOM], self.keys[kept % ROOM]) = (self.links[at], self.keys[at]);
            kept += usize::from(self.keys[at] <= most);
        }
        *top = kept;
    }

    pub fn clear(&mut self, top: &mut usize) {
        self.spilled.clear();
        *top = Self::EMPTY;
    }

    #[cold]
    pub fn spill(&mut self, top: usize) -> usize {
        const MOVED: usize = ROOM / 2;
        let oldest = Self::EMPTY..Self::EMPTY + MOVED;
        self.spilled.extend(&self.links[oldest.clone()]);
        self.links.copy_within(oldest.end..top, Self::EMPTY);
        self.keys.copy_within(oldest.end..top, Self::EMPTY);
        top - MOVED
    }

    /// The next link once those in place are used up, if any is left.
    #[inline(always)]
    pub fn pop_spilled(&mut self, top: &mut usize) -> Option<Link> {
        *top = Self::EMPTY;
        self.spilled.pop().map(Link)
    }
}
