//! Random scenes against brute force, point by point.

use xrq::glam::{Affine3A, DVec3, Mat3, Vec3};
use xrq::{HitStatus, Instance};

use super::probe::{Answer, Ask, MOST_LISTED, for_each};
use crate::harness::built::{BUILDERS, Built};
use crate::harness::kernel::{GPU, IS_MESA_22};
use crate::harness::moving::{KEEPERS, Mesh, empty};
use crate::harness::random::{Random, for_seeds};
use crate::truth::distance::{Face, faces};
use crate::truth::world::*;

/// Points in space, near faces and on vertices, with radii, boxes and masks.
fn asks(random: &mut Random, faces: &[Face], count: usize, size: f32) -> Vec<Ask> {
    random.many(count, |random| {
        let corners = faces[random.0.usize(..faces.len())].corners.map(|corner| corner.as_vec3());
        let spread = size * random.pick(&[0.0, 1e-3, 0.1, 1.0, 30.0]);
        let on_face = random.inside(corners);
        let point = random.pick(&[corners[0], on_face]) + random.point() * spread;
        let ask = Ask::at(point).within(size * random.pick(&[0.02, 0.3, f32::INFINITY]));
        let (below, above) = (random.point().abs() * 0.3 * size, random.point().abs() * 0.3 * size);
        ask.boxed(point - below, point + above).masked(random.pick(&[0xff, 0xff, 0x11]))
    })
}

/// Long thin tetrahedra, whose faces the builders split.
fn needles(random: &mut Random) -> Vec<Triangle> {
    let needles = random.many(12, |random| {
        let (a, b) = (random.point() * 1.5, random.point() * 1.5);
        let (c, d) = (b + random.point() * 0.1, b + random.point() * 0.1);
        [[a, b, c], [a, c, d], [a, d, b], [b, d, c]]
    });
    needles.concat()
}

/// What brute force says of one face and one ask.
struct Measured<'a> {
    face: &'a Face,
    distance: f64,
    /// What rounding in `f32` can do to that.
    error: f64,
}

fn measure<'a>(faces: &'a [Face], ask: &Ask) -> Vec<Measured<'a>> {
    let (point, met) =
        (ask.point.as_dvec3(), faces.iter().filter(|face| face.mask & ask.mask as u8 != 0));
    met.map(|face| Measured {
        face,
        distance: face.distance(point),
        error: 1e-6 * (face.magnitude + point.length()),
    })
    .collect()
}

fn check_closest(ask: &Ask, all: &[Measured<'_>], answer: &Answer) {
    let (found, radius) = (answer.closest, f64::from(ask.radius));
    let surely_within =
        all.iter().map(|one| one.distance + one.error).fold(f64::INFINITY, f64::min);
    if !found.is_found() {
        return assert!(
            found.status() == HitStatus::Miss && surely_within >= radius,
            "{ask:?} found nothing"
        );
    }
    let Measured { face, distance, error } =
        all.iter().find(|one| one.face.name == answer.name()).expect("it names a face");
    let position = found.position.as_dvec3();
    let gaps = [
        distance - surely_within.min(radius),
        (f64::from(found.distance) - distance).abs(),
        (position.distance(ask.point.as_dvec3()) - distance).abs(),
        face.at(found.uv.as_dvec2()).distance(position),
    ];
    assert!(
        gaps.iter().all(|gap| gap <= error),
        "{ask:?}: {found:?} errs by {gaps:?}, with {error} allowed"
    );
    assert!(
        found.status() == HitStatus::Triangle && found.normal.as_dvec3().dot(face.normal) > 0.999,
        "{found:?}"
    );
}

fn check_listings(ask: &Ask, all: &[Measured<'_>], answer: &Answer) {
    for which in (0..2).filter(|&which| (answer.counts[which] as usize) < MOST_LISTED) {
        let touches = |one: &Measured<'_>, margin: f64| match which {
            0 => one.distance <= f64::from(ask.radius) + margin,
            _ => one.face.touches(ask.low.as_dvec3() - margin, ask.high.as_dvec3() + margin),
        };
        let (names, mut sum, mut count) = (answer.names(which, false), DVec3::ZERO, 0);
        // That driver ends long loops. A listing that says so may lack triangles, but has no wrong ones.
        let is_cut = *IS_MESA_22 && answer.statuses[which] == HitStatus::CutShort as u32;
        for one in all {
            let is_listed = names.binary_search(&one.face.name).is_ok();
            if is_cut && !is_listed {
                continue;
            }
            assert_eq!(
                touches(one, if is_listed { one.error } else { -one.error }),
                is_listed,
                "{ask:?}, listing {which}: {:?}",
                one.face.name
            );
            if is_listed {
                (sum, count) = (sum + DVec3::new(one.face.corners[1].x, one.error, 0.0), count + 1);
            }
        }
        assert_eq!(names.len(), count, "{ask:?}: each comes once");
        assert!(is_cut || answer.statuses[which] == 0, "{ask:?}");
        assert!((sum.x - f64::from(answer.sums[which])).abs() <= 20.0 * sum.y);
    }
}

/// With `is_closed`, the side is checked too. Gives the mean of the steps that closest points took.
fn check(built: &Built, faces: &[Face], asks: &[Ask], is_closed: bool) -> u32 {
    let measured = Vec::from_iter(asks.iter().map(|ask| measure(faces, ask)));
    let sides = Vec::from_iter(asks.iter().zip(&measured).map(|(ask, all)| {
        let is_clear = is_closed && all.iter().all(|one| one.distance > one.error);
        is_clear.then(|| {
            all.iter().map(|one| one.face.winding(ask.point.as_dvec3())).sum::<f64>().abs() > 0.5
        })
    }));
    assert!(
        !is_closed
            || [false, true].iter().all(|&side| sides
                .iter()
                .filter(|&&is| is == Some(side))
                .count()
                > asks.len() / 10)
    );
    let mut most_steps = 0;
    for_each(built, asks, |answers, _| {
        for (((ask, all), answer), side) in asks.iter().zip(&measured).zip(answers).zip(&sides) {
            check_closest(ask, all, answer);
            check_listings(ask, all, answer);
            assert!(
                side.is_none_or(|is_inside| is_inside == (answer.is_inside == 1)),
                "{ask:?} is on the wrong side"
            );
        }
        most_steps = most_steps.max(
            answers.iter().map(|answer| answer.closest.iterations).sum::<u32>() / asks.len() as u32,
        );
    });
    most_steps
}

#[test]
fn soups_and_slivers_at_mixed_scales_merged_or_not() {
    for_seeds(|random| {
        for (size, flags) in [(1.0, 0), (1.0, STATIC), (3e-7, STATIC), (5e8, 0)] {
            let mut world = random.mixed_world();
            world.meshes[3] = vec![triangles(random.slivers(60, 2.0, 1e-4), OPAQUE)];
            for placement in &mut world.tlases[0] {
                placement.flags |= flags;
                placement.transform = Affine3A::from_scale(Vec3::splat(size)) * placement.transform;
            }
            let faces = faces(&world);
            let asks = asks(random, &faces, 120, size);
            for builder in BUILDERS {
                check(&Built::new(&world, builder), &faces, &asks, false);
            }
        }
    });
}

#[test]
fn closed_meshes_have_the_right_side_under_shears_and_mirrors_in_few_steps() {
    for_seeds(|random| {
        for flags in [0, STATIC] {
            let placements =
                [Mat3::IDENTITY, random.shear(4.0), -random.rotation(), random.shear(2.0)].map(
                    |linear| Placement {
                        flags,
                        ..Placement::at(0, Affine3A::from_mat3_translation(linear, random.point()))
                    },
                );
            let world = World::new(
                [vec![triangles(random.blob(10), 0), triangles(needles(random), OPAQUE)]],
                placements,
            );
            let faces = faces(&world);
            let asks = asks(random, &faces, 150, 1.0);
            for builder in BUILDERS {
                let steps = check(&Built::new(&world, builder), &faces, &asks, true);
                assert!(steps < 200, "{steps} steps");
            }
        }
    });
}

#[test]
fn refitted_and_rebuilt_trees_answer_for_their_new_shape() {
    for_seeds(|random| {
        for keeper in KEEPERS {
            let mut built = empty();
            let mut mesh = Mesh::new(&mut built.scene, keeper, &[random.blob(6)]);
            let placements =
                [Affine3A::IDENTITY, Affine3A::from_mat3_translation(random.shear(2.0), Vec3::X)];
            built.tlases.push(
                built
                    .scene
                    .add_tlas(&placements.map(|transform| Instance::new(mesh.blas, transform)))
                    .unwrap(),
            );
            GPU.prepare(&mut built.scene).unwrap();
            for position in &mut mesh.parts[0].0 {
                *position = Mat3::from_rotation_y(position.y) * *position * 1.5;
            }
            mesh.update(&mut built.scene);
            GPU.prepare(&mut built.scene).unwrap();
            let faces = faces(&World::new(
                [mesh.geometries()],
                placements.map(|transform| Placement::at(0, transform)),
            ));
            check(&built, &faces, &asks(random, &faces, 100, 1.0), true);
        }
    });
}

#[test]
fn at_a_shared_vertex_the_first_triangle_wins_on_every_tree() {
    let random = &mut Random::new(5);
    let blob = random.blob(5);
    let world = World::new([vec![triangles(blob.clone(), OPAQUE)]], [Placement::of(0); 2]);
    let corners = random.many(80, |random| random.pick(&blob)[1]);
    for builder in BUILDERS {
        for_each(
            &Built::new(&world, builder),
            &Vec::from_iter(corners.iter().map(|&corner| Ask::at(corner))),
            |answers, _| {
                for (answer, corner) in answers.iter().zip(&corners) {
                    let first =
                        blob.iter().position(|triangle| triangle.contains(corner)).unwrap() as u32;
                    assert_eq!((answer.name(), answer.signed_distance), ([0, 0, first], 0.0));
                }
            },
        );
    }
}
