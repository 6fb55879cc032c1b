//! A scene, built without holding up the page, and the camera that orbits it.

use std::f32::consts::PI;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;
use xrq::batch::Contents;
use xrq::glam::{Quat, Vec2, Vec3};
use xrq::model::{BuiltModel, Camera, Model};
use xrq::{BuildOptions, Scene, Shader, TlasHandle, wgpu};

use crate::{pause, show_progress};

/// A scene that is ready to be shown.
#[wasm_bindgen]
pub struct Exhibit {
    pub(crate) scene: Scene,
    pub(crate) tlas: TlasHandle,
    pub(crate) camera: Camera,
    /// The point that the camera turns about.
    target: Vec3,
    up: Vec3,
    pub(crate) lamp: Vec3,
    /// The first distance to the target, which sets the scale of the lighting.
    pub(crate) distance: f32,
    pub(crate) summary: String,
}

#[wasm_bindgen]
impl Exhibit {
    /// The library's own scene.
    #[wasm_bindgen(js_name = builtIn)]
    pub async fn built_in() -> Result<Exhibit, JsError> {
        Self::build(Model::built_in()).await
    }

    /// The scene in the first of some files. The others are buffers and images that it may name.
    pub async fn load(names: Vec<String>, files: Vec<Uint8Array>) -> Result<Exhibit, JsError> {
        // These files have no folders.
        let fetch = |path: &Path| {
            let is_named = |name: &String| Path::new(name).file_name() == path.file_name();
            let file = names.iter().zip(&files).find(|(name, _)| is_named(name));
            let absent =
                || io::Error::new(io::ErrorKind::NotFound, "choose or drop it with the scene");
            file.map(|(_, bytes)| bytes.to_vec()).ok_or_else(absent)
        };
        let name = names.first().ok_or_else(|| JsError::new("no file was given"))?;
        match Contents::open_with(name, fetch)? {
            Contents::Meshes(model) => Self::build(model).await,
            Contents::Built(built) => Self::new(built),
        }
    }
}

impl Exhibit {
    async fn build(model: Model) -> Result<Self, JsError> {
        let progress = |fraction| {
            show_progress(fraction);
            ControlFlow::Continue(())
        };
        let options = BuildOptions { progress: Some(&progress), ..BuildOptions::default() };
        Self::new(model.build_in_slices(&options, pause).await?)
    }

    fn new(built: BuiltModel) -> Result<Self, JsError> {
        let (scene, tlas) = built.to_scene()?;
        let (tracer, bounds) = (scene.cpu_tracer(tlas)?, scene.bounds(tlas)?);
        let camera = built.camera.unwrap_or(Camera::fitting(bounds, built.up, 40.0, 1.0));
        let distance = match built.camera {
            Some(camera) => camera.focus_distance(&tracer),
            None => camera.eye.distance(bounds.centre()),
        };
        Ok(Self {
            summary: format!("{} triangles", built.triangle_count()),
            lamp: camera.key_light(&tracer),
            target: camera.eye + camera.axes()[2] * distance,
            up: built.up.axes()[1],
            scene,
            tlas,
            camera,
            distance,
        })
    }

    /// Readies the GPU's side for a shader, unless that cannot trace this scene.
    pub(crate) fn upload(
        &mut self,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        shader: &Shader,
    ) -> Result<(), JsError> {
        let mut encoder = device.create_command_encoder(&Default::default());
        self.scene.prepare(device, &mut encoder)?;
        queue.submit([encoder.finish()]);
        self.scene.bind_group_entries(shader)?;
        Ok(())
    }

    pub(crate) fn orbit(&mut self, angles: Vec2, zoom: f32) {
        let (back, [right, ..]) = (self.camera.eye - self.target, self.camera.axes());
        // It stops short of the poles.
        let from_top = back.angle_between(self.up);
        let rise = (from_top - angles.y).clamp(0.05, PI - 0.05) - from_top;
        let turn = Quat::from_axis_angle(self.up, angles.x) * Quat::from_axis_angle(right, rise);
        let eye = self.target + turn * back * zoom;
        self.camera = Camera { eye, forward: self.target - eye, up: self.up, ..self.camera };
    }
}
