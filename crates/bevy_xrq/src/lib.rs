#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod components;
mod effects;
mod gpu;
mod header;
mod mask;
mod scene;

use bevy::prelude::*;
use bevy::render::render_asset::prepare_assets;
use bevy::render::texture::GpuImage;
use bevy::render::{Render, RenderApp, RenderSystems};
pub use xrq;

pub use self::components::{NotTraced, TraceSettings, TracedAmbientOcclusion, TracedShadows};
pub use self::header::header_module;
pub use self::mask::{NON_CASTERS, casters_on};
pub use self::scene::{Activity, SCENE_BUFFER, TracedScene};

/// Keeps every `Mesh3d` in a traced scene, and traces the shadows and occlusion that lights and cameras
/// ask for. Add it after `DefaultPlugins`.
#[derive(Default)]
pub struct XrqPlugin;

/// The plugin's work in the render world.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum XrqSystems {
    /// In `ExtractSchedule`: finds what has changed.
    Extract,
    /// In `Render`, before `PrepareBindGroups`: puts the [`TracedScene`] on the GPU.
    Update,
    /// In `Core3d`, between the prepass and the lighting: traces a view's shadows and occlusion.
    Trace,
}

impl Plugin for XrqPlugin {
    fn build(&self, app: &mut App) {
        app.register_type::<(NotTraced, TraceSettings, TracedAmbientOcclusion, TracedShadows)>();
        // An application with no renderer, such as a server, has only the components.
        let Some(render_app) = app.get_sub_app_mut(RenderApp) else { return };
        let update = XrqSystems::Update
            .after(RenderSystems::PrepareAssets)
            .after(prepare_assets::<GpuImage>);
        render_app.configure_sets(Render, update.before(RenderSystems::PrepareBindGroups));
        scene::add_systems(render_app);
        effects::add_systems(app);
        app.add_systems(PreStartup, header::add_modules);
    }
}
