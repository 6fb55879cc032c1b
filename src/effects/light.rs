//! What is traced: lights and occlusion, and the form in which the passes get them.

use std::f32::consts::{FRAC_PI_2, PI};

use encase::ShaderType;
use glam::{UVec2, Vec3};

use super::EffectsError;

// The values of `Signal::kind`.
const OCCLUSION: u32 = 0;
const SUN: u32 = 1;
const LAMP: u32 = 2;

/// Stands for an infinite range, which WGSL cannot be trusted with.
const FAR: f32 = 1e30;

/// A light that gets a shadow mask. Lengths are in world units, and angles in radians.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Light {
    shape: Shape,
    mask: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Sun { to_sun: Vec3, angular_radius: f32 },
    Lamp { position: Vec3, radius: f32, range: f32, direction: Vec3, half_angle: f32 },
}

impl Light {
    /// The angular radius of the real sun.
    pub const SUN_RADIUS: f32 = 0.00465;

    /// A directional light: a far disc in the direction `to_sun`, which may have any length. A radius of 0
    /// casts hard shadows.
    pub fn sun(to_sun: impl Into<[f32; 3]>, angular_radius: f32) -> Self {
        Self { shape: Shape::Sun { to_sun: Vec3::from(to_sun.into()), angular_radius }, mask: 0xFF }
    }

    /// A glowing ball. Nothing inside it casts a shadow. Past `range`, which may be infinite, the mask is 0.
    pub fn point(position: impl Into<[f32; 3]>, radius: f32, range: f32) -> Self {
        Self::spot(position, radius, range, Vec3::Z, PI)
    }

    /// A [point](Self::point) light whose mask is also 0 more than `half_angle` away from `direction`.
    pub fn spot(
        position: impl Into<[f32; 3]>,
        radius: f32,
        range: f32,
        direction: impl Into<[f32; 3]>,
        half_angle: f32,
    ) -> Self {
        let [position, direction] = [position.into(), direction.into()].map(Vec3::from);
        Self { shape: Shape::Lamp { position, radius, range, direction, half_angle }, mask: 0xFF }
    }

    /// Only instances whose masks share a bit with `mask` cast its shadows.
    #[must_use]
    pub fn with_mask(self, mask: u8) -> Self {
        Self { mask, ..self }
    }

    pub(super) fn signal(&self, index: usize, anchor: Vec3) -> Result<Signal, EffectsError> {
        let check =
            |holds: bool, fault| holds.then_some(()).ok_or(EffectsError::Light { index, fault });
        let unit = |direction: Vec3| {
            let fault = "has a direction that is zero or not finite";
            let unit =
                direction.as_dvec3().try_normalize().ok_or(EffectsError::Light { index, fault });
            unit.map(|unit| unit.as_vec3())
        };
        let signal = Signal { mask: self.mask.into(), layer: index as u32, ..Signal::default() };
        match self.shape {
            Shape::Sun { to_sun, angular_radius } => {
                let fault = "has an angular radius outside 0 to pi/2 radians";
                check((0.0..=FRAC_PI_2).contains(&angular_radius), fault)?;
                Ok(Signal {
                    kind: SUN,
                    light: unit(to_sun)?,
                    radius: angular_radius.sin(),
                    ..signal
                })
            }
            Shape::Lamp { position, radius, range, direction, half_angle } => {
                check(position.is_finite(), "has a position that is not finite")?;
                check((0.0..FAR).contains(&radius), "has a radius that is negative or not finite")?;
                check(range >= 0.0, "has a range that is negative or not a number")?;
                check(
                    (0.0..=PI).contains(&half_angle),
                    "has a half angle outside 0 to pi radians",
                )?;
                Ok(Signal {
                    kind: LAMP,
                    light: position - anchor,
                    radius,
                    range: range.min(FAR),
                    axis: unit(direction)?,
                    least_cosine: if half_angle == PI { -2.0 } else { half_angle.cos() },
                    ..signal
                })
            }
        }
    }
}

/// Ambient occlusion. Its mask is the share of directions from a point in which nothing lies within `radius`,
/// weighted by the cosine with the point's normal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occlusion {
    /// How far a blocker may be, in world units. It may be infinite.
    pub radius: f32,
    /// Only instances whose masks share a bit with this one block.
    pub mask: u8,
}

impl Occlusion {
    /// Occlusion by every instance within `radius`.
    pub fn within(radius: f32) -> Self {
        Self { radius, mask: 0xFF }
    }

    pub(super) fn signal(&self) -> Result<Signal, EffectsError> {
        if self.radius.is_nan() || self.radius <= 0.0 {
            return Err(EffectsError::value("the occlusion's radius", self.radius, "more than 0"));
        }
        let (range, mask) = (self.radius.min(FAR), self.mask.into());
        Ok(Signal { kind: OCCLUSION, range, mask, ..Signal::default() })
    }
}

/// As in `signal.wgsl`.
#[derive(Clone, Copy, Debug, Default, ShaderType)]
pub(super) struct Signal {
    light: Vec3,
    radius: f32,
    axis: Vec3,
    least_cosine: f32,
    range: f32,
    kind: u32,
    mask: u32,
    layer: u32,
    pub shift: UVec2,
    pub has_history: u32,
}

impl Signal {
    pub fn is_occlusion(&self) -> bool {
        self.kind == OCCLUSION
    }

    /// Whether its rays are random. A light of no size needs no cleaning.
    pub fn is_noisy(&self) -> bool {
        self.is_occlusion() || self.radius > 0.0
    }
}
