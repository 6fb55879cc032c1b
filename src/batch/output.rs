//! Where the answers to rays go, and their way there from an engine's records.

use glam::DVec3;

use super::job::{Shape, front, read_bits};
use super::site::Site;
use super::{RaycastError, Rays};
use crate::Hit;

/// An array for each field of the hits. One that is left empty is not wanted, and is not brought back
/// from a GPU. Each of the others has an item for each ray.
#[derive(Debug, Default)]
pub struct HitArrays<'a> {
    /// Where along the ray; infinite for a miss.
    pub t: &'a mut [f32],
    /// The weights of the triangle's second and third vertices.
    pub uv: &'a mut [[f32; 2]],
    /// As [`Hit::instance`].
    pub instance: &'a mut [u32],
    /// As [`Hit::geometry`].
    pub geometry: &'a mut [u32],
    /// As [`Hit::primitive`].
    pub primitive: &'a mut [u32],
    /// Whether a triangle was hit on its front.
    pub front_face: &'a mut [bool],
    /// A [`HitStatus`](crate::HitStatus) as a number.
    pub status: &'a mut [u8],
    /// The unit normal of the triangle's front; zero for a miss.
    pub normal: &'a mut [[f32; 3]],
    /// The point of the ray at t; NaN for a miss.
    pub position: &'a mut [[f64; 3]],
}

/// Every hit of each of many rays.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HitLists {
    /// Where each ray's hits start in `hits`, and then their total.
    pub starts: Vec<usize>,
    /// Those of one ray are in order of t, instance, geometry and primitive.
    pub hits: Vec<Hit>,
}

impl HitLists {
    /// The hits of one ray.
    pub fn of(&self, ray: usize) -> &[Hit] {
        &self.hits[self.starts[ray]..self.starts[ray + 1]]
    }
}

/// A bit for each word of an engine's record: those of a [`Hit`], and then the normal's.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Fields(pub u32);

impl Fields {
    pub const HIT: Self = Self((1 << Self::NORMAL) - 1);
    pub const STEPS: u32 = 8;
    pub const NORMAL: u32 = 9;

    pub fn has(self, word: u32) -> bool {
        (self.0 >> word) & 1 != 0
    }

    pub fn words(self) -> usize {
        self.0.count_ones() as usize
    }

    /// One field of each of the `records`, by the first of its words.
    fn read<T, const N: usize>(
        self,
        records: &[u32],
        word: u32,
        to: &mut [T],
        convert: impl Fn([u32; N]) -> T,
    ) {
        let at = Self(self.0 & ((1 << word) - 1)).words();
        for (to, record) in to.iter_mut().zip(records.chunks_exact(self.words().max(1))) {
            *to = convert(*record[at..].first_chunk().expect("what is wanted was asked for"));
        }
    }
}

/// The answers to some rays in a row.
pub(super) enum Output<'a> {
    Hits(&'a mut [Hit]),
    Arrays(HitArrays<'a>),
    Blocked(&'a mut [bool]),
    /// So many for each ray.
    Nearest(usize, &'a mut [Hit]),
    Counts(&'a mut [u32]),
    /// With [`HitLists::starts`] from the first of these rays on.
    Lists(&'a [usize], &'a mut [Hit]),
}

impl HitArrays<'_> {
    /// The name and the length of each array, and the words of a record that it needs.
    fn list(&self) -> [(&'static str, usize, u32); 9] {
        [
            ("t", self.t.len(), 1),
            ("uv", self.uv.len(), 3 << 1),
            ("instance", self.instance.len(), 1 << 3),
            ("geometry", self.geometry.len(), 1 << 4),
            ("primitive", self.primitive.len(), 1 << 5),
            ("front_face", self.front_face.len(), 1 << 6),
            ("status", self.status.len(), 1 << 7),
            ("normal", self.normal.len(), 7 << Fields::NORMAL),
            ("position", self.position.len(), 1),
        ]
    }

    pub(super) fn check(&self, rays: usize) -> Result<(), RaycastError> {
        let mut wanted = self.list().into_iter().filter(|&(_, length, _)| length > 0);
        wanted.try_for_each(|(array, length, _)| RaycastError::check_length(array, length, rays))
    }
}

impl<'a> Output<'a> {
    pub fn fields(&self) -> Fields {
        match self {
            Self::Arrays(arrays) => Fields(
                arrays
                    .list()
                    .iter()
                    .filter(|array| array.1 > 0)
                    .fold(0, |all, array| all | array.2),
            ),
            Self::Blocked(_) | Self::Counts(_) => Fields(0),
            _ => Fields::HIT,
        }
    }

    pub fn shape(&self) -> Shape<'a> {
        match *self {
            Self::Blocked(_) => Shape::Bits,
            Self::Nearest(each, _) => Shape::Words(each * Fields::HIT.words()),
            Self::Lists(starts, _) => Shape::Lists(starts),
            Self::Counts(_) => Shape::Words(1),
            _ => Shape::Words(self.fields().words()),
        }
    }

    /// Splits off the part for its first `rays`.
    pub fn take(&mut self, rays: usize) -> Self {
        match self {
            Self::Hits(hits) => Self::Hits(front(hits, rays)),
            Self::Arrays(all) => Self::Arrays(HitArrays {
                t: front(&mut all.t, rays),
                uv: front(&mut all.uv, rays),
                instance: front(&mut all.instance, rays),
                geometry: front(&mut all.geometry, rays),
                primitive: front(&mut all.primitive, rays),
                front_face: front(&mut all.front_face, rays),
                status: front(&mut all.status, rays),
                normal: front(&mut all.normal, rays),
                position: front(&mut all.position, rays),
            }),
            Self::Blocked(blocked) => Self::Blocked(front(blocked, rays)),
            Self::Nearest(each, hits) => Self::Nearest(*each, front(hits, rays * *each)),
            Self::Counts(counts) => Self::Counts(front(counts, rays)),
            Self::Lists(starts, hits) => {
                let own = &starts[..=rays];
                *starts = &starts[rays..];
                Self::Lists(own, front(hits, own[rays] - own[0]))
            }
        }
    }

    /// Takes its answers from `records` of these `fields`. Those of `Blocked` are bits.
    pub fn fill(&mut self, records: &[u32], fields: Fields) {
        match self {
            Self::Hits(hits) | Self::Nearest(_, hits) => {
                hits.copy_from_slice(bytemuck::cast_slice(records))
            }
            Self::Counts(counts) => counts.copy_from_slice(records),
            Self::Blocked(blocked) => read_bits(records, blocked),
            Self::Arrays(to) => {
                fields.read(records, 0, to.t, |[t]| f32::from_bits(t));
                fields.read(records, 1, to.uv, |uv| uv.map(f32::from_bits));
                for (word, ids) in
                    (3..).zip([&mut to.instance, &mut to.geometry, &mut to.primitive])
                {
                    fields.read(records, word, ids, |[id]| id);
                }
                fields.read(records, 6, to.front_face, |[is]| is != 0);
                fields.read(records, 7, to.status, |[status]| status as u8);
                if fields.has(Fields::NORMAL) {
                    fields.read(records, Fields::NORMAL, to.normal, |normal| {
                        normal.map(f32::from_bits)
                    });
                }
                // `place` makes a point of it.
                fields.read(records, 0, to.position, |[t]| [f32::from_bits(t).into(); 3]);
            }
            Self::Lists(starts, hits) => {
                hits.copy_from_slice(bytemuck::cast_slice(records));
                for ends in starts.windows(2).filter(|ends| ends[0] < ends[1]) {
                    let list = &mut hits[ends[0] - starts[0]..ends[1] - starts[0]];
                    let Hit { status, iterations, .. } = list[0];
                    list.iter_mut().for_each(|hit| *hit = Hit { status, iterations, ..*hit });
                    list.sort_unstable_by_key(Hit::rank);
                }
            }
        }
    }

    /// Brings the answers to these `rays` from the trees' coordinates to the world's. Unless some `are_far`,
    /// only positions need that.
    pub fn place(
        &mut self,
        site: &Site,
        rays: &Rays<'_>,
        range: std::ops::Range<usize>,
        are_far: bool,
    ) {
        if !are_far && !matches!(self, Self::Arrays(arrays) if !arrays.position.is_empty()) {
            return;
        }
        let mut world = vec![[0.0; 8]; range.len()];
        rays.read(range.start, &mut world);
        for (index, ray) in world.iter().enumerate() {
            let lead = site.lead(ray);
            let lengthen = |t: &mut f32| *t = (f64::from(*t) + lead) as f32;
            let hits = match self {
                Self::Hits(hits) => &mut hits[index..=index],
                Self::Nearest(each, hits) => &mut hits[index * *each..][..*each],
                Self::Lists(starts, hits) => {
                    &mut hits[starts[index] - starts[0]..starts[index + 1] - starts[0]]
                }
                Self::Arrays(arrays) => {
                    arrays.t.get_mut(index).map(lengthen);
                    if let Some(position) = arrays.position.get_mut(index) {
                        let t = if position[0].is_finite() { position[0] + lead } else { f64::NAN };
                        *position =
                            (DVec3::from_slice(ray) + DVec3::from_slice(&ray[3..]) * t).into();
                    }
                    continue;
                }
                Self::Blocked(_) | Self::Counts(_) => return,
            };
            hits.iter_mut().map(|hit| &mut hit.t).for_each(lengthen);
        }
    }
}
