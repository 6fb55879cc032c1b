//! Makes Bevy's lighting read the masks. Its shaders have no hook for a light's shadow, so the plugin
//! adds a few calls to them as they load.

use bevy::asset::uuid_handle;
use bevy::prelude::*;
use bevy::shader::{ShaderImport, Source};

const MASKS: Handle<Shader> = uuid_handle!("c4a1f5d2-3b8e-4f67-b0d9-71e2a6c35f48");

/// Each of Bevy's modules that gets calls, with the text to find in it and what that becomes. `$` is the text.
const AMENDMENTS: [(&str, &[(&str, &str)]); 2] = [
    (
        "bevy_pbr::render::pbr_functions",
        &[
            ("var direct_light:", "let xrq_texel = bevy_xrq::masks::texel(in.frag_coord); $"),
            ("let light_contrib = lighting::point_light(", CLUSTERED),
            ("let light_contrib = lighting::spot_light(", CLUSTERED),
            ("var light_contrib = lighting::directional_light(", DIRECTIONAL),
        ],
    ),
    (
        "bevy_pbr::render::pbr_fragment",
        &[(", ssao_tex_pos,", ", bevy_xrq::masks::texel(in.position),")],
    ),
];
const CLUSTERED: &str =
    "shadow = bevy_xrq::masks::clustered(light_id, xrq_texel, in.flags, shadow); $";
const DIRECTIONAL: &str =
    "shadow = bevy_xrq::masks::directional(i, xrq_texel, in.flags, shadow); $";

pub fn add_module(mut shaders: ResMut<Assets<Shader>>) -> Result {
    let module = Shader::from_wesl(include_str!("masks.wesl"), "embedded://bevy_xrq/masks.wesl");
    Ok(shaders.insert(&MASKS, module)?)
}

/// It runs between a shader's event and its extraction, so the renderer never sees the plain text.
pub fn amend(mut events: MessageReader<AssetEvent<Shader>>, mut shaders: ResMut<Assets<Shader>>) {
    for event in events.read() {
        let (AssetEvent::Added { id } | AssetEvent::Modified { id }) = *event else { continue };
        let Some(Shader {
            import_path: ShaderImport::Custom(path),
            source: Source::Wesl(text),
            ..
        }) = shaders.get_mut_untracked(id)
        else {
            continue;
        };
        let Some((_, amendments)) = AMENDMENTS.iter().find(|(module, _)| module == path) else {
            continue;
        };
        if text.contains("bevy_xrq::masks") {
            continue;
        }
        match amendments.iter().find(|(old, _)| text.matches(old).count() != 1) {
            Some((old, _)) => error!(
                "Traced shadows cannot reach materials, since `{path}` does not have `{old}` exactly once"
            ),
            None => amendments
                .iter()
                .for_each(|(old, new)| *text = text.replace(old, &new.replace('$', old)).into()),
        }
    }
}
