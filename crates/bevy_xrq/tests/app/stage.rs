//! An application that draws to an image, one frame at a time.

use std::any::Any;
use std::cell::Cell;
use std::fmt::Write;
use std::sync::{Mutex, Once, PoisonError, RwLock};
use std::time::{Duration, Instant};

use bevy::camera::{RenderTarget, ShadowLodOrigin};
use bevy::core_pipeline::tonemapping::{DebandDither, Tonemapping};
use bevy::log::tracing::{Event, Level, Subscriber, field::Field};
use bevy::log::tracing_subscriber::{self, Layer, layer::Context, prelude::*};
use bevy::prelude::*;
use bevy::render::pipelined_rendering::PipelinedRenderingPlugin;
use bevy::render::render_asset::RenderAssets;
use bevy::render::render_resource::{PipelineCache, TextureFormat, TextureUsages};
use bevy::render::renderer::{RenderDevice, RenderQueue};
use bevy::render::settings::WgpuSettings;
use bevy::render::texture::GpuImage;
use bevy::render::{RenderApp, RenderPlugin};
use bevy::window::ExitCondition;
use bevy_xrq::xrq::wgpu_30::{Readback, wgpu};
use bevy_xrq::{TracedScene, XrqPlugin};

use crate::oracle::Oracle;

/// The width is a multiple of 64, so that rows need no padding.
pub const SIZE: UVec2 = UVec2::new(192, 128);
pub const TO_SUN: Vec3 = Vec3::new(-0.48, 0.8, -0.36);

/// The device's largest storage binding, which a test can fill.
const BINDING_BYTES: u64 = 12 << 20;

static LOG: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// A stage that expects complaints runs alone, so that the log is its own.
static TURN: RwLock<()> = RwLock::new(());

pub struct Stage {
    pub app: App,
    pub camera: Entity,
    pub target: Handle<Image>,
    pictures: Cell<u32>,
    _turn: Box<dyn Any>,
}

pub struct Picture {
    pub size: UVec2,
    pixels: Vec<[u8; 4]>,
}

impl Picture {
    /// The red channel, which is linear.
    pub fn at(&self, pixel: UVec2) -> f32 {
        f32::from(self.pixels[(pixel.y * self.size.x + pixel.x) as usize][0]) / 255.0
    }
}

impl Stage {
    /// A camera with no tone mapping, in a world with no light.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(add_plugins: impl FnOnce(&mut App)) -> Self {
        Self::start(Box::new(TURN.read().unwrap_or_else(PoisonError::into_inner)), add_plugins)
    }

    /// A stage beside which no other runs.
    pub fn alone() -> Self {
        Self::start(Box::new(TURN.write().unwrap_or_else(PoisonError::into_inner)), |_| {})
    }

    fn start(turn: Box<dyn Any>, add_plugins: impl FnOnce(&mut App)) -> Self {
        static SUBSCRIBE: Once = Once::new();
        SUBSCRIBE.call_once(|| tracing_subscriber::registry().with(Complaints).init());

        let window = WindowPlugin {
            primary_window: None,
            exit_condition: ExitCondition::DontExit,
            ..default()
        };
        let limits = wgpu::Limits {
            max_storage_buffer_binding_size: BINDING_BYTES,
            // Bevy's own pipelines need these two.
            max_storage_buffers_per_shader_stage: 16,
            max_storage_textures_per_shader_stage: 5,
            ..default()
        };
        let render_creation = WgpuSettings { constrained_limits: Some(limits), ..default() }.into();
        let plugins = (DefaultPlugins.set(window))
            .set(RenderPlugin {
                render_creation,
                synchronous_pipeline_compilation: true,
                ..default()
            })
            .disable::<bevy::winit::WinitPlugin>()
            .disable::<bevy::log::LogPlugin>()
            .disable::<bevy::app::TerminalCtrlCHandlerPlugin>()
            .disable::<PipelinedRenderingPlugin>();
        let mut app = App::new();
        app.add_plugins((plugins, XrqPlugin)).insert_resource(GlobalAmbientLight::NONE);
        add_plugins(&mut app);
        app.finish();
        app.cleanup();

        let target = app.world_mut().resource_mut::<Assets<Image>>().add(target_image(SIZE));
        let mut stage =
            Self { app, camera: Entity::PLACEHOLDER, target, pictures: default(), _turn: turn };
        stage.camera = stage.add_camera(Vec3::new(0.0, 7.0, 6.0));
        stage.spawn((ShadowLodOrigin, Transform::default()));
        stage
    }

    pub fn add_camera(&mut self, eye: Vec3) -> Entity {
        let (target, pose) =
            (RenderTarget::from(self.target.clone()), Transform::from_translation(eye));
        let plain = (Tonemapping::None, DebandDither::Disabled);
        self.spawn((Camera3d::default(), target, plain, pose.looking_at(Vec3::ZERO, Vec3::Y)))
    }

    pub fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.app.world_mut().spawn(bundle).id()
    }

    pub fn entity(&mut self, entity: Entity) -> EntityWorldMut<'_> {
        self.app.world_mut().entity_mut(entity)
    }

    pub fn add<A: Asset>(&mut self, asset: A) -> Handle<A> {
        self.assets().add(asset)
    }

    pub fn assets<A: Asset>(&mut self) -> Mut<'_, Assets<A>> {
        self.app.world_mut().resource_mut()
    }

    pub fn render_world(&self) -> &World {
        self.app.sub_app(RenderApp).world()
    }

    pub fn traced(&self) -> &TracedScene {
        self.render_world().resource()
    }

    pub fn frames(&mut self, count: usize) {
        for _ in 0..count {
            self.app.update();
            assert!(self.app.should_exit().is_none(), "{:#?}", self.complaints());
            self.render_world()
                .resource::<RenderDevice>()
                .poll(wgpu::PollType::wait_indefinitely())
                .unwrap();
        }
    }

    /// Runs until nothing has been built or compiled for some frames.
    pub fn settle(&mut self) {
        let (start, mut calm) = (Instant::now(), 0);
        while calm < 6 {
            self.frames(1);
            let compiles =
                self.render_world().resource::<PipelineCache>().waiting_pipelines().count();
            calm = if compiles + self.traced().activity().builds == 0 { calm + 1 } else { 0 };
            assert!(
                start.elapsed() < Duration::from_secs(120),
                "{compiles} pipelines wait: {:#?}",
                self.complaints()
            );
        }
    }

    /// The warnings and errors since the last call.
    pub fn complaints(&self) -> Vec<String> {
        std::mem::take(&mut LOG.lock().unwrap())
    }

    /// Submits `encoder`, and gives what `buffer` then holds.
    pub fn read<T: bytemuck::Pod>(
        &self,
        mut encoder: wgpu::CommandEncoder,
        buffer: &wgpu::Buffer,
    ) -> Vec<T> {
        let device = self.render_world().resource::<RenderDevice>().wgpu_device();
        let readback = Readback::record(device, &mut encoder, [buffer.slice(..)]);
        self.render_world().resource::<RenderQueue>().submit([encoder.finish()]);
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        readback.poll().unwrap().unwrap()
    }

    /// The last frame. It fails if anything has complained.
    pub fn picture(&self) -> Picture {
        assert_eq!(self.complaints(), [""; 0]);
        let world = self.render_world();
        let device = world.resource::<RenderDevice>().wgpu_device();
        let texture =
            &world.resource::<RenderAssets<GpuImage>>().get(&self.target).unwrap().texture;
        let size = UVec2::new(texture.width(), texture.height());
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 4 * u64::from(size.element_product()),
            usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::COPY_SRC,
            mapped_at_creation: false,
        });
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * size.x), ..default() };
        let mut encoder = device.create_command_encoder(&default());
        let destination = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout };
        encoder.copy_texture_to_buffer(texture.as_image_copy(), destination, texture.size());
        let pixels: Vec<[u8; 4]> = self.read(encoder, &buffer);

        if let Ok(directory) = std::env::var("XRQ_PICTURES") {
            let mut image =
                Image::new_target_texture(size.x, size.y, TextureFormat::Rgba8UnormSrgb, None);
            image.data = Some(pixels.concat());
            let test = std::thread::current().name().unwrap_or("main").replace("::", "-");
            let number = self.pictures.replace(self.pictures.get() + 1);
            image
                .try_into_dynamic()
                .unwrap()
                .save(format!("{directory}/{test}-{number:02}.png"))
                .unwrap();
        }
        Picture { size, pixels }
    }

    /// Settles, and compares the picture with the CPU tracer. It gives the number of pixels in a cast shadow.
    #[track_caller]
    pub fn check(&mut self) -> usize {
        self.settle();
        self.check_now()
    }

    #[track_caller]
    pub fn check_now(&mut self) -> usize {
        let picture = self.picture();
        Oracle::new(self.app.world_mut()).check(&picture, self.camera)
    }
}

pub fn target_image(size: UVec2) -> Image {
    let mut image = Image::new_target_texture(size.x, size.y, TextureFormat::Rgba8Unorm, None);
    image.texture_descriptor.usage |= TextureUsages::COPY_SRC;
    image
}

struct Complaints;

impl<S: Subscriber> Layer<S> for Complaints {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        // wgpu warns of one of Bevy's own deferred shaders.
        let least = if event.metadata().target() == "log" { Level::ERROR } else { Level::WARN };
        if *event.metadata().level() <= least {
            let mut text = String::new();
            event.record(&mut |_: &Field, value: &dyn std::fmt::Debug| {
                write!(text, "{value:?}").unwrap()
            });
            LOG.lock()
                .unwrap()
                .extend(Some(text).filter(|text| !text.contains("software rendering")));
        }
    }
}
