//! Joins triangles that share an edge into pairs, which a ray tests for the price of one.
//!
//! In each patch a hash table finds the shared edges by position, and the tightest pairs are taken
//! first.

use glam::Vec3A;

use super::BuildError;
use super::blocks::gather;
use super::bounds::Bounds;
use super::degenerate::is_degenerate;
use super::input::Mesh;
use super::patches::{Site, patches};
use super::progress::Progress;
use super::record::{RecordIds, TURNS};
use super::tree::Entry;

/// A pair's box may have this much of the area of its triangles' boxes together. At best it has
/// half, and with more than all it would be tested more often than the two apart.
const LOOSEST: f64 = 1.0;

/// A leaf for each record of the mesh.
pub(super) fn leaves(
    mesh: &Mesh,
    progress: &Progress,
    [start, end]: [f32; 2],
) -> Result<Vec<Entry>, BuildError> {
    let middle = start + (end - start) * 0.3;
    let mut sites =
        mesh.map_active(&progress.phase([start, middle], mesh.primitive_count), Site::new)?;
    let phase = progress.phase([middle, end], sites.len());
    let jobs = patches(&mut sites).into_iter().map(|sites| (sites, sites.len()));
    gather(jobs.collect(), Patch::default, |patch, sites, place| {
        phase.advance(sites.len())?;
        let filled = patch.pair(mesh, sites.iter().map(|site| site.id));
        for (leaf, (record, bounds)) in place.iter_mut().zip(patch.records()) {
            *leaf = record.leaf(bounds);
        }
        Ok(filled)
    })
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

/// Pairs one patch at a time, reusing its memory.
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
            let (i, j) = (member(a), member(b));
            let is_free = self.partners[i][0] & self.partners[j][0] == NO_SIDE;
            if is_free
                && self.can_pair([a, b])
                && (!mesh.updatable || self.move_as_one(mesh, [a, b]))
            {
                (self.partners[i], self.partners[j]) = ([a, b], [b, a]);
                records -= 1;
            }
        }
        records
    }

    /// The records, with their exact bounds.
    pub fn records(&self) -> impl Iterator<Item = (RecordIds, Bounds)> {
        self.members.iter().zip(&self.partners).filter_map(|(own, &sides)| {
            if sides[0] == NO_SIDE {
                return Some((RecordIds::single(own.id), own.bounds));
            }
            (sides[0] < sides[1]).then(|| {
                let other = &self.members[member(sides[1])];
                let record = RecordIds::pair((own.id, apex(sides[0])), (other.id, apex(sides[1])));
                (record, own.bounds.union(other.bounds))
            })
        })
    }

    fn find_candidates(&mut self) {
        let mask = (self.members.len() * 8).next_power_of_two() - 1;
        self.table.clear();
        self.table.resize(mask + 1, (0, NO_SIDE));
        self.candidates.resize(self.members.len() * 3, (0, [NO_SIDE; 2]));
        let mut count = 0;
        for (index, Member { corners: [a, b, c], geometry, .. }) in self.members.iter().enumerate()
        {
            let (a, b, c) = (hash(*a, *geometry), hash(*b, *geometry), hash(*c, *geometry));
            for (corner, edge) in [b ^ c, c ^ a, a ^ b].into_iter().enumerate() {
                let (mut slot, tag) = ((edge >> 40) as usize & mask, (edge >> 24) as u16 | 1);
                // Tags are odd, so this is zero both for a free slot and for the edge's own.
                // That makes one branch, which is seldom taken.
                while self.table[slot].0.min(self.table[slot].0 ^ tag) != 0 {
                    slot = (slot + 1) & mask;
                }
                let side = (index << 2 | corner) as Side;
                let (_, earlier) = std::mem::replace(&mut self.table[slot], (tag, side));
                self.candidates[count].1 = [earlier, side];
                count += usize::from(earlier != NO_SIDE);
            }
        }
        self.candidates.truncate(count);
        for (grade, [first, second]) in &mut self.candidates {
            let (a, b) = (&self.members[member(*first)], &self.members[member(*second)]);
            let looseness = a.bounds.union(b.bounds).area() / (a.area + b.area);
            let share = (looseness - 0.5) / (LOOSEST - 0.5);
            *grade = ((share * Self::GRADES as f64) as u8).min(Self::GRADES as u8);
        }
    }

    /// Whether two sides with the same hash really are one edge of two different triangles.
    #[inline]
    fn can_pair(&self, [first, second]: [Side; 2]) -> bool {
        let turned = |side| {
            let Member { corners, geometry, .. } = &self.members[member(side)];
            let [a, b, c] = TURNS[apex(side)];
            (corners[a], corners[b], corners[c], geometry)
        };
        let ((a, b, c, geometry), (p, q, d, other_geometry)) = (turned(first), turned(second));
        // Bits, not values: each triangle must get its own signs of zero back.
        let bits = |point: Vec3A| bytemuck::cast::<_, u128>(point.extend(0.0));
        let (a, b, p, q) = (bits(a), bits(b), bits(p), bits(q));
        ((a, b) == (q, p) || (a, b) == (p, q)) && c != d && geometry == other_geometry
    }

    /// Whether two sides have the same vertex numbers, and triangles whose corners can be told apart.
    fn move_as_one(&self, mesh: &Mesh, sides: [Side; 2]) -> bool {
        let [first, second] = sides.map(|side| {
            let Member { corners, id, .. } = self.members[member(side)];
            let (geometry, primitive) = mesh.locate(id);
            let indices = mesh.geometries[geometry].corners(primitive);
            let [a, b, _] = TURNS[apex(side)].map(|corner| indices[corner]);
            (!is_degenerate(corners)).then_some((a.min(b), a.max(b)))
        });
        first.is_some() && first == second
    }

    /// Sorts by counting, and drops the pairs that are too loose.
    fn sort_candidates(&mut self) {
        let mut places = [0; Self::GRADES + 2];
        for &(grade, _) in &self.candidates {
            places[usize::from(grade) + 1] += 1;
        }
        for grade in 1..=Self::GRADES {
            places[grade] += places[grade - 1];
        }
        self.sorted.resize(self.candidates.len(), [NO_SIDE; 2]);
        for &(grade, sides) in &self.candidates {
            self.sorted[places[usize::from(grade)]] = sides;
            places[usize::from(grade)] += 1;
        }
        self.sorted.truncate(places[Self::GRADES - 1]);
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
    let [xy, z]: [u64; 2] = bytemuck::cast(point.extend(f32::from_bits(geometry)));
    let mix = |value: u64| (value ^ value >> 29).wrapping_mul(ODD);
    mix(mix(mix(xy) ^ z))
}
