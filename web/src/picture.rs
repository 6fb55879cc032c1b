//! The canvas, and the passes that draw on it.

use js_sys::{Promise, Uint32Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};
use xrq::effects::{self, DepthOrder, Effects, Light, Occlusion};
use xrq::glam::camera::rh::{proj::directx::perspective_infinite_reverse, view::look_to_mat4};
use xrq::glam::{Mat4, Vec3};
use xrq::{Readback, Shader, wgpu};

use crate::exhibit::Exhibit;
use crate::turn;

/// The size of the shader's `Pixel`.
const PIXEL_BYTES: u64 = 64;

#[derive(encase::ShaderType)]
struct Frame {
    world_to_clip: Mat4,
    eye: Vec3,
    corner: Vec3,
    across: Vec3,
    down: Vec3,
    lamp: Vec3,
    tlas: u32,
}

pub struct Picture {
    surface: wgpu::Surface<'static>,
    size: [u32; 2],
    pixels: wgpu::Buffer,
    depths: wgpu::TextureView,
    pub effects: Effects,
    /// How many have been drawn since the last change.
    pub frames: u32,
}

impl Picture {
    pub fn new(
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        surface: wgpu::Surface<'static>,
        size @ [width, height]: [u32; 2],
    ) -> Result<Self, JsError> {
        let config = surface.get_default_config(adapter, width, height);
        let config = wgpu::SurfaceConfiguration {
            usage: wgpu::TextureUsages::STORAGE_BINDING,
            format: wgpu::TextureFormat::Rgba8Unorm,
            ..config.ok_or_else(|| JsError::new("the GPU cannot draw to this canvas"))?
        };
        surface.configure(device, &config);
        let pixels = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("pixels"),
            size: u64::from(width) * u64::from(height) * PIXEL_BYTES,
            usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
            mapped_at_creation: false,
        });
        let depths = device.create_texture(&wgpu::TextureDescriptor {
            label: Some("depths"),
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu::TextureFormat::R32Float,
            usage: wgpu::TextureUsages::STORAGE_BINDING | wgpu::TextureUsages::TEXTURE_BINDING,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        let (depths, effects) = (depths.create_view(&Default::default()), Effects::new(device)?);
        Ok(Self { surface, size, pixels, depths, effects, frames: 0 })
    }

    pub fn draw(
        &mut self,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        exhibit: &Exhibit,
        shader: &Shader,
        [look, shade]: &[wgpu::ComputePipeline; 2],
    ) -> Result<Promise, JsError> {
        let wgpu::CurrentSurfaceTexture::Success(canvas) = self.surface.get_current_texture()
        else {
            return Err(JsError::new("the canvas was lost"));
        };
        let Exhibit { scene, tlas, camera, lamp, distance, .. } = exhibit;
        let [corner, across, down] = camera.pixel_axes(self.size);
        let ([_, up, forward], [width, height]) = (camera.axes(), self.size);
        let (fov, aspect) = (camera.fov_degrees.to_radians(), width as f32 / height as f32);
        let world_to_clip = perspective_infinite_reverse(fov, aspect, distance * 1e-4)
            * look_to_mat4(camera.eye, forward, up);
        let frame = Frame {
            world_to_clip,
            eye: camera.eye,
            corner,
            across,
            down,
            lamp: *lamp,
            tlas: tlas.id(),
        };
        let frame = xrq::uniform_buffer(device, &frame)?;
        let run = |encoder: &mut wgpu::CommandEncoder, pipeline, group: wgpu::BindGroup| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &group, &[]);
            pass.dispatch_workgroups(width.div_ceil(8), height.div_ceil(8), 1);
        };
        let (pixels, texture) =
            (self.pixels.as_entire_binding(), wgpu::BindingResource::TextureView);
        let mut encoder = device.create_command_encoder(&Default::default());
        let others = [frame.as_entire_binding(), pixels.clone(), texture(&self.depths)];
        run(&mut encoder, look, scene.bind_group(shader, &look.get_bind_group_layout(0), others)?);

        let frame = effects::Frame {
            lights: &[Light::point(*lamp, distance * 0.03, f32::INFINITY)],
            occlusion: Some(Occlusion::within(distance * 0.15)),
            ..effects::Frame::new(
                *tlas,
                &self.depths,
                world_to_clip.to_cols_array_2d(),
                DepthOrder::Reversed,
            )
        };
        let masks = self.effects.record(&mut encoder, scene, &frame)?;

        let view = canvas.texture.create_view(&Default::default());
        let entries = [
            (2, pixels),
            (4, texture(&masks.shadows)),
            (5, texture(&masks.occlusion)),
            (6, texture(&view)),
        ];
        let entries =
            &entries.map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let layout = &shade.get_bind_group_layout(0);
        run(
            &mut encoder,
            shade,
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries }),
        );
        queue.submit([encoder.finish()]);
        queue.present(canvas);
        self.frames += 1;
        Ok(Promise::new(&mut |resolve, _| {
            queue.on_submitted_work_done(move || _ = resolve.call0(&JsValue::UNDEFINED));
        }))
    }

    pub fn read(
        &self,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        first: u32,
        count: u32,
    ) -> Result<Promise, JsError> {
        let [start, size] = [first, count].map(|pixels| u64::from(pixels) * PIXEL_BYTES);
        if count == 0 || start + size > self.pixels.size() {
            return Err(JsError::new("those pixels are not in the picture"));
        }
        let mut encoder = device.create_command_encoder(&Default::default());
        let slices = [self.pixels.slice(start..start + size)];
        let words = Readback::<Vec<u32>>::record(device, &mut encoder, slices);
        queue.submit([encoder.finish()]);
        Ok(future_to_promise(async move {
            loop {
                match words.poll().map_err(JsError::from)? {
                    Some(words) => return Ok(Uint32Array::from(&words[..]).into()),
                    None => _ = JsFuture::from(turn()).await?,
                }
            }
        }))
    }
}
