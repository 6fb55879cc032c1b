//! Improves a binary tree by moving subtrees to where they add the least area.
//!
//! The best places for a batch of subtrees are searched in parallel, in a tree that stands still
//! (after Meister and Bittner, 2018). The moves are then made in order, and any that the earlier
//! ones have spoilt is taken back.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::blocks::{defaults, join_if};
use super::bounds::{Bounds, Scale};
use super::progress::{Cancelled, Progress};
use super::top_down::most_levels;
use super::tree::Tree;

/// The most nodes that one search looks at, which keeps the time linear where all boxes overlap.
const MOST_VISITS: usize = 512;

/// A round has at least this many batches, so that few searches see a stale tree.
const BATCHES: usize = 16;

/// A round takes at least this many inner nodes, which costs next to nothing.
const FEWEST: f32 = 8.0;

/// Each round tries to move the given share of the nodes, those with the largest parents.
pub(super) fn improve(
    tree: &mut Tree,
    rounds: &[f32],
    progress: &Progress,
    span: [f32; 2],
) -> Result<(), Cancelled> {
    let mut editor = Editor::new(tree);
    let work = |share: f32| (share * 1e6) as usize;
    let phase = progress.phase(span, rounds.iter().map(|&share| work(share)).sum());
    for &share in rounds {
        let chosen = editor.largest(share);
        let batches = chosen.chunks((chosen.len() / BATCHES).clamp(1, 1 << 14));
        let batch_work = work(share) / batches.len().max(1);
        for batch in batches {
            phase.advance(batch_work)?;
            let search = |stack: &mut _, &node| editor.best_move(node, stack);
            let searches = batch.par_iter().with_min_len(32).map_init(Vec::new, search);
            let mut moves: Vec<Move> = searches.flatten_iter().collect();
            moves.sort_by(|a, b| b.gain.total_cmp(&a.gain));
            moves.iter().for_each(|next| editor.attempt(next));
        }
    }
    Ok(())
}

/// Makes `node` the sibling of `target`.
struct Move {
    node: u32,
    target: u32,
    gain: f32,
}

struct Editor<'a> {
    tree: &'a mut Tree,
    /// [`Self::NO_PARENT`] for the root, and for entries that are not in the tree.
    parents: Vec<u32>,
    /// The levels below each node.
    heights: Vec<u8>,
    most_levels: u32,
    scale: Scale,
}

impl<'a> Editor<'a> {
    /// Entry 0 is a leaf, so it is nobody's parent.
    const NO_PARENT: u32 = 0;

    fn new(tree: &'a mut Tree) -> Self {
        fn link(tree: &Tree, id: u32, depth: u32, out: (&[AtomicU32], &[AtomicU8])) -> u8 {
            let Some([a, b]) = tree.children(id) else { return 0 };
            let below = |child: u32| {
                out.0[child as usize].store(id, Relaxed);
                link(tree, child, depth + 1, out)
            };
            let (a, b) = join_if(depth < tree.fork_depth(), || below(a), || below(b));
            out.1[id as usize].store(a.max(b) + 1, Relaxed);
            a.max(b) + 1
        }
        let parents: Vec<AtomicU32> = defaults(tree.entries.len());
        let heights: Vec<AtomicU8> = defaults(tree.entries.len());
        link(tree, tree.root, 0, (&parents, &heights));
        Self {
            parents: parents.into_iter().map(AtomicU32::into_inner).collect(),
            heights: heights.into_iter().map(AtomicU8::into_inner).collect(),
            most_levels: most_levels(tree.first_inner as usize),
            scale: Scale::within(tree.bounds(tree.root)),
            tree,
        }
    }

    /// The children of about the largest `share` of the inner nodes, breadth first.
    fn largest(&self, share: f32) -> Vec<u32> {
        let inner = self.tree.first_inner..self.parents.len() as u32;
        let share = share.max(FEWEST / inner.len() as f32);
        // Many equal areas must not turn a share into the whole.
        let most = (inner.len() as f32 * share * 4.0) as usize;
        let sample = inner.clone().step_by((inner.len() / 2048) | 1);
        let mut areas: Vec<f32> =
            sample.filter(|&id| self.parent(id).is_some()).map(|id| self.area(id)).collect();
        let rank = (areas.len() as f32 * share) as usize;
        let least = if rank < areas.len() {
            *areas.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1
        } else {
            0.0
        };

        let mut chosen = Vec::from_iter(self.tree.children(self.tree.root).into_iter().flatten());
        let mut next = 0;
        while next < chosen.len() && chosen.len() < most {
            let id = chosen[next];
            chosen.extend(
                self.tree.children(id).filter(|_| self.area(id) >= least).into_iter().flatten(),
            );
            next += 1;
        }
        chosen
    }

    #[inline]
    fn parent(&self, id: u32) -> Option<u32> {
        Some(self.parents[id as usize]).filter(|&parent| parent != Self::NO_PARENT)
    }

    #[inline]
    fn sibling(&self, id: u32, parent: u32) -> u32 {
        let [a, b] = self.tree.words(parent);
        a ^ b ^ id
    }

    #[inline]
    fn area(&self, id: u32) -> f32 {
        self.scale.area(self.tree.bounds(id))
    }

    /// The best new place for `node`. The search climbs through its ancestors, each in turn the pivot,
    /// and looks in the child of the pivot that it did not come from.
    fn best_move(&self, node: u32, stack: &mut Vec<(u32, f32)>) -> Option<Move> {
        let parent = self.parent(node)?;
        let (bounds, area) = (self.tree.bounds(node), self.area(node));
        // `saved` is the area by which the boxes below the pivot shrink if the node is taken out, and
        // `rest` is the pivot's box without it.
        let (mut saved, mut rest) = (self.area(parent), Bounds::EMPTY);
        // A move must gain more than rounding could explain.
        let mut best = Move { node, target: node, gain: saved * 1e-4 };
        let (mut from, mut pivot, mut visits) = (node, parent, 0);
        loop {
            let other = self.sibling(from, pivot);
            stack.clear();
            stack.push((other, saved));
            while let Some((target, saved)) = stack.pop()
                && visits < MOST_VISITS
            {
                visits += 1;
                let there = self.tree.bounds(target);
                let gain = saved - self.scale.area(there.union(bounds));
                if gain > best.gain {
                    best = Move { node, target, gain };
                }
                // A place below the target enlarges the target's box, and needs a new parent at least as
                // large as the node. So the search goes down only if it could still gain more than that.
                let saved = gain + self.scale.area(there);
                if saved - area > best.gain
                    && let Some(children) = self.tree.children(target)
                {
                    stack.extend(children.map(|child| (child, saved)));
                }
            }
            rest = rest.union(self.tree.bounds(other));
            if pivot != parent {
                // The node could also become the pivot's sibling. Their new parent has the pivot's old box,
                // so the only new area is that of the pivot without the node.
                let left = self.scale.area(rest);
                if saved - left > best.gain {
                    best = Move { node, target: pivot, gain: saved - left };
                }
                saved += self.area(pivot) - left;
            }
            let Some(above) = self.parent(pivot) else { break };
            (from, pivot) = (pivot, above);
        }
        (best.target != node).then_some(best)
    }

    fn attempt(&mut self, &Move { node, target, .. }: &Move) {
        let Some(parent) = self.parent(node) else { return };
        let mut path = std::iter::successors(Some(target), |&id| self.parent(id));
        if target == parent || path.any(|id| id == node) {
            return;
        }
        let sibling = self.sibling(node, parent);
        let growth = self.relocate(node, parent, target);
        if growth >= 0.0 || u32::from(self.heights[self.tree.root as usize]) > self.most_levels {
            self.relocate(node, parent, sibling);
        }
    }

    /// Moves `node` and its `parent` above `target`, and gives the growth of the tree's area.
    fn relocate(&mut self, node: u32, parent: u32, target: u32) -> f32 {
        let removed = self.replace(parent, self.sibling(node, parent)) - self.area(parent);
        self.join(parent, [target, node]);
        let added = self.replace(target, parent) + self.area(parent);
        self.parents[target as usize] = parent;
        removed + added
    }

    /// Hangs `new` where `old` hung, refits what is above, and gives the growth of its area.
    fn replace(&mut self, old: u32, new: u32) -> f32 {
        self.parents[new as usize] = self.parents[old as usize];
        let mut above = self.parent(old);
        if above.is_none() {
            self.tree.root = new;
        }
        let mut growth = 0.0;
        while let Some(id) = above {
            let before = (self.tree.bounds(id), self.heights[id as usize]);
            let first = id == self.parents[new as usize];
            self.join(
                id,
                self.tree.words(id).map(|child| if first && child == old { new } else { child }),
            );
            if before == (self.tree.bounds(id), self.heights[id as usize]) {
                break;
            }
            growth += self.area(id) - self.scale.area(before.0);
            above = self.parent(id);
        }
        growth
    }

    fn join(&mut self, id: u32, [a, b]: [u32; 2]) {
        self.tree.join(id, [a, b]);
        self.heights[id as usize] = self.heights[a as usize].max(self.heights[b as usize]) + 1;
    }
}
