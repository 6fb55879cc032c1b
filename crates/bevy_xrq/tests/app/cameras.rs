//! The passes under each way of setting up a camera.

use bevy::anti_alias::taa::TemporalAntiAliasing;
use bevy::camera::{Hdr, ScalingMode, Viewport};
use bevy::core_pipeline::prepass::DeferredPrepass;
use bevy::material::OpaqueRendererMethod;
use bevy::math::Affine2;
use bevy::pbr::ScreenSpaceAmbientOcclusion;
use bevy::prelude::*;
use bevy_xrq::{NotTraced, TraceSettings, TracedAmbientOcclusion};

use crate::oracle::{Oracle, Unjudged};
use crate::props::{card, chalk, foliage, stencil};
use crate::stage::{SIZE, Stage, TO_SUN, target_image};

fn furnished() -> Stage {
    let mut stage = Stage::new().sunny();
    stage.cube([-2.0, 1.5, 0.0]);
    stage.put(Sphere::new(1.0), chalk(), [1.0, 1.5, 0.0]);
    stage
}

#[test]
fn shadows_hold_with_msaa_without_it_and_with_taa() {
    let mut stage = furnished();
    let camera = stage.camera;
    assert!(stage.check() > 300);
    stage.entity(camera).insert((Msaa::Off, Hdr));
    assert!(stage.check() > 300);
    stage.entity(camera).insert(TemporalAntiAliasing::default());
    stage.settle();
    stage.frames(8);
    assert!(stage.check_now() > 300);
}

#[test]
fn leaves_have_no_black_specks_with_msaa() {
    let mut stage = Stage::new();
    let backdrop = StandardMaterial { unlit: true, ..default() };
    stage.put(Plane3d::default().mesh().size(99.0, 99.0), backdrop, [0.0, -2.0, 0.0]);
    stage.sun();
    // Its holes are about a pixel wide, so that a pixel's centre and its first sample often disagree.
    let lace = stage.add(stencil(|p| (23.0 * p.x).sin() * (29.0 * p.y).sin() < 0.1));
    let material =
        StandardMaterial { uv_transform: Affine2::from_scale(Vec2::splat(2.0)), ..foliage(lace) };
    stage.put(card().scaled_by(Vec3::splat(2.0)), material, [0.0; 3]);
    stage.settle();
    let picture = stage.picture();
    let pixels = (0..SIZE.y).flat_map(|y| (0..SIZE.x).map(move |x| UVec2::new(x, y)));
    let mut leaves: Vec<_> =
        pixels.map(|pixel| picture.at(pixel)).filter(|&red| red < 1.0).collect();
    leaves.sort_by(f32::total_cmp);
    let (darkest, usual) = (leaves[0], leaves[leaves.len() / 4]);
    assert!(leaves.len() > 1000 && darkest > 0.9 * usual, "{darkest} {usual} {}", leaves.len());
}

#[test]
fn shadows_hold_in_parallel_projection_and_at_half_resolution() {
    let mut stage = furnished();
    let camera = stage.camera;
    let scaling_mode = ScalingMode::FixedVertical { viewport_height: 7.0 };
    stage.entity(camera).insert(Projection::from(OrthographicProjection {
        scaling_mode,
        ..OrthographicProjection::default_3d()
    }));
    assert!(stage.check() > 300);
    let sharp = stage.picture();
    stage.entity(camera).insert(TraceSettings { half_resolution: true, reset: true });
    stage.settle();
    let soft = stage.picture();
    let pixels = (0..SIZE.y).flat_map(|y| (0..SIZE.x).map(move |x| UVec2::new(x, y)));
    let differing = pixels.filter(|&pixel| (sharp.at(pixel) - soft.at(pixel)).abs() > 0.1).count();
    assert!((20..400).contains(&differing), "{differing}");
    assert!(!stage.entity(camera).get::<TraceSettings>().unwrap().reset);
}

#[test]
fn deferred_materials_get_shadows() {
    let mut stage = furnished();
    for (_, material) in stage.assets::<StandardMaterial>().iter_mut() {
        material.opaque_render_method = OpaqueRendererMethod::Deferred;
    }
    let camera = stage.camera;
    stage.entity(camera).insert((Msaa::Off, DeferredPrepass));
    assert!(stage.check() > 300);
}

#[test]
fn cameras_share_a_target_that_is_resized() {
    let mut stage = furnished();
    let cameras = [stage.camera, stage.add_camera(Vec3::new(5.0, 8.0, 2.0))];
    for size in [SIZE, UVec2::new(320, 150)] {
        let target = stage.target.clone();
        stage.assets().insert(&target, target_image(size)).unwrap();
        for (order, camera) in (0..).zip(cameras) {
            let (physical_position, physical_size) =
                (UVec2::new(order * size.x / 2, order * 9), size / UVec2::new(2, 1) - 9);
            let viewport = Some(Viewport { physical_position, physical_size, ..default() });
            stage.entity(camera).insert(Camera { order: order as isize, viewport, ..default() });
        }
        stage.settle();
        let (picture, oracle) = (stage.picture(), Oracle::new(stage.app.world_mut()));
        for camera in cameras {
            assert!(oracle.check(&picture, camera) > 200);
        }
    }
}

#[test]
fn a_camera_can_opt_out_and_be_turned_off_and_on() {
    let mut stage = Stage::new().sunny();
    let (camera, cube) = (stage.camera, stage.cube((20.0 * TO_SUN).into()));
    let dark = stage.check();
    stage.entity(camera).insert(NotTraced);
    stage.entity(cube).insert(Unjudged);
    assert_eq!(stage.check(), 0);
    stage.entity(camera).remove::<NotTraced>();
    stage.entity(cube).remove::<Unjudged>();
    for is_active in [true, false, true] {
        stage.entity(camera).get_mut::<Camera>().unwrap().is_active = is_active;
        stage.frames(2);
    }
    assert_eq!(stage.check(), dark);
    assert!(dark > 100);
}

/// The root-mean-square gap between the picture, over what it is in the open, and the CPU tracer's occlusion.
fn occlusion_error(stage: &mut Stage, radius: f32) -> f32 {
    stage.settle();
    stage.frames(12);
    let (picture, camera) = (stage.picture(), stage.camera);
    let oracle = Oracle::new(stage.app.world_mut());
    let open = picture.at(UVec2::new(4, SIZE.y - 4));
    let mut squares = Vec::new();
    for pixel in (30..SIZE.y - 30)
        .step_by(3)
        .flat_map(|y| (60..SIZE.x - 60).step_by(3).map(move |x| UVec2::new(x, y)))
    {
        let Some(point) = oracle.point(camera, pixel).filter(|point| point.position.y.abs() < 1e-3)
        else {
            continue;
        };
        let direction = |n: u32| {
            let across = Vec2::from_angle(2.399_963 * n as f32) * ((n as f32 + 0.5) / 128.0).sqrt();
            Vec3::new(across.x, (1.0 - across.length_squared()).sqrt(), across.y)
        };
        let expected = (0..128).filter(|&n| !oracle.is_blocked(point, direction(n), radius)).count()
            as f32
            / 128.0;
        squares.push((picture.at(pixel) / open - expected).powi(2));
    }
    let error = (squares.iter().sum::<f32>() / squares.len() as f32).sqrt();
    eprintln!("The occlusion is off by {error} on {} pixels", squares.len());
    error
}

#[test]
fn occlusion_dims_ambient_light_as_the_cpu_tracer_says() {
    let mut stage = Stage::new();
    // Bevy brightens the occlusion of pale materials for the light that they bounce.
    let coal = StandardMaterial { base_color: LinearRgba::rgb(0.03, 0.03, 0.03).into(), ..chalk() };
    stage.put(Plane3d::default().mesh().size(14.0, 14.0), coal, [0.0; 3]);
    stage.put(Cuboid::new(2.5, 0.2, 2.5), chalk(), [0.0, 1.0, 0.0]);
    stage.app.insert_resource(GlobalAmbientLight { brightness: 50_000.0, ..default() });
    assert!(occlusion_error(&mut stage, 3.0) > 0.15);
    let camera = stage.camera;
    stage.entity(camera).insert(TracedAmbientOcclusion { radius: 3.0 });
    assert!(occlusion_error(&mut stage, 3.0) < 0.04);
    stage.entity(camera).remove::<TracedAmbientOcclusion>();
    assert!(occlusion_error(&mut stage, 3.0) > 0.15);
}

#[test]
fn bevys_own_occlusion_is_kept_beside_traced_shadows() {
    let mut stage = Stage::new();
    stage.put(
        Plane3d::default().mesh().size(14.0, 14.0),
        StandardMaterial::from_color(LinearRgba::gray(0.3)),
        [0.0; 3],
    );
    stage.cube([0.0, 0.5, 0.0]);
    stage.app.insert_resource(GlobalAmbientLight { brightness: 4000.0, ..default() });
    let camera = stage.camera;
    stage.entity(camera).insert(Msaa::Off);
    let brightness = |stage: &mut Stage| {
        stage.settle();
        let picture = stage.picture();
        (50..80)
            .flat_map(|y| (80..112).map(move |x| UVec2::new(x, y)))
            .map(|pixel| picture.at(pixel))
            .sum::<f32>()
    };
    let plain = brightness(&mut stage);
    stage.entity(camera).insert(ScreenSpaceAmbientOcclusion::default());
    let alone = brightness(&mut stage);
    let sun = stage.sun();
    stage.entity(sun).get_mut::<DirectionalLight>().unwrap().illuminance = 0.0;
    let beside = brightness(&mut stage);
    assert!(
        alone < 0.99 * plain && (beside - alone).abs() < 0.2 * (plain - alone),
        "{plain} {alone} {beside}"
    );

    stage.app.insert_resource(GlobalAmbientLight::NONE);
    stage.entity(sun).get_mut::<DirectionalLight>().unwrap().illuminance = 6000.0;
    stage.cube([-2.0, 2.0, 0.0]);
    assert!(stage.check() > 100);
}
