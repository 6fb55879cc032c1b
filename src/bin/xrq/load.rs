//! Reads the scene that a command names, makes its raycaster, and prints what came up.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, Result, bail};
use xrq::batch::{Contents, RaycastError, Raycaster, RaycasterOptions};
use xrq::blocking::Gpu;
use xrq::inspect::{Capture, CapturedRay};
use xrq::model::Model;
use xrq::{Scene, SceneError, Shader, TlasHandle, TraceError};

use crate::options::TracerOptions;
use crate::progress::Progress;

/// A scene file, or the built-in scene.
pub struct SceneFile {
    pub name: String,
    pub contents: Contents,
    /// The rays of a capture, and how many of them it dropped or left out.
    pub rays: Vec<CapturedRay>,
    pub dropped: u64,
    pub in_other_tlases: u32,
}

impl SceneFile {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let name = path.map_or("the built-in scene".to_owned(), |path| path.display().to_string());
        let contents = match path {
            Some(path) if Contents::names_built_file(path) => {
                let Capture { model, rays, dropped, in_other_tlases } = Capture::load(path)?;
                return Ok(Self { name, contents: model.into(), rays, dropped, in_other_tlases });
            }
            Some(path) => Contents::open(path)?,
            None => Model::built_in().into(),
        };
        Ok(Self { name, contents, rays: Vec::new(), dropped: 0, in_other_tlases: 0 })
    }

    pub fn raycaster(&self, options: RaycasterOptions<'static>) -> Result<Raycaster> {
        let bar = Progress::new("building");
        let report = |fraction| {
            bar.set(fraction);
            ControlFlow::Continue(())
        };
        let mut options: RaycasterOptions<'_> = options;
        options.progress = Some(&report);
        let mut raycaster = match Raycaster::of(&self.contents, &options) {
            Err(RaycastError::Trace(TraceError::Scene(SceneError::DeviceLimit {
                limit,
                size_bytes,
                allowed,
            }))) => bail!(
                "the scene takes {size_bytes} bytes, and this adapter's `{limit}` is {allowed}: \
                 use another adapter, or `--backend cpu`"
            ),
            made => made.context(self.name.clone())?,
        };
        drop(bar);
        raycaster
            .take_warnings()
            .iter()
            .for_each(|warning| eprintln!("warning: {}: {warning}", self.name));
        Ok(raycaster)
    }
}

pub fn load(path: Option<&Path>, tracer: &TracerOptions) -> Result<Raycaster> {
    let mut raycaster = SceneFile::read(path)?.raycaster(tracer.raycaster()?)?;
    tracer.query.apply(&mut raycaster);
    Ok(raycaster)
}

/// The device's side of a raycaster that was made for one.
pub fn on_gpu(raycaster: &Raycaster) -> Result<(&Gpu, &Scene, TlasHandle)> {
    raycaster.on_gpu().context("this needs a GPU")
}

pub fn print_warnings(shader: &Shader) {
    shader.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
}
