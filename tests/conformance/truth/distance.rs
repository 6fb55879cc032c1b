//! Distances, sides and overlaps by brute force in `f64`.

use std::f64::consts::TAU;

use xrq::glam::{DMat2, DVec2, DVec3};

use super::world::{COUNTERCLOCKWISE, Name, World};

/// A triangle with an area, in the world.
pub struct Face {
    pub name: Name,
    pub corners: [DVec3; 3],
    /// The unit normal of its front.
    pub normal: DVec3,
    /// The largest number that went into a corner. Rounding errors scale with it.
    pub magnitude: f64,
    pub mask: u8,
    /// Whether its instance's flag turns its front round.
    is_turned: bool,
}

/// Those of the first TLAS.
pub fn faces(world: &World) -> Vec<Face> {
    let mut faces = Vec::new();
    for (instance, placement) in (0..).zip(&world.tlases[0]) {
        let transform = placement.transform.as_daffine3();
        for (geometry, part) in
            (0..).zip(placement.mesh.iter().flat_map(|&mesh| &world.meshes[mesh]))
        {
            for (primitive, triangle) in (0..).zip(&part.triangles) {
                let own @ [a, b, c] = triangle.map(|corner| corner.as_dvec3());
                let Some(normal) = (transform.matrix3.inverse().transpose() * (b - a).cross(c - a))
                    .try_normalize()
                else {
                    continue;
                };
                let size = |corner: DVec3| {
                    (transform.matrix3.abs() * corner.abs() + transform.translation.abs())
                        .max_element()
                };
                faces.push(Face {
                    name: [instance, geometry, primitive],
                    corners: own.map(|corner| transform.transform_point3(corner)),
                    normal,
                    magnitude: own.map(size).into_iter().fold(0.0, f64::max),
                    mask: placement.mask,
                    is_turned: placement.flags & COUNTERCLOCKWISE != 0,
                });
            }
        }
    }
    faces
}

impl Face {
    pub fn at(&self, uv: DVec2) -> DVec3 {
        let [a, b, c] = self.corners;
        a * (1.0 - uv.x - uv.y) + b * uv.x + c * uv.y
    }

    /// The least of the distances to the plane's foot, if that is on the face, and to the three sides.
    pub fn distance(&self, point: DVec3) -> f64 {
        let [a, b, c] = self.corners;
        let (x, y) = (b - a, c - a);
        let gram = DMat2::from_cols_array(&[x.dot(x), x.dot(y), x.dot(y), y.dot(y)]);
        let foot = gram.inverse() * DVec2::new(x.dot(point - a), y.dot(point - a));
        let on_face =
            (foot.min_element() >= 0.0 && foot.element_sum() <= 1.0).then(|| self.at(foot));
        let on_sides = [(a, b), (b, c), (c, a)].map(|(p, q)| {
            p.lerp(q, ((point - p).dot(q - p) / p.distance_squared(q)).clamp(0.0, 1.0))
        });
        on_sides
            .into_iter()
            .chain(on_face)
            .map(|near| near.distance(point))
            .fold(f64::MAX, f64::min)
    }

    /// Whether anything is left of it once it is clipped to the box.
    pub fn touches(&self, low: DVec3, high: DVec3) -> bool {
        let mut polygon = self.corners.to_vec();
        for (axis, sign, side) in
            (0..3).flat_map(|axis| [(axis, 1.0, low[axis]), (axis, -1.0, high[axis])])
        {
            let depth = |point: DVec3| sign * (point[axis] - side);
            let sides = polygon.iter().zip(polygon.iter().cycle().skip(1));
            let kept = sides.flat_map(|(&p, &q)| {
                let crossing = (depth(p) * depth(q) < 0.0)
                    .then(|| p.lerp(q, depth(p) / (depth(p) - depth(q))));
                (depth(p) >= 0.0).then_some(p).into_iter().chain(crossing)
            });
            polygon = kept.collect();
        }
        !polygon.is_empty()
    }

    /// The share of the whole sphere around `point` that it covers: positive if the point sees its back.
    pub fn winding(&self, point: DVec3) -> f64 {
        let [a, b, c] = self.corners.map(|corner| (corner - point).normalize());
        let share = a.dot(b.cross(c)).abs().atan2(1.0 + a.dot(b) + b.dot(c) + c.dot(a)) / TAU;
        if (self.normal.dot(a) > 0.0) != self.is_turned { share } else { -share }
    }
}
