//! How boxes and captured rays look as lines, in the viewer and in an export alike.

use xrq::glam::Vec3;
use xrq::inspect::CapturedRay;
use xrq::{Aabb, HitStatus};

/// Each result of a ray, with its name and colour, in the order of [`HitStatus`].
pub const RESULTS: [(HitStatus, &str, [u8; 3]); 5] = [
    (HitStatus::Miss, "miss", [86, 180, 233]),
    (HitStatus::Triangle, "triangle", [230, 159, 0]),
    (HitStatus::Procedural, "procedural", [0, 158, 115]),
    (HitStatus::Invalid, "invalid", [204, 121, 167]),
    (HitStatus::CutShort, "cut short", [255, 40, 40]),
];

/// One of ten colours that are easy to tell apart.
pub fn palette(index: u32) -> [u8; 3] {
    colorous::CATEGORY10[index as usize % 10].as_array()
}

/// The part of a ray that was searched, ending soon after it has left `bounds`. An invalid ray may
/// have none.
pub fn segment(captured: &CapturedRay, bounds: Aabb) -> Option<[Vec3; 2]> {
    let CapturedRay { ray, hit, .. } = captured;
    let distance = ray.origin.distance(bounds.centre()) + bounds.extent().length() * 0.5;
    let far = (distance / ray.direction.length()).max(ray.t_min);
    let ends = [ray.t_min, hit.t.min(ray.t_max).min(far)].map(|t| ray.origin + ray.direction * t);
    ends.iter().all(|end| end.is_finite()).then_some(ends)
}
