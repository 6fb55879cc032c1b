//! A triangle against the origin and against a box, in `f64`.

use glam::{DVec2, DVec3};

/// The weights of the second and third corners at the point that is nearest to the origin, and that point.
#[inline(always)]
pub(super) fn nearest_point([a, b, c]: [DVec3; 3]) -> (DVec2, DVec3) {
    let (first, second) = (b - a, c - a);
    let normal = first.cross(second);
    let (turned, area) = (normal.cross(a), normal.length_squared());
    let scaled = DVec2::new(-turned.dot(second), turned.dot(first));
    if scaled.min_element() >= 0.0 && scaled.element_sum() <= area && area > 0.0 {
        // A point on the plane is exactly on it, so that it is as near to each triangle around a vertex.
        let (height, noise) = (normal.dot(a), normal.abs().dot(a.abs()) * 8.0 * f64::EPSILON);
        return (scaled / area, normal * if height.abs() <= noise { 0.0 } else { height / area });
    }
    let on_edge = |start: DVec3, edge: DVec3| {
        let share =
            (-start.dot(edge) / edge.length_squared().max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        (share, start + edge * share)
    };
    let (ab, ac, bc) = (on_edge(a, first), on_edge(a, second), on_edge(b, c - b));
    let nearer = |x: (DVec2, DVec3), y: (DVec2, DVec3)| {
        if y.1.length_squared() < x.1.length_squared() { y } else { x }
    };
    nearer(
        nearer((DVec2::X * ab.0, ab.1), (DVec2::Y * ac.0, ac.1)),
        (DVec2::new(1.0 - bc.0, bc.0), bc.1),
    )
}

/// By the thirteen axes that can separate them. Only the part of the box that lies in the triangle's own matters.
pub(super) fn touches_box([a, b, c]: [DVec3; 3], low: DVec3, high: DVec3) -> bool {
    let (low, high) = (low.max(a.min(b).min(c)), high.min(a.max(b).max(c)));
    let (edges, size) = ([b - a, c - a, c - b], (b - a).abs().max((c - a).abs()).max_element());
    let separates = |axis: DVec3| {
        let (ends, corners) = (
            [low, high].map(|corner| (corner - a) * axis),
            DVec3::new(0.0, axis.dot(edges[0]), axis.dot(edges[1])),
        );
        let slack = axis.abs().element_sum() * size * 8.0 * f64::EPSILON;
        ends[0].min(ends[1]).element_sum() > corners.max_element() + slack
            || ends[0].max(ends[1]).element_sum() < corners.min_element() - slack
    };
    let across = edges.into_iter().flat_map(|edge| DVec3::AXES.map(|axis| edge.cross(axis)));
    low.cmple(high).all() && !across.chain([edges[0].cross(edges[1])]).any(separates)
}
