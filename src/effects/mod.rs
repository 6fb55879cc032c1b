//! Soft shadows and ambient occlusion for a renderer that has a depth texture.
//!
//! [`Effects::record`] traces one ray from each pixel for each light and one for occlusion, and cleans
//! the results into masks that the renderer's shading reads. `docs/effects.md` is the guide.

mod error;
mod lens;
mod light;

pub use error::EffectsError;
pub use lens::DepthOrder;
pub use light::{Light, Occlusion};
#[cfg(all(feature = "wgpu-30", not(feature = "wgpu-31")))]
pub use wgpu_30::device::{Effects, Frame, Masks, Motion, Normals};
#[cfg(feature = "wgpu-31")]
pub use wgpu_31::device::{Effects, Frame, Masks, Motion, Normals};

/// From how many of the pixels rays are traced. The masks have the depth texture's size either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Resolution {
    /// Every pixel.
    #[default]
    Full,
    /// Every other pixel of every other row. Outlines stay sharp, and the edges of shadows get softer.
    Half,
}

// Like the device layer, the passes are compiled once for each version of wgpu.
#[cfg(feature = "wgpu-30")]
#[path = "."]
pub(crate) mod wgpu_30 {
    pub mod device;
    use crate::gpu::wgpu_30::layer;
}

#[cfg(feature = "wgpu-31")]
#[path = "."]
pub(crate) mod wgpu_31 {
    #[allow(clippy::duplicate_mod, reason = "it is compiled for each version")]
    pub mod device;
    use crate::gpu::wgpu_31::layer;
}
