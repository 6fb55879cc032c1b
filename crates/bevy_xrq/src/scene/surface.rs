//! What of a standard material matters to a ray.

use bevy::math::Affine2;
use bevy::mesh::UvChannel;
use bevy::prelude::*;

/// The alpha under which Bevy's shadow maps let light through a blended surface.
const BLEND_CUTOFF: f32 = 0.05;

#[derive(Clone, Copy, PartialEq)]
pub enum Surface {
    /// The material is not loaded, or is clear all over.
    Absent,
    Solid,
    Cut(Cutout),
}

/// An alpha test against an image. Its numbers are kept as bits, so that it can be a key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cutout {
    pub image: AssetId<Image>,
    pub uv_set: usize,
    cutoff: u32,
    factor: u32,
    uv_transform: [u32; 6],
}

impl Surface {
    pub fn of(material: Option<&StandardMaterial>) -> Self {
        let Some(material) = material else { return Self::Absent };
        let cutoff = match material.alpha_mode {
            AlphaMode::Opaque | AlphaMode::Multiply => return Self::Solid,
            AlphaMode::Mask(cutoff) => cutoff,
            AlphaMode::AlphaToCoverage => 0.5,
            AlphaMode::Blend | AlphaMode::Premultiplied | AlphaMode::Add => BLEND_CUTOFF,
        };
        let factor = material.base_color.alpha();
        match &material.base_color_texture {
            _ if factor < cutoff => Self::Absent,
            None => Self::Solid,
            Some(image) => Self::Cut(Cutout {
                image: image.id(),
                uv_set: usize::from(material.base_color_channel == UvChannel::Uv1),
                cutoff: cutoff.to_bits(),
                factor: factor.to_bits(),
                uv_transform: material.uv_transform.to_cols_array().map(f32::to_bits),
            }),
        }
    }
}

impl Cutout {
    pub fn cutoff(&self) -> f32 {
        f32::from_bits(self.cutoff)
    }

    /// A vertex of an [`xrq::AlphaMask`].
    pub fn vertex(&self, uv: Vec2) -> (xrq::glam::Vec2, f32) {
        let transform = Affine2::from_cols_array(&self.uv_transform.map(f32::from_bits));
        (transform.transform_point2(uv).to_array().into(), f32::from_bits(self.factor))
    }
}
