//! Cases in which small things stand on large ones: distances and spawn points must follow the
//! error along a face's normal, and not its size.

use std::cell::RefCell;

use glam::{Affine3A, DMat4, DVec3, DVec4, Vec2, Vec3, vec3};

use super::exam::{Exam, Result, Triangle, require};
use super::probe::{Answer, DepthView, surfaces_from_depth};
use super::solids::cube;
use crate::{HitStatus, Ray, RayFlags};

const RAYS: usize = 2000;
const HALF_SIDES: [f32; 5] = [1e1, 1e3, 1e4, 1e5, 1e7];

/// A rectangle at height `y` that half_sides `x` and `z` either way.
fn level(y: f32, [x, z]: [f32; 2]) -> [Triangle; 2] {
    [[[-x, y, -z], [-x, y, z], [x, y, z]], [[-x, y, -z], [x, y, z], [x, y, -z]]]
}

/// Point number `index` of a sequence that spreads evenly over the cube from -1 to 1.
fn spread(index: usize) -> Vec3 {
    let steps = DVec3::new(2f64.sqrt(), 3f64.sqrt(), 5f64.sqrt());
    ((steps * (index + 1) as f64).fract() * 2.0 - 1.0).as_vec3()
}

fn upward(index: usize) -> Vec3 {
    let direction = spread(7 * index + 3);
    direction.with_y(direction.y.abs() + 0.001).normalize()
}

fn expect_misses(exam: &mut Exam<'_>, mesh: &[Triangle], rays: &[Ray], label: &str) -> Result {
    exam.expect_all(&mut exam.solid(mesh)?, RayFlags::empty(), rays, label, |_, a| a.is_miss())
}

/// Rays at a mat 1 mm above the ground, and at the ground beside it.
pub(super) fn wide_ground_keeps_distances(exam: &mut Exam<'_>) -> Result {
    let is_at_mat = |index: usize| index.is_multiple_of(2);
    let ray = |index| {
        let origin = vec3(3.0, 1.7, 4.0) + spread(3 * index) * 0.1;
        let aside = if is_at_mat(index) { 0.0 } else { 3.0 };
        let target = spread(index).with_y(0.0) * 0.99 + Vec3::X * aside;
        Ray::new(origin, (target - origin).normalize())
    };
    let rays: Vec<_> = (0..RAYS).map(ray).collect();
    for half_side in HALF_SIDES {
        let mut subject =
            exam.solid(&[level(0.0, [half_side; 2]), level(0.001, [1.0; 2])].concat())?;
        let label = format!("ground of {half_side:e}: ");
        exam.expect_all(
            &mut subject,
            RayFlags::empty(),
            &rays,
            &label,
            |index, Answer { hit, .. }| {
                let height = if is_at_mat(index) { 0.001f32 } else { 0.0 };
                let Ray { origin, direction, .. } = rays[index];
                let t = (f64::from(height) - f64::from(origin.y)) / f64::from(direction.y);
                (hit.primitive >= 2) == is_at_mat(index) && (f64::from(hit.t) - t).abs() <= 1e-6 * t
            },
        )?;
    }
    Ok(())
}

pub(super) fn rays_climb_from_a_wide_ground(exam: &mut Exam<'_>) -> Result {
    let ray = |index| Ray::new((spread(index) * 9.0).with_y(0.001), upward(index));
    let rays: Vec<_> = (0..RAYS).map(ray).collect();
    HALF_SIDES.into_iter().try_for_each(|half_side| {
        expect_misses(
            exam,
            &level(0.0, [half_side; 2]),
            &rays,
            &format!("ground of {half_side:e}: "),
        )
    })
}

/// A triangle is hit only beyond `t_min`, so with a `t_min` of 0 it is not hit from itself.
pub(super) fn origin_on_a_surface_misses_it(exam: &mut Exam<'_>) -> Result {
    // Each plane is z = ax + by, over a square whose corners are exact.
    for ([a, b], low, high) in [
        ([0.0, 0.0], 0.0, 4.0),
        ([0.5, 0.25], 0.0, 4.0),
        ([0.5, 0.25], -1237.0, 4001.0),
        ([-3.0, 0.875], -77.25, 131.5),
    ] {
        let lift = |x: f32, y: f32| [x, y, a * x + b * y];
        let [p, q, r, s] = [lift(low, low), lift(high, low), lift(high, high), lift(low, high)];
        let ray = |index: usize| {
            let at = ((spread(index) + 1.0) * 512.0).floor() / 256.0;
            let direction = upward(index);
            let direction =
                vec3(direction.x, direction.z, direction.y + a * direction.x + b * direction.z);
            Ray::new(lift(at.x, at.y), if index.is_multiple_of(2) { direction } else { -direction })
        };
        let rays: Vec<_> = (0..RAYS).map(ray).collect();
        expect_misses(exam, &[[p, q, r], [p, r, s]], &rays, &format!("z = {a}x + {b}y: "))?;
    }
    let sphere = cube(Vec3::normalize);
    let outward = sphere.as_flattened().iter().enumerate();
    let rays: Vec<_> =
        outward.map(|(i, &corner)| Ray::new(corner, corner + spread(i) * 0.3)).collect();
    let sphere: Vec<_> = sphere.iter().map(|corners| corners.map(Into::into)).collect();
    expect_misses(exam, &sphere, &rays, "a sphere's vertices: ")
}

/// A cube of 1 cm on a road, whose shadow must be the same however long the road is.
pub(super) fn road_keeps_small_shadows(exam: &mut Exam<'_>) -> Result {
    const SIDE: f32 = 0.01;
    let die = cube(|p| (p + Vec3::Y) * 0.5 * SIDE);
    let (eye, sun) = (vec3(0.04, 0.045, 0.0), vec3(-2.0, 1.0, 0.0));
    // The shadow extends 2 cm from the cube's side. Half the targets lie in it, and half past it.
    let is_shaded = |index: usize| index.is_multiple_of(2);
    let target = |index| {
        let middle = if is_shaded(index) { 1.5 } else { 3.5 };
        (spread(index) * vec3(0.99, 0.0, 0.49) + Vec3::X * middle) * SIDE
    };
    let rays: Vec<_> = (0..RAYS).map(|index| Ray::new(eye, target(index) - eye)).collect();
    let die =
        exam.opaque(&die.iter().map(|corners| corners.map(Into::into)).collect::<Vec<_>>())?;
    for (half_sides, place) in [
        ([1.0, 1.0], Affine3A::IDENTITY),
        ([2.0, 500.0], Affine3A::IDENTITY),
        ([1e5, 1e5], Affine3A::IDENTITY),
        ([1.0, 1.0], Affine3A::from_scale(vec3(1e5, 1.0, 1e5))),
        ([1e5, 1e5], Affine3A::from_translation(vec3(4e4, 0.0, 3e4))),
    ] {
        let road = exam.opaque(&level(0.0, half_sides))?;
        let mut subject = exam.place(&[(&road, place), (&die, Affine3A::IDENTITY)])?;
        let label = format!("road of {half_sides:?} at {place}: ");
        let spawned = RefCell::new(Vec::new());
        exam.expect_all(&mut subject, RayFlags::empty(), &rays, &label, |index, answer| {
            spawned
                .borrow_mut()
                .push((index, Ray::new(answer.position + Vec3::Y * answer.offset, sun)));
            answer.position.abs_diff_eq(target(index), 1e-7) && answer.offset < 1e-7
        })?;
        let (indices, spawned): (Vec<_>, Vec<_>) = spawned.into_inner().into_iter().unzip();
        exam.expect_all(&mut subject, RayFlags::empty(), &spawned, &label, |index, answer| {
            let is_on_cube = answer.hit.status() == HitStatus::Triangle && answer.hit.instance == 1;
            if is_shaded(indices[index]) { is_on_cube } else { answer.is_miss() }
        })?;
    }
    Ok(())
}

/// A floor seen from 2 m above. Its surfaces must not change when something lies far below, and
/// must come back onto it when it is so wide that a rasteriser draws it in the wrong place.
pub(super) fn depth_buffer_ignores_far_geometry(exam: &mut Exam<'_>) -> Result {
    const NEAR: f64 = 0.1;
    let size = Vec2::splat(1024.0);
    // It looks straight down, with a right angle of view and reversed depth.
    let eye = DVec4::new(0.0, 2.0, 0.0, 1.0);
    let clip_to_world =
        DMat4::from_cols(DVec4::X, DVec4::NEG_Z, eye / NEAR, DVec4::NEG_Y).as_mat4();
    let surfaces =
        |exam: &mut Exam<'_>, half_side: f32, has_far_twin: bool, drawn_at: f64| -> Result<_> {
            let floor = exam.opaque(&level(0.0, [half_side; 2]))?;
            let far = Affine3A::from_translation(Vec3::Y * -1e6);
            let placements = [(&floor, Affine3A::IDENTITY), (&floor, far)];
            let mut subject = exam.place(&placements[..1 + usize::from(has_far_twin)])?;
            exam.gpu().prepare(&mut subject.scene)?;
            let depth = (NEAR / (eye.y - drawn_at)) as f32;
            let pixel = |index| (spread(index).truncate() + 1.0) * 0.5 * size;
            let samples: Vec<_> =
                (0..RAYS).map(|index| pixel(index).extend(depth).extend(0.0)).collect();
            let view = DepthView { clip_to_world, normal: Vec3::Y, tlas: subject.tlas.id(), size };
            let surfaces = surfaces_from_depth(exam.gpu(), &subject.scene, view, &samples)?;
            let is_close = surfaces.iter().all(|surface| surface.y.abs() + surface.w < 1e-4);
            require(is_close, "rays start within 0.1 mm of the floor")?;
            let spawn = |(index, surface): (usize, &glam::Vec4)| {
                Ray::new(surface.truncate() + Vec3::Y * surface.w, upward(index))
            };
            let rays: Vec<_> = surfaces.iter().enumerate().map(spawn).collect();
            exam.expect_all(&mut subject, RayFlags::empty(), &rays, "", |_, a| a.is_miss())?;
            Ok(surfaces)
        };
    let is_same = surfaces(exam, 3.0, false, 0.0)? == surfaces(exam, 3.0, true, 0.0)?;
    require(is_same, "an instance far away changes no surface")?;
    [-0.01, 0.0, 0.01].into_iter().try_for_each(|y| surfaces(exam, 1e5, false, y).map(drop))
}

/// A sloping leaf that is drawn but not traced, 5 cm above a vast ground. Its points must stay on it.
pub(super) fn depth_buffer_keeps_what_is_not_traced(exam: &mut Exam<'_>) -> Result {
    let mut subject = exam.solid(&level(0.0, [1e5; 2]))?;
    exam.gpu().prepare(&mut subject.scene)?;
    // Clip space is the world, moved up by 5 cm.
    let (clip_to_world, size) = (glam::Mat4::from_translation(Vec3::Y * 0.05), Vec2::splat(1e6));
    let view =
        DepthView { clip_to_world, normal: vec3(0.0, 0.8, 0.6), tlas: subject.tlas.id(), size };
    let surfaces = surfaces_from_depth(
        exam.gpu(),
        &subject.scene,
        view,
        &[(size * 0.5).extend(0.5).extend(0.0)],
    )?;
    require(
        surfaces[0].truncate().abs_diff_eq(vec3(0.0, 0.05, 0.5), 1e-6),
        "the point stays where it was drawn",
    )
}
