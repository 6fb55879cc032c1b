//! The shadows on standard materials follow what happens to entities.

use bevy::camera::visibility::{RenderLayers, VisibilityRange};
use bevy::light::{NotShadowCaster, NotShadowReceiver, SunDisk};
use bevy::mesh::morph::{MeshMorphWeights, MorphWeights};
use bevy::prelude::*;
use bevy_xrq::NotTraced;

use crate::oracle::Unjudged;
use crate::props::{card, chalk, foliage, leaf};
use crate::stage::{Stage, TO_SUN};

#[test]
fn a_figure_and_leaves_cast_the_cpu_tracers_shadows_as_entities_come_move_and_go() {
    let mut stage = Stage::new();
    stage.ground();
    let sun = stage.sun();
    stage.entity(sun).insert(SunDisk::EARTH);
    let figure = stage.figure([1.5, 0.0, -1.0]);
    stage.bend(&figure, -0.9);
    let image = stage.add(leaf());
    let leaves = [[-3.5, 1.5, -1.5], [-2.0, 2.0, 1.0]]
        .map(|at| stage.put(card(), foliage(image.clone()), at));
    let at_first = stage.check();
    assert!(at_first > 700, "{at_first}");

    let cube = stage.cube([2.0, 1.5, 2.0]);
    let other = stage.figure([-0.5, 0.0, -3.5]);
    assert!(stage.check() > at_first + 100);

    stage.place(cube, [3.0, 2.0, -3.0]);
    stage.place(leaves[1], [0.0, 1.0, 2.0]);
    stage.place(figure.hip, [1.0, 0.0, -0.5]);
    stage.bend(&figure, 1.2);
    stage.entity(other.body).insert(MeshMorphWeights::Value { weights: vec![1.5] });
    stage.frames(4);
    let moved = stage.check_now();

    for entity in [figure.body, leaves[0], cube] {
        stage.entity(entity).despawn();
    }
    stage.frames(4);
    assert!(stage.check_now() < moved - 400);
}

#[test]
fn what_is_off_screen_casts_a_shadow_unless_it_is_hidden_or_opts_out() {
    let mut stage = Stage::new().sunny();
    let cube = stage.cube((20.0 * TO_SUN).into());
    let cube_alone = stage.check();
    assert!(cube_alone > 100, "{cube_alone}");

    let figure = stage.figure((15.0 * TO_SUN + 2.0 * Vec3::X).into());
    stage.settle();
    stage.bend(&figure, -1.3);
    assert!(stage.check() > cube_alone + 50);
    for entity in [cube, figure.body] {
        assert!(!stage.entity(entity).get::<ViewVisibility>().unwrap().get());
    }
    stage.entity(figure.body).insert(Visibility::Hidden);
    assert_eq!(stage.check(), cube_alone);

    fn toggle<B: Bundle>(stage: &mut Stage, entity: Entity, bundle: B, dark: usize) {
        stage.entity(entity).insert(bundle);
        assert_eq!(stage.check(), 0, "{}", std::any::type_name::<B>());
        stage.entity(entity).remove::<B>();
        assert_eq!(stage.check(), dark, "{}", std::any::type_name::<B>());
    }
    toggle(&mut stage, cube, NotShadowCaster, cube_alone);
    toggle(&mut stage, cube, NotTraced, cube_alone);
    toggle(&mut stage, cube, (RenderLayers::layer(1), Unjudged), cube_alone);
    toggle(&mut stage, cube, (VisibilityRange::abrupt(100.0, 200.0), Unjudged), cube_alone);
    stage.entity(cube).remove::<Mesh3d>();
    assert_eq!(stage.check(), 0);
}

#[test]
fn a_mesh_that_only_morphs_follows_its_transform_and_shared_weights() {
    let mut stage = Stage::new().sunny();
    let body = stage.figure([0.0; 3]).body;
    let mesh = stage.entity(body).get::<Mesh3d>().unwrap().clone();
    stage.entity(body).despawn();
    let mut mesh = stage.assets::<Mesh>().get(&mesh).unwrap().clone();
    mesh.remove_attribute(Mesh::ATTRIBUTE_JOINT_INDEX);
    mesh.remove_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT);
    let owner = stage.spawn(MorphWeights::new(vec![0.0], None).unwrap());
    let column = stage.put(mesh, chalk(), [-2.0, 1.0, 0.0]);
    stage.entity(column).insert(MeshMorphWeights::Reference(owner));
    let thin = stage.check();

    stage.entity(owner).get_mut::<MorphWeights>().unwrap().weights_mut()[0] = 2.0;
    stage.place(column, [-1.0, 2.0, 0.0]);
    assert!(stage.check() > 2 * thin && thin > 30, "{thin}");
}

#[test]
fn a_mesh_that_receives_no_shadow_stays_lit() {
    let mut stage = Stage::new();
    let ground = stage.ground();
    stage.sun();
    let cube = stage.cube((20.0 * TO_SUN).into());
    assert!(stage.check() > 100);
    stage.entity(ground).insert(NotShadowReceiver);
    stage.entity(cube).insert(Unjudged);
    assert_eq!(stage.check(), 0);
}

#[test]
fn a_surface_that_is_not_in_the_prepass_takes_the_shadow_map_and_not_the_mask_behind_it() {
    let mut stage = Stage::new();
    stage.ground();
    let sun = stage.sun();
    stage.cube((20.0 * TO_SUN).into());
    let pane = StandardMaterial { alpha_mode: AlphaMode::Blend, ..chalk() };
    stage.put(Plane3d::default().mesh().size(5.0, 5.0), pane, [0.0, 1.0, 0.0]);
    let centre = |stage: &mut Stage| {
        stage.settle();
        let camera = stage.app.world().entity(stage.camera);
        let (lens, pose) = camera.components::<(&Camera, &GlobalTransform)>();
        stage.picture().at(lens.world_to_viewport(pose, TO_SUN / TO_SUN.y).unwrap().as_uvec2())
    };
    assert!(centre(&mut stage) > 0.5);
    stage.entity(sun).get_mut::<DirectionalLight>().unwrap().shadow_maps_enabled = true;
    assert!(centre(&mut stage) < 0.1);
}
