//! One ray's search of a TLAS, in the order of `shaders/traverse/walk.wgsl`.

use glam::{Vec2, Vec3, Vec4};

use super::intersect::LocalRay;
use super::{Candidate, Step, TraceOptions, Verdict};
use crate::format::{InstanceRecord, Kind, Link, Reader, RowIndex, TriangleRecord};
use crate::limits::MIN_OBJECT_DIRECTION;
use crate::{Coverage, Hit, HitStatus, InstanceFlags, Ray, RayFlags};

pub(super) struct Walk<'a, F> {
    reader: Reader<'a>,
    options: TraceOptions,
    judge: F,
    /// Whether opaque triangles go to the judge too.
    offers_all: bool,
    ray: Ray,
    inclusive: bool,
    /// The links still to visit, the next one last.
    stack: Vec<Link>,
    pub committed: Option<Candidate<'a>>,
    pub iterations: u32,
    pub cut_short: bool,
}

/// The instance that a ray is in.
struct Inside<'a> {
    record: &'a InstanceRecord,
    local: LocalRay,
}

/// A primitive that a ray has met, as its caller knows it.
struct Met<'a> {
    hit: Hit,
    instance: &'a InstanceRecord,
    /// Its record in its own BLAS, and which half of that it is.
    record: RowIndex,
    half: usize,
    /// The record in which it was found, which may be a merged copy.
    found_in: RowIndex,
}

fn object_ray(record: &InstanceRecord, ray: Ray) -> Ray {
    if record.bits & InstanceRecord::IDENTITY != 0 {
        return ray;
    }
    let rows = record.to_object.map(Vec4::from);
    let apply = |v: Vec3| Vec3::from(rows.map(|row| row.truncate().dot(v)));
    let origin = apply(ray.origin - Vec3::from(rows.map(|row| row.w)));
    Ray { origin, direction: apply(ray.direction), ..ray }
}

impl<'a, F: FnMut(&Candidate<'a>) -> Verdict> Walk<'a, F> {
    pub fn new(
        reader: Reader<'a>,
        ray: Ray,
        options: TraceOptions,
        offers_all: bool,
        judge: F,
    ) -> Self {
        Self {
            reader,
            options,
            judge,
            offers_all,
            ray,
            inclusive: false,
            stack: Vec::with_capacity(64),
            committed: None,
            iterations: 0,
            cut_short: false,
        }
    }

    pub fn run(&mut self, root: Link, mut observe: impl FnMut(Step<'a>)) {
        let world = LocalRay::new(&self.ray);
        let mut inside: Option<Inside<'a>> = None;
        self.stack.extend((root != Link::NOTHING).then_some(root));
        while let Some(link) = self.stack.pop() {
            if self.options.max_iterations == Some(self.iterations) {
                self.cut_short = true;
                return;
            }
            self.iterations += 1;
            let row = link.row();
            let is_top = matches!(link.kind(), Kind::TlasNode | Kind::Instance);
            let instance = inside.as_ref().filter(|_| !is_top).map(|inside| inside.record);
            observe(Step { link, instance });
            match (link.kind(), &inside) {
                (Kind::TlasNode, _) => self.visit_node(row, &world),
                (Kind::Instance, _) => inside = self.enter(row, &world),
                (Kind::BlasNode, Some(inside)) => self.visit_node(row, &inside.local),
                (Kind::Triangles { records }, Some(inside)) => {
                    self.visit_triangles(row, records, inside)
                }
                (Kind::Box, Some(inside)) => self.visit_box(row, inside),
                _ => unreachable!("a valid tree has no such link here"),
            }
        }
    }

    fn has(&self, flags: RayFlags) -> bool {
        self.options.flags.intersects(flags)
    }

    fn visit_node(&mut self, row: RowIndex, local: &LocalRay) {
        let node = self.reader.node(row);
        let (slots, nearest) = local.test_boxes(node, self.ray.t_min, self.ray.t_max);
        let first = if self.has(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH) { 3 } else { nearest };
        let order = (0..4).filter(|&slot| slot != first).chain([first]);
        let hit = order.filter(|slot| (slots >> slot) & 1 != 0);
        self.stack.extend(hit.map(|slot| node.children[slot]));
    }

    fn enter(&mut self, row: RowIndex, world: &LocalRay) -> Option<Inside<'a>> {
        let record = self.reader.instance(row);
        if record.bits & u32::from(self.options.mask) == 0 {
            return None;
        }
        let mut inside = Inside { record, local: *world };
        if record.bits & InstanceRecord::IDENTITY == 0 {
            let ray = object_ray(record, self.ray);
            let length = ray.direction.abs().max_element();
            let range = MIN_OBJECT_DIRECTION..=MIN_OBJECT_DIRECTION.recip();
            if !(ray.direction.is_finite()
                && range.contains(&length)
                && ray.origin_fits_direction())
            {
                self.cut_short = true;
                return None;
            }
            inside.local = LocalRay::new(&ray);
        }
        let is_trimmed = !self.has(RayFlags::FORCE_OPAQUE | RayFlags::FORCE_NON_OPAQUE);
        self.stack.push(if is_trimmed { record.trimmed_entry } else { record.entry });
        Some(inside)
    }

    fn visit_triangles(&mut self, row: RowIndex, records: u32, inside: &Inside<'a>) {
        if records > 1 {
            let rest = Kind::Triangles { records: records - 1 };
            self.stack.push(Link::to(rest, row + TriangleRecord::ROWS));
        }
        if self.has(RayFlags::SKIP_TRIANGLES) {
            return;
        }
        let [a, b, c, d] = self.reader.corners(row);
        if self.test_triangle([a, b, c], row, 0, inside) && d != a {
            self.test_triangle([a, b, d], row, 1, inside);
        }
    }

    /// False if the search has ended.
    fn test_triangle(
        &mut self,
        corners: [Vec3; 3],
        found_in: RowIndex,
        half: usize,
        inside: &Inside<'a>,
    ) -> bool {
        let Some(test) = inside.local.test_triangle(corners) else { return true };
        let Ray { t_min, t_max, .. } = self.ray;
        if !(test.t > t_min && (test.t < t_max || (self.inclusive && test.t == t_max))) {
            return true;
        }
        let (instance, record, is_mirrored) = match self.reader.ids(found_in).original() {
            Some(original) if original.mask & self.options.mask == 0 => return true,
            Some(original) => {
                (self.reader.instance(original.instance), original.record, original.is_mirrored)
            }
            None => (inside.record, found_in, false),
        };
        let (flags, (primitive, info)) = (instance.flags(), self.reader.ids(record).half(half));
        let is_front = test.is_stored_front
            ^ is_mirrored
            ^ info.is_flipped()
            ^ flags.contains(InstanceFlags::TRIANGLE_FRONT_COUNTERCLOCKWISE);
        let face = match is_front {
            true => RayFlags::CULL_FRONT_FACING_TRIANGLES,
            false => RayFlags::CULL_BACK_FACING_TRIANGLES,
        };
        if self.has(face)
            && !info.is_two_sided()
            && !flags.contains(InstanceFlags::TRIANGLE_CULL_DISABLE)
        {
            return true;
        }
        let corners = info.corners();
        let hit = Hit {
            t: test.t,
            u: test.weights[corners[1]],
            v: test.weights[corners[2]],
            primitive,
            front_face: is_front.into(),
            status: HitStatus::Triangle as u32,
            ..Hit::MISS
        };
        self.offer(Met { hit, instance, record, half, found_in }, &inside.local)
    }

    fn visit_box(&mut self, row: RowIndex, inside: &Inside<'a>) {
        if !self.has(RayFlags::SKIP_PROCEDURAL_PRIMITIVES) {
            let (primitive, _) = self.reader.procedural(row);
            let hit = Hit { primitive, status: HitStatus::Procedural as u32, ..Hit::MISS };
            self.offer(
                Met { hit, instance: inside.record, record: row, half: 0, found_in: row },
                &inside.local,
            );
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

    /// Whether this copy of a record is the one to offer it: that in the leaf which the ray enters first.
    fn owns(&self, record: RowIndex, local: &LocalRay) -> bool {
        let copies = self.reader.ring(record).map(|(place, row)| {
            let (node, slot) = place.slot();
            (local.rank(self.reader.node(node), slot, self.ray.t_min), row)
        });
        copies.min().is_none_or(|(_, owner)| owner == record)
    }

    /// Drops a hit, commits it or asks the judge. False if the search has ended.
    fn offer(&mut self, met: Met<'a>, local: &LocalRay) -> bool {
        let Met { hit, instance, record, half, found_in } = met;
        let (ids, forced) = (self.reader.ids(record), self.forced_opacity(instance.flags()));
        let (info, is_triangle) = (ids.half(half).1, hit.status() == HitStatus::Triangle);
        let mut is_opaque = forced.unwrap_or(info.is_opaque());
        if self.has(if is_opaque { RayFlags::CULL_OPAQUE } else { RayFlags::CULL_NON_OPAQUE }) {
            return true;
        }
        if !is_opaque {
            match self.reader.coverage(ids, half, Vec2::new(hit.u, hit.v)) {
                Coverage::Clear => return true,
                coverage => is_opaque = coverage == Coverage::Solid && forced.is_none(),
            }
        }
        if !is_opaque && !self.owns(found_in, local) {
            return true;
        }
        let stored = is_triangle.then(|| self.reader.halves(record)[half].corners);
        let mut candidate = Candidate {
            hit: Hit { instance: instance.index, geometry: info.geometry(), ..hit },
            is_opaque,
            user_data: self.reader.user_data(instance.user_data_row, info.geometry()),
            world_ray: self.ray,
            object_ray: object_ray(instance, self.ray),
            object_positions: stored
                .map_or([Vec3::ZERO; 3], |stored| info.corners().map(|corner| stored[corner])),
            instance,
        };
        let is_settled = is_triangle && is_opaque && !self.offers_all;
        let interval = self.ray.t_min..=self.ray.t_max;
        match if is_settled { Verdict::Accept } else { (self.judge)(&candidate) } {
            Verdict::Accept if is_triangle => {}
            Verdict::AcceptAt(t) if !is_triangle && interval.contains(&t) => candidate.hit.t = t,
            Verdict::Shorten(t) if interval.contains(&t) && t < self.ray.t_max => {
                (self.committed, self.ray.t_max, self.inclusive) = (None, t, true);
                return true;
            }
            Verdict::Abort => return self.end(),
            _ => return true,
        }
        (self.committed, self.ray.t_max, self.inclusive) =
            (Some(candidate), candidate.hit.t, false);
        !self.has(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH) || self.end()
    }

    fn end(&mut self) -> bool {
        self.stack.clear();
        false
    }
}
