//! `xrq build`: saves a scene's structures.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xrq::Archive;
use xrq::batch::{Contents, Engine};
use xrq::inspect::Capture;
use xrq::model::BuiltModel;

use crate::load::SceneFile;
use crate::options::{Builder, check_extension, check_output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The scene file. An .xrq file keeps all that it holds, and is written in the present format.
    scene: PathBuf,
    /// The .xrq file to write.
    #[arg(long, value_name = "X.xrq")]
    out: PathBuf,
    /// Which builder makes the trees.
    #[arg(long, value_enum, default_value_t = Builder::Offline)]
    builder: Builder,
    /// Leave out the alpha masks of a glTF file.
    #[arg(long)]
    opaque: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    check_output(&arguments.out, [&*arguments.scene])?;
    check_extension(&arguments.out, "xrq")?;
    if Contents::names_built_file(&arguments.scene) {
        return rewrite(&arguments.scene, &arguments.out);
    }
    let file = SceneFile::read(Some(&arguments.scene), arguments.opaque)?;
    file.check_output(&arguments.out)?;
    let built = file.raycaster(arguments.builder.for_engine(Engine::Cpu))?;
    let (triangles, bytes, time) =
        (built.model().triangle_count(), built.scene().0.size_bytes(), built.build_time());
    built.into_model().save(&arguments.out)?;
    say!(
        "{}: {triangles} triangles, {bytes} bytes on the GPU, built in {time:.2?}",
        arguments.out.display()
    );
    Ok(())
}

/// Writes all that an .xrq file holds in the present format.
fn rewrite(path: &Path, out: &Path) -> Result<()> {
    match Archive::load(path)? {
        archive if BuiltModel::is_in(&archive) => Capture::load(path)?.save(out)?,
        archive => archive.save(out)?,
    }
    say!("{}: rewritten in the present format", out.display());
    Ok(())
}
