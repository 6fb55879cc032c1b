//! Divides a range by a plane that cuts through records, so that each side gets a smaller box of
//! them (Stich, Friedrich and Dietrich, 2009).
//!
//! Choosing the plane is quick and approximate. Only the cut itself is conservative.

use glam::Vec3A;
use rayon::prelude::*;

use super::BuildOptions;
use super::binning::{ObjectSplit, Summary};
use super::bounds::{Bounds, Scale};
use super::clip::Outline;
use super::input::Mesh;
use super::record::RecordIds;
use super::tree::Entry;
use crate::GeometryFlags;

const BINS: usize = 16;

/// The weight of the area that cutting takes off the leaves' own boxes. That gain shows only
/// further down, so without it a tangle of long diagonals would never seem worth cutting.
const CREDIT: f32 = 4.0;

/// An overlap with less than this share of the whole mesh's area is not worth removing.
const LEAST_OVERLAP: f64 = 5e-5;

/// A plane must cost less than this share of its rival, since more references need more nodes.
const MOST_COST: f32 = 0.98;

/// A record that fills more of its box than this stays whole. Its parts would have the same area
/// together, and a wall does better high in the tree than cut up among the detail.
const MOST_FILL: f64 = 0.9;

/// The leaves that one thread takes at a time.
const BLOCK: usize = 512;

/// Splits the records of one mesh.
pub(super) struct Splitter<'a> {
    mesh: &'a Mesh<'a>,
    /// How many references it may add.
    pub spare: usize,
    /// An overlap with less area is not worth removing.
    least_overlap: f64,
}

impl<'a> Splitter<'a> {
    pub fn new(mesh: &'a Mesh, leaves: &[Entry], options: &BuildOptions) -> Self {
        let (bounds, records) = (Summary::of(leaves).bounds, leaves.len());
        let spare = options.spare_references(records);
        // In a small mesh, an overlap must also be as large as four records' share of the whole area.
        let least_share = LEAST_OVERLAP.max(4.0 / records as f64).min(0.01);
        Self { mesh, spare, least_overlap: bounds.area() * least_share }
    }

    /// Whether the overlap inside these bounds could be worth removing.
    pub fn may_pay(&self, bounds: Bounds) -> bool {
        !bounds.is_empty() && bounds.area() > self.least_overlap
    }

    /// If a plane beats the `rival`, arranges the first `count` of `room` as the parts on either
    /// side of it, and gives their lengths.
    pub fn divide(
        &self,
        room: &mut [Entry],
        count: usize,
        bounds: Bounds,
        rival: Option<&ObjectSplit>,
    ) -> Option<[usize; 2]> {
        if rival.is_some_and(|rival| !self.may_pay(rival.bounds[0].intersection(rival.bounds[1]))) {
            return None;
        }
        let (leaves, scale) = (&room[..count], Scale::within(bounds));
        let grid = Grid::new(bounds, (8 + count / 8).min(BINS));
        // Merged in order, since sums of floats depend on it.
        let bins: Vec<_> =
            leaves.par_chunks(BLOCK).map(|block| self.bin(block, &grid, scale)).collect();
        let bins = bins.into_iter().reduce(Bins::merge)?;
        let to_beat =
            rival.map_or(scale.area(bounds) * count as f32, |rival| rival.cost) * MOST_COST;
        let plane = bins.cheapest(&grid, scale, room.len()).filter(|plane| plane.cost < to_beat)?;

        let cut =
            |block: &[Entry]| block.iter().map(|leaf| self.cut(leaf, &plane, scale)).collect();
        let blocks: Vec<Vec<[Option<Entry>; 2]>> = leaves.par_chunks(BLOCK).map(cut).collect();
        let part = |side: usize| blocks.iter().flatten().filter_map(move |parts| parts[side]);
        let counts = [0, 1].map(|side| part(side).count());
        let cost = |side: usize| {
            scale.area(part(side).map(|leaf| leaf.bounds()).fold(Bounds::EMPTY, Bounds::union))
                * counts[side] as f32
        };
        let area = |leaf: Entry| f64::from(scale.area(leaf.bounds()));
        let saved = leaves.iter().copied().map(area).sum::<f64>()
            - part(0).chain(part(1)).map(area).sum::<f64>();
        let cost = cost(0) + cost(1) - CREDIT * saved as f32;
        if counts.contains(&0) || counts[0] + counts[1] > room.len() || cost >= to_beat {
            return None;
        }
        room.iter_mut().zip(part(0).chain(part(1))).for_each(|(place, leaf)| *place = leaf);
        Some(counts)
    }

    /// The record's outline, unless it is to stay in one leaf.
    fn outline(&self, leaf: &Entry) -> Option<Outline> {
        let record = RecordIds(leaf.words());
        let flags = self.mesh.geometries[self.mesh.locate(record.id()).0].flags;
        let whole = flags.contains(GeometryFlags::NO_DUPLICATE_ANYHIT_INVOCATION);
        (!whole)
            .then(|| Outline::new(record, self.mesh))
            .filter(|outline| outline.fill() < MOST_FILL)
    }

    fn bin(&self, leaves: &[Entry], grid: &Grid, scale: Scale) -> Bins {
        let mut bins = Bins([[Bin::EMPTY; BINS]; 3]);
        for leaf in leaves {
            let bounds = leaf.bounds();
            let (mut first, mut last) = grid.span(bounds);
            let outline = if first == last { None } else { self.outline(leaf) };
            if outline.is_none() {
                (first, last) = grid.span(Bounds::point((bounds.min + bounds.max) * 0.5));
            }
            for (axis, bins) in bins.0.iter_mut().enumerate() {
                let (first, last) = (first[axis], last[axis]);
                bins[first].entering += 1;
                bins[last].leaving += 1;
                let mut rest = bounds;
                if let Some(outline) = &outline {
                    for (bin, part) in bins.iter_mut().enumerate().take(last).skip(first) {
                        let [before, after] = sides(outline, axis, grid.plane(axis, bin + 1));
                        part.add(before.intersection(rest));
                        rest = after.intersection(bounds);
                        let parts = [before.intersection(bounds), rest];
                        if !parts[0].is_empty() && !parts[1].is_empty() {
                            part.saved +=
                                scale.area(bounds) - scale.area(parts[0]) - scale.area(parts[1]);
                        }
                    }
                }
                bins[last].add(rest);
            }
        }
        bins
    }

    /// What each side of the plane gets of a leaf.
    fn cut(&self, leaf: &Entry, plane: &Plane, scale: Scale) -> [Option<Entry>; 2] {
        let (bounds, axis) = (leaf.bounds(), plane.axis);
        let whole = |first: bool| [first.then_some(*leaf), (!first).then_some(*leaf)];
        let crosses = bounds.min[axis] < plane.position && plane.position < bounds.max[axis];
        let Some(outline) = crosses.then(|| self.outline(leaf)).flatten() else {
            return whole(bounds.min[axis] + bounds.max[axis] < 2.0 * plane.position);
        };
        // Keeping it whole enlarges one side, but spares the other a reference.
        let [first, second] = [0, 1].map(|side| {
            let growth =
                scale.area(plane.bounds[side].union(bounds)) - scale.area(plane.bounds[side]);
            growth * plane.counts[side] as f32 - scale.area(plane.bounds[1 - side])
        });
        if first.min(second) < 0.0 {
            return whole(first < second);
        }
        let mut regions = [bounds; 2];
        (regions[0].max[axis], regions[1].min[axis]) = (plane.position, plane.position);
        // The leaf's own box has the margin around every point that it answers for.
        regions.map(|region| {
            outline.part_in(region).map(|part| Entry::new(part.intersection(bounds), leaf.words()))
        })
    }
}

/// Roughly the bounds of a record on each side of a plane.
#[inline]
fn sides(&Outline(corners): &Outline, axis: usize, position: f32) -> [Bounds; 2] {
    let heights = corners.map(|corner| corner[axis] - position);
    let mut section = Bounds::EMPTY;
    for (i, j) in [(0, 1), (0, 2), (1, 2), (0, 3), (1, 3)] {
        if (heights[i] < 0.0) != (heights[j] < 0.0) {
            let share = heights[i] / (heights[i] - heights[j]);
            section = section.union(Bounds::point(corners[i] + (corners[j] - corners[i]) * share));
        }
    }
    let mut sides = [section; 2];
    for (corner, height) in corners.into_iter().zip(heights) {
        let side = &mut sides[usize::from(height >= 0.0)];
        *side = side.union(Bounds::point(corner));
    }
    sides
}

/// Equal slabs along each axis of a range.
struct Grid {
    origin: Vec3A,
    width: Vec3A,
    bins: usize,
}

impl Grid {
    fn new(bounds: Bounds, bins: usize) -> Self {
        Self { origin: bounds.min, width: bounds.extent() / bins as f32, bins }
    }

    /// The first and last bin that a box touches, on each axis.
    #[inline]
    fn span(&self, bounds: Bounds) -> ([usize; 3], [usize; 3]) {
        let bins = |point: Vec3A| {
            ((point - self.origin) / self.width)
                .to_array()
                .map(|at| (at as u32 as usize).min(self.bins - 1))
        };
        (bins(bounds.min), bins(bounds.max))
    }

    /// Where a bin starts.
    #[inline]
    fn plane(&self, axis: usize, bin: usize) -> f32 {
        self.origin[axis] + self.width[axis] * bin as f32
    }
}

#[derive(Clone, Copy)]
struct Bin {
    bounds: Bounds,
    /// How many leaves start in it, and how many end in it.
    entering: usize,
    leaving: usize,
    /// The area that the leaves' own boxes lose by a cut at its far side.
    saved: f32,
}

impl Bin {
    const EMPTY: Self = Self { bounds: Bounds::EMPTY, entering: 0, leaving: 0, saved: 0.0 };

    #[inline]
    fn add(&mut self, part: Bounds) {
        if !part.is_empty() {
            self.bounds = self.bounds.union(part);
        }
    }

    fn merge(self, other: Self) -> Self {
        let (entering, leaving) = (self.entering + other.entering, self.leaving + other.leaving);
        Self {
            bounds: self.bounds.union(other.bounds),
            entering,
            leaving,
            saved: self.saved + other.saved,
        }
    }
}

struct Bins([[Bin; BINS]; 3]);

/// A plane, and what is expected on each side of it.
struct Plane {
    axis: usize,
    position: f32,
    bounds: [Bounds; 2],
    counts: [usize; 2],
    cost: f32,
}

impl Bins {
    fn merge(mut self, other: Self) -> Self {
        for (own, other) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *own = own.merge(*other);
        }
        self
    }

    /// The best plane that makes at most `most` references.
    fn cheapest(&self, grid: &Grid, scale: Scale, most: usize) -> Option<Plane> {
        let mut best: Option<Plane> = None;
        for (axis, bins) in self.0.iter().enumerate() {
            let mut after = *bins;
            for bin in (1..grid.bins).rev() {
                after[bin - 1] = after[bin - 1].merge(after[bin]);
            }
            let mut before = Bin::EMPTY;
            for bin in 1..grid.bins {
                before = before.merge(bins[bin - 1]);
                let (bounds, counts) =
                    ([before.bounds, after[bin].bounds], [before.entering, after[bin].leaving]);
                let cost = scale.area(bounds[0]) * counts[0] as f32
                    + scale.area(bounds[1]) * counts[1] as f32
                    - CREDIT * bins[bin - 1].saved;
                if !counts.contains(&0)
                    && counts[0] + counts[1] <= most
                    && cost < best.as_ref().map_or(f32::INFINITY, |best| best.cost)
                {
                    best =
                        Some(Plane { axis, position: grid.plane(axis, bin), bounds, counts, cost });
                }
            }
        }
        best
    }
}
