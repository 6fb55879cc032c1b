//! Rays that run side by side, as those of a picture do, walking the trees as one.
//!
//! A box is tested once, against the narrowest beam that holds them all. A triangle is filtered for all at once.

use fearless_simd::{f32x4, f32x16, mask32x4, prelude::*};

use super::intersect::{BOX_SLACK, LocalRay, NEGLIGIBLE, Rows, Slabs};
use super::judge::Rules;
use super::met::Met;
use super::ray::entry;
use super::walk::{BoxTest, Probe, Progress, splats};
use crate::format::{Corners, InstanceRecord, Link, Node, Reader, RowIndex};
use crate::{Ray, RayFlags};

pub(super) const WIDTH: usize = 16;

/// Rays that have met this many records have little in common, and are done sooner one by one.
const MOST_RECORDS: u32 = 96;

/// Numbers of this size or less, and directions no shorter than its inverse, are well within every limit of a ray.
const TAME: f32 = (1u64 << 40) as f32;

/// A vector for each ray.
type Vectors<S> = [f32x16<S>; 3];

/// The rays in one space: what a [`LocalRay`] has, for each.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Beam {
    origin: [[f32; WIDTH]; 3],
    direction: [[f32; WIDTH]; 3],
    slope: [[f32; WIDTH]; 2],
    inverse_z: [f32; WIDTH],
    /// For the sides that the rays meet first and for the others: the origin and the inverse direction that
    /// give the earliest crossing, and the latest.
    extremes: [[[f32; 4]; 2]; 2],
    rows: &'static Rows,
}

impl Beam {
    const BLANK: Self = Self {
        origin: [[0.0; WIDTH]; 3],
        direction: [[0.0; WIDTH]; 3],
        slope: [[0.0; WIDTH]; 2],
        inverse_z: [0.0; WIDTH],
        extremes: [[[0.0; 4]; 2]; 2],
        rows: Rows::of(0, 0),
    };

    /// As [`LocalRay::new`]. False if the rays differ in their signs or longest axes, or one is not tame.
    #[inline(always)]
    fn aim<S: Simd>(&mut self, origin: Vectors<S>, direction: Vectors<S>) -> bool {
        let [x, y, z] = [direction[0].abs(), direction[1].abs(), direction[2].abs()];
        let (is_x, is_y) = (x.simd_gt(y) & x.simd_gt(z), y.simd_gt(z));
        let longest = match (is_x.all_true(), is_x.all_false()) {
            (true, _) => 0,
            (_, true) if is_y.all_true() => 1,
            (_, true) if is_y.all_false() => 2,
            _ => return false,
        };
        let (length, inverse_z) =
            (direction[longest].abs(), f32x16::splat(x.simd, 1.0) / direction[longest]);
        let (least, mut is_tame, mut signs) = (length * NEGLIGIBLE, length.simd_ge(1.0 / TAME), 0);
        for i in 0..3 {
            let (origin, direction) =
                (origin[(longest + 1 + i) % 3], direction[(longest + 1 + i) % 3]);
            is_tame &= origin.abs().simd_le(TAME) & direction.abs().simd_le(TAME);
            let is_zero = direction.abs().simd_lt(least);
            let nonzero = is_zero.select(least, direction);
            (self.origin[i], self.direction[i]) = (*origin, *direction);
            if i < 2 {
                self.slope[i] = *is_zero.select(f32x16::splat(x.simd, 0.0), direction * inverse_z);
            }
            // Only crossings ahead of the origins matter, and those come sooner for a longer direction.
            let (low, high) = (
                [origin.reduce_min(), nonzero.reduce_min()],
                [origin.reduce_max(), nonzero.reduce_max()],
            );
            let is_backward = low[1] < 0.0;
            if is_backward != (high[1] < 0.0) {
                return false;
            }
            for (extreme, [origin, direction]) in
                self.extremes.iter_mut().zip(if is_backward { [low, high] } else { [high, low] })
            {
                (extreme[0][i], extreme[1][i]) = (origin, direction.recip());
            }
            signs |= usize::from(is_backward) << i;
        }
        (self.inverse_z, self.rows) = (*inverse_z, Rows::of(longest, signs));
        is_tame.all_true()
    }

    /// One of the rays, for the test of a triangle.
    #[inline(always)]
    fn ray(&self, lane: usize) -> LocalRay {
        let vector = |[x, y, z]: &[[f32; WIDTH]; 3]| [x[lane], y[lane], z[lane], 0.0];
        LocalRay {
            origin: vector(&self.origin),
            inverse_direction: [self.inverse_z[lane]; 4],
            direction: vector(&self.direction),
            slope: [self.slope[0][lane], self.slope[1][lane]],
            rows: self.rows,
        }
    }

    /// As [`LocalRay::may_hit`]: for each triangle, a bit for each ray. A ray that ends before the record has none.
    #[inline(always)]
    fn may_hit<S: Simd>(&self, simd: S, corners: &Corners, t_max: f32x16<S>) -> [u32; 2] {
        let &[x, y, z] = &self.rows.axes;
        let (mut xs, mut ys, mut nearest) =
            ([t_max; 4], [t_max; 4], f32x16::splat(simd, f32::INFINITY));
        for corner in 0..4 {
            let depth = f32x16::splat(simd, corners.at(z, corner))
                - f32x16::simd_from(simd, self.origin[2]);
            xs[corner] = f32x16::splat(simd, corners.at(x, corner))
                - f32x16::simd_from(simd, self.origin[0])
                - depth * f32x16::simd_from(simd, self.slope[0]);
            ys[corner] = f32x16::splat(simd, corners.at(y, corner))
                - f32x16::simd_from(simd, self.origin[1])
                - depth * f32x16::simd_from(simd, self.slope[1]);
            nearest = nearest.min(depth * f32x16::simd_from(simd, self.inverse_z));
        }
        // A hit may lie a few roundings of the record's size before its nearest corner.
        let size = corners
            .along(z)
            .into_iter()
            .fold(0.0, |size: f32, corner| size.max((corner - corners.at(z, 0)).abs()));
        let (shared, mut bits) = (xs[0] * ys[1] - ys[0] * xs[1], [0; 2]);
        let is_beyond = (nearest - f32x16::simd_from(simd, self.inverse_z).abs() * (size * 1e-3))
            .simd_gt(t_max * BOX_SLACK)
            | t_max.simd_lt(0.0);
        for half in 0..2 {
            let (out, back) = (
                xs[1] * ys[2 + half] - ys[1] * xs[2 + half],
                xs[2 + half] * ys[0] - ys[2 + half] * xs[0],
            );
            let is_missed =
                out.max(back).max(shared).simd_gt(0.0) & out.min(back).min(shared).simd_lt(0.0);
            bits[half] = (!(is_missed | is_beyond)).to_bitmask() as u32;
        }
        bits
    }
}

pub(super) struct Packet {
    /// The words of a [`Ray`], for each.
    words: [[f32; WIDTH]; 8],
    /// In the world, and in the instance if it `is_inside` one that has a transform.
    beams: [Beam; 2],
    is_inside: bool,
    instance: RowIndex,
    /// A ray that is done has a negative one.
    t_max: [f32; WIDTH],
    /// The earliest start and the latest end.
    interval: [f32; 2],
    records: u32,
    pub committed: [Option<Met>; WIDTH],
    /// Whether the rays must be traced one by one after all.
    pub has_failed: bool,
}

impl Packet {
    pub const BLANK: Self = Self {
        words: [[0.0; WIDTH]; 8],
        beams: [Beam::BLANK; 2],
        is_inside: false,
        instance: RowIndex::ZERO,
        t_max: [0.0; WIDTH],
        interval: [0.0; 2],
        records: 0,
        committed: [None; WIDTH],
        has_failed: false,
    };

    /// Starts on `rays`, and gives the largest coordinate of their origins; none if they do not make a beam.
    #[inline(always)]
    pub fn load<S: Simd>(&mut self, simd: S, rays: &[Ray; WIDTH]) -> Option<f32> {
        let (first, last) = (rays[0].direction, rays[WIDTH - 1].direction);
        if first.dot(last) < 0.9 * first.length_squared().max(last.length_squared()) {
            return None;
        }
        let words: &[[f32; 8]; WIDTH] = bytemuck::must_cast_ref(rays);
        for (word, lanes) in self.words.iter_mut().enumerate() {
            *lanes = std::array::from_fn(|lane| words[lane][word]);
        }
        let (t_min, t_max) =
            (f32x16::simd_from(simd, self.words[3]), f32x16::simd_from(simd, self.words[7]));
        let (origin, direction) = (self.vectors(simd, 0), self.vectors(simd, 4));
        if !((t_min.simd_ge(0.0) & t_min.simd_le(t_max)).all_true()
            && self.beams[0].aim(origin, direction))
        {
            return None;
        }
        (self.t_max, self.interval) = (*t_max, [t_min.reduce_min(), t_max.reduce_max()]);
        self.committed.iter_mut().for_each(|committed| *committed = None);
        (self.is_inside, self.records, self.has_failed) = (false, 0, false);
        Some(origin[0].abs().max(origin[1].abs()).max(origin[2].abs()).reduce_max())
    }

    #[inline(always)]
    fn vectors<S: Simd>(&self, simd: S, word: usize) -> Vectors<S> {
        [
            self.words[word].simd_into(simd),
            self.words[word + 1].simd_into(simd),
            self.words[word + 2].simd_into(simd),
        ]
    }

    #[inline(always)]
    fn beam(&self) -> &Beam {
        &self.beams[usize::from(self.is_inside)]
    }
}

struct BeamTest<S: Simd>([Slabs<S>; 2]);

impl<S: Simd> BoxTest<S> for BeamTest<S> {
    #[inline(always)]
    fn test(&self, node: &Node) -> (mask32x4<S>, f32x4<S>) {
        let enter = self.0[0].enter(node);
        (enter.simd_le(self.0[1].leave(node)), enter)
    }
}

impl Probe for Packet {
    type Rules<'r> = Rules<'r>;

    #[inline(always)]
    fn box_test<S: Simd>(&self, simd: S) -> impl BoxTest<S> + use<S> {
        let (beam, interval) = (
            self.beam(),
            [f32x4::splat(simd, self.interval[0]), f32x4::splat(simd, self.interval[1])],
        );
        let ([earliest, latest], rows) = (&beam.extremes, beam.rows);
        BeamTest([
            Slabs {
                rows,
                origin: splats(simd, &earliest[0]),
                inverse_direction: splats(simd, &earliest[1]),
                interval,
            },
            Slabs {
                rows,
                origin: splats(simd, &latest[0]),
                inverse_direction: splats(simd, &latest[1]),
                interval,
            },
        ])
    }

    #[inline(always)]
    fn filter<S: Simd>(&self, _: S, _: Reader<'_>, _: RowIndex) -> u32 {
        0b11
    }

    #[inline(always)]
    fn meet_triangles<S: Simd>(
        &mut self,
        simd: S,
        rules: &mut Rules<'_>,
        record: RowIndex,
        _: u32,
    ) -> Progress {
        self.records += 1;
        self.has_failed |= self.records > MOST_RECORDS;
        if self.has_failed {
            return Progress::Done;
        }
        let (corners, beam) =
            (rules.reader.coordinates(record), &self.beams[usize::from(self.is_inside)]);
        let [first, second] = beam.may_hit(simd, corners, self.t_max.simd_into(simd));
        let mut left = first | second << WIDTH;
        if left == 0 {
            return Progress::Same;
        }
        let wants_any = rules.has(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH);
        while left != 0 {
            let (lane, half) =
                (left.trailing_zeros() as usize % WIDTH, left.trailing_zeros() as usize / WIDTH);
            left &= left - 1;
            let Some(test) = beam.ray(lane).test_triangle(simd, corners, half) else { continue };
            let met =
                Met { test, entered: self.instance, record, half: half as u8, is_triangle: true };
            let is_nearer = test.t < self.t_max[lane]
                || (test.t == self.t_max[lane] && rules.wins_tie(met, &self.committed[lane]));
            if test.t > self.words[3][lane] && is_nearer && rules.counts(met) {
                (self.committed[lane], self.t_max[lane]) =
                    (Some(met), if wants_any { -1.0 } else { test.t });
            }
        }
        match self.t_max.into_iter().fold(-1.0, |most: f32, t| if t > most { t } else { most }) {
            ..0.0 => Progress::Done,
            most if most < self.interval[1] => {
                self.interval[1] = most;
                Progress::Within(most * BOX_SLACK)
            }
            _ => Progress::Same,
        }
    }

    #[inline(always)]
    fn meet_box(&mut self, _: &mut Rules<'_>, _: RowIndex) -> Progress {
        Progress::Same
    }

    #[inline(always)]
    fn enter<S: Simd>(
        &mut self,
        simd: S,
        rules: &Rules<'_>,
        instance: RowIndex,
    ) -> Option<(Link, bool)> {
        let record = rules.reader.instance(instance);
        let link = entry(rules, record).filter(|_| !self.has_failed)?;
        (self.instance, self.is_inside) = (instance, record.bits & InstanceRecord::IDENTITY == 0);
        if self.is_inside {
            let ([x, y, z], rows) = (self.vectors(simd, 0), &record.to_object);
            let origin = turn(rows, [x - rows[0][3], y - rows[1][3], z - rows[2][3]]);
            if !self.beams[1].aim(origin, turn(rows, self.vectors(simd, 4))) {
                // No box is met from now on.
                (self.has_failed, self.is_inside, self.interval[1]) = (true, false, -1.0);
                return None;
            }
        }
        Some((link, !self.is_inside))
    }

    #[inline(always)]
    fn leave(&mut self) {
        self.is_inside = false;
    }
}

/// With the roundings of [`object_ray`](super::ray::object_ray).
#[inline(always)]
fn turn<S: Simd>(rows: &[[f32; 4]; 3], [x, y, z]: Vectors<S>) -> Vectors<S> {
    let mut turned = [x; 3];
    for (turned, row) in turned.iter_mut().zip(rows) {
        *turned = x * row[0] + y * row[1] + z * row[2];
    }
    turned
}
