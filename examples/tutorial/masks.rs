//! Step 2: from the depth texture to the shadow and occlusion masks.

use xrq::effects::{DepthOrder, Effects, EffectsError, Frame, Light, Masks, Normals, Occlusion};
use xrq::{Scene, TlasHandle, wgpu};

/// Says what the renderer has drawn, and what to trace.
pub fn describe<'a>(
    tlas: TlasHandle,
    [depth, normals]: [&'a wgpu::TextureView; 2],
    world_to_clip: [[f32; 4]; 4],
    lights: &'a [Light],
) -> Frame<'a> {
    Frame {
        lights,
        occlusion: Some(Occlusion::within(2.0)),
        normals: Some(Normals::World(normals)),
        ..Frame::new(tlas, depth, world_to_clip, DepthOrder::Reversed)
    }
}

/// Call it in every frame, after the pass that draws the depth and before the lighting.
pub fn trace(
    effects: &mut Effects,
    scene: &mut Scene,
    device: &wgpu::Device,
    encoder: &mut wgpu::CommandEncoder,
    frame: &Frame<'_>,
) -> Result<Masks, EffectsError> {
    scene.prepare(device, encoder)?;
    effects.record(encoder, scene, frame)
}
