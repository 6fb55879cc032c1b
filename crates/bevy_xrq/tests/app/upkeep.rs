//! Work follows what changes, and memory follows what is there.

use bevy::prelude::*;
use bevy_xrq::Activity;

use crate::props::{card, chalk, foliage, leaf};
use crate::stage::Stage;

/// 20,000 cubes of ten meshes, out of sight.
pub fn crowd(stage: &mut Stage) -> Vec<Entity> {
    let material = MeshMaterial3d(stage.add(chalk()));
    let meshes: Vec<_> = (1..=10)
        .map(|n| Mesh3d(stage.add(Mesh::from(Cuboid::from_length(0.1 * n as f32)))))
        .collect();
    let place =
        |n: usize| Transform::from_xyz(2.0 * (n % 200) as f32, 0.0, 50.0 + 2.0 * (n / 200) as f32);
    (0..20_000).map(|n| stage.spawn((meshes[n % 10].clone(), material.clone(), place(n)))).collect()
}

#[test]
fn a_frame_works_only_on_what_changed() {
    let mut stage = Stage::new();
    let cubes = crowd(&mut stage);
    let figure = stage.figure([0.0; 3]);
    stage.settle();
    assert_eq!(
        stage.traced().scene().unwrap().instances(stage.traced().tlas()).unwrap().len(),
        20_001
    );
    assert_eq!(stage.traced().activity(), Activity::default());

    stage.place(cubes[7], [1.0, 5.0, 50.0]);
    stage.frames(1);
    let Activity { builds, changes, poses, uploaded_bytes, .. } = stage.traced().activity();
    assert_eq!((builds, changes, poses), (0, 1, 0));
    assert!((1..8192).contains(&uploaded_bytes), "{uploaded_bytes}");

    // A colour is nothing to a ray.
    let material =
        stage.entity(cubes[0]).get::<MeshMaterial3d<StandardMaterial>>().unwrap().clone();
    stage.assets::<StandardMaterial>().get_mut(&material).unwrap().base_color = Color::BLACK;
    stage.bend(&figure, 0.5);
    stage.frames(1);
    let Activity { builds, changes, poses, .. } = stage.traced().activity();
    assert_eq!((builds, changes, poses), (0, 0, 1));
}

#[test]
fn memory_stays_flat_as_entities_and_assets_churn() {
    let mut stage = Stage::new();
    let camera = stage.camera;
    stage.entity(camera).despawn();
    stage.settle();
    let live_bytes = |stage: &Stage| stage.traced().scene().unwrap().live_bytes();
    let (empty, mut alive, mut peaks) =
        (live_bytes(&stage), std::collections::VecDeque::new(), [0; 2]);
    for frame in 0..400 {
        let (image, figure) = (stage.add(leaf()), stage.figure([frame as f32, 0.0, 0.0]));
        let others =
            [stage.put(card(), foliage(image), [0.0; 3]), stage.cube([0.0, frame as f32, 0.0])];
        alive.push_back([figure.body, figure.hip, others[0], others[1]]);
        if alive.len() > 8 {
            alive
                .pop_front()
                .unwrap()
                .into_iter()
                .for_each(|entity| stage.entity(entity).despawn());
        }
        while {
            stage.frames(1);
            stage.traced().activity().builds > 12
        } {}
        peaks[frame / 200] = live_bytes(&stage).max(peaks[frame / 200]);
    }
    assert!(peaks[0] > empty + 100_000 && peaks[1] < peaks[0] * 5 / 4, "{peaks:?}");

    alive.into_iter().flatten().for_each(|entity| stage.entity(entity).despawn());
    stage.frames(130);
    assert!(live_bytes(&stage) < empty + 16_384, "{} against {empty}", live_bytes(&stage));
    assert_eq!(stage.complaints(), [""; 0]);
}

#[test]
fn a_material_that_scrolls_leaves_few_trees_behind() {
    let mut stage = Stage::new();
    let (camera, image) = (stage.camera, stage.add(leaf()));
    stage.entity(camera).despawn();
    let live_bytes = |stage: &Stage| stage.traced().scene().unwrap().live_bytes();
    stage.settle();
    let empty = live_bytes(&stage);
    let ball = stage.put(Sphere::new(1.0).mesh().uv(16, 16), foliage(image), [0.0; 3]);
    let material = stage.entity(ball).get::<MeshMaterial3d<StandardMaterial>>().unwrap().clone();
    stage.settle();
    let one_tree = live_bytes(&stage) - empty;
    for _ in 0..40 {
        let mut materials = stage.assets::<StandardMaterial>();
        materials.get_mut(&material).unwrap().uv_transform.translation.x += 0.01;
        stage.frames(1);
    }
    stage.settle();
    let trees = (live_bytes(&stage) - empty) / one_tree;
    assert!((2..=10).contains(&trees), "{trees}");
    assert_eq!(stage.complaints(), [""; 0]);
}
