//! The web example: orbits a scene with ambient occlusion and shadows. `orbit/main.js` has the
//! page's events, and calls what is exported here.

mod exhibit;
mod picture;

use std::sync::Arc;

use exhibit::Exhibit;
use js_sys::Promise;
use picture::Picture;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::HtmlCanvasElement;
use xrq::glam::Vec2;
use xrq::{QueryConfig, Shader, ShaderConfig, Variant, wgpu};

#[wasm_bindgen(raw_module = "../page.js")]
extern "C" {
    /// Shows a message as an error.
    fn fail(message: &str);
    #[wasm_bindgen(js_name = showProgress)]
    fn show_progress(fraction: f32);
    /// A promise of the browser's next turn, if the page has run for long enough.
    #[wasm_bindgen(js_name = turnIfDue)]
    fn turn_if_due() -> Option<Promise>;
    /// A promise of the browser's next turn.
    fn turn() -> Promise;
}

/// Lets the browser draw and take input, if it is time to.
async fn pause() {
    if let Some(turn) = turn_if_due() {
        _ = JsFuture::from(turn).await;
    }
}

/// A canvas, and the scene that it shows.
#[wasm_bindgen]
pub struct Viewer {
    device: wgpu::Device,
    queue: wgpu::Queue,
    picture: Picture,
    exhibit: Exhibit,
    shader: Shader,
    pipelines: [wgpu::ComputePipeline; 2],
}

#[wasm_bindgen]
impl Viewer {
    /// Opens a device for `canvas`.
    pub async fn open(canvas: HtmlCanvasElement, mut exhibit: Exhibit) -> Result<Viewer, JsError> {
        std::panic::set_hook(Box::new(|panic| fail(&panic.to_string())));
        let instance = wgpu::Instance::default();
        let adapter = instance.request_adapter(&Default::default()).await?;
        let descriptor = wgpu::DeviceDescriptor {
            // A large scene needs the adapter's limits.
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = adapter.request_device(&descriptor).await?;
        device.on_uncaptured_error(Arc::new(|error| fail(&error.to_string())));
        device.set_device_lost_callback(|_, why| fail(&format!("the GPU was lost: {why}")));

        let size = [canvas.width(), canvas.height()];
        let surface = instance.create_surface(wgpu::SurfaceTarget::Canvas(canvas))?;
        let picture = Picture::new(&adapter, &device, surface, size)?;
        let (shader, pipelines) = compile(&device, Variant::default())?;
        exhibit.upload(&device, &queue, &shader)?;
        Ok(Self { device, queue, picture, exhibit, shader, pipelines })
    }

    /// Shows another scene. On an error the old one stays.
    pub fn show(&mut self, mut exhibit: Exhibit) -> Result<(), JsError> {
        exhibit.upload(&self.device, &self.queue, &self.shader)?;
        (self.exhibit, self.picture.frames) = (exhibit, 0);
        self.picture.effects.forget_history();
        Ok(())
    }

    /// Traces the camera's rays with the variant of this name. On an error the old one stays.
    #[wasm_bindgen(js_name = setVariant)]
    pub fn set_variant(&mut self, name: &str) -> Result<(), JsError> {
        let variant = match name {
            "ShortStack" => Variant::ShortStack,
            "ShortStackNoMultibox" => Variant::ShortStackNoMultibox,
            "LongStack" => Variant::LongStack,
            "Coherent" => Variant::Coherent,
            _ => return Err(JsError::new(&format!("there is no variant {name:?}"))),
        };
        let (shader, pipelines) = compile(&self.device, variant)?;
        self.exhibit.upload(&self.device, &self.queue, &shader)?;
        (self.shader, self.pipelines, self.picture.frames) = (shader, pipelines, 0);
        Ok(())
    }

    /// The variant in use.
    pub fn variant(&self) -> String {
        format!("{:?}", self.shader.config().queries[0].variant)
    }

    /// The size of the scene, and any warning about the shader.
    pub fn summary(&self) -> String {
        [std::slice::from_ref(&self.exhibit.summary), self.shader.warnings()].concat().join("; ")
    }

    /// Turns the camera about its target by these angles, and multiplies its distance.
    pub fn orbit(&mut self, across: f32, up: f32, zoom: f32) {
        self.exhibit.orbit(Vec2::new(across, up), zoom);
        self.picture.frames = 0;
    }

    /// How many frames have been drawn since the last change.
    pub fn frames(&self) -> u32 {
        self.picture.frames
    }

    /// Draws a frame, and gives a promise that the GPU has done so.
    pub fn draw(&mut self) -> Result<Promise, JsError> {
        let Self { device, queue, picture, exhibit, shader, pipelines } = self;
        picture.draw(device, queue, exhibit, shader, pipelines)
    }

    /// The camera rays and hits of some pixels, in 16 words each: the shader's `Pixel`.
    #[wasm_bindgen(unchecked_return_type = "Promise<Uint32Array>")]
    pub fn pixels(&self, first: u32, count: u32) -> Result<Promise, JsError> {
        self.picture.read(&self.device, &self.queue, first, count)
    }
}

fn compile(
    device: &wgpu::Device,
    variant: Variant,
) -> Result<(Shader, [wgpu::ComputePipeline; 2]), JsError> {
    let query = QueryConfig::default().with_variant(variant);
    // On wasm the header is written for the browser's compiler.
    let config = ShaderConfig::for_device(device).with_queries([query]);
    let shader = xrq::compose(&config, include_str!("orbit.wgsl"))?;
    let pipelines = ["look", "shade"].map(|entry| shader.create_compute_pipeline(device, entry));
    Ok((shader, pipelines))
}
