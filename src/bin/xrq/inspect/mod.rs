//! `xrq inspect`: statistics, validation, findings and the replay of a capture.

mod export;
mod lines;
mod report;
#[cfg(feature = "window")]
mod window;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use report::Report;
use xrq::batch::Engine;

use crate::load::SceneFile;
use crate::options::{Builder, CameraOptions, QueryOptions, check_extension};

#[derive(clap::Args)]
pub struct Arguments {
    /// The scene file or capture [default: a built-in scene]
    scene: Option<PathBuf>,
    /// Print JSON, with every BLAS.
    #[arg(long)]
    json: bool,
    /// Write the boxes and the captured rays as lines, for Blender.
    #[arg(long, value_name = "X.glb")]
    export: Option<PathBuf>,
    /// How many levels of boxes to export.
    #[arg(long, value_name = "N", default_value_t = 6, requires = "export")]
    depth: u32,
    /// Open the viewer.
    #[arg(long, conflicts_with_all = ["json", "export"])]
    window: bool,
    /// Which builder makes the trees. An .xrq file is already built.
    #[arg(long, value_enum, default_value_t)]
    builder: Builder,
    /// Leave out the alpha masks of a glTF file.
    #[arg(long)]
    opaque: bool,
    #[command(flatten, next_help_heading = "The viewer's start")]
    query: QueryOptions,
    #[command(flatten)]
    camera: CameraOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    ensure!(
        !arguments.window || cfg!(feature = "window"),
        "this xrq has no viewer: build it with `--features window`"
    );
    let file = SceneFile::read(arguments.scene.as_deref(), arguments.opaque)?;
    #[cfg(feature = "window")]
    if arguments.window {
        return window::run(arguments, &file);
    }
    let raycaster = file.raycaster_with_warnings(arguments.builder.for_engine(Engine::Cpu))?;
    if let Some(path) = &arguments.export {
        file.check_output(path).and_then(|()| check_extension(path, "glb"))?;
        export::write(path, &raycaster, &file.rays, arguments.depth)
            .with_context(|| path.display().to_string())?;
    }
    let report = Report::new(&file, &raycaster)?;
    let text = if arguments.json { format!("{:#}\n", report.json()) } else { report.to_string() };
    std::io::stdout().write_all(text.as_bytes())?;
    ensure!(report.faults.is_empty(), "{}: a tree is not valid", file.name);
    Ok(())
}
