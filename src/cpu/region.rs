//! A point, a sphere or a box on its way through the trees, as in `shaders/points/region.wgsl`.

use fearless_simd::{f32x4, i32x4, mask32x4, prelude::*, u32x4};
use glam::{DVec3, Vec3, Vec4};

use super::walk::{BoxTest, splats};
use crate::format::{Axis, Corners, InstanceRecord, Link, Node, Reader, RowIndex, Side};
use crate::limits::MAX_COORDINATE;

/// Squared distances that differ by up to this many last places may be equal but for rounding.
pub(super) const DISTANCE_SLACK: i32 = 32;

/// Beyond this a radius reaches everything, and its square would soon overflow.
pub(super) const LONGEST_RADIUS: f32 = (1u64 << 63) as f32;

/// Where a search looks, and the instance that it is in.
#[derive(Clone, Default)]
pub(super) struct Reach {
    /// Everything is measured from here: the centre of a sphere, or zero for a box.
    pub anchor: [f32; 4],
    /// The corners of the box.
    pub corners: Option<[[f32; 4]; 2]>,
    /// The bits of the squared distance from that up to which boxes are searched.
    pub squared: i32,
    pub instance: RowIndex,
    /// The rows of the instance's transform, to the anchor's space; none if it is the identity.
    to_world: Option<[[f32; 4]; 3]>,
}

impl Reach {
    /// None if the sphere is invalid.
    #[inline(always)]
    pub fn sphere(centre: Vec3, radius: f32) -> Option<Self> {
        let is_valid = centre.abs().cmple(Vec3::splat(MAX_COORDINATE)).all() && radius >= 0.0;
        let squared = radius.min(LONGEST_RADIUS).powi(2).to_bits() as i32 + DISTANCE_SLACK;
        is_valid.then_some(Self {
            anchor: centre.extend(0.0).into(),
            corners: None,
            squared,
            instance: RowIndex::ZERO,
            to_world: None,
        })
    }

    #[inline(always)]
    pub fn enter(
        &mut self,
        reader: Reader<'_>,
        mask: u8,
        instance: RowIndex,
    ) -> Option<(Link, bool)> {
        let record =
            Some(reader.instance(instance)).filter(|record| record.bits & u32::from(mask) != 0)?;
        let is_in_world = record.bits & InstanceRecord::IDENTITY != 0;
        let mut rows = record.to_world;
        (0..3).for_each(|axis| rows[axis][3] -= self.anchor[axis]);
        (self.instance, self.to_world) = (instance, (!is_in_world).then_some(rows));
        Some((record.entry, is_in_world))
    }

    #[inline(always)]
    pub fn leave(&mut self) {
        self.to_world = None;
    }

    /// The lowest and the highest corners of four boxes, from the anchor.
    #[inline(always)]
    fn place<S: Simd>(
        &self,
        simd: S,
        low: [f32x4<S>; 3],
        high: [f32x4<S>; 3],
    ) -> [[f32x4<S>; 3]; 2] {
        match &self.to_world {
            None => {
                let [x, y, z] = splats(simd, &self.anchor);
                [[low[0] - x, low[1] - y, low[2] - z], [high[0] - x, high[1] - y, high[2] - z]]
            }
            Some([x, y, z]) => {
                let (x, y, z) = (span(x, low, high), span(y, low, high), span(z, low, high));
                [[x.0, y.0, z.0], [x.1, y.1, z.1]]
            }
        }
    }

    /// The corners of a record, from the anchor.
    #[inline(always)]
    pub fn lanes<S: Simd>(&self, simd: S, corners: &Corners) -> [f32x4<S>; 3] {
        let stored = [
            corners.along(Axis::X).simd_into(simd),
            corners.along(Axis::Y).simd_into(simd),
            corners.along(Axis::Z).simd_into(simd),
        ];
        self.place(simd, stored, stored)[0]
    }

    /// One triangle of a record, from the anchor and all but exact.
    #[inline(always)]
    pub fn triangle(&self, reader: Reader<'_>, record: RowIndex, half: usize) -> [DVec3; 3] {
        let (stored, anchor) = (reader.corners(record), Vec3::from_slice(&self.anchor).as_dvec3());
        let corners = [stored[0], stored[1], stored[2 + half % 2]];
        match self.to_world {
            None => corners.map(|corner| corner.as_dvec3() - anchor),
            Some(_) => {
                corners.map(|corner| in_world(reader.instance(self.instance), corner) - anchor)
            }
        }
    }

    #[inline(always)]
    pub fn box_test<S: Simd>(&self, simd: S) -> Gaps<S> {
        Gaps(simd, self.clone())
    }
}

#[inline(always)]
pub(super) fn in_world(instance: &InstanceRecord, point: Vec3) -> DVec3 {
    let [x, y, z] = instance.to_world;
    let along = |row: [f32; 4]| Vec4::from(row).as_dvec4().dot(point.as_dvec3().extend(1.0));
    DVec3::new(along(x), along(y), along(z))
}

/// The least and the most that a row of a transform gives in four boxes. Each step keeps the order of its inputs,
/// so a box still holds all that it held.
#[inline(always)]
fn span<S: Simd>(row: &[f32; 4], low: [f32x4<S>; 3], high: [f32x4<S>; 3]) -> (f32x4<S>, f32x4<S>) {
    let mut least = f32x4::splat(low[0].simd, row[3]);
    let mut most = least;
    for axis in 0..3 {
        let (a, b) = (low[axis] * row[axis], high[axis] * row[axis]);
        (least, most) = (least + a.min(b), most + a.max(b));
    }
    (least, most)
}

pub(super) struct Gaps<S>(S, Reach);

impl<S: Simd> BoxTest<S> for Gaps<S> {
    /// The distances are squared.
    #[inline(always)]
    fn test(&self, node: &Node) -> (mask32x4<S>, f32x4<S>) {
        let Self(simd, reach) = self;
        let [mut low, mut high] = reach.place(
            *simd,
            planes(*simd, node, Side::ALL[0]),
            planes(*simd, node, Side::ALL[1]),
        );
        if let Some([least, most]) = &reach.corners {
            for axis in 0..3 {
                (low[axis], high[axis]) = (low[axis] - most[axis], high[axis] - least[axis]);
            }
        }
        let (x, y, z) = (
            low[0].max(-high[0]).max(0.0),
            low[1].max(-high[1]).max(0.0),
            low[2].max(-high[2]).max(0.0),
        );
        let squared = x * x + y * y + z * z;
        let is_used =
            u32x4::simd_from(*simd, node.children.map(|link| link.0)).simd_ne(Link::NOTHING.0);
        (squared.bitcast::<i32x4<S>>().simd_le(reach.squared) & is_used, squared)
    }
}

#[inline(always)]
fn planes<S: Simd>(simd: S, node: &Node, [x, y, z]: [Side; 3]) -> [f32x4<S>; 3] {
    [node.planes(x).simd_into(simd), node.planes(y).simd_into(simd), node.planes(z).simd_into(simd)]
}
