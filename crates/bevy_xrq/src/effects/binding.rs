//! Puts a view's atlas where Bevy binds its screen-space ambient occlusion, without running that effect.
//!
//! Bevy gives a view's pipelines that binding if the view has `ScreenSpaceAmbientOcclusion` when they are
//! chosen, and fills it from `ScreenSpaceAmbientOcclusionResources`. Its own passes follow from the same
//! two components, and refuse MSAA. So a view has each only for the moment in which it is needed.

use std::mem::swap;

use bevy::ecs::system::SystemState;
use bevy::pbr::{
    ScreenSpaceAmbientOcclusion as Ssao, ScreenSpaceAmbientOcclusionResources as SsaoResources,
    prepare_mesh_view_bind_groups,
};
use bevy::prelude::*;
use bevy::render::camera::ExtractedCamera;
use bevy::render::renderer::RenderDevice;

use super::views::{Request, TracedView};

/// Whether Bevy makes `SsaoResources` on this device.
pub fn is_supported(device: &RenderDevice) -> bool {
    device.limits().max_storage_textures_per_shader_stage >= 5
}

/// `SsaoResources` for a view that has none. Only Bevy can make them, so it is shown a tiny camera.
#[derive(Component)]
pub struct StandIn {
    /// That camera, for the frame in which it exists.
    order: Option<Entity>,
    resources: Option<SsaoResources>,
}

/// Runs once pipelines have been chosen, and before Bevy prepares its effect.
pub fn hide_request(
    mut commands: Commands,
    views: Query<(Entity, &Request, Option<&ExtractedCamera>, Has<StandIn>)>,
) {
    for (view, _, camera, has_stand_in) in views.iter().filter(|(_, request, ..)| !request.has_ssao)
    {
        commands.entity(view).remove::<Ssao>();
        if let Some(camera) = camera.filter(|_| !has_stand_in) {
            let tiny = ExtractedCamera {
                target: None,
                // Bevy's textures have five mip levels.
                physical_viewport_size: Some(UVec2::splat(16)),
                viewport: None,
                ..*camera
            };
            let order = commands.spawn((tiny, Ssao::default())).id();
            commands.entity(view).insert(StandIn { order: Some(order), resources: None });
        }
    }
}

/// Has Bevy make the views' bind groups once more, this time with the atlases.
pub fn bind(world: &mut World, views: &mut SystemState<Query<Entity, With<TracedView>>>) -> Result {
    let views: Vec<_> = views.get(world)?.iter().collect();
    if views.is_empty() {
        return Ok(());
    }
    let borrowers: Vec<_> =
        views.iter().copied().filter(|&view| lend(world, view).is_some()).collect();
    swap_textures(world, &views);
    let outcome = world.run_system_cached(prepare_mesh_view_bind_groups);
    swap_textures(world, &views);
    for view in borrowers {
        let mut view = world.entity_mut(view);
        let resources = view.take();
        view.insert(StandIn { order: None, resources });
    }
    Ok(outcome?)
}

/// Gives the view its stand-in, unless it has resources of its own.
fn lend(world: &mut World, view: Entity) -> Option<()> {
    if let Some(order) = world.get::<StandIn>(view)?.order {
        let resources = world.entity_mut(order).take();
        world.despawn(order);
        world.entity_mut(view).insert(StandIn { order: None, resources });
    }
    let mut view = Some(world.entity_mut(view)).filter(|view| !view.contains::<SsaoResources>())?;
    let resources = view.get_mut::<StandIn>()?.resources.take()?;
    view.insert(resources);
    Some(())
}

fn swap_textures(world: &mut World, views: &[Entity]) {
    for &view in views {
        let mut view = world.entity_mut(view);
        if let Ok((mut ours, mut bevys)) =
            view.get_components_mut::<(&mut TracedView, &mut SsaoResources)>()
        {
            swap(&mut ours.atlas.texture, &mut bevys.screen_space_ambient_occlusion_texture);
        }
    }
}
