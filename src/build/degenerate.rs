//! Decides exactly whether a triangle has no area.

use glam::{Vec3A, Vec3Swizzles};

/// Whether three finite points within the coordinate limit lie on one line.
#[inline]
pub(crate) fn is_degenerate([a, b, c]: [Vec3A; 3]) -> bool {
    // Each product has three roundings, or has underflowed. A wider gap proves an area.
    let (ab, ac) = (b - a, c - a);
    let (left, right) = (ab * ac.yzx(), ab.yzx() * ac);
    let doubt = (left.abs() + right.abs()) * (4.0 * f32::EPSILON) + f32::MIN_POSITIVE;
    !(left - right).abs().cmpgt(doubt).any() && is_collinear([a, b, c])
}

#[cold]
fn is_collinear(corners: [Vec3A; 3]) -> bool {
    // The shoelace formula in each coordinate plane. A product of two `f32` is exact in `f64`.
    let [a, b, c] = corners.map(|corner| corner.as_dvec3());
    [(0, 1), (1, 2), (2, 0)].into_iter().all(|(x, y)| {
        sums_to_zero([
            a[x] * b[y],
            b[x] * c[y],
            c[x] * a[y],
            -a[y] * b[x],
            -b[y] * c[x],
            -c[y] * a[x],
        ])
    })
}

/// Rewrites the terms, with no error, as parts whose bits do not overlap (Shewchuk's expansions).
/// Such parts cannot cancel, so the sum is zero only if each of them is.
fn sums_to_zero(mut terms: [f64; 6]) -> bool {
    for next in 1..terms.len() {
        for part in 0..next {
            let (a, b) = (terms[next], terms[part]);
            let sum = a + b;
            let b_rounded = sum - a;
            terms[part] = (a - (sum - b_rounded)) + (b - b_rounded);
            terms[next] = sum;
        }
    }
    terms == [0.0; 6]
}
