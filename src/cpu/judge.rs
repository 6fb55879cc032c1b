//! What becomes of a primitive that a ray meets, as in `shaders/traverse/judge.wgsl`.

use fearless_simd::{Level, dispatch, prelude::*};
use glam::{Vec2, Vec3};

use super::intersect::TriangleHit;
use super::ray::{RayProbe, object_ray};
use super::walk::BoxTest;
use super::{Candidate, Verdict};
use crate::format::{Ids, InstanceRecord, Reader, RowIndex};
use crate::{Coverage, Hit, HitStatus, InstanceFlags, Ray, RayFlags, TraceOptions};

/// A primitive that a ray has met, by where it was found. That may be a merged copy.
#[derive(Clone, Copy)]
pub(super) struct Met {
    pub test: TriangleHit,
    /// The instance that the ray was in.
    pub entered: RowIndex,
    pub record: RowIndex,
    pub half: u8,
    pub is_triangle: bool,
}

/// Takes a primitive, whether it is opaque, and the ray with the interval that is left.
pub(super) type Judge<'r> = &'r mut dyn FnMut(&Met, bool, Ray) -> Verdict;

/// Who is asked about what.
pub(super) enum Asks<'r> {
    /// Every triangle counts where it is solid, and no procedural primitive does.
    Nobody,
    /// About each non-opaque triangle once, and each procedural primitive.
    Doubtful(Judge<'r>),
    /// About opaque triangles too. One that is split comes once for each of its copies.
    All(Judge<'r>),
}

pub(super) struct Rules<'r> {
    pub reader: Reader<'r>,
    pub options: TraceOptions,
    asks: Asks<'r>,
    /// Whether a triangle without holes counts whatever else is known of it.
    is_plain: bool,
}

impl Met {
    /// Its own instance, its record in that one's BLAS, and whether the copy is a mirror image.
    #[inline(always)]
    fn original<'a>(&self, reader: Reader<'a>) -> (&'a InstanceRecord, RowIndex, bool) {
        match reader.ids(self.record).original() {
            Some(original) => {
                (reader.instance(original.instance), original.record, original.is_mirrored)
            }
            None => (reader.instance(self.entered), self.record, false),
        }
    }

    #[inline(always)]
    pub fn hit(&self, reader: Reader<'_>) -> Hit {
        let (instance, record, is_mirrored) = self.original(reader);
        let (primitive, info) = reader.ids(record).half(usize::from(self.half % 2));
        let is_front = self.test.is_stored_front
            ^ is_mirrored
            ^ info.is_flipped()
            ^ instance.flags().contains(InstanceFlags::TRIANGLE_FRONT_COUNTERCLOCKWISE);
        let ([_, second, third], weights) =
            (info.corners(), self.test.weights.extend(0.0).to_array());
        Hit {
            t: self.test.t,
            u: weights[second],
            v: weights[third],
            instance: instance.index,
            geometry: info.geometry(),
            primitive,
            front_face: (is_front & self.is_triangle).into(),
            status: if self.is_triangle { HitStatus::Triangle } else { HitStatus::Procedural }
                as u32,
            iterations: 0,
        }
    }

    /// The unit normal of a triangle's front, in the world.
    pub fn normal(&self, reader: Reader<'_>) -> Vec3 {
        let (instance, record, _) = self.original(reader);
        let (stored, half) = (reader.corners(record), usize::from(self.half % 2));
        let [a, b, c] = [stored[0], stored[1], stored[2 + half]].map(|corner| corner.as_dvec3());
        let area = (b - a).cross(c - a)
            * if reader.ids(record).half(half).1.is_flipped() { -1.0 } else { 1.0 };
        let [x, y, z] = instance.to_object.map(|row| Vec3::from_slice(&row).as_dvec3());
        (x * area.x + y * area.y + z * area.z).normalize_or_zero().as_vec3()
    }

    pub fn candidate<'a>(&self, reader: Reader<'a>, is_opaque: bool, ray: Ray) -> Candidate<'a> {
        let (hit, (instance, record, _)) = (self.hit(reader), self.original(reader));
        let stored = self.is_triangle.then(|| reader.halves(record)[usize::from(self.half)]);
        Candidate {
            hit,
            is_opaque,
            user_data: reader.user_data(instance.user_data_row, hit.geometry),
            world_ray: ray,
            object_ray: object_ray(instance, ray),
            object_positions: stored.map_or([Vec3::ZERO; 3], |stored| {
                stored.info.corners().map(|corner| stored.corners[corner])
            }),
            instance,
        }
    }
}

impl<'r> Rules<'r> {
    #[inline(always)]
    pub fn new(reader: Reader<'r>, options: TraceOptions, asks: Asks<'r>) -> Self {
        let culls = RayFlags::CULL_BACK_FACING_TRIANGLES
            | RayFlags::CULL_FRONT_FACING_TRIANGLES
            | RayFlags::CULL_OPAQUE
            | RayFlags::CULL_NON_OPAQUE;
        let is_plain = matches!(asks, Asks::Nobody)
            && !options.flags.intersects(culls)
            && options.mask == 0xff;
        Self { reader, options, asks, is_plain }
    }

    #[inline(always)]
    pub fn has(&self, flags: RayFlags) -> bool {
        self.options.flags.intersects(flags)
    }

    #[inline(always)]
    pub fn verdict(&mut self, met: Met, probe: &RayProbe) -> Verdict {
        let own =
            self.reader.ids(met.record).original().map_or(met.record, |original| original.record);
        if self.is_plain
            && (self.has(RayFlags::FORCE_OPAQUE) || !self.reader.ids(own).has(Ids::HAS_HOLES))
        {
            Verdict::Accept
        } else {
            self.weigh(&Met { test: TriangleHit { ..met.test }, ..met }, probe)
        }
    }

    #[inline(never)]
    fn weigh(&mut self, met: &Met, probe: &RayProbe) -> Verdict {
        let Some(is_opaque) = self.opacity(met) else { return Verdict::Ignore };
        let is_settled = met.is_triangle && is_opaque;
        let reader = self.reader;
        match &mut self.asks {
            Asks::Nobody => Verdict::Accept,
            Asks::Doubtful(_) if is_settled => Verdict::Accept,
            _ if !is_opaque && !owns(reader, met.record, probe) => Verdict::Ignore,
            Asks::Doubtful(judge) | Asks::All(judge) => judge(met, is_opaque, probe.ray),
        }
    }

    /// Whether the primitive is opaque where it was met; none if it is masked, culled or clear there.
    pub fn opacity(&self, met: &Met) -> Option<bool> {
        let copied = self.reader.ids(met.record).original();
        if copied.is_some_and(|original| original.mask & self.options.mask == 0) {
            return None;
        }
        let (hit, (instance, record, _)) = (met.hit(self.reader), met.original(self.reader));
        let (ids, half, flags) = (self.reader.ids(record), usize::from(met.half), instance.flags());
        let info = ids.half(half).1;
        let face = match hit.front_face {
            0 => RayFlags::CULL_BACK_FACING_TRIANGLES,
            _ => RayFlags::CULL_FRONT_FACING_TRIANGLES,
        };
        let has_sides = met.is_triangle
            && !info.is_two_sided()
            && !flags.contains(InstanceFlags::TRIANGLE_CULL_DISABLE);
        let forced = self.forced_opacity(flags);
        let is_opaque = forced.unwrap_or(info.is_opaque());
        let kind = if is_opaque { RayFlags::CULL_OPAQUE } else { RayFlags::CULL_NON_OPAQUE };
        if self.has(kind) || (has_sides && self.has(face)) {
            return None;
        }
        if is_opaque {
            return Some(true);
        }
        match self.reader.coverage(ids, half, Vec2::new(hit.u, hit.v)) {
            Coverage::Clear => None,
            coverage => Some(coverage == Coverage::Solid && forced.is_none()),
        }
    }

    /// Whether the ray's flags, or else the instance's, force primitives to be opaque or not to be.
    fn forced_opacity(&self, instance: InstanceFlags) -> Option<bool> {
        if self.has(RayFlags::FORCE_OPAQUE | RayFlags::FORCE_NON_OPAQUE) {
            return Some(self.has(RayFlags::FORCE_OPAQUE));
        }
        let forces =
            instance.intersects(InstanceFlags::FORCE_OPAQUE | InstanceFlags::FORCE_NON_OPAQUE);
        forces.then(|| instance.contains(InstanceFlags::FORCE_OPAQUE))
    }
}

/// Whether this copy of a record is the one to offer it: that in the leaf which the ray enters first.
fn owns(reader: Reader<'_>, record: RowIndex, probe: &RayProbe) -> bool {
    let copies = reader.ring(record).map(|(place, row)| {
        let (node, slot) = place.slot();
        let rank = dispatch!(Level::baseline(), simd => {
            let (met, enter) = probe.local.slabs(simd, [[probe.ray.t_min; 4], [f32::INFINITY; 4]]).test(reader.node(node));
            (!met.test(slot), enter[slot].abs().to_bits())
        });
        (rank, row)
    });
    copies.min().is_none_or(|(_, owner)| owner == record)
}
