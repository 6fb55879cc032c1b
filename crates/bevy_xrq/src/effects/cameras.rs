//! Finds the cameras that need the passes.

use bevy::core_pipeline::prepass::{DepthPrepass, MotionVectorPrepass, NormalPrepass};
use bevy::pbr::ScreenSpaceAmbientOcclusion as Ssao;
use bevy::prelude::*;
use bevy::render::Extract;
use bevy::render::renderer::RenderDevice;
use bevy::render::sync_world::RenderEntity;

use super::binding;
use super::views::{Request, TracedView};
use crate::{NotTraced, TraceSettings, TracedAmbientOcclusion, TracedShadows};

type Prepasses = (DepthPrepass, NormalPrepass, MotionVectorPrepass);
type WithPrepasses = (With<DepthPrepass>, With<NormalPrepass>, With<MotionVectorPrepass>);
type Traceable = (With<Camera3d>, Without<NotTraced>);

pub fn add_prepasses(
    mut commands: Commands,
    cameras: Query<(Entity, Has<TracedAmbientOcclusion>), Traceable>,
    equipped: Query<(), WithPrepasses>,
    lights: Query<(), With<TracedShadows>>,
) {
    for (camera, occludes) in &cameras {
        if (occludes || !lights.is_empty()) && !equipped.contains(camera) {
            commands.entity(camera).try_insert_if_new(Prepasses::default());
        }
    }
}

pub fn clear_resets(mut cameras: Query<&mut TraceSettings>) {
    for mut settings in cameras.iter_mut().filter(|settings| settings.reset) {
        settings.reset = false;
    }
}

type AnyCamera = (Entity, RenderEntity, &'static Camera, &'static Msaa, Has<Ssao>);
type Settings = (Option<&'static TracedAmbientOcclusion>, Option<&'static TraceSettings>);

pub fn extract(
    mut commands: Commands,
    cameras: Extract<Query<AnyCamera>>,
    settings: Extract<Query<Settings, (Traceable, WithPrepasses)>>,
    lights: Extract<Query<(), With<TracedShadows>>>,
    requested: Query<(), With<Request>>,
    device: Res<RenderDevice>,
) {
    for (entity, view, camera, msaa, has_ssao) in &cameras {
        let is_drawn = camera.is_active
            && camera.physical_viewport_size().is_some_and(|size| size.min_element() > 0);
        let wanted = settings
            .get(entity)
            .ok()
            .filter(|(occlusion, _)| is_drawn && (occlusion.is_some() || !lights.is_empty()));
        match wanted {
            Some(_) if !binding::is_supported(&device) => {
                error_once!(
                    "Traced shadows and occlusion need a device with 5 storage textures in a shader stage"
                );
            }
            Some((occlusion, settings)) => {
                let settings = settings.copied().unwrap_or_default();
                let has_ssao = has_ssao && *msaa == Msaa::Off;
                let request = Request { occlusion: occlusion.copied(), settings, has_ssao };
                commands.entity(view).insert(request).insert_if(Ssao::default(), || !has_ssao);
            }
            None if requested.contains(view) => {
                _ = commands.entity(view).remove::<(Request, TracedView)>()
            }
            None => {}
        }
    }
}
