//! Traced shadows and ambient occlusion for Bevy's own lighting.

mod atlas;
mod binding;
mod cameras;
mod lighting;
mod lights;
mod views;

use bevy::core_pipeline::core_3d::main_opaque_pass_3d;
use bevy::core_pipeline::{Core3d, Core3dSystems};
use bevy::pbr::deferred::deferred_lighting;
use bevy::prelude::*;
use bevy::render::extract_component::ExtractComponentPlugin;
use bevy::render::{GpuResourceAppExt, Render, RenderApp, RenderStartup, RenderSystems};

use crate::{TracedShadows, XrqSystems};

pub fn add_systems(app: &mut App) {
    app.add_plugins(ExtractComponentPlugin::<TracedShadows>::default())
        .add_systems(PreStartup, lighting::add_module)
        .add_systems(First, cameras::clear_resets)
        .add_systems(PostUpdate, cameras::add_prepasses)
        .add_systems(Last, lighting::amend);

    // Bevy's sets are ordered only where their systems conflict, so each one that matters is named.
    let plan = (binding::hide_request, views::plan)
        .after(RenderSystems::PrepareAssets)
        .after(RenderSystems::CreateViews)
        .after(RenderSystems::Queue)
        .before(RenderSystems::Prepare);
    let bind = binding::bind.after(RenderSystems::Prepare).before(RenderSystems::Render);
    let trace = views::trace
        .after(Core3dSystems::Prepass)
        .before(deferred_lighting)
        .before(main_opaque_pass_3d);
    app.sub_app_mut(RenderApp)
        .init_gpu_resource::<views::Kernels>()
        .add_systems(RenderStartup, forget_views)
        .add_systems(ExtractSchedule, cameras::extract.in_set(XrqSystems::Extract))
        .add_systems(Render, (plan, bind))
        .add_systems(Core3d, trace.in_set(Core3dSystems::MainPass).in_set(XrqSystems::Trace));
}

/// Drops what views hold of a device that was lost.
fn forget_views(mut commands: Commands, views: Query<Entity, With<Camera3d>>) {
    for view in &views {
        commands.entity(view).remove::<(views::TracedView, binding::StandIn)>();
    }
}
