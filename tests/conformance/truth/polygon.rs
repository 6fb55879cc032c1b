//! Where a line meets a flat convex polygon, and how much of that a rounding error could change.

use xrq::glam::{DVec2, DVec3};

/// The relative error of one rounding to `f32`.
pub const EPSILON: f64 = 1.0 / (1u32 << 24) as f64;

/// The roundings by which a corner may seem to move, as a share of its distance from the origin:
/// one to subtract, five for WGSL's division and three to shear, on each of two axes.
const CORNER_ROUNDINGS: f64 = 16.0;

/// The most that edge functions may cancel before a tracer must work them out exactly.
const MOST_CANCELLATION: f64 = 256.0;

/// A line with two unit vectors across it.
#[derive(Clone, Copy)]
pub struct Line {
    origin: DVec3,
    across: [DVec3; 2],
    along: DVec3,
    length: f64,
    /// How far the line itself may be off at t = 0, and how much more for each unit of t.
    drift: [f64; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    /// Whether the line is inside the polygon, as far as `f64` can tell.
    pub is_inside: bool,
    /// Whether it stays inside after any rounding error.
    pub is_well_inside: bool,
    pub t: f64,
    /// The least and greatest t that rounding errors allow.
    pub t_range: [f64; 2],
    pub uv: DVec2,
    pub uv_error: f64,
    /// `None` if the polygon is so nearly edge-on that it could seem to face either way.
    pub is_front: Option<bool>,
}

impl Line {
    pub fn new(origin: DVec3, direction: DVec3, drift: [f64; 2]) -> Self {
        let (along, length) = direction.normalize_and_length();
        let x = along.any_orthonormal_vector();
        Self { origin, across: [x, along.cross(x)], along, length, drift }
    }

    /// How far a point within `reach` of the origin may seem to move.
    fn rounding_distance(&self, reach: f64) -> f64 {
        CORNER_ROUNDINGS * EPSILON * reach + self.drift[0] + self.drift[1] * reach / self.length
    }

    pub fn may_meet_sphere(&self, centre: DVec3, radius: f64) -> bool {
        let offset = centre - self.origin;
        offset.cross(self.along).length()
            <= radius + self.rounding_distance(offset.length() + radius)
    }

    /// `None` if the polygon has no area, or if the line passes it by more than any rounding error.
    pub fn cross<const N: usize>(&self, corners: [DVec3; N]) -> Option<Crossing> {
        let offsets = corners.map(|corner| corner - self.origin);
        let flat = offsets.map(|p| DVec2::new(p.dot(self.across[0]), p.dot(self.across[1])));
        let delta = self.rounding_distance(greatest(offsets.map(DVec3::length)));
        let sides: [_; N] = std::array::from_fn(|i| (flat[i], flat[(i + 1) % N] - flat[i]));
        let edges = sides.map(|(start, side)| start.perp_dot(side));
        let is_inside = edges.iter().all(|&e| e > 0.0) || edges.iter().all(|&e| e < 0.0);
        let clearance = least(sides.map(|(start, side)| {
            let share = -start.dot(side) / side.length_squared().max(f64::MIN_POSITIVE);
            (start + side * share.clamp(0.0, 1.0)).length()
        }));
        let normal = (corners[1] - corners[0]).cross(corners[2] - corners[0]);
        if (!is_inside && clearance > delta) || normal == DVec3::ZERO {
            return None;
        }

        // The hit is a blend of corners that each moved by at most `delta`, so it lies that close to
        // the plane. Noise in the weights then slides it within the polygon.
        let area = normal.dot(self.along);
        let width = greatest(sides.map(|(_, side)| side.length()));
        let depths = offsets.map(|p| p.dot(self.along));
        let (near, far) = (least(depths), greatest(depths));
        let depth = normal.dot(offsets[0]) / area;
        let cancellation = (width * width / area.abs()).min(MOST_CANCELLATION);
        let error =
            delta * normal.length() / area.abs() + (far - near) * 4.0 * EPSILON * cancellation;
        let range = [(depth - error).max(near - delta), (depth + error).min(far + delta)];
        let flushed = f64::from(f32::MIN_POSITIVE);
        Some(Crossing {
            is_inside,
            is_well_inside: is_inside && clearance > delta,
            t: depth / self.length,
            t_range: [range[0] / self.length - flushed, range[1] / self.length + flushed],
            uv: DVec2::new(edges[2], edges[0]) / area,
            uv_error: 2.0 * delta * width / area.abs() + 4.0 * EPSILON,
            is_front: (area.abs() > 2.0 * delta * width).then_some(area < 0.0),
        })
    }
}

fn least<const N: usize>(values: [f64; N]) -> f64 {
    values.into_iter().fold(f64::INFINITY, f64::min)
}

fn greatest<const N: usize>(values: [f64; N]) -> f64 {
    values.into_iter().fold(f64::NEG_INFINITY, f64::max)
}
