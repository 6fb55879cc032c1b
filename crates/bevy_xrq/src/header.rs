//! xrq's header as a module that Bevy's shaders can import.

use bevy::prelude::*;
use xrq::{ShaderConfig, ShaderError};

use crate::mask::NON_CASTERS;
use crate::scene::empty_scene;

/// Where `bevy_xrq::material` has the scene, in the material's bind group.
const MATERIAL_BINDING: u32 = 99;

/// xrq's header for `config`, with the constants `XRQ_SCENE` and `XRQ_CASTERS`, as the shader module
/// whose import path is `module`. Add it to `Assets<Shader>` and keep the handle.
///
/// ```
/// # use bevy_xrq::{header_module, xrq::ShaderConfig};
/// let config = ShaderConfig { group: 2, binding: 5, ..ShaderConfig::default() };
/// let shader = header_module("my_game::rays", &config)?;
/// # Ok::<(), bevy_xrq::xrq::ShaderError>(())
/// ```
pub fn header_module(module: &str, config: &ShaderConfig) -> Result<Shader, ShaderError> {
    let (header, tlas) = (xrq::header(config, false)?, empty_scene().1);
    let source = format!(
        "{}\nconst XRQ_SCENE = {}u;\nconst XRQ_CASTERS = {}u;\n",
        header.source(),
        tlas.id(),
        !NON_CASTERS
    );
    Ok(Shader::from_wesl(source, format!("embedded://{}.wesl", module.replace("::", "/"))))
}

/// Keeps the plugin's own two modules loaded.
#[derive(Resource)]
struct Modules(#[expect(dead_code)] [Handle<Shader>; 2]);

pub fn add_modules(mut commands: Commands, mut shaders: ResMut<Assets<Shader>>) {
    let material = (bevy::pbr::MATERIAL_BIND_GROUP_INDEX as u32, MATERIAL_BINDING);
    let places = [("bevy_xrq::header", (0, 0)), ("bevy_xrq::material", material)];
    commands.insert_resource(Modules(places.map(|(module, (group, binding))| {
        let config = ShaderConfig { group, binding, ..default() };
        shaders.add(header_module(module, &config).expect("the default query is valid"))
    })));
}
