//! One ray's part in a walk: its spaces, its tests and the hit that it has committed.

use fearless_simd::prelude::*;
use glam::{Vec3, Vec4};

use super::Verdict;
use super::intersect::{BOX_SLACK, LocalRay};
use super::judge::Rules;
use super::met::Met;
use super::walk::{BoxTest, Probe, Progress};
use crate::format::{InstanceRecord, Link, Reader, RowIndex};
use crate::limits::MIN_OBJECT_DIRECTION;
use crate::{Hit, HitStatus, Ray, RayFlags};

#[derive(Clone)]
#[repr(C)]
pub(super) struct RayProbe {
    pub local: LocalRay,
    /// The ray's `t_min` and `t_max` in all lanes. A processor stalls if it reads a vector that was written in parts.
    interval: [[f32; 4]; 2],
    /// The caller's ray. Its `t_max` falls as hits are committed.
    pub ray: Ray,
    /// The instance that was entered last.
    pub instance: RowIndex,
    /// Whether a triangle at exactly `t_max` is still wanted.
    inclusive: bool,
    /// `Miss`, unless the search could not run or did not finish.
    pub status: HitStatus,
    pub committed: Option<Met>,
    /// Kept while `local` is in an instance's space.
    world: Option<LocalRay>,
}

#[inline(always)]
pub(super) fn object_ray(record: &InstanceRecord, ray: Ray) -> Ray {
    if record.bits & InstanceRecord::IDENTITY != 0 {
        return ray;
    }
    let [x, y, z] = record.to_object;
    let row = |row: [f32; 4], v: Vec3| Vec4::from(row).truncate().dot(v);
    let apply = |v: Vec3| Vec3::new(row(x, v), row(y, v), row(z, v));
    let origin = apply(ray.origin - Vec3::new(x[3], y[3], z[3]));
    Ray { origin, direction: apply(ray.direction), ..ray }
}

/// None if the box test could not hold it.
#[inline(always)]
fn object_ray_in_range(record: &InstanceRecord, ray: Ray) -> Option<Ray> {
    let (ray, range) =
        (object_ray(record, ray), MIN_OBJECT_DIRECTION..=MIN_OBJECT_DIRECTION.recip());
    let is_in_range =
        ray.direction.is_finite() && range.contains(&ray.direction.abs().max_element());
    (is_in_range && ray.origin_fits_direction()).then_some(ray)
}

/// Where a ray goes on in an instance; none if its mask rules that out.
#[inline(always)]
pub(super) fn entry(rules: &Rules<'_>, record: &InstanceRecord) -> Option<Link> {
    let is_trimmed = !rules.has(RayFlags::FORCE_OPAQUE | RayFlags::FORCE_NON_OPAQUE);
    (record.bits & u32::from(rules.options.mask) != 0).then_some(if is_trimmed {
        record.trimmed_entry
    } else {
        record.entry
    })
}

impl RayProbe {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, ray: &Ray, is_valid: bool) -> Self {
        Self {
            local: LocalRay::new(simd, ray),
            interval: [[ray.t_min; 4], [ray.t_max; 4]],
            ray: *ray,
            instance: RowIndex::ZERO,
            inclusive: false,
            status: if is_valid { HitStatus::Miss } else { HitStatus::Invalid },
            committed: None,
            world: None,
        }
    }

    #[inline(always)]
    pub fn result(&self, reader: Reader<'_>, steps: u32) -> Hit {
        let hit = match &self.committed {
            Some(met) => met.hit(reader),
            None => Hit::MISS,
        };
        let status = if self.status == HitStatus::Miss { hit.status } else { self.status as u32 };
        Hit { status, iterations: steps, ..hit }
    }

    /// Drops a hit, commits it, or does as the judge says.
    #[inline(always)]
    fn offer(&mut self, rules: &mut Rules<'_>, mut met: Met) -> Progress {
        let interval = self.ray.t_min..=self.ray.t_max;
        match rules.verdict(met, self) {
            Verdict::Accept if met.is_triangle => {}
            Verdict::AcceptAt(t) if !met.is_triangle && interval.contains(&t) => met.test.t = t,
            Verdict::Shorten(t) if interval.contains(&t) && t < self.ray.t_max => {
                return self.shorten(t, None);
            }
            Verdict::Abort => return Progress::Done,
            _ => return Progress::Same,
        }
        let progress = self.shorten(met.test.t, Some(met));
        if rules.has(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH) { Progress::Done } else { progress }
    }

    #[inline(always)]
    fn shorten(&mut self, t: f32, committed: Option<Met>) -> Progress {
        (self.committed, self.inclusive) = (committed, committed.is_none());
        (self.ray.t_max, self.interval[1]) = (t, [t; 4]);
        Progress::Within(t * BOX_SLACK)
    }
}

impl Probe for RayProbe {
    type Rules<'r> = Rules<'r>;

    #[inline(always)]
    fn box_test<S: Simd>(&self, simd: S) -> impl BoxTest<S> + use<S> {
        self.local.slabs(simd, self.interval)
    }

    #[inline(always)]
    fn filter<S: Simd>(&self, simd: S, reader: Reader<'_>, record: RowIndex) -> u32 {
        self.local.may_hit(simd, reader.coordinates(record))
    }

    #[inline(always)]
    fn meet_triangles<S: Simd>(
        &mut self,
        simd: S,
        rules: &mut Rules<'_>,
        record: RowIndex,
        mut halves: u32,
    ) -> Progress {
        let (corners, mut progress) = (rules.reader.coordinates(record), Progress::Same);
        while halves != 0 && progress != Progress::Done && !rules.has(RayFlags::SKIP_TRIANGLES) {
            let half = halves.trailing_zeros() as usize;
            halves &= halves - 1;
            let Some(test) = self.local.test_triangle(simd, corners, half) else { continue };
            let Ray { t_min, t_max, .. } = self.ray;
            let met =
                Met { test, entered: self.instance, record, half: half as u8, is_triangle: true };
            let is_nearer = test.t < t_max
                || (test.t == t_max && (self.inclusive || rules.wins_tie(met, &self.committed)));
            if test.t > t_min && is_nearer {
                progress = match self.offer(rules, met) {
                    Progress::Same => progress,
                    further => further,
                };
            }
        }
        progress
    }

    #[inline(never)]
    fn meet_box(&mut self, rules: &mut Rules<'_>, record: RowIndex) -> Progress {
        if rules.has(RayFlags::SKIP_PROCEDURAL_PRIMITIVES) {
            return Progress::Same;
        }
        self.offer(rules, Met::at(self.instance, record, None))
    }

    #[inline(always)]
    fn enter<S: Simd>(
        &mut self,
        simd: S,
        rules: &Rules<'_>,
        instance: RowIndex,
    ) -> Option<(Link, bool)> {
        let record = rules.reader.instance(instance);
        let (link, is_in_world) =
            (entry(rules, record)?, record.bits & InstanceRecord::IDENTITY != 0);
        if !is_in_world {
            let Some(ray) = object_ray_in_range(record, self.ray) else {
                self.status = HitStatus::CutShort;
                return None;
            };
            self.world = Some(std::mem::replace(&mut self.local, LocalRay::new(simd, &ray)));
        }
        self.instance = instance;
        Some((link, is_in_world))
    }

    #[inline(always)]
    fn leave(&mut self) {
        self.local = self.world.take().unwrap_or(self.local);
    }
}
