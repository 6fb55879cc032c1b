//! Joins triangles that share an edge into pairs, which a ray tests for the price of one.
//!
//! The triangles are sorted in space and cut into patches that fit a cache. In each patch a hash
//! table finds the shared edges by position, and the tightest pairs are taken first.

use glam::Vec3A;
use rayon::prelude::*;

use super::bounds::Bounds;
use super::input::{Mesh, concatenate};
use super::progress::Progress;
use super::record::Record;
use super::tree::Entry;
use super::{BuildError, morton};

/// The most triangles in a patch. Sides are numbered in 16 bits.
pub(super) const PATCH: usize = 2048;

/// A pair's box may have this much of the area of its triangles' boxes together. At best it has
/// half. It may have more than all, since a pair also saves a slot in a node.
const LOOSEST: f64 = 1.1;

/// A leaf for each record of the mesh, in runs.
pub(super) fn leaves(
    mesh: &Mesh,
    progress: &Progress,
    [start, end]: [f32; 2],
) -> Result<Vec<Vec<Entry>>, BuildError> {
    let middle = start + (end - start) * 0.3;
    // The halves of a quad mostly have the same box, so they stay in one patch.
    let centre = |bounds: Bounds| bounds.min + bounds.max;
    let stage = progress.stage([start, middle], mesh.primitive_count);
    let runs = mesh.map_active(&stage, |id, bounds| (id, centre(bounds).to_array()))?;
    let points =
        runs.par_iter().flat_map_iter(|run| run.iter().map(|&(_, p)| Bounds::point(p.into())));
    let bounds = points.reduce(|| Bounds::EMPTY, Bounds::union);
    let count = runs.iter().map(Vec::len).sum();
    let keyed = |run: Vec<(u32, [f32; 3])>| {
        run.iter().map(|&(id, point)| morton::key(id, point.into(), bounds)).collect()
    };
    let mut keys = concatenate(runs.into_par_iter().map(keyed).collect(), count);
    if count > PATCH {
        morton::sort(&mut keys, PATCH / 8, &|id| centre(Bounds::of_triangle(mesh.triangle(id).1)));
    }

    let stage = progress.stage([middle, end], count);
    let patches = keys.par_chunks(PATCH).map_init(Patch::default, |patch, keys| {
        stage.advance(keys.len())?;
        let mut leaves =
            Vec::with_capacity(patch.pair(mesh, keys.iter().map(|&key| morton::id(key))));
        leaves.extend(patch.records().map(|(record, bounds)| record.leaf(bounds)));
        Ok(leaves)
    });
    patches.collect()
}

/// A triangle's position in the patch times four, plus the corner opposite one of its edges.
type Side = u16;
const NO_SIDE: Side = Side::MAX;

struct Member {
    corners: [Vec3A; 3],
    bounds: Bounds,
    area: f64,
    id: u32,
    geometry: u32,
}

/// Pairs up to [`PATCH`] triangles at a time, reusing its memory.
#[derive(Default)]
pub(super) struct Patch {
    members: Vec<Member>,
    /// Open addressing: some bits of an edge's hash, and the last side seen with that edge.
    table: Vec<(u16, Side)>,
    /// Possible pairs: their looseness, then both sides.
    candidates: Vec<(u8, [Side; 2])>,
    sorted: Vec<[Side; 2]>,
    /// For each triangle, its own side and its partner's.
    partners: Vec<[Side; 2]>,
}

impl Patch {
    /// How finely the candidates are sorted.
    const GRADES: usize = 64;

    /// Pairs the given active triangles, and says how many records they make.
    pub fn pair(&mut self, mesh: &Mesh, ids: impl Iterator<Item = u32>) -> usize {
        self.members.clear();
        self.members.extend(ids.map(|id| {
            let (geometry, corners) = mesh.triangle(id);
            let bounds = Bounds::of_triangle(corners);
            Member { corners, bounds, area: bounds.area(), id, geometry: geometry as u32 }
        }));
        self.find_candidates();
        self.sort_candidates();
        self.partners.clear();
        self.partners.resize(self.members.len(), [NO_SIDE; 2]);
        let mut records = self.members.len();
        for &[a, b] in &self.sorted {
            let [i, j] = [a, b].map(member);
            if self.partners[i][0] & self.partners[j][0] == NO_SIDE {
                (self.partners[i], self.partners[j]) = ([a, b], [b, a]);
                records -= 1;
            }
        }
        records
    }

    /// The records, with their exact bounds.
    pub fn records(&self) -> impl Iterator<Item = (Record, Bounds)> {
        self.members.iter().zip(&self.partners).filter_map(|(own, &sides)| {
            if sides[0] == NO_SIDE {
                return Some((Record::single(own.id), own.bounds));
            }
            (sides[0] < sides[1]).then(|| {
                let halves = sides.map(|side| (self.members[member(side)].id, apex(side)));
                (Record::pair(halves), own.bounds.union(self.members[member(sides[1])].bounds))
            })
        })
    }

    fn find_candidates(&mut self) {
        let mask = (self.members.len() * 8).next_power_of_two() - 1;
        self.table.clear();
        self.table.resize(mask + 1, (0, NO_SIDE));
        self.candidates.clear();
        for (index, own) in self.members.iter().enumerate() {
            let hashes = own.corners.map(|corner| hash(corner, own.geometry));
            for corner in 0..3 {
                let edge = hashes[(corner + 1) % 3].wrapping_add(hashes[(corner + 2) % 3]);
                let (mut slot, tag) = ((edge >> 40) as usize & mask, (edge >> 24) as u16);
                while self.table[slot].1 != NO_SIDE && self.table[slot].0 != tag {
                    slot = (slot + 1) & mask;
                }
                let side = (index << 2 | corner) as Side;
                let (_, earlier) = std::mem::replace(&mut self.table[slot], (tag, side));
                if earlier != NO_SIDE
                    && let Some(grade) = self.grade([earlier, side])
                {
                    self.candidates.push((grade, [earlier, side]));
                }
            }
        }
    }

    /// How loose the pair over two sides would be, if they make one.
    #[inline]
    fn grade(&self, sides: [Side; 2]) -> Option<u8> {
        let [first, second] = sides.map(|side| &self.members[member(side)]);
        let turned = |of: &Member, side| [1, 2, 0].map(|i| of.corners[(apex(side) + i) % 3]);
        let ([a, b, c], [p, q, d]) = (turned(first, sides[0]), turned(second, sides[1]));
        // Bits, not values: each triangle must get its own signs of zero back.
        let same =
            |u: Vec3A, v: Vec3A| u.to_array().map(f32::to_bits) == v.to_array().map(f32::to_bits);
        let shared = (same(a, q) && same(b, p)) || (same(a, p) && same(b, q));
        let looseness = first.bounds.union(second.bounds).area() / (first.area + second.area);
        (shared && c != d && first.geometry == second.geometry && looseness < LOOSEST)
            .then_some(((looseness - 0.5) * ((Self::GRADES - 1) as f64 / (LOOSEST - 0.5))) as u8)
    }

    fn sort_candidates(&mut self) {
        let mut places = [0; Self::GRADES + 1];
        for &(grade, _) in &self.candidates {
            places[usize::from(grade) + 1] += 1;
        }
        for grade in 1..Self::GRADES {
            places[grade] += places[grade - 1];
        }
        self.sorted.resize(self.candidates.len(), [NO_SIDE; 2]);
        for &(grade, sides) in &self.candidates {
            self.sorted[places[usize::from(grade)]] = sides;
            places[usize::from(grade)] += 1;
        }
    }
}

fn member(side: Side) -> usize {
    usize::from(side >> 2)
}

fn apex(side: Side) -> usize {
    usize::from(side & 3)
}

#[inline]
fn hash(point: Vec3A, geometry: u32) -> u64 {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    let [x, y, z] = point.to_array().map(|value| u64::from(value.to_bits()));
    let mix = |value: u64| (value ^ value >> 29).wrapping_mul(ODD);
    mix(mix(mix(x << 32 | y) ^ (z << 32 | u64::from(geometry))))
}
