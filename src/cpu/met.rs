//! A primitive that a query has met, and all that can be read from that.

use glam::Vec3;

use super::intersect::TriangleHit;
use super::ray::object_ray;
use super::{Candidate, PrimitiveRef};
use crate::build::degenerate::is_degenerate;
use crate::format::{InstanceRecord, Reader, RowIndex};
use crate::{Hit, HitStatus, InstanceFlags, Ray};

/// A primitive, by where it was found. That may be a merged copy.
#[derive(Clone, Copy)]
pub(super) struct Met {
    pub test: TriangleHit,
    /// The instance that the query was in.
    pub entered: RowIndex,
    pub record: RowIndex,
    pub half: u8,
    pub is_triangle: bool,
}

impl Met {
    /// One `half` of a record, or else a procedural primitive, with no place on it.
    #[inline(always)]
    pub fn at(entered: RowIndex, record: RowIndex, half: Option<usize>) -> Self {
        let test = TriangleHit { t: f32::INFINITY, ..TriangleHit::default() };
        Self { test, entered, record, half: half.unwrap_or(0) as u8, is_triangle: half.is_some() }
    }

    /// Whether `mask` lets a merged copy through.
    pub fn fits(&self, reader: Reader<'_>, mask: u8) -> bool {
        reader.ids(self.record).original().is_none_or(|original| original.mask & mask != 0)
    }

    /// The same, and whether a triangle has an area. A tree that can be updated keeps those that have none.
    pub fn counts_for_points(&self, reader: Reader<'_>, mask: u8) -> bool {
        let has_area = || {
            let [a, b, c, d] = reader.corners(self.record);
            let third = if self.half == 0 { c } else { d };
            third != a && !is_degenerate([a, b, third].map(Into::into))
        };
        self.fits(reader, mask) && (!self.is_triangle || has_area())
    }

    /// Its own instance, its record in that one's BLAS, and whether the copy is a mirror image.
    #[inline(always)]
    pub fn original<'a>(&self, reader: Reader<'a>) -> (&'a InstanceRecord, RowIndex, bool) {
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

    pub fn primitive<'a>(&self, reader: Reader<'a>) -> PrimitiveRef<'a> {
        let ((instance, record, _), half) = (self.original(reader), usize::from(self.half));
        let (primitive, info) = reader.ids(record).half(half);
        let stored = self.is_triangle.then(|| reader.halves(record)[half].corners);
        PrimitiveRef {
            instance,
            geometry: info.geometry(),
            primitive,
            user_data: reader.user_data(instance.user_data_row, info.geometry()),
            object_positions: stored.map(|stored| info.corners().map(|corner| stored[corner])),
        }
    }

    pub fn candidate<'a>(&self, reader: Reader<'a>, is_opaque: bool, ray: Ray) -> Candidate<'a> {
        let PrimitiveRef { instance, user_data, object_positions, .. } = self.primitive(reader);
        Candidate {
            hit: self.hit(reader),
            is_opaque,
            user_data,
            world_ray: ray,
            object_ray: object_ray(instance, ray),
            object_positions: object_positions.unwrap_or_default(),
            instance,
        }
    }
}
