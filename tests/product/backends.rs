//! Has naga translate every shader for Direct3D, Metal and OpenGL, as wgpu would there.

use naga::back::{glsl, hlsl, msl};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use rayon::prelude::*;
use xrq::Target;

use crate::shaders;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
type Writer = fn(&naga::Module, &ModuleInfo) -> Result<String>;

fn to_hlsl(module: &naga::Module, info: &ModuleInfo) -> Result<String> {
    let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_5, ..Default::default() };
    let (mut text, pipeline) = (String::new(), Default::default());
    let written = hlsl::Writer::new(&mut text, &options, &pipeline).write(module, info, None)?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(text)
}

fn to_msl(module: &naga::Module, info: &ModuleInfo) -> Result<String> {
    let options = msl::Options { lang_version: (2, 4), ..Default::default() };
    let (text, written) = msl::write_string(module, info, &options, &Default::default())?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(text)
}

fn to_glsl(module: &naga::Module, info: &ModuleInfo) -> Result<String> {
    let options = glsl::Options { version: glsl::Version::Desktop(450), ..Default::default() };
    let mut text = String::new();
    for entry in &module.entry_points {
        let (shader_stage, entry_point) = (entry.stage, entry.name.clone());
        let pipeline = glsl::PipelineOptions { shader_stage, entry_point, multiview: None };
        glsl::Writer::new(&mut text, module, info, &options, &pipeline, Default::default())?
            .write()?;
    }
    Ok(text)
}

fn translate(shaders: Vec<(String, String)>, writers: &[Writer]) {
    shaders.par_iter().for_each(|(name, source)| {
        let module = naga::front::wgsl::parse_str(source).unwrap();
        let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
        let info = validator.validate(&module).unwrap();
        for write in writers {
            let text = write(&module, &info).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert!(!text.is_empty(), "{name}");
        }
        // Direct3D's default compiler, FXC, fails on a `switch` whose cases hold a traversal.
        let mut code = source.lines().map(|line| line.split("//").next().unwrap());
        assert!(!code.any(|line| line.contains("switch")), "{name}");
    });
}

#[test]
fn every_shader_becomes_hlsl_msl_and_glsl_without_a_switch() {
    translate(shaders::all(Target::Native), &[to_hlsl, to_msl, to_glsl]);
    translate(shaders::on_hardware(), &[to_hlsl, to_msl]);
}
