//! Users' own shaders, which import the header and bind the scene.

use bevy::asset::uuid_handle;
use bevy::prelude::*;
use bevy::render::render_resource::AsBindGroup;
use bevy::render::storage::ShaderBuffer;
use bevy::shader::ShaderRef;
use bevy_xrq::SCENE_BUFFER;

use crate::oracle::Unjudged;
use crate::props::{card, chalk, foliage, leaf};
use crate::stage::Stage;

const SHADER: Handle<Shader> = uuid_handle!("0b6f3f0c-7a55-4d0e-8a4b-2f4f6f1c9e11");

#[derive(Asset, AsBindGroup, Clone, TypePath)]
struct Sunlit {
    #[storage(99, read_only)]
    scene: Handle<ShaderBuffer>,
}

impl Material for Sunlit {
    fn fragment_shader() -> ShaderRef {
        SHADER.into()
    }
}

#[test]
fn the_readmes_material_traces_the_scene_as_its_buffer_grows() {
    let mut stage = Stage::with(|app| _ = app.add_plugins(MaterialPlugin::<Sunlit>::default()));
    let source = include_str!("../../README.md")
        .split("```wgsl")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    stage.assets().insert(&SHADER, Shader::from_wesl(source, "sunlit.wesl")).unwrap();
    let material = MeshMaterial3d(stage.add(Sunlit { scene: SCENE_BUFFER }));
    let ground = stage.ground();
    stage.entity(ground).remove::<MeshMaterial3d<StandardMaterial>>().insert(material);

    // There is no light, so these must shine to count as lit.
    let glowing = |material| StandardMaterial { unlit: true, ..material };
    let image = stage.add(leaf());
    stage.put(card(), glowing(foliage(image)), [-2.5, 2.0, 0.0]);
    let dark = stage.check();
    assert!(dark > 200, "{dark}");

    let buffer = stage.traced().scene().unwrap().buffer().unwrap().clone();
    let ball = stage.put(Sphere::new(1.0).mesh().uv(200, 100), glowing(chalk()), [-4.5, 9.0, -3.0]);
    assert!(stage.check() > dark + 200);
    assert_ne!(*stage.traced().scene().unwrap().buffer().unwrap(), buffer);

    stage.entity(ball).insert((Unjudged, Visibility::Hidden));
    stage.frames(1);
    assert_eq!(stage.check_now(), dark);
}
