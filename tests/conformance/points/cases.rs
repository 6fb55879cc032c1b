//! Cases whose answers were worked out exactly.

use xrq::glam::{Affine3A, Vec2, Vec3, vec3};
use xrq::{HitStatus, Instance};

use super::probe::{Answer, Ask, for_each};
use crate::harness::built::{BUILDERS, Built};
use crate::harness::kernel::GPU;
use crate::harness::moving::{KEEPERS, Mesh, empty};
use crate::harness::random::{cube, grid};
use crate::truth::world::*;

const SPHERE: usize = 0;
const BOX: usize = 1;

/// From `low` to two further on each axis, facing outward.
fn block(low: f32) -> Vec<Triangle> {
    cube(1, |corner| corner + 1.0 + low)
}

/// On the trees of every builder, refitted ones too.
fn check(mesh: &[Triangle], transform: Affine3A, asks: &[Ask], check: impl Fn(&[Answer])) {
    let world = World::new([vec![triangles(mesh.to_vec(), OPAQUE)]], [Placement::at(0, transform)]);
    let moving = KEEPERS.map(|keeper| {
        let mut built = empty();
        let mesh = Mesh::new(&mut built.scene, keeper, &[mesh.to_vec()]);
        mesh.update(&mut built.scene);
        built.tlases.push(built.scene.add_tlas(&[Instance::new(mesh.blas, transform)]).unwrap());
        GPU.prepare(&mut built.scene).unwrap();
        built
    });
    for built in BUILDERS.map(|builder| Built::new(&world, builder)).into_iter().chain(moving) {
        for_each(&built, asks, |answers, _| check(answers));
    }
}

#[track_caller]
fn assert_at(answer: &Answer, distance: f32, position: [f32; 3]) {
    let is_right = (answer.signed_distance - distance).abs() <= 1e-6 * distance.abs()
        && answer.closest.position.abs_diff_eq(position.into(), 2e-6);
    assert!(
        is_right && answer.closest.status() == HitStatus::Triangle,
        "{}: {:?}",
        answer.signed_distance,
        answer.closest
    );
}

#[test]
fn a_cube_from_outside_from_inside_and_on_its_surface() {
    let on_it = [[1.0, 0.5, 2.0], [1.0, 0.0, 0.0], [2.0, 2.0, 2.0]];
    let asks =
        [[-1.0, -1.0, 1.0], [5.0, 1.0, 2.0], [1.0; 3], on_it[0], on_it[1], on_it[2]].map(Ask::at);
    check(&block(0.0), Affine3A::IDENTITY, &asks, |answers| {
        assert_at(&answers[0], 2f32.sqrt(), [0.0, 0.0, 1.0]);
        assert_at(&answers[1], 3.0, [2.0, 1.0, 2.0]);
        // All twelve triangles are equally near the middle.
        assert_at(&answers[2], -1.0, [1.0, 1.0, 2.0]);
        assert_eq!(answers[2].name(), [0, 0, 0]);
        answers[3..].iter().zip(on_it).for_each(|(answer, point)| assert_at(answer, 0.0, point));
    });
}

#[test]
fn the_side_is_right_where_the_nearest_faces_normal_is_not() {
    let (a, b, c, e) = (-Vec3::Y, Vec3::Y, vec3(-8.0, 0.0, 1.0), vec3(-8.0, 0.0, -1.0));
    let wedge = [[a, b, c], [b, a, e], [a, c, e], [b, e, c]];
    check(&wedge, Affine3A::IDENTITY, &[Ask::at([3.0, 0.0, 4.0])], |answers| {
        assert_at(&answers[0], 5.0, [0.0; 3])
    });
}

#[test]
fn triangles_without_area_do_not_count_and_weights_are_a_rays() {
    let mesh = [
        [Vec3::Z, Vec3::Z, vec3(4.0, 0.0, 1.0)],
        [Vec3::splat(9.0); 3],
        sheet(0.0),
        [1.0, 2.0, 4.0].map(|x| vec3(x, 0.0, 2.0)),
    ];
    check(
        &mesh,
        Affine3A::IDENTITY,
        &[Ask::at([1.0, 0.0, 3.0]), Ask::at([0.5, 1.0, 3.0])],
        |answers| {
            assert_at(&answers[0], 3.0, [1.0, 0.0, 0.0]);
            assert_eq!(
                (answers[0].name(), answers[0].names(SPHERE, false)),
                ([0, 0, 2], vec![[0, 0, 2]])
            );
            assert_at(&answers[1], 3.0, [0.5, 1.0, 0.0]);
            assert!(
                answers[1].closest.uv.abs_diff_eq(Vec2::new(0.125, 0.25), 1e-6)
                    && answers[1].closest.normal.abs_diff_eq(Vec3::Z, 1e-6)
            );
        },
    );
}

#[test]
fn where_solids_overlap_is_inside() {
    check(
        &[block(0.0), block(1.0)].concat(),
        Affine3A::IDENTITY,
        &[Ask::at([1.25, 1.5, 1.5])],
        |answers| {
            assert_at(&answers[0], -0.25, [1.0, 1.5, 1.5]);
        },
    );
}

#[test]
fn distances_are_the_worlds_under_uneven_scale() {
    let walls = [
        [[1., -9., -9.], [1., 9., -9.], [1., 0., 9.]],
        [[-9., 2., -9.], [9., 2., -9.], [0., 2., 9.]],
    ];
    let asks = [3.0, 2.0, 1.99].map(|radius| Ask::at(Vec3::ZERO).within(radius));
    check(
        &walls.map(|wall| wall.map(Vec3::from)),
        Affine3A::from_scale(vec3(4.0, 1.0, 1.0)),
        &asks,
        |answers| {
            for answer in &answers[..2] {
                assert_at(answer, 2.0, [0.0, 2.0, 0.0]);
                assert_eq!(
                    (answer.name(), answer.names(SPHERE, false)),
                    ([0, 0, 1], vec![[0, 0, 1]])
                );
            }
            assert_eq!(
                (
                    answers[2].closest.status(),
                    answers[2].signed_distance,
                    answers[2].counts[SPHERE]
                ),
                (HitStatus::Miss, 1.99, 0)
            );
        },
    );
}

#[test]
fn a_box_overlaps_what_it_touches() {
    let boxes = [
        ([3.0, 3.0, -1.0], [4.0, 4.0, 1.0]),
        ([1.0, 1.0, -1.0], [1.5, 1.5, 1.0]),
        ([2.0, 2.0, 0.0], [3.0, 3.0, 1.0]),
        ([f32::NEG_INFINITY; 3], [f32::INFINITY, f32::INFINITY, -1e-30]),
        ([f32::NEG_INFINITY; 3], [f32::INFINITY; 3]),
    ];
    let asks = boxes.map(|(low, high)| Ask::at(Vec3::ZERO).boxed(low, high));
    check(&[sheet(0.0)], Affine3A::IDENTITY, &asks, |answers| {
        assert!(answers.iter().map(|answer| answer.counts[BOX]).eq([0, 1, 1, 0, 1]))
    });
}

#[test]
fn a_point_just_over_a_vast_floor_has_its_height() {
    let floor = grid(1, |i, j| vec3((2 * i - 1) as f32 * 1e5, (2 * j - 1) as f32 * 1e5, 0.0));
    check(
        &floor,
        Affine3A::IDENTITY,
        &[[3.0, 4.0, 0.001], [3.0, 3.0, -0.001]].map(Ask::at),
        |answers| {
            assert_at(&answers[0], 0.001, [3.0, 4.0, 0.0]);
            assert_at(&answers[1], 0.001, [3.0, 3.0, 0.0]);
        },
    );
}

#[test]
fn a_box_with_a_side_missing_still_has_an_inside() {
    let points = [[1.0; 3], [0.4, 1.5, 0.5], [1.0, 1.0, 3.5], [1.0, 1.0, -1.0], [3.5, 1.2, 1.0]]
        .map(Ask::at);
    for side in [0, 1, 5] {
        let mut open = block(0.0);
        open.drain(2 * side..2 * side + 2);
        check(&open, Affine3A::IDENTITY, &points, |answers| {
            assert!(answers.iter().map(|answer| answer.is_inside).eq([1, 1, 0, 0, 0]))
        });
    }
}

#[test]
fn invalid_queries_say_so_and_find_nothing() {
    let valid = Ask::at(Vec3::ONE);
    let asks = [
        Ask::at([f32::NAN, 1.0, 1.0]),
        Ask::at([1e30, 1.0, 1.0]),
        valid.within(-1.0),
        valid.within(f32::NAN),
    ];
    let boxes = [(f32::NAN, 1.0), (1.0, f32::NAN), (2.0, 1.0), (0.0, -0.5)];
    let asks = Vec::from_iter(
        asks.iter()
            .zip(boxes)
            .map(|(ask, (low, high))| ask.boxed([low, 0.0, 0.0], [high, 2.0, 2.0])),
    );
    check(&block(0.0), Affine3A::IDENTITY, &asks, |answers| {
        for answer in answers {
            assert!(answer.closest.status() == HitStatus::Invalid && !answer.closest.is_found());
            assert_eq!((answer.statuses, answer.counts), ([HitStatus::Invalid as u32; 2], [0; 2]));
        }
        assert_eq!([0, 1, 2].map(|ask| answers[ask].is_inside), [0; 3]);
    });
}

#[test]
fn far_points_and_the_middle_of_a_ball_take_bounded_steps() {
    let ball = cube(48, Vec3::normalize);
    let built = Built::new(&World::of([triangles(ball.clone(), OPAQUE)]), xrq::Builder::Runtime);
    let distances = [1e3, 1e7, 1e15];
    let asks = Vec::from_iter(
        distances
            .map(|distance| Ask::at(vec3(0.6, 0.0, 0.8) * distance))
            .into_iter()
            .chain([Ask::at(Vec3::ZERO)]),
    );
    for_each(&built, &asks, |answers, _| {
        for (answer, distance) in answers.iter().zip(distances) {
            assert!(
                (answer.signed_distance / (distance - 1.0) - 1.0).abs() < 4e-6
                    && answer.closest.iterations < 5000,
                "{:?}",
                answer.closest
            );
            assert!((answer.closest.position.length() - 1.0).abs() < 1e-3, "{:?}", answer.closest);
        }
        let middle = &answers[3];
        assert!(
            (0.999..1.0).contains(&middle.closest.distance)
                && (middle.closest.iterations as usize) < 2 * ball.len(),
            "{:?}",
            middle.closest
        );
    });
}

#[test]
fn procedural_primitives_go_to_the_hook_and_are_listed() {
    let around = |z: f32| [vec3(-0.5, -0.5, z - 0.5), vec3(0.5, 0.5, z + 0.5)];
    // A geometry's user data counts the boxes before it, so only the second has a dot.
    let meshes = [
        vec![boxes([around(0.0), around(0.0)], 0), boxes([around(2.0)], 0)],
        vec![triangles([sheet(-4.0)], OPAQUE)],
    ];
    let world = World::new(
        meshes,
        [Placement::at(0, Affine3A::from_translation(Vec3::X)), Placement::of(1)],
    );
    for builder in BUILDERS {
        for_each(
            &Built::new(&world, builder),
            &[Ask::at(Vec3::X).within(5.0).boxed([1.0, 0.0, 1.0], [1.0, 0.0, 9.0])],
            |answers, has_dots| {
                let (closest, expected) = (
                    answers[0].closest,
                    if has_dots { (2.0, [0, 1, 0], 2) } else { (4.0, [1, 0, 0], 1) },
                );
                assert_eq!((closest.distance.round(), answers[0].name(), closest.status), expected);
                assert!(
                    closest
                        .position
                        .abs_diff_eq(vec3(1.0, 0.0, if has_dots { 2.0 } else { -4.0 }), 1e-6)
                );
                assert_eq!(
                    (answers[0].names(SPHERE, true).len(), answers[0].names(BOX, true)),
                    (3, vec![[0, 1, 0]])
                );
            },
        );
    }
}
