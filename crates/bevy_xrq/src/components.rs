//! What users put on their lights, cameras and meshes.

use bevy::prelude::*;
use bevy::render::RenderApp;
use bevy::render::extract_component::ExtractComponent;

/// Gives a [`DirectionalLight`], [`PointLight`] or [`SpotLight`] traced shadows, in every 3D camera.
///
/// The penumbra follows the light's `radius`, or a directional light's [`SunDisk`](bevy::light::SunDisk).
/// The light needs no shadow maps. If it has them, they serve the surfaces that traced shadows do not reach.
#[derive(Component, ExtractComponent, Clone, Copy, Debug, Default, Reflect)]
#[extract_app(RenderApp)]
#[reflect(Component, Clone, Default)]
pub struct TracedShadows;

/// Gives a 3D camera traced ambient occlusion, in place of any screen-space one.
#[derive(Component, Clone, Copy, Debug, Reflect)]
#[reflect(Component, Clone, Default)]
pub struct TracedAmbientOcclusion {
    /// How near something must be to occlude, in world units.
    pub radius: f32,
}

impl Default for TracedAmbientOcclusion {
    fn default() -> Self {
        Self { radius: 1.0 }
    }
}

/// How a camera traces its shadows and ambient occlusion. A camera without one has the default.
#[derive(Component, Clone, Copy, Debug, Default, Reflect)]
#[reflect(Component, Clone, Default)]
pub struct TraceSettings {
    /// Traces a quarter of the pixels, which is faster and softer.
    pub half_resolution: bool,
    /// Set it at a camera cut, to discard what earlier frames found. It is cleared after one frame.
    pub reset: bool,
}

/// Keeps a mesh out of the traced scene, or traced shadows and occlusion out of a camera.
#[derive(Component, Clone, Copy, Debug, Default, Reflect)]
#[reflect(Component, Clone, Default)]
pub struct NotTraced;
