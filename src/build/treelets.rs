//! Rearranges small groups of subtrees into the shape that is cheapest once collapsed.
//!
//! The other steps judge a binary tree, in which every level counts. Here all shapes of a treelet
//! are tried (after Karras and Aila, 2013) under the four-wide costs that the collapse uses. It
//! works from the root down, at the nodes that the collapse would keep, so the cost only falls.

use glam::{Vec4, Vec4Swizzles};
use rayon::prelude::*;

use super::bounds::{Bounds, Scale};
use super::collapse::{Content, RECORD_COST};
use super::progress::{Cancelled, Progress};
use super::top_down::most_levels;
use super::tree::Tree;

/// The fewest and the most subtrees in a treelet. The time triples with each.
const SIZES: (u32, u32) = (7, 12);

/// Reshapes the treelet at every node, a level at a time.
pub(super) fn improve(
    tree: &mut Tree,
    content: Content,
    progress: &Progress,
    span: [f32; 2],
) -> Result<(), Cancelled> {
    let mut shaper = Shaper {
        prices: vec![Price::default(); tree.entries.len()],
        scale: Scale::within(tree.bounds(tree.root)),
        most_levels: most_levels(tree.first_inner as usize),
        most_records: content.most_in_leaf() as u8,
        tree,
    };
    let leaves = shaper.price_all(shaper.tree.root);
    let phase = progress.phase(span, leaves / 4);
    let mut level = vec![(shaper.tree.root, 0)];
    while !level.is_empty() {
        // The few nodes at the top, which every ray visits, get as much time as the many below.
        let size = ((leaves / level.len()).ilog(3) + 2).clamp(SIZES.0, SIZES.1) as usize;
        let search = |subsets: &mut _, &(id, depth): &(u32, u32)| {
            phase.advance(1).map(|()| shaper.best_shape(id, depth, size, subsets))
        };
        let shapes: Result<Vec<_>, _> = level.par_iter().map_init(Vec::new, search).collect();
        for (id, children) in shapes?.into_iter().flatten() {
            shaper.tree.join(id, children);
            shaper.reprice(id);
        }
        for (id, depth) in std::mem::take(&mut level) {
            shaper.find_nodes(id, 4, depth, &mut level);
        }
    }
    Ok(())
}

/// What a subtree costs if it may take one, two or three slots of its parent. The last lane repeats the
/// cost of two, so that `side_by_side` can price every way of sharing slots in one vector operation.
type Costs = Vec4;

/// What two sibling subtrees cost together, if they share their slots as 1 + 1, 1 + 2, 1 + 3 and 2 + 2.
#[inline]
fn side_by_side(a: Costs, b: Costs) -> Vec4 {
    (a.xxxy() + b).min(a + b.xxxy())
}

/// How many of `slots` the first of two subtrees should get, and what both then cost.
fn best_share(a: Costs, b: Costs, slots: usize) -> (usize, f32) {
    let shares = (1..slots).map(|share| (share, a[share - 1] + b[slots - share - 1]));
    shares.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are two slots or more")
}

#[derive(Clone, Copy, Default)]
struct Price {
    costs: Costs,
    /// The triangle records below, counted up to 255.
    records: u8,
    height: u8,
}

/// Some of a treelet's subtrees, in their best shapes.
#[derive(Clone, Copy)]
struct Subset {
    costs: Costs,
    bounds: Bounds,
    records: u8,
}

struct Shaper<'a> {
    tree: &'a mut Tree,
    prices: Vec<Price>,
    scale: Scale,
    most_levels: u32,
    most_records: u8,
}

impl Shaper<'_> {
    /// The costs of a subtree whose children cost `divided` side by side.
    #[inline]
    fn costs(&self, bounds: Bounds, records: u8, divided: Vec4) -> Costs {
        let area = self.scale.area(bounds);
        let mut whole = area + divided.z.min(divided.w);
        if records <= self.most_records {
            whole = whole.min(area * f32::from(records) * RECORD_COST as f32);
        }
        Vec4::new(whole, divided.x, divided.y, divided.x).min(Vec4::splat(whole))
    }

    /// Prices a whole subtree, and counts its leaves.
    fn price_all(&mut self, id: u32) -> usize {
        let leaves =
            self.tree.children(id).map_or(1, |[a, b]| self.price_all(a) + self.price_all(b));
        self.reprice(id);
        leaves
    }

    fn reprice(&mut self, id: u32) {
        let (divided, records, height) =
            self.tree.children(id).map_or((Vec4::INFINITY, 1, 0), |[a, b]| {
                let (a, b) = (self.prices[a as usize], self.prices[b as usize]);
                (
                    side_by_side(a.costs, b.costs),
                    a.records.saturating_add(b.records),
                    a.height.max(b.height) + 1,
                )
            });
        let costs = self.costs(self.tree.bounds(id), records, divided);
        self.prices[id as usize] = Price { costs, records, height };
    }

    /// Lists the subtrees that would fill the `slots` of `id` and are large enough to reshape.
    fn find_nodes(&self, id: u32, slots: usize, depth: u32, nodes: &mut Vec<(u32, u32)>) {
        let Some([a, b]) = self.tree.children(id) else { return };
        let price = |id: u32| self.prices[id as usize];
        let share = (slots > 1).then(|| best_share(price(a).costs, price(b).costs, slots));
        match share.filter(|&(_, cost)| slots == 4 || cost < price(id).costs.x) {
            Some((share, _)) => {
                self.find_nodes(a, share, depth + 1, nodes);
                self.find_nodes(b, slots - share, depth + 1, nodes);
            }
            None => nodes.extend((price(id).records > 3).then_some((id, depth))),
        }
    }

    /// The inner nodes to rewrite, children first, if the treelet at `root` has a better shape.
    fn best_shape(
        &self,
        root: u32,
        depth: u32,
        size: usize,
        subsets: &mut Vec<Subset>,
    ) -> Vec<(u32, [u32; 2])> {
        let area = |id: u32| self.scale.area(self.tree.bounds(id));
        let (mut members, mut inner) = (vec![root], Vec::new());
        while members.len() < size {
            let openable =
                members.iter().enumerate().filter(|(_, id)| **id >= self.tree.first_inner);
            let Some((at, &id)) = openable.max_by(|a, b| area(*a.1).total_cmp(&area(*b.1))) else {
                break;
            };
            members.swap_remove(at);
            members.extend(self.tree.words(id));
            inner.push(id);
        }

        subsets.clear();
        subsets.push(Subset { costs: Vec4::ZERO, bounds: Bounds::EMPTY, records: 0 });
        for &id in &members {
            let (Price { costs, records, .. }, bounds) =
                (self.prices[id as usize], self.tree.bounds(id));
            let bit = subsets.len();
            subsets.push(Subset { costs, bounds, records });
            for rest in 1..bit {
                let pair =
                    |(a, b): (usize, usize)| side_by_side(subsets[a].costs, subsets[b].costs);
                let divided = halves(bit | rest).map(pair).fold(Vec4::INFINITY, Vec4::min);
                let (bounds, records) = (
                    bounds.union(subsets[rest].bounds),
                    records.saturating_add(subsets[rest].records),
                );
                subsets.push(Subset {
                    costs: self.costs(bounds, records, divided),
                    bounds,
                    records,
                });
            }
        }

        let all = subsets.len() - 1;
        let mut shape = Shape { members: &members, subsets, free: &inner, joins: Vec::new() };
        let cheaper = subsets[all].costs.x < self.prices[root as usize].costs.x * (1.0 - 1e-6);
        if cheaper && depth + shape.arrange(all, 4, &self.prices).1 <= self.most_levels {
            shape.joins
        } else {
            Vec::new()
        }
    }
}

/// Each way to cut a set of bits in two.
#[inline]
fn halves(set: usize) -> impl Iterator<Item = (usize, usize)> {
    let rest = set & (set - 1);
    let parts = std::iter::successors(Some(rest), move |part| Some(part.wrapping_sub(1) & rest));
    parts.take_while(|&part| part != 0).map(move |part| (part, set ^ part))
}

/// Reads the best shape out of a treelet's subsets.
struct Shape<'a> {
    members: &'a [u32],
    subsets: &'a [Subset],
    /// The treelet's inner nodes that are not yet used, its root first.
    free: &'a [u32],
    joins: Vec<(u32, [u32; 2])>,
}

impl Shape<'_> {
    /// Arranges a set for so many slots, and gives its root and height.
    fn arrange(&mut self, set: usize, slots: usize, prices: &[Price]) -> (u32, u32) {
        if set.is_power_of_two() {
            let id = self.members[set.ilog2() as usize];
            return (id, prices[id as usize].height.into());
        }
        let costs = |set: usize| self.subsets[set].costs;
        // A set that gains nothing from its slots becomes a node, with four of its own.
        let slots = if slots < 4 && costs(set)[slots - 1] < costs(set).x { slots } else { 4 };
        let ways = halves(set).map(|(a, b)| (a, b, best_share(costs(a), costs(b), slots)));
        let (a, b, (share, _)) =
            ways.min_by(|a, b| a.2.1.total_cmp(&b.2.1)).expect("it has two members");
        let &id = self.free.split_off_first().expect("a treelet has a node for each join");
        let (a, b) = (self.arrange(a, share, prices), self.arrange(b, slots - share, prices));
        self.joins.push((id, [a.0, b.0]));
        (id, a.1.max(b.1) + 1)
    }
}
