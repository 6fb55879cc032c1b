//! Cuts a mesh into compact patches, whatever the order of its triangles.

use bytemuck::{Pod, Zeroable};
use glam::{Vec3, Vec3A};

use super::blocks::{fold_blocks, partition};
use super::bounds::{Bounds, without_word};
use super::top_down::{least_levels, most_levels};

/// The most triangles in a patch: few enough to stay in a cache and to number their sides in 16
/// bits.
pub(super) const PATCH: usize = 4096;

/// A triangle and where it is.
#[repr(C, align(16))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Site {
    point: Vec3,
    pub id: u32,
}

impl Site {
    /// The halves of a quad mostly have the same box, so its centre keeps them in one patch.
    #[inline]
    pub fn new(id: u32, bounds: Bounds) -> Self {
        Self { point: (bounds.min + bounds.max).into(), id }
    }

    #[inline]
    fn point(&self) -> Vec3A {
        without_word(bytemuck::cast(*self))
    }
}

/// Reorders the sites, and gives the patches.
pub(super) fn patches(sites: &mut [Site]) -> Vec<&[Site]> {
    let (bounds, levels) = (bounds_of(sites), most_levels(sites.len() / PATCH));
    halve(sites, bounds, levels)
}

fn bounds_of(sites: &[Site]) -> Bounds {
    let block = |sites: &[Site]| {
        sites.iter().fold(Bounds::EMPTY, |all, site| all.union(Bounds::point(site.point())))
    };
    fold_blocks(sites, block, Bounds::union)
}

fn halve(sites: &mut [Site], bounds: Bounds, levels: u32) -> Vec<&[Site]> {
    if sites.len() <= PATCH {
        return vec![sites];
    }
    let axis = bounds.extent().max_position();
    let centre = (bounds.min[axis] + bounds.max[axis]) * 0.5;
    let (mut middle, mut parts) =
        partition(sites, |site| site.point[axis] < centre, bounds_of, Bounds::union);
    if middle == 0 || levels <= least_levels(sites.len() / PATCH) {
        middle = sites.len() / 2;
        sites.select_nth_unstable_by(middle, |a, b| a.point[axis].total_cmp(&b.point[axis]));
        parts = [bounds_of(&sites[..middle]), bounds_of(&sites[middle..])];
    }
    let ((first, second), levels) = (sites.split_at_mut(middle), levels.saturating_sub(1));
    let (first, second) =
        rayon::join(|| halve(first, parts[0], levels), || halve(second, parts[1], levels));
    [first, second].concat()
}
