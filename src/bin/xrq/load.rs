//! Reads the scene that a command names, makes its raycaster, and prints what came up.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xrq::batch::{Contents, RaycastError, Raycaster, RaycasterOptions};
use xrq::blocking::Gpu;
use xrq::import::ImportOptions;
use xrq::inspect::{Capture, CapturedRay};
use xrq::model::Model;
use xrq::{Scene, SceneError, Shader, TlasHandle, TraceError};

use crate::options::{TracerOptions, check_output};
use crate::progress::Progress;

/// A scene file, or the built-in scene.
pub struct SceneFile {
    pub name: String,
    pub contents: Contents,
    /// It, and the files that it names.
    files: Vec<PathBuf>,
    /// The rays of a capture, and how many of them it dropped or left out.
    pub rays: Vec<CapturedRay>,
    pub dropped: u64,
    pub in_other_tlases: u32,
}

impl SceneFile {
    /// If it is to be `opaque`, it needs no texture.
    pub fn read(path: Option<&Path>, opaque: bool) -> Result<Self> {
        let name = path.map_or("the built-in scene".to_owned(), |path| path.display().to_string());
        let mut files = Vec::from_iter(path.map(Path::to_owned));
        let model = match path {
            Some(path) if Contents::names_built_file(path) => {
                let Capture { model, rays, dropped, in_other_tlases } = Capture::load(path)?;
                return Ok(Self {
                    name,
                    contents: model.into(),
                    files,
                    rays,
                    dropped,
                    in_other_tlases,
                });
            }
            Some(path) => ImportOptions::default().with_opaque(opaque).load(path).map_err(
                |error| match error.cause {
                    xrq::import::Cause::Mask(_) => anyhow::anyhow!("{error}, with `--opaque`"),
                    _ => error.into(),
                },
            )?,
            None => Model::built_in(),
        };
        let folder = path.and_then(Path::parent).unwrap_or(Path::new(""));
        files.extend(model.companions.iter().map(|companion| folder.join(companion)));
        Ok(Self {
            name,
            contents: model.into(),
            files,
            rays: Vec::new(),
            dropped: 0,
            in_other_tlases: 0,
        })
    }

    /// Refuses an output that would replace a part of the scene.
    pub fn check_output(&self, out: &Path) -> Result<()> {
        check_output(out, self.files.iter().map(PathBuf::as_path))
    }

    pub fn raycaster(&self, options: RaycasterOptions<'static>) -> Result<Raycaster> {
        let mut raycaster = self.raycaster_with_warnings(options)?;
        raycaster
            .take_warnings()
            .iter()
            .for_each(|warning| say!("warning: {}: {warning}", self.name));
        Ok(raycaster)
    }

    pub fn raycaster_with_warnings(&self, options: RaycasterOptions<'static>) -> Result<Raycaster> {
        let bar = Progress::new("building");
        let report = |fraction| {
            bar.set(fraction);
            ControlFlow::Continue(())
        };
        let mut options: RaycasterOptions<'_> = options;
        options.progress = Some(&report);
        Raycaster::of(&self.contents, &options).context(self.name.clone())
    }

    pub fn load(&self, tracer: &TracerOptions) -> Result<Raycaster> {
        let mut raycaster = self.raycaster(tracer.raycaster()?)?;
        tracer.query.apply(&mut raycaster);
        Ok(raycaster)
    }
}

/// The library tells a programmer to ask for higher limits. This program has asked for the highest.
pub fn explain_limit(error: &anyhow::Error, has_cpu_backend: bool) -> Option<String> {
    fn in_trace(error: &TraceError) -> Option<&SceneError> {
        if let TraceError::Scene(cause) = error { Some(cause) } else { None }
    }
    let cause = match error.downcast_ref() {
        Some(RaycastError::Trace(cause)) => in_trace(cause),
        Some(RaycastError::Scene(cause)) => Some(cause),
        _ => error.downcast_ref().and_then(in_trace).or(error.downcast_ref()),
    };
    let SceneError::DeviceLimit { limit, size_bytes, allowed } = cause? else { return None };
    let remedy = if has_cpu_backend { "`--backend cpu`" } else { "a smaller scene" };
    Some(format!(
        "the scene takes {size_bytes} bytes, and this adapter's `{limit}` is {allowed}: choose another adapter with WGPU_ADAPTER_NAME, or use {remedy}"
    ))
}

/// The device's side of a raycaster that was made for one.
pub fn on_gpu(raycaster: &Raycaster) -> Result<(&Gpu, &Scene, TlasHandle)> {
    raycaster.on_gpu().context("this needs a GPU")
}

pub fn print_warnings(shader: &Shader) {
    shader.warnings().iter().for_each(|warning| say!("warning: {warning}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scene_past_the_limit_gets_advice_that_its_command_can_follow() {
        let descriptor = wgpu::DeviceDescriptor {
            required_limits: wgpu::Limits {
                max_storage_buffer_binding_size: 1 << 16,
                ..Default::default()
            },
            ..Default::default()
        };
        let gpu = Gpu::open(&xrq::blocking::adapter().unwrap(), &descriptor).unwrap();
        let file = SceneFile::read(None, false).unwrap();
        let error = file.raycaster(RaycasterOptions::default().with_gpu(gpu)).unwrap_err();
        for has_cpu_backend in [false, true] {
            let advice = explain_limit(&error, has_cpu_backend).unwrap();
            assert!(advice.contains("WGPU_ADAPTER_NAME") && !advice.contains("required_limits"));
            assert_eq!(advice.contains("--backend cpu"), has_cpu_backend);
        }
    }
}
