//! Chooses the four-wide nodes and the leaves that make a binary tree cheapest to trace.
//!
//! Dynamic programming from the leaves up finds, for each subtree, the least cost of fitting it in
//! one, two or three slots of a node (after Ylitie, Karras and Laine, 2017).

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::bounds::Bounds;
use super::record::Record;
use super::tree::{Tree, join_if};
use crate::format::{Link, TriangleRecord};

/// What testing a record costs on a GPU, in steps through a node.
const RECORD_COST: f64 = 1.0;

/// What the leaves of a binary tree refer to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    /// Triangle records, of which several can share a leaf.
    Records,
    /// Boxes or instances: one in each leaf, and one row each.
    Items,
}

/// The distinct contents of a subtree that is small enough to become one leaf.
#[derive(Clone, Copy, Default)]
pub(super) struct Leaf {
    words: [[u32; 2]; Link::MAX_RECORDS as usize],
    count: usize,
}

impl Leaf {
    fn one(words: [u32; 2]) -> Self {
        Self { words: [words; _], count: 1 }
    }

    /// Parts of one split record that meet again in a leaf are stored once.
    #[inline]
    fn merge(mut self, other: &Self) -> Option<Self> {
        for words in other.words() {
            if !self.words().contains(words) {
                *self.words.get_mut(self.count)? = *words;
                self.count += 1;
            }
        }
        Some(self)
    }

    #[inline]
    pub fn words(&self) -> &[[u32; 2]] {
        &self.words[..self.count]
    }

    #[inline]
    pub fn has_pairs(&self) -> bool {
        self.words().iter().any(|&words| Record(words).is_pair())
    }

    #[inline]
    fn rows(&self, content: Content) -> u32 {
        match content {
            Content::Records => self.count as u32 * TriangleRecord::rows(self.has_pairs()),
            Content::Items => 1,
        }
    }
}

/// The storage that a subtree takes.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub nodes: u32,
    pub leaf_rows: u32,
}

/// One way to store a subtree.
#[derive(Clone, Copy)]
struct Layout {
    cost: f64,
    size: Size,
}

impl Layout {
    #[inline]
    fn beside(self, other: Self) -> Self {
        let nodes = self.size.nodes + other.size.nodes;
        let leaf_rows = self.size.leaf_rows + other.size.leaf_rows;
        Self { cost: self.cost + other.cost, size: Size { nodes, leaf_rows } }
    }
}

/// What a subtree tells its parent.
struct Offer {
    /// The cheapest layouts in at most one, two and three slots.
    layouts: [Layout; 3],
    leaf: Option<Leaf>,
    /// The areas of all its leaves.
    cover: f64,
}

/// What was decided for an inner node. Threads write disjoint plans, at scattered places.
#[derive(Default)]
struct Plan {
    /// For two, three and four slots, two bits each: how many of them go to the first child, or
    /// none if the subtree is better off in one slot.
    shares: AtomicU32,
    /// Its [`Size`] in one slot. With no nodes, it is a leaf.
    nodes: AtomicU32,
    leaf_rows: AtomicU32,
    /// The bits of its [`Child::priority`].
    priority: AtomicU32,
}

/// One slot of a four-wide node.
#[derive(Clone, Copy)]
pub(super) struct Child {
    /// The subtree of the binary tree.
    pub id: u32,
    pub bounds: Bounds,
    pub size: Size,
    /// The chance that it blocks a ray that enters it, over the cost of finding out.
    priority: f32,
}

/// The used slots of a node.
pub(super) struct Children {
    slots: [Child; 4],
    count: usize,
}

impl std::ops::Deref for Children {
    type Target = [Child];

    fn deref(&self) -> &[Child] {
        &self.slots[..self.count]
    }
}

/// A binary tree seen as a four-wide one.
pub(super) struct Collapsed<'a> {
    tree: &'a Tree,
    content: Content,
    node_cost: f64,
    fork_depth: u32,
    plans: Vec<Plan>,
}

impl<'a> Collapsed<'a> {
    /// A `node_cost` above 1 trades speed for fewer nodes.
    pub fn new(tree: &'a Tree, content: Content, node_cost: f64) -> Self {
        use rayon::prelude::*;
        let inner = tree.entries.len() - tree.first_inner as usize;
        let plans = (0..inner).into_par_iter().with_min_len(1 << 14).map(|_| Plan::default());
        let (plans, fork_depth) = (plans.collect(), tree.fork_depth());
        let collapsed = Self { tree, content, node_cost, fork_depth, plans };
        if !tree.entries.is_empty() {
            collapsed.offer(tree.root, 0);
        }
        collapsed
    }

    /// The size of the whole, whose root is always a node.
    pub fn size(&self) -> Size {
        self.children(None).iter().fold(Size { nodes: 1, leaf_rows: 0 }, |sum, child| Size {
            nodes: sum.nodes + child.size.nodes,
            leaf_rows: sum.leaf_rows + child.size.leaf_rows,
        })
    }

    /// The children of the node made from subtree `id`, or of the root. Rays that stop at any hit
    /// take them in this order.
    pub fn children(&self, id: Option<u32>) -> Children {
        let unused = Child { id: 0, bounds: Bounds::EMPTY, size: Size::default(), priority: 0.0 };
        let mut children = Children { slots: [unused; 4], count: 0 };
        if !self.tree.entries.is_empty() {
            self.fill(id.unwrap_or(self.tree.root), 4, &mut children);
        }
        children.slots[..children.count].sort_by(|a, b| b.priority.total_cmp(&a.priority));
        children
    }

    /// The contents of a child that has no nodes.
    pub fn leaf(&self, id: u32) -> Leaf {
        match self.tree.children(id) {
            None => Leaf::one(self.tree.words(id)),
            Some([a, b]) => self.leaf(a).merge(&self.leaf(b)).expect("it was planned as a leaf"),
        }
    }

    fn plan(&self, id: u32) -> &Plan {
        &self.plans[(id - self.tree.first_inner) as usize]
    }

    fn fill(&self, id: u32, slots: u32, children: &mut Children) {
        let (size, priority) = if let Some([first, second]) = self.tree.children(id) {
            let plan = self.plan(id);
            let share = plan.shares.load(Relaxed) >> (2 * slots) & 3;
            if share != 0 {
                self.fill(first, share, children);
                return self.fill(second, slots - share, children);
            }
            let size =
                Size { nodes: plan.nodes.load(Relaxed), leaf_rows: plan.leaf_rows.load(Relaxed) };
            (size, f32::from_bits(plan.priority.load(Relaxed)))
        } else {
            let leaf_rows = Leaf::one(self.tree.words(id)).rows(self.content);
            (Size { nodes: 0, leaf_rows }, (1.0 / RECORD_COST) as f32)
        };
        children.slots[children.count] = Child { id, bounds: self.tree.bounds(id), size, priority };
        children.count += 1;
    }

    #[inline]
    fn as_leaf(&self, leaf: &Leaf, area: f64) -> Layout {
        let size = Size { nodes: 0, leaf_rows: leaf.rows(self.content) };
        Layout { cost: area * RECORD_COST * leaf.count as f64, size }
    }

    fn offer(&self, id: u32, depth: u32) -> Offer {
        let area = self.tree.bounds(id).area();
        let Some([first, second]) = self.tree.children(id) else {
            let leaf = Leaf::one(self.tree.words(id));
            let layouts = [self.as_leaf(&leaf, area); 3];
            return Offer {
                layouts,
                leaf: (self.content == Content::Records).then_some(leaf),
                cover: area,
            };
        };
        let (a, b) = join_if(
            depth < self.fork_depth,
            || self.offer(first, depth + 1),
            || self.offer(second, depth + 1),
        );
        let divided = |slots: usize| {
            let with =
                |share: usize| (a.layouts[share - 1].beside(b.layouts[slots - share - 1]), share);
            // The even share is tried first, so that equal costs give a shallow tree.
            (1..slots).map(with).fold(with(slots / 2), |best, next| {
                if next.0.cost < best.0.cost { next } else { best }
            })
        };
        let (four, share) = divided(4);
        let mut shares = share << 8;
        let mut whole = four
            .beside(Layout { cost: area * self.node_cost, size: Size { nodes: 1, leaf_rows: 0 } });
        let leaf = a.leaf.as_ref().zip(b.leaf.as_ref()).and_then(|(a, b)| a.merge(b));
        if let Some(layout) = leaf.as_ref().map(|leaf| self.as_leaf(leaf, area))
            && layout.cost <= whole.cost
        {
            whole = layout;
        }
        let mut layouts = [whole; 3];
        for slots in [2, 3] {
            let (layout, share) = divided(slots);
            if layout.cost < whole.cost {
                layouts[slots - 1] = layout;
                shares |= share << (2 * slots);
            }
        }

        let cover = a.cover + b.cover;
        let plan = self.plan(id);
        plan.shares.store(shares as u32, Relaxed);
        plan.nodes.store(whole.size.nodes, Relaxed);
        plan.leaf_rows.store(whole.size.leaf_rows, Relaxed);
        plan.priority.store(
            ((cover.min(area) / whole.cost.max(f64::MIN_POSITIVE)) as f32).to_bits(),
            Relaxed,
        );
        Offer { layouts, leaf, cover }
    }
}
