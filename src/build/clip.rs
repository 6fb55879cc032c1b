//! Cuts triangles down to boxes, without ever losing a point of them.

use glam::{DVec3, Vec3A};

use super::bounds::Bounds;
use super::input::Mesh;
use super::record::RecordIds;

/// A convex polygon, relative to a corner of its record. Its errors are then a few roundings in
/// `f64` of the record's size, wherever that lies.
#[derive(Clone)]
struct Polygon(Vec<DVec3>);

impl Polygon {
    fn new(corners: [Vec3A; 3], origin: DVec3) -> Self {
        Self(corners.map(|corner| corner.as_dvec3() - origin).to_vec())
    }

    /// The part where `height` is not negative.
    fn part(&self, height: impl Fn(DVec3) -> f64) -> Self {
        let mut part = Vec::with_capacity(self.0.len() + 1);
        for (&p, &q) in self.0.iter().zip(self.0.iter().cycle().skip(1)) {
            let (from, to) = (height(p), height(q));
            if from >= 0.0 {
                part.push(p);
            }
            if (from >= 0.0) != (to >= 0.0) {
                part.push(p + (q - p) * (from / (from - to)));
            }
        }
        Self(part)
    }

    /// Keeps the part between two corners. `cut` is shown the polygon before each cut, with the
    /// height over the face that makes it.
    fn clip(&mut self, [min, max]: [DVec3; 2], mut cut: impl FnMut(&Self, &dyn Fn(DVec3) -> f64)) {
        for axis in 0..3 {
            for (face, inward) in [(min[axis], 1.0), (max[axis], -1.0)] {
                let height = |point: DVec3| (point[axis] - face) * inward;
                if self.0.iter().any(|&point| height(point) < 0.0) {
                    cut(self, &height);
                    *self = self.part(height);
                }
            }
        }
    }
}

/// The corners of `bounds` relative to `origin`, moved outward by `slack`.
fn widened(bounds: Bounds, origin: DVec3, slack: f64) -> [DVec3; 2] {
    [bounds.min.as_dvec3() - origin - slack, bounds.max.as_dvec3() - origin + slack]
}

/// The corners of a record: the shared edge, then each third corner. A single's is repeated.
pub(super) struct Outline(pub [Vec3A; 4]);

impl Outline {
    #[inline]
    pub fn new(record: RecordIds, mesh: &Mesh) -> Self {
        let stored = record.stored(mesh);
        let [a, b, c] = stored.first.corners;
        let d = stored.second.map_or(c, |second| second.corners[2]);
        Self([a, b, c, d].map(Vec3A::from))
    }

    pub fn bounds(&self) -> Bounds {
        let [a, b, c, d] = self.0;
        Bounds::of_triangle([a, b, c]).union(Bounds::point(d))
    }

    /// How much of its box the record fills, seen along the axes: 1 for an upright rectangle.
    #[inline]
    pub fn fill(&self) -> f64 {
        let [a, b, c, d] = self.0;
        let shadows =
            |apex: Vec3A| (b - a).as_dvec3().cross((apex - a).as_dvec3()).abs().element_sum();
        (shadows(c) + if d == c { 0.0 } else { shadows(d) }) * 0.5 / self.bounds().area()
    }

    /// A box that extends by the record's margin past each of its points in `region`, if it has any.
    pub fn part_in(&self, region: Bounds) -> Option<Bounds> {
        let (whole, [a, b, c, d]) = (self.bounds(), self.0);
        // Far more than the errors of clipping, and far less than the margin.
        let slack = f64::from(whole.extent().max_element()) / (1u64 << 40) as f64;
        let origin = a.as_dvec3();
        let (mut min, mut max) = (DVec3::INFINITY, DVec3::NEG_INFINITY);
        for apex in [Some(c), (d != c).then_some(d)].into_iter().flatten() {
            let mut polygon = Polygon::new([a, b, apex], origin);
            polygon.clip(widened(region, origin, slack), |_, _| ());
            for point in polygon.0 {
                (min, max) = (min.min(point), max.max(point));
            }
        }
        (min.x <= max.x).then(|| {
            let min = (min - slack + origin).as_vec3a().map(f32::next_down);
            let max = (max + slack + origin).as_vec3a().map(f32::next_up);
            Bounds { min, max }.intersection(whole).padded_by(whole.margins())
        })
    }
}

/// Whether `boxes` cover a triangle. The answer is yes if they do when each is widened by `slack`,
/// and no if they do not when widened by twice that.
pub(super) fn is_covered(
    corners: [Vec3A; 3],
    boxes: impl Iterator<Item = Bounds> + Clone,
    slack: f64,
) -> bool {
    let origin = corners[0].as_dvec3();
    let mut uncovered = vec![Polygon::new(corners, origin)];
    while let Some(mut piece) = uncovered.pop() {
        let Some(&point) = piece.0.first() else { continue };
        let holds = |&bounds: &Bounds| {
            let [min, max] = widened(bounds, origin, slack);
            point.cmpge(min).all() && point.cmple(max).all()
        };
        let Some(bounds) = boxes.clone().find(holds) else { return false };
        // What is cut off lies clear of this box, so no piece of it comes back to the box.
        piece.clip(widened(bounds, origin, 2.0 * slack), |piece, height| {
            uncovered.push(piece.part(|point| -height(point)));
        });
    }
    true
}
