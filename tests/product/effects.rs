//! The shadow and occlusion passes, behind a real rasteriser.

use std::f32::consts::{PI, TAU};
use std::sync::LazyLock;

use xrq::blocking::Gpu;
use xrq::effects::{
    DepthOrder, Effects, EffectsError, Frame, Light, Normals, Occlusion, Resolution,
};
use xrq::glam::camera::rh::proj::directx::{orthographic, perspective};
use xrq::glam::camera::rh::view::look_at_mat4;
use xrq::glam::{Affine3A, DVec3, Mat4, Quat, Vec3, Vec3Swizzles, dvec3, vec2, vec3};
use xrq::model::{Camera, Mesh, Model, Part, Placement};
use xrq::wgpu::{self, TextureFormat};
use xrq::{DeviceWork, SceneError};

use crate::rig::{assert_fails, open};
use crate::studio::gbuffer::{Settings, texture, upload, world_to_clip};
use crate::studio::{Picture, Shot, Studio, error};

const SIZE: [u32; 2] = [126, 94];
const EYE: Vec3 = vec3(0.5, 5.0, 7.0);

static RIG: LazyLock<(Gpu, Effects)> = LazyLock::new(|| {
    let gpu = open(wgpu::Limits::default());
    let effects = Effects::new(&gpu.device).unwrap();
    (gpu, effects)
});

fn studio(model: Model, settings: Settings) -> Studio {
    Studio::new(&RIG.0, &RIG.1, model, settings)
}

fn model(parts: impl IntoIterator<Item = Part>) -> Model {
    let meshes: Vec<_> = parts.into_iter().map(|part| Mesh { parts: vec![part] }).collect();
    let placements =
        (0..meshes.len()).map(|mesh| Placement { mesh, transform: Affine3A::IDENTITY }).collect();
    Model { meshes, placements, ..Model::default() }
}

/// A level rectangle about `centre`.
fn card(centre: Vec3, [x, z]: [f32; 2]) -> Part {
    let positions =
        [[-x, -z], [-x, z], [x, z], [x, -z]].map(|[x, z]| centre + vec3(x, 0.0, z)).to_vec();
    Part { positions, triangles: vec![[0, 1, 2], [0, 2, 3]], ..Part::default() }
}

fn ground() -> Part {
    card(Vec3::ZERO, [30.0; 2])
}

/// Of radius 1.
fn ball(centre: Vec3, rings: u32) -> Part {
    let row = 2 * rings;
    let point = |i: u32| {
        let (turn, (out, up)) =
            ((i % row) as f32 * TAU / row as f32, ((i / row) as f32 * PI / rings as f32).sin_cos());
        centre + vec3(out.max(0.0) * turn.cos(), up, out.max(0.0) * turn.sin())
    };
    let next = |i: u32| i / row * row + (i + 1) % row;
    let triangles =
        (0..row * rings).flat_map(|i| [[i, next(i), i + row], [next(i), next(i) + row, i + row]]);
    Part {
        positions: (0..row * (rings + 1)).map(point).collect(),
        triangles: triangles.collect(),
        ..Part::default()
    }
}

fn looking_down(eye: Vec3) -> Mat4 {
    world_to_clip(&Camera::looking(eye, eye - EYE), SIZE, 0.1)
}

/// Each pixel's line of sight, as a point and a way.
fn sights(world_to_clip: Mat4, [width, height]: [u32; 2]) -> impl Iterator<Item = [DVec3; 2]> {
    let to_world = world_to_clip.as_dmat4().inverse();
    (0..width * height).map(move |i| {
        let [x, y] = [(i % width, width), (i / width, height)]
            .map(|(at, side)| (f64::from(at) + 0.5) / f64::from(side) * 2.0 - 1.0);
        let [a, b] = [0.25, 0.75].map(|depth| to_world.project_point3(dvec3(x, -y, depth)));
        [a, (b - a).normalize()]
    })
}

/// `truth` of the point of the ground in each pixel.
fn on_ground(world_to_clip: Mat4, size: [u32; 2], truth: impl Fn(Vec3) -> f32) -> Picture {
    sights(world_to_clip, size)
        .map(|[start, way]| truth((start - way * (start.y / way.y)).as_vec3()))
        .collect()
}

fn worst(found: &[f32], truth: &[f32]) -> f32 {
    assert!(truth.iter().any(|value| !value.is_nan()));
    found.iter().zip(truth).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

/// The shadow, from straight above, of a square of side 3. Its edge has no answer.
fn under_square(point: Vec3, edge: f32) -> f32 {
    let outside = point.xz().abs().max_element() - 1.5;
    if outside.abs() < edge { f32::NAN } else { f32::from(outside > 0.0) }
}

/// The ground, and far above the camera a square of side 3.
fn roofed() -> Model {
    model([ground(), card(Vec3::Y * 20.0, [1.5; 2])])
}

#[test]
fn sixteen_frames_come_close_to_the_converged_picture() {
    let (model, size) = (Model::built_in(), [160, 90]);
    // A part of the picture, with pixels as fine as those of a full one.
    let camera =
        Camera { fov_degrees: 5.0, ..Camera::looking(vec3(5.8, 4.6, 16.2), vec3(-1.5, 1.4, 3.0)) };
    let shot = |frames_left: u32| {
        let eye = camera.eye + Vec3::X * 0.013 * frames_left as f32;
        Shot {
            has_normals: true,
            ..Shot::new(
                world_to_clip(&Camera { eye, ..camera }, size, 0.1),
                vec3(-1.0, 0.8, 0.4),
                0.03,
                1.5,
            )
        }
    };
    let mut studio = studio(model, Settings { crease: 0.0, ..Settings::new(size) });
    let converged = studio.converged(&shot(0), 128);
    for picture in &converged {
        assert!(
            picture.iter().filter(|value| (0.1..0.9).contains(*value)).count() > picture.len() / 20
        );
    }
    for (name, steps, resolution, most) in [
        ("still", 0, Resolution::Full, 0.03),
        ("moving", 1, Resolution::Full, 0.05),
        ("half", 0, Resolution::Half, 0.07),
    ] {
        studio.effects.forget_history();
        let found =
            studio.film((0..16).rev().map(|left| Shot { resolution, ..shot(left * steps) }));
        let errors = [0, 1].map(|i| error(&found[i], &converged[i]));
        assert!(errors.iter().all(|&error| error < most), "{name}: {errors:?}");
    }
}

#[test]
fn penumbrae_and_occlusion_have_their_exact_values() {
    let world_to_clip = looking_down(EYE);
    // A straight edge at x = 0 hides a segment of the light's disc.
    let mut edge =
        studio(model([ground(), card(vec3(-50.0, 10.0, 0.0), [50.0; 2])]), Settings::new(SIZE));
    let sun = Shot::new(world_to_clip, Vec3::Y, 0.1, 1.0);
    let lamp = Shot { light: vec3(0.0, 30.0, 0.0).extend(1.0), radius: 1.0, ..sun };
    for (shot, width) in [(sun, 1.0), (lamp, 0.5)] {
        let [found, _] = edge.film([shot; 16]);
        let truth = on_ground(world_to_clip, SIZE, |point| {
            let x = (point.x / width).clamp(-1.0, 1.0);
            0.5 + (x.asin() + x * (1.0 - x * x).sqrt()) / PI
        });
        assert!(error(&found, &truth) < 0.015, "{width}: {}", error(&found, &truth));
    }

    let centre = vec3(0.0, 1.2, 1.0);
    let [_, found] = studio(model([ground(), ball(centre, 48)]), Settings::new(SIZE))
        .film([Shot { occlusion_radius: f32::INFINITY, ..sun }; 16]);
    let truth = on_ground(world_to_clip, SIZE, |point| {
        let is_hidden = (centre - EYE).reject_from(point - EYE).length() < 1.05;
        if is_hidden { f32::NAN } else { 1.0 - centre.y / point.distance(centre).powi(3) }
    });
    assert!(error(&found, &truth) < 0.015, "{}", error(&found, &truth));
}

#[test]
fn hard_shadows_are_exact_for_every_kind_of_camera_and_depth() {
    use DepthOrder::*;
    use TextureFormat::*;
    let lenses = [
        (Standard, perspective(0.7, 1.3, 0.1, 100.0)),
        (Reversed, perspective(0.7, 1.3, 100.0, 0.1)),
        (Reversed, looking_down(EYE) * look_at_mat4(EYE, Vec3::ZERO, Vec3::Y).inverse()),
        (Standard, orthographic(-4.0, 4.0, -3.0, 3.0, 0.0, 20.0)),
        (Reversed, orthographic(-4.0, 4.0, -3.0, 3.0, 20.0, 0.0)),
        // Left-handed, and jittered.
        (
            Standard,
            Mat4::from_translation(vec3(0.003, 0.004, 0.0))
                * Mat4::from_scale(vec3(-1.0, 1.0, 1.0))
                * perspective(0.7, 1.3, 0.1, 100.0),
        ),
    ];
    let mut studio = studio(roofed(), Settings::new(SIZE));
    for (depth_format, samples, away) in [
        (Depth32Float, 1, 0.0),
        (Depth16Unorm, 1, 0.0),
        (Depth24PlusStencil8, 4, 0.0),
        (Depth32Float, 1, 3000.0),
    ] {
        let away = vec3(away, 0.0, -away);
        (0..2).for_each(|index| studio.place(index, Affine3A::from_translation(away)));
        for (index, (depth_order, lens)) in lenses.into_iter().enumerate() {
            studio.set(Settings { depth_format, depth_order, samples, ..Settings::new(SIZE) });
            let world_to_clip = lens * look_at_mat4(EYE + away, away, Vec3::Y);
            for (resolution, edge) in
                [(Resolution::Full, if samples > 1 { 0.08 } else { 0.01 }), (Resolution::Half, 0.3)]
            {
                let shot = Shot { resolution, ..Shot::new(world_to_clip, Vec3::Y, 0.0, 5.0) };
                let [shadow, occlusion] = studio.film([shot]);
                let truth =
                    on_ground(world_to_clip, SIZE, |point| under_square(point - away, edge));
                let name = format!("lens {index}, {depth_format:?}, {away}, {resolution:?}");
                assert!(worst(&shadow, &truth) < 0.01, "{name}");
                assert!(occlusion.iter().all(|&open| open == 1.0), "{name}");
            }
        }
    }
}

#[test]
fn a_small_light_leaves_a_hard_edge_hard_while_the_camera_moves() {
    let mut studio = studio(roofed(), Settings::new(SIZE));
    let shot = |frame: u32| {
        Shot::new(looking_down(EYE + vec3(0.023, 0.0, 0.031) * frame as f32), Vec3::Y, 0.0005, 1.0)
    };
    let [found, _] = studio.film((0..=12).map(shot));
    let worst =
        worst(&found, &on_ground(shot(12).world_to_clip, SIZE, |point| under_square(point, 0.06)));
    assert!(worst < 0.15, "{worst}");
}

#[test]
fn an_old_shadow_is_gone_within_four_frames() {
    let cases = [
        ("a soft shadow", card(Vec3::Y * 10.0, [1.0; 2]), 0.05),
        ("a faint one", card(Vec3::Y * 10.0, [0.5; 2]), 0.1),
        ("a small one", card(Vec3::Y * 10.0, [0.1; 2]), 0.015),
        ("a thin one", card(Vec3::Y * 10.0, [0.04, 2.0]), 0.002),
        ("occlusion", ball(Vec3::Y * 1.1, 8), 0.02),
    ];
    for (name, caster, radius) in cases {
        let mut studio = studio(model([ground(), caster]), Settings::new(SIZE));
        let shot = Shot::new(looking_down(EYE), Vec3::Y, radius, 2.0);
        let [before, _] = studio.film([shot; 32]);
        assert!(before.iter().any(|&lit| lit < 0.8), "{name}");
        studio.place(1, Affine3A::from_translation(Vec3::X * 100.0));
        for picture in studio.film([shot; 4]) {
            let left = worst(&picture, &vec![1.0; picture.len()]);
            assert!(left < 0.06, "{name}: {left}");
        }
    }
}

#[test]
fn a_shadow_that_keeps_moving_leaves_no_trail() {
    for (radius, speed) in [(0.05, 0.01), (0.05, 0.04), (0.05, 0.2), (0.003, 0.01), (0.003, 0.1)] {
        let mut studio =
            studio(model([ground(), card(Vec3::Y * 10.0, [1.0; 2])]), Settings::new(SIZE));
        let shot = Shot::new(looking_down(EYE), Vec3::Y, radius, 1.0);
        for left in (1..24).rev() {
            studio.place(1, Affine3A::from_translation(Vec3::X * speed * left as f32));
            studio.draw(&shot);
        }
        studio.place(1, Affine3A::IDENTITY);
        let error = error(&studio.film([shot])[0], &studio.converged(&shot, 128)[0]);
        assert!(error < 0.045, "{radius}, {speed}: {error}");
    }
}

#[test]
fn a_sharp_shadow_that_keeps_moving_leaves_no_trail() {
    let half_sides = vec2(1.5, 0.6);
    // A pixel is about 0.1 wide.
    for (radius, speed) in [(0.0005, 0.02), (0.0005, 0.12), (0.003, 0.06)] {
        let mut studio =
            studio(model([ground(), card(Vec3::Y * 10.0, half_sides.into())]), Settings::new(SIZE));
        let shot = Shot::new(looking_down(EYE), Vec3::Y, radius, 1.0);
        let mut wrong = Vec::new();
        for frame in 0..16 {
            let pose = Affine3A::from_rotation_translation(
                Quat::from_rotation_y(0.15),
                Vec3::Z * speed * (8 - frame) as f32,
            );
            studio.place(1, pose);
            let [found, _] = studio.film([shot]);
            let truth = on_ground(shot.world_to_clip, SIZE, |point| {
                let outside =
                    (pose.inverse().transform_point3(point).xz().abs() - half_sides).max_element();
                if outside.abs() < 0.05 { f32::NAN } else { f32::from(outside > 0.0) }
            });
            wrong.push(
                found
                    .iter()
                    .zip(truth)
                    .filter(|(found, truth)| (*found - truth).abs() > 0.2)
                    .count(),
            );
        }
        // A trail of one pixel would be 60 in each frame.
        assert!(wrong.iter().sum::<usize>() < 160, "{radius}, {speed}: {wrong:?}");
    }
}

#[test]
fn the_edge_of_a_turning_spot_is_exact() {
    let mut studio = studio(model([ground()]), Settings::new(SIZE));
    let (shot, lamp) = (Shot::new(looking_down(EYE), Vec3::Y, 0.0, 1.0), Vec3::Y * 3.0);
    for frame in 0..8 {
        let axis = Quat::from_rotation_z(0.02 * frame as f32) * -Vec3::Y;
        let masks = studio.draw_with(&shot, |effects, encoder, scene, frame| {
            effects
                .record(
                    encoder,
                    scene,
                    &Frame { lights: &[Light::spot(lamp, 0.2, 9.0, axis, 0.5)], ..frame },
                )
                .unwrap()
        });
        let truth =
            on_ground(shot.world_to_clip, SIZE, |point| match (point - lamp).angle_between(axis) {
                0.499..0.501 => f32::NAN,
                angle => f32::from(angle < 0.5),
            });
        assert_eq!(worst(&studio.read(&masks.shadows, 0), &truth), 0.0);
    }
}

#[test]
fn what_is_not_drawn_is_not_taken_for_the_surface() {
    // A pane lies just over the floor, and a far card makes the scene vast.
    let parts = [
        ground(),
        card(Vec3::Y * 0.05, [9.0; 2]),
        card(Vec3::Y * 0.02, [1.5; 2]),
        card(Vec3::X * 1e5, [1.0; 2]),
    ];
    let mut studio = studio(model(parts), Settings::new(SIZE));
    studio.scene.set_mask(studio.tlas, 1, 0b10).unwrap();
    studio.model.placements.truncate(1);
    let shot = Shot::new(looking_down(EYE), Vec3::Y, 0.0, 1.0);
    let masks = studio.draw_with(&shot, |effects, encoder, scene, frame| {
        effects
            .record(encoder, scene, &Frame { lights: &[shot.light().with_mask(0b01)], ..frame })
            .unwrap()
    });
    let truth = on_ground(shot.world_to_clip, SIZE, |point| under_square(point, 0.01));
    assert_eq!(worst(&studio.read(&masks.shadows, 0), &truth), 0.0);
}

#[test]
fn at_half_resolution_thin_things_against_the_sky_keep_their_shadow() {
    let wires = (-8..8).map(|i| card(Vec3::X * 0.37 * i as f32, [0.025, 2.0]));
    let mut studio =
        studio(model(wires.chain([card(Vec3::Y * 20.0, [9.0; 2])])), Settings::new(SIZE));
    let shot =
        Shot { resolution: Resolution::Half, ..Shot::new(looking_down(EYE), Vec3::Y, 0.0, 1.0) };
    assert_eq!(worst(&studio.film([shot])[0], &studio.converged(&shot, 1)[0]), 0.0);
}

#[test]
fn a_layered_texture_needs_its_layer_named() {
    let mut studio = studio(roofed(), Settings::new(SIZE));
    let like = studio.gbuffer.depth.texture();
    let layered = studio.gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { depth_or_array_layers: 2, ..like.size() },
        mip_level_count: 2,
        sample_count: 1,
        dimension: like.dimension(),
        format: TextureFormat::Depth24PlusStencil8,
        usage: like.usage(),
        view_formats: &[],
        #[cfg(feature = "wgpu-31")]
        texture_binding_view_dimension: None,
    });
    let depth = &layered.create_view(&Default::default());
    studio.draw_with(
        &Shot::new(looking_down(EYE), Vec3::Y, 0.0, 1.0),
        |effects, encoder, scene, frame| {
            for (layer, is_good) in [(None, false), (Some(1), true), (Some(2), false)] {
                assert_eq!(
                    effects.record(encoder, scene, &Frame { depth, layer, ..frame }).is_ok(),
                    is_good
                );
            }
        },
    );
}

#[test]
fn motion_vectors_carry_the_history_of_what_moves() {
    let errors = [false, true].map(|has_motion| {
        let mut studio =
            studio(model([ground(), card(Vec3::Y * 10.0, [1.0; 2])]), Settings::new(SIZE));
        let shot = Shot { has_motion, ..Shot::new(looking_down(EYE), Vec3::Y, 0.1, 1.0) };
        let frames = (0..12).map(|frame| {
            let moved = Affine3A::from_translation(vec3(0.25, 0.1, 0.0) * (frame as f32 - 11.0));
            (0..2).for_each(|index| studio.place(index, moved));
            studio.film([shot])
        });
        let [found, _] = frames.fold(None, |_, pictures| Some(pictures)).unwrap();
        error(&found, &studio.converged(&shot, 128)[0])
    });
    assert!(errors[1] < 0.025 && errors[1] < 0.7 * errors[0], "{errors:?}");
}

#[test]
fn a_coarse_smooth_mesh_has_no_sawtooth_and_a_wall_no_leak() {
    let (world_to_clip, to_sun) = (looking_down(EYE * 0.4), vec3(1.0, 0.4, -0.1).normalize());
    let mut round = studio(model([ball(Vec3::ZERO, 8)]), Settings::new(SIZE));
    let truth: Picture = sights(world_to_clip, SIZE)
        .map(|[start, way]| {
            let (way, nearest) = (way * -way.y.signum(), start.reject_from(way));
            let normal = (nearest - way * (0.95 - nearest.length_squared()).sqrt()).as_vec3();
            match normal.dot(to_sun) {
                _ if nearest.length() > 0.9 => f32::NAN,
                0.06.. => 1.0,
                ..-0.6 => 0.0,
                _ => f32::NAN,
            }
        })
        .collect();
    let shot = Shot::new(world_to_clip, to_sun, 0.0, 1.0);
    assert!(worst(&round.converged(&shot, 1)[0], &truth) == 1.0, "flat triangles do cast one");
    for has_normals in [false, true] {
        let [shadow, occlusion] = round.film([Shot { has_normals, ..shot }]);
        assert_eq!(worst(&shadow, &truth), 0.0, "{has_normals}");
        assert!(occlusion.iter().all(|&open| open > 0.97), "{has_normals}");
    }

    // The sun is just behind a wall, thin and then thick, whose bumps lean toward it.
    for parts in [vec![ground()], vec![ground(), card(-Vec3::Y * 0.1, [30.0; 2])]] {
        let mut wall = studio(model(parts), Settings::new(SIZE));
        let bumps = upload(
            &wall.gpu,
            SIZE,
            TextureFormat::Rgba8Unorm,
            &[200, 230, 128, 0].repeat(truth.len()),
        );
        let masks = wall.draw_with(
            &Shot::new(world_to_clip, vec3(1.0, -0.2, 0.0), 0.0, 1.0),
            |effects, encoder, scene, frame| {
                effects
                    .record(
                        encoder,
                        scene,
                        &Frame { normals: Some(Normals::World(&bumps)), ..frame },
                    )
                    .unwrap()
            },
        );
        assert!(wall.read(&masks.shadows, 0).iter().all(|&lit| lit == 0.0));
        assert!(wall.read(&masks.occlusion, 0).iter().all(|&open| open == 1.0));
    }
}

#[test]
fn normals_are_read_in_either_space() {
    let mut studio = studio(model([ground()]), Settings::new(SIZE));
    let shot = Shot::new(looking_down(EYE), vec3(1.0, 0.2, 0.0), 0.0, 1.0);
    let turned = Mat4::from_quat(Quat::from_rotation_y(PI / 2.0));
    // These lean along -z, which in the turned space is toward the sun, and then along +z.
    for (z, lit) in [(38, 1.0), (218, 0.0)] {
        let texels = [128, 218, z, 0].repeat((SIZE[0] * SIZE[1]) as usize);
        let normals = upload(&studio.gpu, SIZE, TextureFormat::Rgba8Unorm, &texels);
        let masks = studio.draw_with(&shot, |effects, encoder, scene, frame| {
            let normals = Some(Normals::View(&normals, turned.to_cols_array_2d()));
            effects.record(encoder, scene, &Frame { normals, ..frame }).unwrap()
        });
        assert!(studio.read(&masks.shadows, 0).iter().all(|&found| found == lit), "{z}");
    }
}

#[test]
fn each_light_has_its_layer_its_casters_and_its_reach() {
    let mut studio = studio(roofed(), Settings::new(SIZE));
    studio.scene.set_mask(studio.tlas, 1, 0b10).unwrap();
    let ring = |point: Vec3, radius: f32| {
        if (point.length() - radius).abs() < 0.01 {
            f32::NAN
        } else {
            f32::from(point.length() < radius)
        }
    };
    let cases: [(Light, &dyn Fn(Vec3) -> f32); 6] = [
        (Light::sun([0.0, 3.0, 0.0], 0.0), &|point| under_square(point, 0.01)),
        (Light::sun(Vec3::Y, 0.1).with_mask(0b01), &|_| 1.0),
        (Light::point(Vec3::Y * 60.0, 0.0, 100.0), &|point| under_square(point / 1.5, 0.01)),
        (Light::point(Vec3::Y * 1.5, 0.0, 2.5), &|point| ring(point, 2.0)),
        (Light::spot(Vec3::Y * 2.0, 0.0, 9.0, -Vec3::Y, PI / 4.0), &|point| ring(point, 2.0)),
        // The roof is inside this one.
        (Light::point(Vec3::Y * 20.0, 2.2, f32::INFINITY), &|_| 1.0),
    ];
    let (shot, lights) =
        (Shot::new(looking_down(EYE), Vec3::Y, 0.0, 1.0), cases.map(|(light, _)| light));
    for (mask, is_open) in [(0b01, true), (0b10, false)] {
        let masks = studio.draw_with(&shot, |effects, encoder, scene, frame| {
            let occlusion = Some(Occlusion { radius: 30.0, mask });
            effects.record(encoder, scene, &Frame { lights: &lights, occlusion, ..frame }).unwrap()
        });
        for (layer, (_, truth)) in (0..).zip(cases) {
            let truth = on_ground(shot.world_to_clip, SIZE, truth);
            assert_eq!(worst(&studio.read(&masks.shadows, layer), &truth), 0.0, "{layer}");
        }
        assert_eq!(studio.read(&masks.occlusion, 0).iter().all(|&open| open == 1.0), is_open);
    }
}

#[test]
fn leaves_cast_the_shadows_of_their_masks() {
    let camera = Camera::looking(vec3(-3.0, 3.0, 5.0), vec3(-7.5, 1.5, 1.5));
    let mut studio = studio(Model::built_in(), Settings { crease: 0.0, ..Settings::new(SIZE) });
    let shot = Shot {
        has_normals: true,
        ..Shot::new(world_to_clip(&camera, SIZE, 0.1), Vec3::Y, 0.0, 1.0)
    };
    let ([found, _], [truth, _]) = (studio.film([shot]), studio.converged(&shot, 1));
    let mut solid = Model::built_in();
    solid.images[0].texels.fill(255);
    let [of_solid, _] = self::studio(solid, Settings::new(SIZE)).film([shot]);
    let errors = [error(&found, &truth), error(&of_solid, &truth)];
    assert!(errors[0] < 0.05 && errors[1] > 0.15, "{errors:?}");
}

#[test]
fn what_is_drawn_need_not_be_what_is_traced() {
    let mut studio = studio(roofed(), Settings::new(SIZE));
    let shot = Shot::new(looking_down(EYE), Vec3::Y, 0.0, 1.0);
    let truth = on_ground(shot.world_to_clip, SIZE, |point| under_square(point, 0.5));
    // The traced ground is absent, and then well above the drawn one.
    for (height, tolerance) in [(-100.0, 0.0), (0.25, 0.25)] {
        studio
            .scene
            .set_transform(studio.tlas, 0, Affine3A::from_translation(Vec3::Y * height))
            .unwrap();
        let masks = studio.draw_with(&shot, |effects, encoder, scene, frame| {
            effects.record(encoder, scene, &Frame { tolerance, ..frame }).unwrap()
        });
        assert_eq!(worst(&studio.read(&masks.shadows, 0), &truth), 0.0, "{height}");
    }
}

#[test]
fn sizes_and_viewports_can_change_from_frame_to_frame() {
    let mut studio = studio(roofed(), Settings::new(SIZE));
    let shot = Shot::new(looking_down(EYE), Vec3::Y, 0.0005, 1.0);
    assert!(studio.effects.reserve(SIZE, 1).unwrap().are_new);
    let frames = [
        (SIZE, [0, 0, 126, 94], false),
        (SIZE, [33, 9, 61, 50], false),
        ([1, 1], [0, 0, 1, 1], true),
        ([77, 131], [0, 0, 77, 131], true),
    ];
    for (size, viewport @ [_, _, width, height], are_new) in frames {
        studio.set(Settings::new(size));
        studio.gbuffer.viewport = viewport;
        let masks = studio.draw(&shot);
        assert_eq!(masks.are_new, are_new);
        let truth =
            on_ground(shot.world_to_clip, [width, height], |point| under_square(point, 0.2));
        assert!(worst(&studio.read(&masks.shadows, 0), &truth) < 0.05, "{viewport:?}");
    }
}

#[test]
fn bad_input_is_named_and_the_next_frame_is_whole() {
    let mut studio = studio(roofed(), Settings::new(SIZE));
    let (gpu, shot) = (studio.gpu.clone(), Shot::new(looking_down(EYE), Vec3::Y, 0.0, 1.0));
    let of = |format| texture(&gpu, SIZE, format, 1);
    let [words, coarse, pair] =
        [TextureFormat::R32Uint, TextureFormat::R16Float, TextureFormat::Rg16Float].map(of);
    let small = texture(&gpu, [4, 4], TextureFormat::Rgba16Float, 1);
    studio.draw_with(&shot, |effects, encoder, scene, frame| {
        let many = [Light::sun(Vec3::Y, 0.0); 65];
        let bad = [
            Light::sun(Vec3::ZERO, 0.0),
            Light::sun(Vec3::Y, 5.0),
            Light::point(Vec3::NAN, 0.0, 1.0),
            Light::point(Vec3::Y, -1.0, 1.0),
            Light::spot(Vec3::Y, 0.0, 1.0, Vec3::Y, 45.0),
        ]
        .map(|light| [many[0], light]);
        let cases = [
            (Frame { lights: &many, ..frame }, "65 lights"),
            (Frame { lights: &bad[0], ..frame }, "light 1 has a direction"),
            (Frame { lights: &bad[1], ..frame }, "angular radius"),
            (Frame { lights: &bad[2], ..frame }, "position"),
            (Frame { lights: &bad[3], ..frame }, "radius that is negative"),
            (Frame { lights: &bad[4], ..frame }, "radians"),
            (
                Frame { occlusion: Some(Occlusion::within(f32::NAN)), ..frame },
                "occlusion's radius is NaN",
            ),
            (Frame { tolerance: -1.0, ..frame }, "tolerance"),
            (Frame { viewport: Some([100, 0, u32::MAX, 1]), ..frame }, "viewport"),
            (Frame { depth_order: DepthOrder::Standard, ..frame }, "pass `DepthOrder::Reversed`"),
            (Frame { world_to_clip: [[0.0; 4]; 4], ..frame }, "singular"),
            (Frame { depth: &words, ..frame }, "depth texture is R32Uint"),
            (Frame { depth: &coarse, ..frame }, "depth texture is R16Float"),
            (
                Frame { normals: Some(Normals::World(&pair)), ..frame },
                "normal texture is Rg16Float",
            ),
            (Frame { normals: Some(Normals::World(&small)), ..frame }, "normal texture is 4x4"),
        ];
        for (frame, words) in cases {
            let message = effects.record(encoder, scene, &frame).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
        assert_fails!(effects.reserve([0, 1], 1), EffectsError::Value { .. });
        let mut unprepared = xrq::Scene::new();
        let tlas = unprepared.add_tlas(&[]).unwrap();
        assert_fails!(
            effects.record(encoder, &unprepared, &Frame { tlas, ..frame }),
            EffectsError::Scene(SceneError::NotPrepared)
        );
    });
    let [found, _] = studio.film([shot]);
    assert_eq!(
        worst(&found, &on_ground(shot.world_to_clip, SIZE, |point| under_square(point, 0.01))),
        0.0
    );
}

#[test]
fn the_stated_limits_are_enough_and_lower_ones_are_refused() {
    let none = wgpu::Limits {
        max_storage_textures_per_shader_stage: 0,
        max_sampled_textures_per_shader_stage: 0,
        ..wgpu::Limits::downlevel_webgl2_defaults()
    };
    assert_fails!(
        Effects::new(&open(none.clone()).device),
        EffectsError::Scene(SceneError::LimitTooLow { .. })
    );
    let gpu = open(DeviceWork::Effects.raise(none));
    gpu.checked(|| Ok(Effects::new(&gpu.device))).unwrap().unwrap();
}
