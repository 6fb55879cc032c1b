//! The listing of what touches a box or a sphere.

use std::collections::HashSet;

use fearless_simd::{Level, dispatch, prelude::*};
use glam::Vec3;
use smallvec::SmallVec;

use super::met::Met;
use super::region::{LONGEST_RADIUS, Reach};
use super::stack::Stack;
use super::triangle::{nearest_point, touches_box};
use super::walk::{BoxTest, Cursor, Order, Probe, Progress, Walk};
use super::{PrimitiveRef, Tracer};
use crate::Region;
use crate::format::{Link, Reader, RowIndex};

/// The primitives that touch a region, found as they are asked for.
pub struct Overlaps<'a> {
    rules: (Reader<'a>, u8),
    probe: RegionProbe,
    at: Cursor,
    stack: Stack,
    /// The triangles that were listed, if the scene has copies that no ring joins.
    listed: Option<HashSet<[u32; 3]>>,
}

struct RegionProbe {
    reach: Reach,
    radius: f64,
    found: SmallVec<[Met; 2]>,
}

impl<'a> Tracer<'a> {
    /// Each triangle that touches `region`, once, and each procedural primitive whose box may. They come from the
    /// instances whose masks share a bit with `mask`, in no set order. There is no listing of an invalid region.
    pub fn overlaps(&self, region: Region, mask: u8) -> Option<Overlaps<'a>> {
        let (reach, radius) = match region {
            Region::Sphere(centre, radius) => (Reach::sphere(centre, radius)?, radius.into()),
            Region::Box(bounds) => {
                let mut reach = Reach::sphere(Vec3::ZERO, 0.0)
                    .filter(|_| bounds.min.cmple(bounds.max).all())?;
                let bounded = |corner: Vec3| {
                    corner.clamp(Vec3::splat(-LONGEST_RADIUS), Vec3::splat(LONGEST_RADIUS))
                };
                reach.corners =
                    Some([bounds.min, bounds.max].map(|corner| bounded(corner).extend(0.0).into()));
                (reach, 0.0)
            }
        };
        let probe = RegionProbe { reach, radius, found: SmallVec::new() };
        Some(Overlaps {
            rules: (self.reader, mask),
            probe,
            at: Cursor::at(self.whole_root()),
            stack: Stack::new(),
            listed: self.reader.may_repeat().then(HashSet::new),
        })
    }
}

impl<'a> Iterator for Overlaps<'a> {
    type Item = PrimitiveRef<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let Self { rules, probe, at, stack, listed } = self;
        let found = std::iter::from_fn(|| {
            dispatch!(Level::baseline(), simd => {
                Walk::new(simd, rules.0, Order::BySlot).run_watched(probe, rules, (at, stack), |probe, _| probe.found.is_empty())
            });
            probe.found.pop().map(|met| met.primitive(rules.0))
        });
        { found }.find(|found| {
            listed.as_mut().is_none_or(|listed| {
                listed.insert([found.instance.index, found.geometry, found.primitive])
            })
        })
    }
}

impl std::fmt::Debug for Overlaps<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Overlaps").finish_non_exhaustive()
    }
}

impl Probe for RegionProbe {
    type Rules<'r> = (Reader<'r>, u8);

    fn box_test<S: Simd>(&self, simd: S) -> impl BoxTest<S> + use<S> {
        self.reach.box_test(simd)
    }

    fn filter<S: Simd>(&self, _: S, _: Reader<'_>, _: RowIndex) -> u32 {
        0b11
    }

    fn meet_triangles<S: Simd>(
        &mut self,
        simd: S,
        &mut (reader, mask): &mut Self::Rules<'_>,
        record: RowIndex,
        _: u32,
    ) -> Progress {
        // Of the copies of a split triangle, it is listed from the first whose leaf the search comes to.
        let is_reached =
            |(node, slot)| self.reach.box_test(simd).test(reader.node(node)).0.test(slot);
        let is_first =
            || !reader.ring(record).any(|(place, row)| row < record && is_reached(place.slot()));
        for half in 0..2 {
            let (corners, met) = (
                self.reach.triangle(reader, record, half),
                Met::at(self.reach.instance, record, Some(half)),
            );
            let touches = match self
                .reach
                .corners
                .map(|corners| corners.map(|corner| Vec3::from_slice(&corner).as_dvec3()))
            {
                Some([low, high]) => touches_box(corners, low, high),
                None => {
                    nearest_point(corners).1.length() <= self.radius * (1.0 + 8.0 * f64::EPSILON)
                }
            };
            if touches && met.counts_for_points(reader, mask) && is_first() {
                self.found.push(met);
            }
        }
        Progress::Same
    }

    fn meet_box(&mut self, _: &mut Self::Rules<'_>, record: RowIndex) -> Progress {
        self.found.push(Met::at(self.reach.instance, record, None));
        Progress::Same
    }

    fn enter<S: Simd>(
        &mut self,
        _: S,
        &(reader, mask): &Self::Rules<'_>,
        instance: RowIndex,
    ) -> Option<(Link, bool)> {
        self.reach.enter(reader, mask, instance)
    }

    fn leave(&mut self) {
        self.reach.leave();
    }
}
