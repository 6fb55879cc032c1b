//! glTF's alpha test in `f64`, over the patch of a texture that rounding errors could reach.

use xrq::glam::{DVec2, DVec3};
use xrq::model::{AlphaImage, AlphaMask, Model, Wrap};

use super::polygon::EPSILON;
use super::reference::Meeting;

/// A patch that is wider than this many texels could be anything.
const WIDEST_PATCH: f64 = 16.0;

/// The meeting as the alpha test leaves it: `None` if it certainly lies in a hole.
pub fn test(model: &Model, mut meeting: Meeting) -> Option<Meeting> {
    let [instance, geometry, primitive] = meeting.name.map(|index| index as usize);
    let part = &model.meshes[model.placements[instance].mesh].parts[geometry];
    let Some(mask) = &part.mask else { return Some(meeting) };
    let solid = AlphaImage { width: 1, height: 1, texels: vec![255] };
    let image = mask.image.map_or(&solid, |image| &model.images[image]);

    let scale = DVec3::new(image.width.into(), image.height.into(), 1.0);
    let [a, b, c] = part.triangles[primitive].map(|vertex| {
        let (uv, factor) = mask.vertices[vertex as usize];
        uv.extend(factor).as_dvec3() * scale
    });
    let point = a + (b - a) * meeting.at.uv.x + (c - a) * meeting.at.uv.y;
    let error = ((b - a).abs() + (c - a).abs()) * meeting.at.uv_error
        + (a.abs() + b.abs() + c.abs()) * 8.0 * EPSILON;
    let cutoff = f64::from(mask.cutoff);
    if !error.cmplt(DVec3::splat(WIDEST_PATCH)).all() {
        return Some(Meeting { is_certain: false, ..meeting });
    }
    meeting.is_met &= sample(image, mask, point.truncate()) * point.z >= cutoff;

    // Alpha is at its extremes at the patch's corners or on lines through texel centres.
    let stops = |axis: usize| {
        let (low, high) = (point[axis] - error[axis], point[axis] + error[axis]);
        let centres = (low - 0.5).ceil() as i64..=(high - 0.5).floor() as i64;
        centres.map(|texel| texel as f64 + 0.5).chain([low, high])
    };
    let patch = stops(0).flat_map(|x| stops(1).map(move |y| DVec2::new(x, y)));
    let alphas: Vec<_> = patch.map(|at| sample(image, mask, at) * point.z).collect();
    let margin = error.z + 8.0 * EPSILON;
    meeting.is_certain &= alphas.iter().all(|alpha| alpha - margin >= cutoff);
    alphas.iter().any(|alpha| alpha + margin >= cutoff).then_some(meeting)
}

/// `at` is in texels, and the first one's centre is (0.5, 0.5).
fn sample(image: &AlphaImage, mask: &AlphaMask, at: DVec2) -> f64 {
    let texel = |at: DVec2| {
        let x = wrap(at.x as i64, image.width.into(), mask.wrap[0]);
        let y = wrap(at.y as i64, image.height.into(), mask.wrap[1]);
        f64::from(image.texels[(y * i64::from(image.width) + x) as usize]) / 255.0
    };
    if mask.nearest {
        return texel(at.floor());
    }
    let corners = [DVec2::ZERO, DVec2::X, DVec2::Y, DVec2::ONE].map(|c| (at - 0.5).floor() + c);
    corners.map(|c| texel(c) * (1.0 - (at - 0.5 - c).abs()).element_product()).iter().sum()
}

fn wrap(texel: i64, size: i64, mode: Wrap) -> i64 {
    match mode {
        Wrap::Clamp => texel.clamp(0, size - 1),
        Wrap::Mirror if texel.div_euclid(size) % 2 != 0 => size - 1 - texel.rem_euclid(size),
        Wrap::Mirror | Wrap::Repeat => texel.rem_euclid(size),
    }
}
