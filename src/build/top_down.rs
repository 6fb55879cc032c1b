//! Builds a binary tree by dividing ranges of leaves in place.
//!
//! A range owns the inner nodes at the same positions as its leaves, so threads share nothing and
//! the result does not depend on their number.

use super::binning::{ObjectSplit, Summary, partition};
use super::input::concatenate;
use super::progress::{Cancelled, Progress, Stage};
use super::sweep;
use super::tree::{Entry, Tree, join_if};

/// Ranges with more leaves than this fork, and those below it count toward the progress.
const TASK: usize = 512;

/// The most levels in a tree over `leaves`. Bounding them bounds the time and the recursion.
pub(super) fn most_levels(leaves: usize) -> u32 {
    let balanced = least_levels(leaves);
    balanced + (balanced + 4).min(20)
}

fn least_levels(leaves: usize) -> u32 {
    leaves.next_power_of_two().ilog2()
}

/// The tree over runs of leaves.
pub(super) fn build(
    runs: Vec<Vec<Entry>>,
    progress: &Progress,
    span: [f32; 2],
) -> Result<Tree, Cancelled> {
    let count = runs.iter().map(Vec::len).sum();
    if count == 0 {
        return Ok(Tree::EMPTY);
    }
    let mut entries = concatenate(runs, 2 * count);
    let (leaves, inner) = entries.split_at_mut(count);
    let summary = Summary::of(leaves);
    let range = Range { leaves, inner, start: 0, summary, levels: most_levels(count) };
    let divider = Divider { first_inner: count as u32, stage: progress.stage(span, count) };
    let root = divider.subtree(range, false)?;
    Ok(Tree { entries, first_inner: count as u32, root })
}

struct Range<'a> {
    leaves: &'a mut [Entry],
    inner: &'a mut [Entry],
    /// The id of the first leaf.
    start: u32,
    summary: Summary,
    /// How many levels its subtree may have.
    levels: u32,
}

struct Divider<'a> {
    first_inner: u32,
    stage: Stage<'a>,
}

impl Divider<'_> {
    fn subtree(&self, range: Range, counted: bool) -> Result<u32, Cancelled> {
        let Range { leaves, inner, start, summary, levels } = range;
        let count = leaves.len();
        let small = count <= TASK;
        if !counted {
            self.stage.advance(if small { count } else { 0 })?;
        }
        if count <= sweep::MOST {
            let first = [start, self.first_inner + start];
            return Ok(sweep::build(leaves, inner, first, summary.bounds, levels));
        }
        let split = (levels > least_levels(count)).then(|| ObjectSplit::find(leaves, &summary));
        let (middle, summaries) = match split.flatten() {
            Some(split) => partition(leaves, |leaf| split.goes_first(leaf)),
            None => halve(leaves, &summary),
        };

        let (leaves, later_leaves) = leaves.split_at_mut(middle);
        let (inner, later_inner) = inner.split_at_mut(middle);
        let (own, inner) = inner.split_last_mut().expect("neither part is empty");
        let part = |leaves, inner, start, summary| {
            self.subtree(Range { leaves, inner, start, summary, levels: levels - 1 }, small)
        };
        let (left, right) = join_if(
            !small,
            || part(leaves, inner, start, summaries[0]),
            || part(later_leaves, later_inner, start + middle as u32, summaries[1]),
        );
        *own = Entry::new(summary.bounds, [left?, right?]);
        Ok(self.first_inner + start + middle as u32 - 1)
    }
}

/// Divides at the median, where the heuristic cannot or has used up its levels.
fn halve(leaves: &mut [Entry], summary: &Summary) -> (usize, [Summary; 2]) {
    let (middle, key) = (leaves.len() / 2, summary.widest_key());
    leaves.select_nth_unstable_by(middle, |a, b| a.keys()[key].total_cmp(&b.keys()[key]));
    (middle, [Summary::of(&leaves[..middle]), Summary::of(&leaves[middle..])])
}
