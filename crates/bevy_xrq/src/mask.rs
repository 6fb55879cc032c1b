//! The instance masks that stand for render layers and `NotShadowCaster`.

use bevy::camera::visibility::RenderLayers;

/// The one mask bit of a mesh that has [`NotShadowCaster`](bevy::light::NotShadowCaster).
pub const NON_CASTERS: u8 = 0x80;

/// The mask that meets the shadow casters on any of `layers`. Layers 0 to 5 have bits 0 to 5, and all
/// later ones share bit 6.
pub fn casters_on(layers: &RenderLayers) -> u8 {
    layers.iter().fold(0, |mask, layer| mask | (1 << layer.min(6)))
}
