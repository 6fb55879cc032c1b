//! One ray's search of a TLAS, in the order of `shaders/traverse/walk.wgsl`.

use glam::{Vec3, Vec4};

use super::intersect::LocalRay;
use super::{Candidate, Step, TraceOptions, Verdict};
use crate::format::{
    InstanceRecord, Kind, Link, PrimitiveInfo, Reader, RowIndex, StoredTriangle, TriangleRecord,
};
use crate::limits::MIN_OBJECT_DIRECTION;
use crate::{Hit, HitStatus, InstanceFlags, Ray, RayFlags};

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
    ray: Ray,
    local: LocalRay,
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
                (Kind::Triangles { pairs, records }, Some(inside)) => {
                    self.visit_triangles(row, pairs, records, inside);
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
        let first = if self.has(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH) { 0 } else { nearest };
        let order = (0..4).rev().filter(|&slot| slot != first).chain([first]);
        let hit = order.filter(|slot| (slots >> slot) & 1 != 0);
        self.stack.extend(hit.map(|slot| node.child(row, slot)));
    }

    fn enter(&mut self, row: RowIndex, world: &LocalRay) -> Option<Inside<'a>> {
        let record = self.reader.instance(row);
        if record.bits & u32::from(self.options.mask) == 0 {
            return None;
        }
        let mut inside = Inside { record, ray: self.ray, local: *world };
        if record.bits & InstanceRecord::IDENTITY == 0 {
            let rows = record.to_object.map(Vec4::from);
            let apply = |v: Vec3| Vec3::from(rows.map(|row| row.truncate().dot(v)));
            inside.ray.origin = apply(self.ray.origin - Vec3::from(rows.map(|row| row.w)));
            inside.ray.direction = apply(self.ray.direction);
            let length = inside.ray.direction.abs().max_element();
            let range = MIN_OBJECT_DIRECTION..=MIN_OBJECT_DIRECTION.recip();
            if !(inside.ray.direction.is_finite()
                && range.contains(&length)
                && inside.ray.origin_fits_direction())
            {
                self.cut_short = true;
                return None;
            }
            inside.local = LocalRay::new(&inside.ray);
        }
        self.stack.push(record.entry);
        Some(inside)
    }

    fn visit_triangles(&mut self, row: RowIndex, pairs: bool, records: u32, inside: &Inside<'a>) {
        if records > 1 {
            let rest = Kind::Triangles { pairs, records: records - 1 };
            self.stack.push(Link::to(rest, row + TriangleRecord::rows(pairs)));
        }
        if self.has(RayFlags::SKIP_TRIANGLES) {
            return;
        }
        let record = self.reader.record(row, pairs);
        if self.test_triangle(&record.first, inside)
            && let Some(second) = &record.second
        {
            self.test_triangle(second, inside);
        }
    }

    /// False if the search has ended.
    fn test_triangle(&mut self, triangle: &StoredTriangle, inside: &Inside<'a>) -> bool {
        let Some(test) = inside.local.test_triangle(triangle.corners) else { return true };
        let Ray { t_min, t_max, .. } = self.ray;
        if !(test.t > t_min && (test.t < t_max || (self.inclusive && test.t == t_max))) {
            return true;
        }
        let flags = inside.record.flags();
        let is_front = test.is_stored_front
            ^ triangle.info.is_flipped()
            ^ flags.contains(InstanceFlags::TRIANGLE_FRONT_COUNTERCLOCKWISE);
        let face = match is_front {
            true => RayFlags::CULL_FRONT_FACING_TRIANGLES,
            false => RayFlags::CULL_BACK_FACING_TRIANGLES,
        };
        if self.has(face) && !flags.contains(InstanceFlags::TRIANGLE_CULL_DISABLE) {
            return true;
        }
        let corners = triangle.info.corners();
        let hit = Hit {
            t: test.t,
            u: test.weights[corners[1]],
            v: test.weights[corners[2]],
            primitive: triangle.primitive,
            front_face: is_front.into(),
            status: HitStatus::Triangle as u32,
            ..Hit::MISS
        };
        self.offer(hit, triangle.info, corners.map(|corner| triangle.corners[corner]), inside)
    }

    fn visit_box(&mut self, row: RowIndex, inside: &Inside<'a>) {
        if !self.has(RayFlags::SKIP_PROCEDURAL_PRIMITIVES) {
            let (primitive, info) = self.reader.procedural(row);
            let hit = Hit { primitive, status: HitStatus::Procedural as u32, ..Hit::MISS };
            self.offer(hit, info, [Vec3::ZERO; 3], inside);
        }
    }

    /// Drops a hit, commits it or asks the judge. False if the search has ended.
    fn offer(
        &mut self,
        hit: Hit,
        info: PrimitiveInfo,
        positions: [Vec3; 3],
        inside: &Inside<'a>,
    ) -> bool {
        let Inside { record, ray, .. } = *inside;
        let forced = InstanceFlags::FORCE_OPAQUE | InstanceFlags::FORCE_NON_OPAQUE;
        let is_opaque = if self.has(RayFlags::FORCE_OPAQUE | RayFlags::FORCE_NON_OPAQUE) {
            self.has(RayFlags::FORCE_OPAQUE)
        } else if record.flags().intersects(forced) {
            record.flags().contains(InstanceFlags::FORCE_OPAQUE)
        } else {
            info.is_opaque()
        };
        if self.has(if is_opaque { RayFlags::CULL_OPAQUE } else { RayFlags::CULL_NON_OPAQUE }) {
            return true;
        }
        let geometry = info.geometry();
        let mut candidate = Candidate {
            hit: Hit { instance: record.index, geometry, ..hit },
            is_opaque,
            user_data: self.reader.user_data(record.user_data_row, geometry),
            world_ray: self.ray,
            object_ray: Ray { t_max: self.ray.t_max, ..ray },
            object_positions: positions,
            instance: record,
        };
        let is_triangle = hit.status() == HitStatus::Triangle;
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
