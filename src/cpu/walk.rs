//! The steps by which any query searches a TLAS, and the three ways to take them: one search at full
//! speed, one step by step, and many at once.
//!
//! All here is inlined into a function that is compiled for each set of vector instructions.

use fearless_simd::{f32x4, i32x4, mask32x4, prelude::*};
use prefetch_index::prefetch_index;

use super::stack::Stack;
use crate::format::{Kind, Link, Node, Reader, RowIndex, TriangleRecord};

/// How many searches [`run_many`] has under way.
pub(super) const IN_FLIGHT: usize = 32;

/// What became of a search at a leaf.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Same,
    /// What lies beyond this distance, as the box test measures it, is no longer wanted.
    Within(f32),
    Done,
}

/// The order in which a node's children are visited.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    ByDistance,
    /// From the last slot to the first.
    BySlot,
    /// As a shader's ray goes: the nearest, and then by slot. Nothing is culled.
    NearestFirst,
}

pub(super) trait BoxTest<S: Simd> {
    /// Which children are met, and how far away they are.
    fn test(&self, node: &Node) -> (mask32x4<S>, f32x4<S>);
}

/// Each of the first three numbers in all lanes.
#[inline(always)]
pub(super) fn splats<S: Simd>(simd: S, v: &[f32; 4]) -> [f32x4<S>; 3] {
    [f32x4::splat(simd, v[0]), f32x4::splat(simd, v[1]), f32x4::splat(simd, v[2])]
}

/// A ray, a point or a region on its way through the trees.
pub(super) trait Probe {
    /// What all the searches of one call share.
    type Rules<'r>;

    /// Its test, for as long as it stays in one space and finds nothing.
    fn box_test<S: Simd>(&self, simd: S) -> impl BoxTest<S> + use<S, Self>;

    /// A bit for each triangle of the record that is worth the whole test.
    fn filter<S: Simd>(&self, simd: S, reader: Reader<'_>, record: RowIndex) -> u32;

    fn meet_triangles<S: Simd>(
        &mut self,
        simd: S,
        rules: &mut Self::Rules<'_>,
        record: RowIndex,
        halves: u32,
    ) -> Progress;

    fn meet_box(&mut self, rules: &mut Self::Rules<'_>, record: RowIndex) -> Progress;

    /// Goes into an instance, and gives the link to go on from and whether it is still in world space.
    fn enter<S: Simd>(
        &mut self,
        simd: S,
        rules: &Self::Rules<'_>,
        instance: RowIndex,
    ) -> Option<(Link, bool)>;

    /// Returns to world space.
    fn leave(&mut self);
}

/// Where a search stands.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    /// What to visit next.
    pub link: Link,
    /// The links below this are nodes that the probe can be tested against as it is.
    nodes_below: u32,
    pub steps: u32,
    top: usize,
}

impl Cursor {
    #[inline(always)]
    pub fn at(root: Link) -> Self {
        Self { link: root, nodes_below: Link::KIND_INSTANCE, steps: 0, top: Stack::EMPTY }
    }

    #[inline(always)]
    fn is_at_node(&self) -> bool {
        (self.link.0 < self.nodes_below) & !Stack::is_full(self.top)
    }

    #[inline(always)]
    fn is_at_triangles(&self) -> bool {
        self.link.0 >= Link::TRIANGLES
    }
}

/// The trees, and how they are searched.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a, S: Simd> {
    simd: S,
    reader: Reader<'a>,
    order: Order,
    /// A child's key has these bits of its distance, and its slot's tag.
    key_bits: i32x4<S>,
    tags: i32x4<S>,
}

impl<'a, S: Simd> Walk<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, reader: Reader<'a>, order: Order) -> Self {
        let (key_bits, tags) = match order {
            Order::BySlot => (0, [3, 2, 1, 0]),
            _ => (i32::MAX & !3, [0, 1, 2, 3]),
        };
        Self { simd, reader, order, key_bits: key_bits.simd_into(simd), tags: tags.simd_into(simd) }
    }

    #[inline(always)]
    fn test_node(
        self,
        boxes: &impl BoxTest<S>,
        at: &mut Cursor,
    ) -> (&'a Node, mask32x4<S>, i32x4<S>) {
        at.steps += 1;
        let node = self.reader.node(at.link.row());
        let (met, distances) = boxes.test(node);
        (node, met, (distances.bitcast::<i32x4<S>>() & self.key_bits) | self.tags)
    }

    #[inline(always)]
    fn prefetch(self, link: Link) {
        prefetch_index(self.reader.rows(), link.row().index());
        prefetch_index(self.reader.rows(), link.row().index() + Node::ROWS as usize / 2);
    }

    /// Of the children in two slots, gives the one with the lesser key and keeps the other for later.
    #[inline(always)]
    fn nearer(
        self,
        [a, b]: [usize; 2],
        node: &Node,
        keys: i32x4<S>,
        at: &mut Cursor,
        stack: &mut Stack,
    ) -> Link {
        if keys[a] < keys[b] {
            self.prefetch(node.children[b]);
            stack.push(&mut at.top, node.children[b], keys[b]);
            node.children[a]
        } else {
            stack.push(&mut at.top, node.children[a], keys[a]);
            self.prefetch(node.children[a]);
            node.children[b]
        }
    }

    /// Passes one record of a leaf, and gives it with the triangles that are worth a test.
    #[inline(always)]
    fn test_record(self, probe: &impl Probe, at: &mut Cursor) -> (RowIndex, u32) {
        at.steps += 1;
        let record = at.link.row();
        // The next record has one fewer after it. Past the last, the count borrows from the kind.
        at.link.0 = at.link.0 + TriangleRecord::ROWS - (1 << Link::RECORDS_SHIFT);
        (record, probe.filter(self.simd, self.reader, record))
    }

    /// Goes on to the leaf's next record if it has one, and else to the next entry.
    #[inline(always)]
    fn leave_record(at: &mut Cursor, stack: &Stack) {
        let (has_more, mut below) = (at.is_at_triangles(), at.top);
        let next = stack.pop(&mut below);
        (at.link, at.top) =
            std::hint::select_unpredictable(has_more, (at.link, at.top), (next, below));
    }

    #[inline(always)]
    fn heed(progress: Progress, at: &mut Cursor, stack: &mut Stack) {
        match progress {
            Progress::Same => {}
            Progress::Within(reach) => stack.cull(&mut at.top, reach),
            Progress::Done => {
                stack.clear(&mut at.top);
                at.link = Link::NOTHING;
            }
        }
    }

    /// Takes any step but those at a node and at triangles. False if the search is over.
    #[inline(always)]
    fn visit_other<P: Probe>(
        self,
        probe: &mut P,
        rules: &mut P::Rules<'_>,
        at: &mut Cursor,
        stack: &mut Stack,
    ) -> bool {
        let row = at.link.row();
        match at.link.kind() {
            Kind::Instance => {
                at.steps += 1;
                if at.nodes_below != Link::KIND_INSTANCE {
                    probe.leave();
                }
                let (link, is_in_world) =
                    probe.enter(self.simd, rules, row).unwrap_or((Link::NOTHING, true));
                at.nodes_below =
                    if is_in_world { Link::KIND_INSTANCE } else { Link::KIND_TLAS_NODE };
                at.link = if link == Link::NOTHING { stack.pop(&mut at.top) } else { link };
            }
            Kind::TlasNode | Kind::BlasNode if Stack::is_full(at.top) => {
                at.top = stack.spill(at.top)
            }
            Kind::TlasNode => {
                probe.leave();
                at.nodes_below = Link::KIND_INSTANCE;
            }
            Kind::Box => {
                at.steps += 1;
                Self::heed(probe.meet_box(rules, row), at, stack);
                at.link = stack.pop(&mut at.top);
            }
            _ => match stack.pop_spilled(&mut at.top) {
                Some(link) => at.link = link,
                None => return false,
            },
        }
        true
    }

    /// Runs one search to its end, and gives its steps.
    #[inline(always)]
    pub fn run<P: Probe>(self, probe: &mut P, rules: &mut P::Rules<'_>, root: Link) -> u32 {
        let (at, stack) = (&mut Cursor::at(root), &mut Stack::new());
        loop {
            while at.is_at_node() {
                let (node, met, keys) = self.test_node(&probe.box_test(self.simd), at);
                // A branch for each common case lets the processor run ahead into the child.
                at.link = match met.to_bitmask() {
                    0b0000 => stack.pop(&mut at.top),
                    0b0001 => node.children[0],
                    0b0010 => node.children[1],
                    0b0100 => node.children[2],
                    0b1000 => node.children[3],
                    0b0011 => self.nearer([0, 1], node, keys, at, stack),
                    0b0101 => self.nearer([0, 2], node, keys, at, stack),
                    0b1001 => self.nearer([0, 3], node, keys, at, stack),
                    0b0110 => self.nearer([1, 2], node, keys, at, stack),
                    0b1010 => self.nearer([1, 3], node, keys, at, stack),
                    0b1100 => self.nearer([2, 3], node, keys, at, stack),
                    _ => {
                        node.children.into_iter().for_each(|child| self.prefetch(child));
                        stack.push_and_pop(&mut at.top, node, met, keys)
                    }
                };
            }
            if at.is_at_triangles() {
                let (record, halves) = self.test_record(probe, at);
                if halves != 0 {
                    Self::heed(probe.meet_triangles(self.simd, rules, record, halves), at, stack);
                }
                if !at.is_at_triangles() {
                    at.link = stack.pop(&mut at.top);
                }
            } else if !self.visit_other(probe, rules, at, stack) {
                return at.steps;
            }
        }
    }

    /// As [`run`](Self::run), for as long as `may_step` agrees. Gives whether the search finished;
    /// if not, it can go on later.
    #[inline(always)]
    pub fn run_watched<P: Probe>(
        self,
        probe: &mut P,
        rules: &mut P::Rules<'_>,
        (at, stack): (&mut Cursor, &mut Stack),
        mut may_step: impl FnMut(&P, &Cursor) -> bool,
    ) -> bool {
        loop {
            let is_step = at.is_at_node() || !(at.link.is_node() || at.link == Link::NOTHING);
            if is_step && !may_step(probe, at) {
                return false;
            }
            if at.is_at_node() {
                let (node, met, mut keys) = self.test_node(&probe.box_test(self.simd), at);
                if self.order == Order::NearestFirst {
                    let nearest = met.select(keys, i32::MAX.simd_into(self.simd)).reduce_min();
                    // Keys this small are never culled.
                    let (others, last) = ([3, 2, 1, 0].simd_into(self.simd), nearest & 3);
                    let is_later = self.tags.simd_gt(last);
                    keys = keys
                        .simd_eq(nearest)
                        .select(0.simd_into(self.simd), is_later.select(others + 1, others));
                }
                at.link = stack.push_and_pop(&mut at.top, node, met, keys);
            } else if at.is_at_triangles() {
                let (record, halves) = self.test_record(probe, at);
                Self::heed(probe.meet_triangles(self.simd, rules, record, halves), at, stack);
                Self::leave_record(at, stack);
            } else if !self.visit_other(probe, rules, at, stack) {
                return true;
            }
        }
    }

    /// Runs `count` searches with the same results as [`run`](Self::run). `start` gives each its probe and
    /// root, and `finish` takes it back with its steps.
    ///
    /// The searches take each kind of step in turn. So no branch depends on what a box test found, and
    /// each node is fetched from memory while the others are tested.
    #[inline(always)]
    pub fn run_many<P: Probe + Clone>(
        self,
        rules: &mut P::Rules<'_>,
        count: usize,
        mut start: impl FnMut(usize) -> (P, Link),
        mut finish: impl FnMut(usize, &P, u32),
    ) {
        #[derive(Clone)]
        #[repr(C, align(64))]
        struct Lane<P> {
            at: Cursor,
            job: usize,
            met: (RowIndex, u32),
            probe: P,
            stack: Stack,
        }
        if count == 0 {
            return;
        }
        let (probe, root) = start(0);
        let first = Lane {
            at: Cursor::at(root),
            job: 0,
            met: (RowIndex::ZERO, 0),
            probe,
            stack: Stack::new(),
        };
        let mut lanes: [Lane<P>; IN_FLIGHT] = std::array::from_fn(|_| first.clone());
        let mut waiting = 1..count;
        let (mut nodes, mut leaves, mut alive) = (0u32, 0u32, 1u32);
        for (lane, job) in lanes[1..].iter_mut().zip(&mut waiting) {
            let (probe, root) = start(job);
            (lane.probe, lane.at, lane.job, alive) = (probe, Cursor::at(root), job, alive << 1 | 1);
        }
        let sort = |index: usize, at: &Cursor, nodes: &mut u32, leaves: &mut u32| {
            *nodes |= u32::from(at.is_at_node()) << index;
            *leaves |= u32::from(at.is_at_triangles()) << index;
            self.prefetch(at.link);
        };
        while alive != 0 {
            for index in Bits(alive & !(nodes | leaves)) {
                let Lane { at, job, probe, stack, .. } = &mut lanes[index];
                while !(at.is_at_node() | at.is_at_triangles()) {
                    if !self.visit_other(probe, rules, at, stack) {
                        finish(*job, probe, at.steps);
                        let Some(next) = waiting.next() else {
                            alive &= !(1 << index);
                            break;
                        };
                        let (fresh, root) = start(next);
                        (*probe, *at, *job) = (fresh, Cursor::at(root), next);
                    }
                }
                sort(index, at, &mut nodes, &mut leaves);
            }
            for _ in 0..NODE_TURNS {
                for index in Bits(std::mem::take(&mut nodes)) {
                    let Lane { at: kept, probe, stack, .. } = &mut lanes[index];
                    let at = &mut { *kept };
                    let (node, met, keys) = self.test_node(&probe.box_test(self.simd), at);
                    at.link = stack.push_and_pop(&mut at.top, node, met, keys);
                    sort(index, at, &mut nodes, &mut leaves);
                    (kept.link, kept.top, kept.steps) = (at.link, at.top, at.steps);
                }
            }
            let (visited, mut promising) = (std::mem::take(&mut leaves), 0);
            for index in Bits(visited) {
                let Lane { at, probe, met, .. } = &mut lanes[index];
                *met = self.test_record(probe, at);
                promising |= u32::from(met.1 != 0) << index;
            }
            for index in Bits(promising) {
                let Lane { at, probe, stack, met, .. } = &mut lanes[index];
                Self::heed(probe.meet_triangles(self.simd, rules, met.0, met.1), at, stack);
            }
            for index in Bits(visited) {
                let Lane { at, stack, .. } = &mut lanes[index];
                Self::leave_record(at, stack);
                sort(index, at, &mut nodes, &mut leaves);
            }
        }
    }
}

/// Searches need more steps at nodes than at leaves.
const NODE_TURNS: usize = 3;

/// The places of the bits that are set.
struct Bits(u32);

impl Iterator for Bits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let bits = std::num::NonZeroU32::new(self.0)?;
        self.0 &= self.0 - 1;
        Some(bits.trailing_zeros() as usize)
    }
}
