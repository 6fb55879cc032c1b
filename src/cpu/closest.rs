//! The closest point, and the side of the surface that a point is on.

use fearless_simd::{Level, dispatch, f32x4, i32x4, prelude::*};
use glam::{DVec2, DVec3, Vec3};
use smallvec::SmallVec;

use super::judge::{Asks, Rules};
use super::met::Met;
use super::ray::RayProbe;
use super::region::{DISTANCE_SLACK, Reach, in_world};
use super::triangle::nearest_point;
use super::walk::{BoxTest, IN_FLIGHT, Order, Probe, Progress, Walk};
use super::{PrimitiveRef, Tracer, Verdict};
use crate::format::{Link, Reader, RowIndex};
use crate::geometry::VOTING_DIRECTION;
use crate::{ClosestPoint, HitStatus, PointOptions, Ray, RayFlags, TraceOptions};

/// From far away, all of a scene is equally near in `f32`. After this many triangles that were no nearer, a search
/// therefore looks only for what is clearly nearer.
const PATIENCE: u32 = 2048;

/// Gives the point of a procedural primitive that is nearest to some point, and its normal there.
type Hook<'r> = &'r mut dyn FnMut(RowIndex, RowIndex) -> Option<[Vec3; 2]>;

struct PointRules<'r> {
    reader: Reader<'r>,
    mask: u8,
    hook: Option<Hook<'r>>,
    /// What the hook gave for the committed primitive.
    procedural: [Vec3; 2],
}

#[derive(Clone)]
struct PointProbe {
    reach: Reach,
    /// The squared distance of the committed primitive, or else of the radius, without its last bits.
    squared: f64,
    committed: Option<Met>,
    fruitless: u32,
    is_valid: bool,
}

/// Distances that are equal but for the rounding of `f64` mostly come out the same.
#[inline(always)]
fn coarse(squared: f64) -> f64 {
    f64::from_bits((squared.to_bits() + (1 << 15)) & !0xffff)
}

impl PointProbe {
    /// Commits `met` if it is nearer than the committed one, or as near and earlier in the scene.
    #[inline(always)]
    fn offer(&mut self, reader: Reader<'_>, mask: u8, met: Met, squared: f64) -> bool {
        let name = |met: &Met| met.hit(reader).name();
        let squared = coarse(squared);
        let is_better = squared <= self.squared
            && met.counts_for_points(reader, mask)
            && (squared < self.squared
                || self.committed.is_none_or(|committed| name(&met) < name(&committed)));
        if is_better {
            (self.committed, self.squared) = (Some(met), squared);
        }
        self.fruitless += u32::from(!is_better);
        is_better
    }

    #[inline(always)]
    fn progress(&mut self) -> Progress {
        let is_late = self.fruitless > PATIENCE && self.committed.is_some();
        let squared = (self.squared as f32).to_bits() as i32
            + if is_late { -DISTANCE_SLACK } else { DISTANCE_SLACK };
        match squared {
            _ if squared >= self.reach.squared => return Progress::Same,
            ..0 => return Progress::Done,
            _ => self.reach.squared = squared,
        }
        Progress::Within(f32::from_bits(squared as u32))
    }

    fn result(&self, reader: Reader<'_>, procedural: [Vec3; 2], steps: u32) -> ClosestPoint {
        let Some(met) = &self.committed else {
            return match self.is_valid {
                true => ClosestPoint { iterations: steps, ..ClosestPoint::NONE },
                false => ClosestPoint {
                    distance: f32::NAN,
                    status: HitStatus::Invalid as u32,
                    ..ClosestPoint::NONE
                },
            };
        };
        let (PrimitiveRef { instance, geometry, primitive, user_data, object_positions }, anchor) =
            (met.primitive(reader), Vec3::from_slice(&self.reach.anchor).as_dvec3());
        let ([position, normal], uv, status) = match object_positions {
            Some(corners) => {
                let corners @ [a, b, c] = corners.map(|corner| in_world(instance, corner));
                let (uv, _) = nearest_point(corners.map(|corner| corner - anchor));
                (
                    [(a + (b - a) * uv.x + (c - a) * uv.y).as_vec3(), met.normal(reader)],
                    uv,
                    HitStatus::Triangle,
                )
            }
            None => (procedural, DVec2::ZERO, HitStatus::Procedural),
        };
        ClosestPoint {
            position,
            distance: self.squared.sqrt() as f32,
            normal,
            status: status as u32,
            uv: uv.as_vec2(),
            instance: instance.index,
            geometry,
            primitive,
            instance_id: instance.id,
            user_data,
            iterations: steps,
        }
    }
}

impl Probe for PointProbe {
    type Rules<'r> = PointRules<'r>;

    #[inline(always)]
    fn box_test<S: Simd>(&self, simd: S) -> impl BoxTest<S> + use<S> {
        self.reach.box_test(simd)
    }

    /// No point of a triangle is nearer than its corners are along some one direction.
    #[inline(always)]
    fn filter<S: Simd>(&self, simd: S, reader: Reader<'_>, record: RowIndex) -> u32 {
        let [x, y, z] = self.reach.lanes(simd, reader.coordinates(record));
        // The third and fourth lanes take the way to the middles of the two triangles.
        let toward = [x + x[0] + x[1], y + y[0] + y[1], z + z[0] + z[1]];
        let own = toward[0] * x + toward[1] * y + toward[2] * z;
        let first = toward[0] * x[0] + toward[1] * y[0] + toward[2] * z[0];
        let second = toward[0] * x[1] + toward[1] * y[1] + toward[2] * z[1];
        let length = toward[0] * toward[0] + toward[1] * toward[1] + toward[2] * toward[2];
        let least: f32x4<S> = own.min(first).min(second).max(0.0);
        let squared = least / length.max(f32::MIN_POSITIVE) * least;
        squared.bitcast::<i32x4<S>>().simd_le(self.reach.squared).to_bitmask() as u32 >> 2
    }

    #[inline(always)]
    fn meet_triangles<S: Simd>(
        &mut self,
        _: S,
        rules: &mut PointRules<'_>,
        record: RowIndex,
        halves: u32,
    ) -> Progress {
        for half in 0..2 {
            if (halves >> half) & 1 != 0 {
                let (_, way) = nearest_point(self.reach.triangle(rules.reader, record, half));
                self.offer(
                    rules.reader,
                    rules.mask,
                    Met::at(self.reach.instance, record, Some(half)),
                    way.length_squared(),
                );
            }
        }
        self.progress()
    }

    #[inline(never)]
    fn meet_box(&mut self, rules: &mut PointRules<'_>, record: RowIndex) -> Progress {
        if let Some(found) = rules.hook.as_mut().and_then(|hook| hook(self.reach.instance, record))
        {
            let way: DVec3 = found[0].as_dvec3() - Vec3::from_slice(&self.reach.anchor).as_dvec3();
            if way.is_finite()
                && self.offer(
                    rules.reader,
                    rules.mask,
                    Met::at(self.reach.instance, record, None),
                    way.length_squared(),
                )
            {
                rules.procedural = found;
            }
        }
        self.progress()
    }

    #[inline(always)]
    fn enter<S: Simd>(
        &mut self,
        _: S,
        rules: &PointRules<'_>,
        instance: RowIndex,
    ) -> Option<(Link, bool)> {
        self.reach.enter(rules.reader, rules.mask, instance)
    }

    #[inline(always)]
    fn leave(&mut self) {
        self.reach.leave();
    }
}

impl<'a> Tracer<'a> {
    /// The point on a triangle that is nearest to `point`. Of triangles that are equally near, it is on the first
    /// by instance, geometry and index. Alpha masks and flags play no part.
    pub fn closest_point(&self, point: Vec3, options: PointOptions) -> ClosestPoint {
        self.search_point(point, options, None)
    }

    /// As [`closest_point`](Self::closest_point), with procedural primitives. For each that may be nearest, `procedural`
    /// gives its point that is nearest to `point` and its normal there, both in the world; or none to pass it over.
    pub fn closest_point_with(
        &self,
        point: Vec3,
        options: PointOptions,
        mut procedural: impl FnMut(&PrimitiveRef<'a>) -> Option<[Vec3; 2]>,
    ) -> ClosestPoint {
        let hook = &mut |instance, record| {
            procedural(&Met::at(instance, record, None).primitive(self.reader))
        };
        self.search_point(point, options, Some(hook))
    }

    /// Gives each of `found` the [`closest_point`](Self::closest_point) of the point of that index. It runs on the
    /// calling thread, and is faster for having several points under way at once.
    ///
    /// # Panics
    /// If the two are not equally long.
    pub fn closest_points(
        &self,
        points: &[Vec3],
        options: PointOptions,
        found: &mut [ClosestPoint],
    ) {
        assert_eq!(points.len(), found.len(), "each point needs one answer");
        if points.len() < IN_FLIGHT {
            return found
                .iter_mut()
                .zip(points)
                .for_each(|(found, &point)| *found = self.closest_point(point, options));
        }
        let rules = &mut PointRules {
            reader: self.reader,
            mask: options.mask,
            hook: None,
            procedural: [Vec3::ZERO; 2],
        };
        dispatch!(Level::new(), simd => Walk::new(simd, self.reader, Order::ByDistance).run_many(
            rules,
            points.len(),
            |index| self.start_point(points[index], options),
            |index, probe: &PointProbe, steps| found[index] = probe.result(self.reader, [Vec3::ZERO; 2], steps),
        ));
        found.iter_mut().zip(points).for_each(|(found, &point)| self.sign(point, options, found));
    }

    /// Whether `point` lies inside the closed meshes of the instances whose masks share a bit with `mask`. Where
    /// solids overlap, it is inside.
    pub fn is_inside(&self, point: Vec3, mask: u8) -> bool {
        self.side(point, mask).0
    }

    /// As `xrq_i_side` in `shaders/points/inside.wgsl`.
    pub(crate) fn side(&self, point: Vec3, mask: u8) -> (bool, u32) {
        let options = TraceOptions {
            mask,
            ..(RayFlags::FORCE_OPAQUE | RayFlags::SKIP_PROCEDURAL_PRIMITIVES).into()
        };
        let (mut direction, mut votes, mut rays, mut status) = (VOTING_DIRECTION, 0, 0, 0);
        while rays < 6 && (rays != 2 || votes == 1) {
            let mut crossings = SmallVec::<[([u32; 3], u32); 16]>::new();
            let count = &mut |met: &Met, _, _: &RayProbe| {
                let hit = met.hit(self.reader);
                crossings.push((hit.name(), hit.front_face));
                Verdict::Ignore
            };
            let rules = &mut Rules::new(self.reader, options, Asks::All(count));
            status =
                status.max(self.search(&Ray::new(point, direction), rules, None, &mut None).status);
            crossings.sort_unstable();
            crossings.dedup();
            let entries = crossings.iter().filter(|&&(_, is_front)| is_front != 0).count();
            (votes, rays) = (votes + u32::from(2 * entries != crossings.len()), rays + 1);
            direction = -if rays % 2 == 0 {
                Vec3::new(direction.y, direction.z, direction.x)
            } else {
                direction
            };
        }
        (2 * votes > rays, status)
    }

    fn sign(&self, point: Vec3, options: PointOptions, found: &mut ClosestPoint) {
        if options.is_signed && found.distance > 0.0 {
            let (is_inside, status) = self.side(point, options.mask);
            found.distance *= if is_inside { -1.0 } else { 1.0 };
            found.status = found.status.max(status);
        }
    }

    fn start_point(&self, point: Vec3, options: PointOptions) -> (PointProbe, Link) {
        let reach = Reach::sphere(point, options.radius);
        let (is_valid, squared) = (
            reach.is_some(),
            coarse(f64::from(options.radius.min(super::region::LONGEST_RADIUS)).powi(2)),
        );
        let probe = PointProbe {
            reach: reach.unwrap_or_default(),
            squared,
            committed: None,
            fruitless: 0,
            is_valid,
        };
        (probe, if is_valid { self.whole_root() } else { Link::NOTHING })
    }

    fn search_point(
        &self,
        point: Vec3,
        options: PointOptions,
        hook: Option<Hook<'_>>,
    ) -> ClosestPoint {
        let hook = hook.map(|hook| hook as Hook<'_>);
        let rules = &mut PointRules {
            reader: self.reader,
            mask: options.mask,
            hook,
            procedural: [Vec3::ZERO; 2],
        };
        let (mut probe, root) = self.start_point(point, options);
        let steps = dispatch!(Level::new(), simd => Walk::new(simd, self.reader, Order::ByDistance).run(&mut probe, rules, root));
        let mut found = probe.result(self.reader, rules.procedural, steps);
        self.sign(point, options, &mut found);
        found
    }
}
