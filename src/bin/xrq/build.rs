//! `xrq build`: saves a scene's structures.

use std::path::PathBuf;

use anyhow::Result;

use crate::options::{Builder, Device, load};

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
    let loaded = load(Some(&arguments.scene), arguments.builder, &Device::default())?;
    let (triangles, bytes) = (loaded.model.triangle_count(), loaded.scene.size_bytes());
    loaded.model.save(&arguments.out)?;
    eprintln!(
        "{}: {triangles} triangles, {bytes} bytes on the GPU, built in {:.2?}",
        arguments.out.display(),
        loaded.build_time
    );
    Ok(())
}
