//! Turns the faces of OBJ and PLY files into triangles: n - 2 for n corners, facing as the face does.

use earcut::Earcut;
use glam::{DVec2, DVec3, Vec4};

use super::error::{Fault, Within, check_limit};
use crate::limits::{MAX_CONCAVE_CORNERS, MAX_PRIMITIVES};
use crate::model::Shading;
use crate::model::precise::{PreciseModel, Skipped};

/// Faces of any size, in file order.
#[derive(Default)]
pub(super) struct Polygons {
    pub positions: Vec<DVec3>,
    /// The corners of every face, each within `positions`.
    pub corners: Vec<u32>,
    /// How many corners each face has.
    pub sizes: Vec<u32>,
    pub skipped: Skipped,
    pub shading: Option<Shading>,
}

impl Polygons {
    pub fn triangulate(self) -> Result<PreciseModel, Fault> {
        let Self { positions, corners, sizes, mut skipped, shading } = self;
        let count = sizes.iter().map(|size| u64::from(size.saturating_sub(2))).sum();
        check_limit(count, MAX_PRIMITIVES, "triangles")?;
        let mut triangles = Vec::with_capacity(count as usize);
        let mut outline = Vec::new();
        let mut rest = corners.as_slice();
        for (number, size) in sizes.into_iter().enumerate() {
            let face;
            (face, rest) = rest.split_at(size as usize);
            match *face {
                [] => {}
                [_] => skipped.points += 1,
                [_, _] => skipped.lines += 1,
                [a, b, c] => triangles.push([a, b, c]),
                _ => {
                    flatten(face, &positions, &mut outline);
                    let vertices = |corners: [usize; 3]| corners.map(|corner| face[corner]);
                    if outline.windows(2).any(|edge| edge[0].perp_dot(edge[1]) < 0.0) {
                        let ears = clip_ears(&outline).within("face", number)?;
                        triangles.extend(ears.into_iter().map(vertices));
                    } else {
                        triangles.extend((2..face.len()).map(|i| vertices([0, i - 1, i])));
                    }
                }
            }
        }
        let mut model = PreciseModel::single(positions, triangles, skipped);
        model.meshes[0][0].rest.shading = shading;
        Ok(model)
    }
}

/// Projects a face so that it runs anticlockwise from zero. One with no plane gets no outline.
fn flatten(face: &[u32], positions: &[DVec3], outline: &mut Vec<DVec2>) {
    let points = face.iter().map(|&i| positions[i as usize] - positions[face[0] as usize]);
    let normal: DVec3 = points.clone().zip(points.clone().skip(1)).map(|(a, b)| a.cross(b)).sum();
    outline.clear();
    if normal.is_finite() && normal != DVec3::ZERO {
        // Dropping an axis, unlike rotating, keeps collinear corners exactly collinear.
        let axis = normal.abs().max_position();
        let (x, y, sign) = ((axis + 1) % 3, (axis + 2) % 3, normal[axis].signum());
        outline.extend(points.map(|point| DVec2::new(point[x], sign * point[y])));
    }
}

fn clip_ears(outline: &[DVec2]) -> Result<Vec<[usize; 3]>, Fault> {
    let count = outline.len();
    check_limit(count as u64, MAX_CONCAVE_CORNERS, "corners of a concave polygon")?;
    let mut corners = Vec::<usize>::new();
    Earcut::new().earcut(outline.iter().map(DVec2::to_array), &[], &mut corners);
    // An ear's corners lie in the outline's own order, so sorting them gives the face's winding.
    let mut ears = corners.as_chunks::<3>().0.to_vec();
    ears.iter_mut().for_each(|ear| ear.sort_unstable());

    // Earcut leaves out corners on a straight edge. Flat triangles join them up again, since a
    // neighbouring face may end at them.
    corners.sort_unstable();
    corners.dedup();
    let ends = corners.iter().copied().skip(1).chain(corners.first().map(|first| first + count));
    for (&start, end) in corners.iter().zip(ends) {
        ears.extend((start + 1..end).map(|i| [start, i % count, (i + 1) % count]));
    }
    // The numbers of later triangles must not depend on this face's shape.
    ears.resize(count - 2, [0; 3]);
    Ok(ears)
}

/// The corners of a strip's triangle, as places in the strip. Every triangle faces the same way.
pub(super) fn strip_corners(triangle: usize) -> [usize; 3] {
    [triangle, triangle + 1 + triangle % 2, triangle + 2 - triangle % 2]
}

/// A colour as these formats store it, in sRGB, made linear.
pub(super) fn linear(colour: DVec3, alpha: f64) -> Vec4 {
    let channel = |x: f64| if x <= 0.04045 { x / 12.92 } else { ((x + 0.055) / 1.055).powf(2.4) };
    colour.map(channel).extend(alpha).as_vec4()
}
