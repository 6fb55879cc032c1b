//! Turns a renderer's matrix into lines of sight, in `f64` and about a point at the camera.

use encase::ShaderType;
use glam::{DMat3, DMat4, DVec2, DVec3, IVec2, Mat3, Mat4, Vec2, Vec3};

use super::EffectsError;

/// Which end of the depth range is near.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DepthOrder {
    /// 0 is near, and the depth test is `Less`.
    Standard,
    /// 1 is near, and the depth test is `Greater`.
    Reversed,
}

/// A camera, and the grid of cells from which rays are traced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sight {
    world_to_clip: DMat4,
    /// The eye, or the middle of an orthographic camera's near plane.
    eye: DVec3,
    /// These take (x, y, 1) in clip space to a line of sight's start about the eye, and to its way.
    start: DMat3,
    way: DMat3,
    corner: DVec2,
    pitch: DVec2,
    pub cells: [u32; 2],
}

/// As in `view.wgsl`.
#[derive(ShaderType)]
pub(super) struct Lens {
    to_clip: Mat4,
    start: Mat3,
    way: Mat3,
    footprint: Vec2,
    corner: Vec2,
    pitch: Vec2,
    cells: IVec2,
}

impl Sight {
    /// The depth of each of `pixels` was taken at `sample` within it.
    pub fn new(
        world_to_clip: &[[f32; 4]; 4],
        order: DepthOrder,
        pixels: [u32; 2],
        sample: DVec2,
        pixels_per_cell: u32,
    ) -> Result<Self, EffectsError> {
        let fail = |fault| Err(EffectsError::Camera { fault });
        let world_to_clip = Mat4::from_cols_array_2d(world_to_clip).as_dmat4();
        if !world_to_clip.is_finite() || world_to_clip.determinant() == 0.0 {
            return fail("is singular or not finite");
        }
        let [x, y, z, w] = [0, 1, 2, 3].map(|row| world_to_clip.row(row));
        let is_orthographic = w.truncate() == DVec3::ZERO;
        let last = if is_orthographic { z } else { w };
        let solve =
            DMat3::from_cols(x.truncate(), y.truncate(), last.truncate()).transpose().inverse();
        let origin = -(solve * DVec3::new(x.w, y.w, last.w));
        let is_reversed = order == DepthOrder::Reversed;
        let (eye, start, way) = if is_orthographic {
            let [across, up, deeper] = [0, 1, 2].map(|column| solve.col(column) * w.w);
            let (eye, ahead) =
                if is_reversed { (origin + deeper, -deeper) } else { (origin, deeper) };
            let way = DMat3::from_cols(DVec3::ZERO, DVec3::ZERO, ahead.normalize());
            (eye, DMat3::from_cols(across, up, DVec3::ZERO), way)
        } else {
            // Far from the origin, the matrix's rounding can hide which way its depth runs.
            let (at_eye, terms) =
                (z.dot(origin.extend(1.0)), z.abs().dot(origin.abs().extend(1.0)));
            match (at_eye.abs() > terms * 1e-6, at_eye > 0.0, is_reversed) {
                (true, true, false) => {
                    return fail(
                        "does not give standard depth: pass `DepthOrder::Reversed`, unless it is transposed or inverted",
                    );
                }
                (true, false, true) => {
                    return fail(
                        "does not give reversed depth: pass `DepthOrder::Standard`, unless it is transposed or inverted",
                    );
                }
                _ => (origin, DMat3::ZERO, solve * w.truncate().length()),
            }
        };
        if !(eye.as_vec3().is_finite() && start.is_finite() && way.is_finite()) {
            return fail(
                "is no perspective or orthographic camera; it must be given column by column",
            );
        }
        let pixel = DVec2::new(2.0, -2.0) / DVec2::from(pixels.map(f64::from));
        let (corner, pitch) =
            (DVec2::new(-1.0, 1.0) + sample * pixel, pixel * f64::from(pixels_per_cell));
        Ok(Self {
            world_to_clip,
            eye,
            start,
            way,
            corner,
            pitch,
            cells: pixels.map(|side| side.div_ceil(pixels_per_cell)),
        })
    }

    pub fn anchor(&self) -> Vec3 {
        self.eye.as_vec3()
    }

    /// For positions that are offsets from `anchor`.
    pub fn lens(&self, anchor: Vec3) -> Lens {
        let cell_to_clip = DMat3::from_scale_angle_translation(self.pitch, 0.0, self.corner);
        let (mut start, way) = (self.start * cell_to_clip, self.way * cell_to_clip);
        start.z_axis += self.eye - anchor.as_dvec3();
        let width = |axes: DMat3| axes.x_axis.length().max(axes.y_axis.length()) as f32;
        Lens {
            to_clip: (self.world_to_clip * DMat4::from_translation(anchor.as_dvec3())).as_mat4(),
            start: start.as_mat3(),
            way: way.as_mat3(),
            footprint: Vec2::new(width(start), width(way)),
            corner: self.corner.as_vec2(),
            pitch: self.pitch.as_vec2(),
            cells: self.cells.map(|side| side as i32).into(),
        }
    }
}
