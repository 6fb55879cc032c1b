//! Shadows follow meshes, materials and images as they load, change and go.

use bevy::asset::RenderAssetUsages;
use bevy::math::Affine2;
use bevy::mesh::{Indices, MeshCompressionArgs, PrimitiveTopology};
use bevy::prelude::*;
use bevy::render::render_resource::{Extent3d, TextureFormat};

use crate::oracle::{TrueImage, TrueMesh, Unjudged};
use crate::props::{card, chalk, foliage, leaf, stencil};
use crate::stage::{Stage, TO_SUN};

const ALOFT: [f32; 3] = [-2.0, 2.5, 0.0];

#[test]
fn changed_meshes_materials_and_images_are_followed() {
    let mut stage = Stage::new().sunny();
    let (mesh, image) = (stage.add(card()), stage.add(leaf()));
    let material = stage.add(chalk());
    stage.spawn((
        Mesh3d(mesh.clone()),
        MeshMaterial3d(material.clone()),
        Transform::from_translation(ALOFT.into()),
    ));
    let solid = stage.check();

    stage.assets().insert(&material, foliage(image.clone())).unwrap();
    let cut = stage.check();
    assert!(cut > 100 && cut < solid * 2 / 3, "{cut} of {solid}");

    stage.assets().insert(&image, stencil(|p| p.x > 0.3)).unwrap();
    let narrow = stage.check();
    assert!(narrow > 50 && narrow < cut, "{narrow}");

    stage.assets().get_mut(&material).unwrap().uv_transform =
        Affine2::from_scale_angle_translation(Vec2::splat(1.5), 0.6, Vec2::X);
    assert_ne!(stage.check(), narrow);

    stage.assets().insert(&material, chalk()).unwrap();
    stage.assets().insert(&mesh, card().scaled_by(Vec3::splat(1.4))).unwrap();
    assert!(stage.check() > solid * 3 / 2);
}

#[test]
fn assets_that_load_late_or_live_only_on_the_gpu_are_traced() {
    let mut stage = Stage::new().sunny();
    let mut mesh = card();
    mesh.asset_usage = RenderAssetUsages::RENDER_WORLD;
    let mesh = stage.add(mesh);
    // The main world's copy loses its data before any entity has it.
    stage.settle();
    assert!(stage.assets().get(&mesh).unwrap().try_attributes().is_err());

    let image = stage.assets::<Image>().reserve_handle();
    let material = MeshMaterial3d(stage.add(foliage(image.clone())));
    let entity = stage.spawn((
        Mesh3d(mesh),
        material,
        TrueMesh(card()),
        Transform::from_translation(ALOFT.into()),
    ));
    assert_eq!(stage.check(), 0);

    stage
        .assets()
        .insert(&image, Image { asset_usage: RenderAssetUsages::RENDER_WORLD, ..leaf() })
        .unwrap();
    stage.entity(entity).insert(TrueImage(leaf()));
    assert!(stage.check() > 100);

    let late = stage.assets::<Mesh>().reserve_handle();
    stage.entity(entity).remove::<TrueMesh>().insert(Mesh3d(late.clone()));
    assert_eq!(stage.check(), 0);
    stage.assets().insert(&late, card()).unwrap();
    assert!(stage.check() > 100);
}

#[test]
fn strips_and_compressed_meshes_and_images_are_traced() {
    let mut stage = Stage::new().sunny();
    // One BC1 block, whose right half is clear.
    let block = vec![0xFF, 0xFF, 0xFF, 0xFF, 0xF0, 0xF0, 0xF0, 0xF0];
    let mut image = stencil(|_| true);
    image.texture_descriptor.size = Extent3d { width: 4, height: 4, ..default() };
    (image.texture_descriptor.format, image.data) = (TextureFormat::Bc1RgbaUnormSrgb, Some(block));
    let image = stage.add(image);
    let lopsided = card().translated_by(Vec3::new(0.5, 0.2, 0.0));
    let small = lopsided.clone().compressed_mesh(&MeshCompressionArgs::regular()).unwrap();
    let entity = stage.put(small, foliage(image), ALOFT);
    stage.entity(entity).insert((TrueMesh(lopsided), TrueImage(stencil(|p| p.x < 0.0))));
    let half = stage.check();
    assert!(half > 100);

    let corners =
        [[0.0, 0.0], [0.0, 2.0], [1.0, 0.0], [1.0, 2.0], [2.0, 0.0], [2.0, 2.0], [3.0, 0.0]];
    let mesh = |topology, indices: &[u16]| {
        (Mesh::new(topology, default()).with_inserted_indices(Indices::U16(indices.to_vec())))
            .with_inserted_attribute(
                Mesh::ATTRIBUTE_POSITION,
                corners.map(|[x, z]| [x, 0.0, z]).to_vec(),
            )
            .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, vec![[0.0, 1.0, 0.0]; corners.len()])
    };
    let strip = stage.put(
        mesh(PrimitiveTopology::TriangleStrip, &[0, 1, 2, 3, 0xFFFF, 4, 5, 6]),
        chalk(),
        [0.0, 2.0, -1.0],
    );
    stage
        .entity(strip)
        .insert(TrueMesh(mesh(PrimitiveTopology::TriangleList, &[0, 1, 2, 2, 1, 3, 4, 5, 6])));
    assert!(stage.check() > half + 100);
}

#[test]
fn bad_input_is_named_once_and_spoils_nothing_else() {
    let mut stage = Stage::alone().sunny();
    stage.cube(ALOFT);
    let dark = stage.check();
    let off_screen = Transform::from_translation(20.0 * TO_SUN + 3.0 * Vec3::X);
    let mut expect =
        |mesh: Mesh, transform: Transform, image: Option<Image>, cause: Option<&str>| {
            let (mesh, image) = (stage.add(mesh), image.map(|image| stage.add(image)));
            let material = image.clone().map(|image| MeshMaterial3d(stage.add(foliage(image))));
            let entity = stage.spawn((Mesh3d(mesh.clone()), transform, Unjudged));
            material.map(|material| stage.entity(entity).insert(material).id());
            stage.settle();
            let names = [
                Some(entity.to_string()),
                Some(mesh.id().to_string()),
                image.map(|i| i.id().to_string()),
            ];
            let is_named = |text: &String| names.iter().flatten().any(|name| text.contains(name));
            match (cause, &stage.complaints()[..]) {
                (Some(cause), [text]) if text.contains(cause) && is_named(text) => {}
                (None, []) => {}
                other => panic!("{other:?}"),
            }
            stage.entity(entity).despawn();
            assert_eq!(stage.check(), dark);
        };
    let triangle = |topology, x: f32| {
        let corners = vec![[x, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]];
        Mesh::new(topology, default()).with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, corners)
    };
    let list = PrimitiveTopology::TriangleList;
    expect(
        triangle(list, 0.0).with_inserted_indices(Indices::U32(vec![0, 1, 7])),
        off_screen,
        None,
        Some("index"),
    );
    expect(triangle(list, 1e30), off_screen, None, Some("coordinate"));
    expect(triangle(list, f32::NAN), off_screen, None, None);
    expect(triangle(PrimitiveTopology::LineStrip, 0.0), off_screen, None, None);
    let normals_only = Mesh::new(list, default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, vec![[0.0, 1.0, 0.0]; 3]);
    expect(normals_only, off_screen, None, Some("no positions"));
    expect(card(), Transform::from_xyz(f32::NAN, 0.0, 0.0), None, Some("not finite"));
    let vast = Plane3d::default().mesh().subdivisions(320).build();
    expect(vast, off_screen, None, Some("room"));
    expect(card(), off_screen.with_scale(Vec3::ZERO), None, None);
}

#[test]
fn an_entity_that_flies_out_of_range_is_named_once_and_leaves_no_shadow() {
    let mut stage = Stage::alone().sunny();
    let cube = stage.cube(ALOFT);
    let dark = stage.check();
    for x in [1e18, 2e18, 3e18] {
        stage.place(cube, [x, 0.0, 0.0]);
        stage.frames(1);
    }
    assert_eq!((stage.complaints().len(), stage.check()), (1, 0));
    stage.place(cube, ALOFT);
    assert_eq!(stage.check(), dark);
}
