//! A picture that a compute shader samples many times over.

use encase::ShaderType;
use glam::{UVec2, Vec3, Vec4};

use crate::layer::blocking::{Gpu, Pace};
use crate::layer::buffers::{largest_binding, uniform_buffer, uniform_bytes};
use crate::limits::MAX_PICTURE_SIDE;
use crate::model::Camera;
use crate::{TraceError, wgpu};

const TILE: u32 = 8;

/// The most pixels in one band of the picture, which is what the GPU holds at a time.
const BAND_PIXELS: u32 = 1 << 21;

#[derive(ShaderType)]
struct Parameters {
    eye: Vec3,
    corner: Vec3,
    across: Vec3,
    down: Vec3,
    size: UVec2,
    first_row: u32,
    first_sample: u32,
}

/// Runs a compute shader once for each sample of each pixel, and averages its colours.
///
/// The shader includes [`Film::WGSL`], has 8x8 workgroups, takes its ray from `xrq_film_sample`
/// and hands its colour to `xrq_film_add`. Each invocation has one sample, which keeps it within
/// the loop budget of Mesa 22.
#[derive(Debug)]
pub struct Film<'a> {
    gpu: &'a Gpu,
    camera: Camera,
    size: [u32; 2],
    band_rows: u32,
    first_sample: u32,
    parameters: wgpu::Buffer,
    sums: wgpu::Buffer,
}

impl<'a> Film<'a> {
    /// The shader's side. It takes bindings 1 and 2 of group 0.
    pub const WGSL: &'static str = include_str!("../../shaders/helpers/film.wgsl");

    /// A film of `size` pixels across and down, behind `camera`.
    pub fn new(gpu: &'a Gpu, camera: Camera, size: [u32; 2]) -> Result<Self, TraceError> {
        let [width, height] = size;
        if !size.iter().all(|side| (1..=MAX_PICTURE_SIDE).contains(side)) {
            return Err(TraceError::ImageSize { width, height });
        }
        let band_rows = (BAND_PIXELS / width).min(height).next_multiple_of(TILE);
        let pixels = (band_rows * width) as usize;
        largest_binding(&gpu.device.limits(), (pixels * size_of::<Vec4>()) as u64)?;
        let parameters = uniform_buffer(&gpu.device, &parameters(&camera, size, 0, 0))?;
        let sums = gpu.zeroed::<Vec4>(pixels);
        Ok(Self { gpu, camera, size, band_rows, first_sample: 0, parameters, sums })
    }

    /// Skips the samples before `first_sample`, so that the picture can refine an earlier one.
    #[must_use]
    pub fn starting_at(self, first_sample: u32) -> Self {
        Self { first_sample, ..self }
    }

    /// Bindings 1 and 2.
    pub fn resources(&self) -> [wgpu::BindingResource<'_>; 2] {
        [self.parameters.as_entire_binding(), self.sums.as_entire_binding()]
    }

    /// Takes `samples` samples of every pixel, and returns the picture as 8-bit sRGB, row by row.
    /// `progress` is told the fraction that is done.
    pub fn expose(
        &self,
        pipeline: &wgpu::ComputePipeline,
        groups: &[wgpu::BindGroup],
        samples: u32,
        mut progress: impl FnMut(f32),
    ) -> Result<Vec<u8>, TraceError> {
        let [width, height] = self.size;
        let mut picture = Vec::with_capacity(width as usize * height as usize * 3);
        let mut pace = Pace::new(1, 256);
        for first_row in (0..height).step_by(self.band_rows as usize) {
            let rows = self.band_rows.min(height - first_row);
            let bytes =
                uniform_bytes(&parameters(&self.camera, self.size, first_row, self.first_sample));
            let mut done = 0;
            while done < samples {
                let count = (pace.size() as u32).min(samples - done);
                let record = |encoder: &mut wgpu::CommandEncoder| {
                    self.gpu.queue.write_buffer(&self.parameters, 0, &bytes);
                    let mut pass = encoder.begin_compute_pass(&Default::default());
                    pass.set_pipeline(pipeline);
                    (0..)
                        .zip(groups)
                        .for_each(|(index, group)| pass.set_bind_group(index, group, &[]));
                    (0..count).for_each(|_| {
                        pass.dispatch_workgroups(width.div_ceil(TILE), rows.div_ceil(TILE), 1)
                    });
                    Ok(())
                };
                pace.time(|| self.gpu.submit(record))?;
                done += count;
                progress(
                    (first_row as f32 + rows as f32 * done as f32 / samples as f32) / height as f32,
                );
            }
            let sums: Vec<Vec4> = self.gpu.read(&self.sums)?;
            let colours =
                sums.iter().take((rows * width) as usize).map(|sum| sum.truncate() / sum.w);
            picture.extend(colours.flat_map(Self::develop));
            self.gpu.submit(|encoder| {
                encoder.clear_buffer(&self.sums, 0, None);
                Ok(())
            })?;
        }
        Ok(picture)
    }

    /// A linear colour as 8-bit sRGB.
    pub fn develop(colour: Vec3) -> [u8; 3] {
        colour.to_array().map(fast_srgb8::f32_to_srgb8)
    }
}

fn parameters(camera: &Camera, size: [u32; 2], first_row: u32, first_sample: u32) -> Parameters {
    let [corner, across, down] = camera.pixel_axes(size);
    Parameters { eye: camera.eye, corner, across, down, size: size.into(), first_row, first_sample }
}
