//! The box and triangle tests of `shaders/intersect`, on the host. They use no fused multiply-add, so
//! every processor gives the same bits.

use fearless_simd::{f32x4, mask32x4, prelude::*, u8x16};
use glam::{DVec3, Vec3, Vec3Swizzles};

use super::walk::{BoxTest, splats};
use crate::Ray;
use crate::format::{Axis, Corners, Node, Side};

/// How far past a box's exit its entry may lie and still count, as a factor: 1 + 2^-19. It covers
/// WGSL's loosest rounding in the box test, and the triangle test's share of the distance to the hit.
pub(crate) const BOX_SLACK: f32 = 1.0 + 1.0 / (1 << 19) as f32;

/// A ray counts as lying in a plane if its direction's product with the normal cancels to this share
/// of its terms: 2^-20. The shader's rounding could then give the product either sign.
pub(crate) const EDGE_ON: f32 = 1.0 / (1 << 20) as f32;

/// A component of a direction that is below this share of the longest counts as zero: 2^-64.
pub(super) const NEGLIGIBLE: f32 = 1.0 / (1u128 << 64) as f32;

/// Where a ray finds its rotated axes in a record, and the sides of a box that it meets first and last.
#[derive(Clone, Copy)]
#[repr(align(16))]
pub(super) struct Rows {
    pub axes: [Axis; 3],
    near: [Side; 3],
    far: [Side; 3],
}

/// By the longest axis, and by a bit for each rotated axis along which the ray runs backward.
static ROWS: [[Rows; 8]; 3] = {
    let blank = Rows { axes: Axis::ALL, near: [Side::LowX; 3], far: [Side::LowX; 3] };
    let (mut table, mut cell) = ([[blank; 8]; 3], 0);
    while cell < 3 * 8 * 3 {
        let (longest, signs, i) = (cell / 24, cell / 3 % 8, cell % 3);
        let (rows, axis) = (&mut table[longest][signs], (longest + 1 + i) % 3);
        let is_backward = (signs >> i) & 1;
        rows.axes[i] = Axis::ALL[axis];
        rows.near[i] = Side::ALL[is_backward][axis];
        rows.far[i] = Side::ALL[1 - is_backward][axis];
        cell += 1;
    }
    table
};

impl Rows {
    #[inline(always)]
    pub const fn of(longest: usize, signs: usize) -> &'static Self {
        &ROWS[longest][signs % 8]
    }
}

/// The bytes of a vector, rotated so that each axis in turn comes third. The fourth lane repeats it.
static ROTATIONS: [[u32; 4]; 3] = {
    let [x, y, z] = [0x0302_0100u32.to_le(), 0x0706_0504u32.to_le(), 0x0b0a_0908u32.to_le()];
    [[y, z, x, x], [z, x, y, y], [x, y, z, z]]
};

/// A ray with its axes rotated so that the direction's longest is z.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct LocalRay {
    pub origin: [f32; 4],
    pub inverse_direction: [f32; 4],
    pub direction: [f32; 4],
    pub slope: [f32; 2],
    pub rows: &'static Rows,
}

/// All that the test of a ray against boxes needs, in registers.
pub(super) struct Slabs<S: Simd> {
    pub rows: &'static Rows,
    pub origin: [f32x4<S>; 3],
    pub inverse_direction: [f32x4<S>; 3],
    pub interval: [f32x4<S>; 2],
}

impl<S: Simd> BoxTest<S> for Slabs<S> {
    #[inline(always)]
    fn test(&self, node: &Node) -> (mask32x4<S>, f32x4<S>) {
        let enter = self.enter(node);
        (enter.simd_le(self.leave(node)), enter)
    }
}

impl<S: Simd> Slabs<S> {
    #[inline(always)]
    pub fn enter(&self, node: &Node) -> f32x4<S> {
        let near = &self.rows.near;
        let enter = self.crossings(node, near, 0).max(self.crossings(node, near, 1));
        enter.max(self.crossings(node, near, 2).max(self.interval[0]))
    }

    /// With the slack.
    #[inline(always)]
    pub fn leave(&self, node: &Node) -> f32x4<S> {
        let far = &self.rows.far;
        let leave = self.crossings(node, far, 0).min(self.crossings(node, far, 1));
        leave.min(self.crossings(node, far, 2).min(self.interval[1])) * BOX_SLACK
    }

    #[inline(always)]
    fn crossings(&self, node: &Node, sides: &[Side; 3], i: usize) -> f32x4<S> {
        (f32x4::simd_from(self.origin[i].simd, node.planes(sides[i])) - self.origin[i])
            * self.inverse_direction[i]
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct TriangleHit {
    pub t: f32,
    /// The weight of each stored corner.
    pub weights: Vec3,
    pub is_stored_front: bool,
}

impl LocalRay {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, ray: &Ray) -> Self {
        use std::hint::select_unpredictable as select;
        let &[origin, direction]: &[[f32; 4]; 2] = bytemuck::must_cast_ref(ray);
        let (origin, direction) =
            (f32x4::simd_from(simd, origin), f32x4::simd_from(simd, direction));
        let [x, y, z, _] = *direction.abs();
        let longest = select((x > y) & (x > z), 0, select(y > z, 1, 2));
        let rotation =
            u8x16::simd_from(simd, bytemuck::must_cast::<_, [u8; 16]>(ROTATIONS[longest]));
        let direction = direction.swizzle_dyn_within_blocks(rotation);
        let least = (f32x4::splat(simd, direction[2]).abs() * NEGLIGIBLE).max(f32::MIN_POSITIVE);
        let is_zero = direction.abs().simd_lt(least);
        let nonzero = is_zero.select(least, direction);
        let inverse = f32x4::splat(simd, 1.0) / nonzero;
        let slope = is_zero.select(f32x4::splat(simd, 0.0), direction * inverse[2]);
        Self {
            rows: Rows::of(longest, nonzero.simd_lt(0.0).to_bitmask() as usize),
            origin: *origin.swizzle_dyn_within_blocks(rotation),
            inverse_direction: *inverse,
            direction: *direction,
            slope: [slope[0], slope[1]],
        }
    }

    #[inline(always)]
    pub fn slabs<S: Simd>(&self, simd: S, [t_min, t_max]: [[f32; 4]; 2]) -> Slabs<S> {
        Slabs {
            rows: self.rows,
            origin: splats(simd, &self.origin),
            inverse_direction: splats(simd, &self.inverse_direction),
            interval: [t_min.simd_into(simd), t_max.simd_into(simd)],
        }
    }

    /// The corners of a record, sheared so that the ray is the z axis.
    #[inline(always)]
    fn shear<S: Simd>(&self, simd: S, corners: &Corners) -> [f32x4<S>; 3] {
        let &[x, y, z] = &self.rows.axes;
        let z = f32x4::simd_from(simd, corners.along(z)) - self.origin[2];
        let x = f32x4::simd_from(simd, corners.along(x)) - self.origin[0] - z * self.slope[0];
        let y = f32x4::simd_from(simd, corners.along(y)) - self.origin[1] - z * self.slope[1];
        [x, y, z]
    }

    /// A bit for each triangle of a record, unless two of its edges certainly disagree.
    #[inline(always)]
    pub fn may_hit<S: Simd>(&self, simd: S, corners: &Corners) -> u32 {
        let [x, y, _] = self.shear(simd, corners);
        // Rounding keeps the order of two products, so a difference has the right sign or none.
        let (out, back) = (y * x[1] - x * y[1], x * y[0] - y * x[0]);
        let shared = -out[0];
        let is_missed =
            out.max(back).max(shared).simd_gt(0.0) & out.min(back).min(shared).simd_lt(0.0);
        (is_missed.to_bitmask() as u32 >> 2) ^ 3
    }

    /// Where the ray's line meets one triangle of a record. Products of `f32` are exact in `f64`, so the
    /// edge functions have exact signs; ties are broken as in the shader.
    #[inline(always)]
    pub fn test_triangle<S: Simd>(
        &self,
        simd: S,
        corners: &Corners,
        half: usize,
    ) -> Option<TriangleHit> {
        let [x, y, z] = self.shear(simd, corners);
        let three = |[a, b, c, d]: [f32; 4]| {
            Vec3::new(a, b, std::hint::select_unpredictable(half == 0, c, d)).as_dvec3()
        };
        let (x, y) = (three(*x), three(*y));
        let edges = x.yzx() * y.zxy() - y.yzx() * x.zxy();
        let is_positive = edges.x > 0.0;
        let is_clear = (edges.x * edges.y > 0.0) & (edges.x * edges.z > 0.0);
        let is_positive = if is_clear { is_positive } else { side_of_ties(edges, x, y)? };
        let weights = edges / edges.element_sum();
        let t = match self.plane_t(corners, half, edges.abs()) {
            Some(t) => t,
            None => weights.dot(three(*z)) / f64::from(self.direction[2]),
        };
        let is_stored_front = is_positive == (self.inverse_direction[2] < 0.0);
        Some(TriangleHit { t: t as f32, weights: weights.as_vec3(), is_stored_front })
    }

    /// Where the ray meets a triangle's plane, measured from the corner with the most weight: exactly zero
    /// if the origin lies on it, and none if the direction does.
    #[inline(always)]
    fn plane_t(&self, corners: &Corners, half: usize, weights: DVec3) -> Option<f64> {
        use std::hint::select_unpredictable as select;
        let (third, most) = (2 + half % 2, weights.x.max(weights.y));
        // Two bits for each corner, from the first on.
        let order = ((third << 4 | 1 << 2) * 0x41)
            >> select(weights.z > most, 4, select(weights.y > weights.x, 2, 0));
        let [a, b, c] = [order, order >> 2, order >> 4];
        let &[x, y, z] = &self.rows.axes;
        let corner = |lane| {
            Vec3::new(corners.at(x, lane), corners.at(y, lane), corners.at(z, lane)).as_dvec3()
        };
        let (a, b, c) = (corner(a), corner(b), corner(c));
        let (left, right) = ((b - a).yzx() * (c - a).zxy(), (b - a).zxy() * (c - a).yzx());
        let (normal, direction) = (left - right, Vec3::from_slice(&self.direction).as_dvec3());
        let to_corner = a - Vec3::from_slice(&self.origin).as_dvec3();
        let (height, descent) = (normal.dot(to_corner), normal.dot(direction));
        let noise = (left.abs() + right.abs()).dot(to_corner.abs()) * 4.0 * f64::EPSILON;
        let is_edge_on = descent.abs() <= normal.abs().dot(direction.abs()) * f64::from(EDGE_ON);
        (!is_edge_on).then_some(if height.abs() <= noise { 0.0 } else { height / descent })
    }
}

/// Whether all edges count as positive or all as negative, where some may be zero; none if they disagree.
#[cold]
fn side_of_ties(edges: DVec3, x: DVec3, y: DVec3) -> Option<bool> {
    let (across, along) = (y.yzx() - y.zxy(), x.zxy() - x.yzx());
    let deciders = DVec3::select(
        edges.cmpne(DVec3::ZERO),
        edges,
        DVec3::select(across.cmpne(DVec3::ZERO), across, along),
    );
    let is_positive = deciders.cmpgt(DVec3::ZERO).all();
    (is_positive || deciders.cmplt(DVec3::ZERO).all()).then_some(is_positive)
}
