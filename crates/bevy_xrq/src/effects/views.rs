//! Each view's masks: planned before Bevy makes bind groups, and traced between its prepass and its lighting.

use bevy::camera::MainPassResolutionOverride;
use bevy::camera::visibility::RenderLayers;
use bevy::core_pipeline::prepass::ViewPrepassTextures;
use bevy::ecs::query::QueryData;
use bevy::pbr::ScreenSpaceAmbientOcclusionResources as SsaoResources;
use bevy::prelude::*;
use bevy::render::camera::{ExtractedCamera, TemporalJitter};
use bevy::render::diagnostic::RecordDiagnostics;
use bevy::render::renderer::{RenderContext, RenderDevice, RenderQueue, ViewQuery};
use bevy::render::sync_world::MainEntity;
use bevy::render::texture::FallbackImage;
use bevy::render::view::ExtractedView;
use xrq::limits::MAX_LIGHTS;
use xrq::wgpu_30::effects::{
    DepthOrder, Effects, EffectsError, Frame, Masks, Motion, Normals, Occlusion, Resolution,
};
use xrq::wgpu_30::wgpu;

use super::atlas::Atlas;
use super::lights::{Lights, Seats, dark};
use crate::mask::casters_on;
use crate::{TraceSettings, TracedAmbientOcclusion, TracedScene, gpu};

/// What a camera has asked for.
#[derive(Component)]
pub struct Request {
    pub occlusion: Option<TracedAmbientOcclusion>,
    pub settings: TraceSettings,
    /// Bevy's own occlusion runs for it.
    pub has_ssao: bool,
}

#[derive(Component)]
pub struct TracedView {
    /// It is `None` if the passes did not compile.
    effects: Option<Effects>,
    seats: Seats,
    pub atlas: Atlas,
    /// What was wrong in the last frame, so that it is said once.
    faults: Vec<String>,
}

/// The pipelines that all views share. They are compiled when the first needs them.
#[derive(Resource, Default)]
pub struct Kernels(Option<(Option<Effects>, wgpu::ComputePipeline)>);

impl Kernels {
    fn effects(&mut self, device: &wgpu::Device) -> Option<Effects> {
        let (effects, _) = self.0.get_or_insert_with(|| {
            let effects =
                Effects::new(device).inspect_err(|error| error!("No shadows are traced: {error}"));
            (effects.ok(), gpu::kernel(device, wgpu::include_wgsl!("pack.wgsl")))
        });
        effects.as_ref().map(Effects::for_another_camera)
    }
}

type Planned = (
    Entity,
    &'static ExtractedView,
    Option<&'static RenderLayers>,
    Option<&'static mut TracedView>,
);

pub fn plan(
    mut commands: Commands,
    mut views: Query<Planned, With<Request>>,
    lights: Lights,
    mut kernels: ResMut<Kernels>,
    device: Res<RenderDevice>,
    queue: Res<RenderQueue>,
) {
    let device = device.wgpu_device();
    for (entity, view, layers, traced) in &mut views {
        let (tile, table_len) = (view.viewport.zw(), lights.table_len());
        let room = Atlas::room(device, tile, table_len).min(MAX_LIGHTS);
        let mut seen =
            lights.seen_from(view.world_from_view.translation(), layers.unwrap_or_default());
        if seen.len() > room {
            warn_once!(
                "A camera sees {} lights with traced shadows, and traces only the nearest {room}",
                seen.len()
            );
            seen.truncate(room);
        }
        let mut new = None;
        let traced = match traced {
            Some(traced) => traced.into_inner(),
            None => {
                let (effects, atlas) =
                    (kernels.effects(device), Atlas::new(device, UVec2::ONE, 1, 0));
                new.insert(TracedView { effects, seats: default(), atlas, faults: Vec::new() })
            }
        };
        traced.seats.assign(seen, room);
        traced.atlas.update(
            (device, &queue),
            tile,
            traced.seats.0.len(),
            &traced.seats.table(table_len),
        );
        if let Some(new) = new {
            commands.entity(entity).insert(new);
        }
    }
}

/// What the passes read of a view.
#[derive(QueryData)]
pub struct Drawn {
    camera: MainEntity,
    view: &'static ExtractedView,
    request: &'static Request,
    prepass: &'static ViewPrepassTextures,
    layers: Option<&'static RenderLayers>,
    jitter: Option<&'static TemporalJitter>,
    resolution: Option<&'static MainPassResolutionOverride>,
    ssao: Option<&'static SsaoResources>,
}

pub fn trace(
    view: ViewQuery<(Drawn, &mut TracedView), With<ExtractedCamera>>,
    scene: Res<TracedScene>,
    kernels: Res<Kernels>,
    white: Res<FallbackImage>,
    queue: Res<RenderQueue>,
    mut context: RenderContext,
) {
    let (drawn, mut traced) = view.into_inner();
    let Some((_, pack)) = &kernels.0 else { return };
    let (device, diagnostics) =
        (context.render_device().wgpu_device().clone(), context.diagnostic_recorder());
    let (diagnostics, encoder) = (diagnostics.as_deref(), context.command_encoder());
    let span = diagnostics.time_span(encoder, "xrq");

    let mut faults = Vec::new();
    let masks = traced.record(encoder, &scene, &drawn, &mut faults);
    faults.iter().filter(|fault| !traced.faults.contains(fault)).for_each(|fault| warn!("{fault}"));
    traced.faults = faults;

    let corner = drawn.view.viewport.xy();
    let shadows = masks
        .as_ref()
        .map_or((&*white.d2_array.texture_view, UVec2::ZERO), |masks| (&masks.shadows, corner));
    let occlusion =
        match (&masks, drawn.request.occlusion, drawn.ssao.filter(|_| drawn.request.has_ssao)) {
            (Some(masks), Some(_), _) => (&masks.occlusion, corner),
            (.., Some(ssao)) => {
                (&*ssao.screen_space_ambient_occlusion_texture.default_view, UVec2::ZERO)
            }
            _ => (&*white.d2.texture_view, UVec2::ZERO),
        };
    traced.atlas.pack((&device, &queue), encoder, pack, shadows, occlusion);
    span.end(encoder);
}

impl TracedView {
    /// Records the passes if there is anything to trace, and adds to `faults` what had to be left out.
    fn record(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        traced: &TracedScene,
        drawn: &DrawnItem,
        faults: &mut Vec<String>,
    ) -> Option<Masks> {
        let (effects, scene) = (self.effects.as_mut()?, traced.scene()?);
        if drawn.request.settings.reset {
            effects.forget_history();
        }
        let (frame, mut lights) = (drawn.frame(traced)?, self.seats.lights());
        if lights.is_empty() && frame.occlusion.is_none() {
            return None;
        }
        loop {
            match effects.record(encoder, scene, &Frame { lights: &lights, ..frame }) {
                Ok(masks) => return Some(masks),
                Err(EffectsError::Light { index, fault }) if lights[index] != dark() => {
                    let entity = self.seats.0[index]?.entity;
                    faults.push(format!("Light {entity} lights nothing, since it {fault}"));
                    lights[index] = dark();
                }
                Err(error) => {
                    faults.push(format!("Camera {} traces nothing: {error}", drawn.camera));
                    return None;
                }
            }
        }
    }
}

impl DrawnItem<'_, '_> {
    fn frame(&self, traced: &TracedScene) -> Option<Frame<'_>> {
        let Self { view, request, prepass, .. } = *self;
        let (corner, size) =
            (view.viewport.xy(), self.resolution.map_or(view.viewport.zw(), |size| size.0));
        let mut projection = view.clip_from_view;
        self.jitter.inspect(|jitter| jitter.jitter_projection(&mut projection, size.as_vec2()));
        let computed = projection * view.world_from_view.to_matrix().inverse();
        let world_to_clip =
            view.clip_from_world.filter(|_| self.jitter.is_none()).unwrap_or(computed);
        let mask = casters_on(self.layers.unwrap_or_default());
        let depth = prepass.depth_only_view()?;
        Some(Frame {
            occlusion: request
                .occlusion
                .map(|occlusion| Occlusion { mask, ..Occlusion::within(occlusion.radius) }),
            normals: prepass.normal_view().map(|normals| Normals::World(normals)),
            motion: prepass.motion_vectors_view().map(|motion| Motion::new(motion)),
            viewport: Some([corner.x, corner.y, size.x, size.y]),
            resolution: if request.settings.half_resolution {
                Resolution::Half
            } else {
                Resolution::Full
            },
            ..Frame::new(
                traced.tlas(),
                depth,
                world_to_clip.to_cols_array_2d(),
                DepthOrder::Reversed,
            )
        })
    }
}
