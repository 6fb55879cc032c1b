//! `xrq build`: saves a scene's structures.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::load::{Contents, Device, Source};
use crate::options::{Builder, check_output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The scene file.
    scene: PathBuf,
    /// The .xrq file to write.
    #[arg(long, value_name = "X.xrq")]
    out: PathBuf,
    /// Which builder makes the trees.
    #[arg(long, value_enum, default_value_t = Builder::Offline)]
    builder: Builder,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    check_output(&arguments.out, [&*arguments.scene])?;
    let source = Source::read(Some(&arguments.scene))?;
    let has_meshes = matches!(source.contents, Contents::Meshes(_));
    ensure!(has_meshes, "{}: it is already built; give the scene that it came from", source.name);
    let loaded = source.build(arguments.builder, None, &Device::default())?;
    let (triangles, bytes) = (loaded.model.triangle_count(), loaded.scene.size_bytes());
    loaded.model.save(&arguments.out)?;
    eprintln!(
        "{}: {triangles} triangles, {bytes} bytes on the GPU, built in {:.2?}",
        arguments.out.display(),
        loaded.build_time
    );
    Ok(())
}
