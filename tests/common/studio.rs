//! A renderer that uses the shadow and occlusion passes, and the converged pictures that they should give.

#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

#[path = "../../examples/common/gbuffer.rs"]
pub mod gbuffer;
#[path = "../../examples/common/pixels.rs"]
mod pixels;

use gbuffer::{GBuffer, Settings};
use xrq::blocking::Gpu;
use xrq::effects::{
    DepthOrder, Effects, Frame, Light, Masks, Motion, Normals, Occlusion, Resolution,
};
use xrq::glam::{Affine3A, Mat4, UVec2, Vec2, Vec3, Vec4};
use xrq::model::Model;
use xrq::{BuildOptions, Scene, ShaderConfig, TlasHandle, wgpu};

/// A value for each pixel. A converged picture has NaN for the background.
pub type Picture = Vec<f32>;

/// What a frame is to have.
#[derive(Clone, Copy)]
pub struct Shot {
    pub world_to_clip: Mat4,
    /// The unit direction to the sun, or with a w of 1 a lamp's position.
    pub light: Vec4,
    pub radius: f32,
    pub occlusion_radius: f32,
    pub has_normals: bool,
    pub has_motion: bool,
    pub resolution: Resolution,
}

impl Shot {
    pub fn new(world_to_clip: Mat4, to_sun: Vec3, radius: f32, occlusion_radius: f32) -> Self {
        let (light, resolution) = (to_sun.normalize().extend(0.0), Resolution::Full);
        Self {
            world_to_clip,
            light,
            radius,
            occlusion_radius,
            has_normals: false,
            has_motion: false,
            resolution,
        }
    }

    pub fn light(&self) -> Light {
        match self.light.w {
            0.0 => Light::sun(self.light.truncate(), self.radius),
            _ => Light::point(self.light.truncate(), self.radius, f32::INFINITY),
        }
    }
}

#[derive(encase::ShaderType)]
struct Job {
    clip_to_world: Mat4,
    light: Vec4,
    size: UVec2,
    depths: Vec2,
    radius: f32,
    occlusion_radius: f32,
    tlas: u32,
}

pub struct Studio {
    pub gpu: Gpu,
    pub model: Model,
    pub scene: Scene,
    pub tlas: TlasHandle,
    pub settings: Settings,
    pub gbuffer: GBuffer,
    pub effects: Effects,
}

impl Studio {
    pub fn new(gpu: &Gpu, effects: &Effects, model: Model, settings: Settings) -> Self {
        let (mut scene, tlas) = model.build(&BuildOptions::default()).unwrap().to_scene().unwrap();
        gpu.prepare(&mut scene).unwrap();
        let (gbuffer, effects) =
            (GBuffer::new(gpu, &model, settings), effects.for_another_camera());
        Self { gpu: gpu.clone(), model, scene, tlas, settings, gbuffer, effects }
    }

    pub fn set(&mut self, settings: Settings) {
        (self.gbuffer, self.settings) = (GBuffer::new(&self.gpu, &self.model, settings), settings);
    }

    pub fn place(&mut self, index: usize, transform: Affine3A) {
        self.model.placements[index].transform = transform;
        self.scene.set_transform(self.tlas, index, transform).unwrap();
    }

    pub fn draw(&mut self, shot: &Shot) -> Masks {
        self.draw_with(shot, |effects, encoder, scene, frame| {
            effects.record(encoder, scene, &frame).unwrap()
        })
    }

    /// Draws the G-buffer, and leaves the passes to `record`.
    pub fn draw_with<T>(
        &mut self,
        shot: &Shot,
        record: impl FnOnce(&mut Effects, &mut wgpu::CommandEncoder, &Scene, Frame<'_>) -> T,
    ) -> T {
        let Self { gpu, model, scene, tlas, settings, gbuffer, effects } = self;
        let result = gpu.submit(|encoder| {
            scene.prepare(&gpu.device, encoder)?;
            gbuffer.draw(encoder, model, shot.world_to_clip);
            let frame = Frame {
                lights: &[shot.light()],
                occlusion: Some(Occlusion::within(shot.occlusion_radius)),
                normals: shot.has_normals.then_some(Normals::World(&gbuffer.normals)),
                motion: shot.has_motion.then_some(Motion::new(&gbuffer.motion)),
                resolution: shot.resolution,
                viewport: Some(gbuffer.viewport),
                ..Frame::new(
                    *tlas,
                    &gbuffer.depth,
                    shot.world_to_clip.to_cols_array_2d(),
                    settings.depth_order,
                )
            };
            Ok(record(effects, encoder, scene, frame))
        });
        result.unwrap()
    }

    /// The shadow and the occlusion after some frames.
    pub fn film(&mut self, shots: impl IntoIterator<Item = Shot>) -> [Picture; 2] {
        let masks = shots.into_iter().fold(None, |_, shot| Some(self.draw(&shot))).unwrap();
        [self.read(&masks.shadows, 0), self.read(&masks.occlusion, 0)]
    }

    /// The viewport's part of a mask.
    pub fn read(&self, mask: &wgpu::TextureView, layer: u32) -> Picture {
        let [x, y, width, height] = self.gbuffer.viewport.map(|pixels| pixels as usize);
        let texels = pixels::read(&self.gpu, mask.texture(), layer).unwrap();
        let rows = texels.chunks(mask.texture().width() as usize).skip(y).take(height);
        rows.flat_map(|row| &row[x..x + width]).map(|texel| f32::from(texel[0]) / 255.0).collect()
    }

    /// The shadow and the occlusion of the flat triangles, from `samples` rays each.
    pub fn converged(&mut self, shot: &Shot, samples: u32) -> [Picture; 2] {
        self.draw_with(shot, |_, _, _, _| ());
        let (gpu, [_, _, width, height]) = (&self.gpu, self.gbuffer.viewport);
        let shader =
            xrq::compose(&ShaderConfig::for_device(&gpu.device), include_str!("converged.wgsl"))
                .unwrap();
        let pipeline = shader.create_compute_pipeline(&gpu.device, "main");
        let job = Job {
            clip_to_world: shot.world_to_clip.as_dmat4().inverse().as_mat4(),
            light: shot.light,
            size: UVec2::new(width, height),
            depths: if self.settings.depth_order == DepthOrder::Reversed {
                Vec2::X
            } else {
                Vec2::Y
            },
            radius: shot.radius,
            occlusion_radius: shot.occlusion_radius,
            tlas: self.tlas.id(),
        };
        let (job, sums) = (
            xrq::uniform_buffer(&gpu.device, &job).unwrap(),
            gpu.zeroed::<Vec4>((width * height) as usize),
        );
        let others = [
            job.as_entire_binding(),
            sums.as_entire_binding(),
            wgpu::BindingResource::TextureView(&self.gbuffer.depth),
        ];
        let group =
            self.scene.bind_group(&shader, &pipeline.get_bind_group_layout(0), others).unwrap();
        for _ in 0..samples {
            gpu.submit(|encoder| {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(0, &group, &[]);
                pass.dispatch_workgroups(width.div_ceil(8), height.div_ceil(8), 1);
                Ok(())
            })
            .unwrap();
        }
        let sums: Vec<Vec4> = gpu.read(&sums).unwrap();
        [0, 1].map(|channel| sums.iter().map(|sum| sum[channel] / sum.z).collect())
    }
}

/// The root-mean-square error, leaving out the background.
pub fn error(found: &[f32], converged: &[f32]) -> f32 {
    let squares = found.iter().zip(converged).map(|(a, b)| f64::from(a - b).powi(2));
    let (sum, count) = squares
        .filter(|square| !square.is_nan())
        .fold((0.0, 0.0), |(sum, count), square| (sum + square, count + 1.0));
    f64::sqrt(sum / count) as f32
}

pub fn save(path: impl AsRef<std::path::Path>, picture: &[f32], [width, height]: [u32; 2]) {
    let grey: Vec<_> = picture.iter().map(|value| (value.min(1.0) * 255.0).round() as u8).collect();
    image::save_buffer(path, &grey, width, height, image::ColorType::L8).unwrap();
}
