//! Each kind of light gets its own mask.

use bevy::light::SunDisk;
use bevy::prelude::*;
use bevy_xrq::TracedShadows;

use crate::oracle::{Oracle, Unjudged};
use crate::props::chalk;
use crate::stage::{SIZE, Stage, TO_SUN};

const LAMP: Vec3 = Vec3::new(1.0, 9.0, -1.0);

fn check_lamp(stage: &mut Stage) -> usize {
    stage.settle();
    let (picture, mut oracle) = (stage.picture(), Oracle::new(stage.app.world_mut()));
    oracle.lamp = Some(LAMP);
    oracle.check(&picture, stage.camera)
}

#[test]
fn point_and_spot_lights_shadow_standard_materials_among_many_others() {
    let mut stage = Stage::new();
    stage.ground();
    stage.cube([0.0, 3.0, -1.0]);
    // These give no light, and fill the tiles and the table before the one that does.
    for n in 0..12 {
        let dim = PointLight { intensity: 0.0, ..default() };
        let light = stage.spawn((dim, Transform::from_xyz(n as f32 - 6.0, 2.0, 3.0)));
        if n % 2 == 0 {
            stage.entity(light).insert(TracedShadows);
        }
    }
    stage.settle();
    let (pose, intensity) =
        (Transform::from_translation(LAMP).looking_to(Vec3::NEG_Y, Vec3::Z), 4e6);
    let point =
        stage.spawn((PointLight { intensity, range: 60.0, ..default() }, TracedShadows, pose));
    let dark = check_lamp(&mut stage);
    assert!(dark > 200, "{dark}");

    stage.entity(point).despawn();
    let spot =
        SpotLight { intensity, range: 60.0, inner_angle: 1.0, outer_angle: 1.2, ..default() };
    stage.spawn((spot, TracedShadows, pose));
    assert_eq!(check_lamp(&mut stage), dark);
}

#[test]
fn a_sun_keeps_its_mask_among_others_and_loses_it_with_its_component() {
    let mut stage = Stage::new();
    stage.ground();
    let cube = stage.cube((20.0 * TO_SUN).into());
    let unlit = |shadow_maps_enabled| DirectionalLight {
        illuminance: 0.0,
        shadow_maps_enabled,
        ..default()
    };
    stage.spawn(unlit(true));
    stage.spawn((unlit(false), TracedShadows));
    let sun = stage.sun();
    stage.spawn(unlit(false));
    let dark = stage.check();
    assert!(dark > 100);
    stage.entity(sun).get_mut::<DirectionalLight>().unwrap().shadow_maps_enabled = true;
    assert_eq!(stage.check(), dark);

    stage
        .entity(sun)
        .remove::<TracedShadows>()
        .get_mut::<DirectionalLight>()
        .unwrap()
        .shadow_maps_enabled = false;
    stage.entity(cube).insert(Unjudged);
    assert_eq!(stage.check(), 0);
}

#[test]
fn a_larger_sun_casts_a_wider_penumbra() {
    let mut stage = Stage::new();
    stage.ground();
    let sun = stage.sun();
    stage.put(Cuboid::new(3.0, 0.1, 3.0), chalk(), (15.0 * TO_SUN).into());
    let [narrow, wide] = [0.0, 0.1].map(|angular_size| {
        stage.entity(sun).insert(SunDisk { angular_size, intensity: 1.0 });
        stage.settle();
        let picture = stage.picture();
        let row = (30..SIZE.x - 30).map(|x| {
            picture.at(UVec2::new(x, SIZE.y / 2)) / picture.at(UVec2::new(30, SIZE.y / 2))
        });
        row.filter(|share| (0.1..0.9).contains(share)).count()
    });
    assert!(narrow <= 2 && wide > 20, "{narrow} {wide}");
}

#[test]
fn a_faulty_light_is_named_once_and_spoils_no_other() {
    let mut stage = Stage::alone().sunny();
    stage.cube([0.0, 2.0, 0.0]);
    let faulty = PointLight { radius: -1.0, ..default() };
    let faulty = stage.spawn((faulty, TracedShadows, Transform::from_xyz(0.0, 1.0, 2.0)));
    stage.settle();
    let complaints = stage.complaints();
    assert!(
        matches!(&complaints[..], [text] if text.contains(&format!("{faulty}")) && text.contains("radius")),
        "{complaints:?}"
    );
    assert!(stage.check() > 100);
}
