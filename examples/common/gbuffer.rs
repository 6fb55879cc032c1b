//! The first pass of a deferred renderer. It knows nothing of ray tracing.

#![allow(dead_code, reason = "each program reads some of the targets")]

#[path = "corners.rs"]
mod corners;

use std::ops::Range;

pub use corners::Corners;
use xrq::blocking::Gpu;
use xrq::effects::DepthOrder;
use xrq::glam::camera::rh::{proj::directx::perspective_infinite_reverse, view::look_to_mat4};
use xrq::glam::{Affine3A, Mat4};
use xrq::model::{AlphaImage, Camera, Model, Part, Wrap};
use xrq::wgpu::util::{BufferInitDescriptor, DeviceExt};
use xrq::wgpu::{self, BindingResource, BufferUsages, TextureFormat, TextureUsages, TextureView};

const COLOURS: [TextureFormat; 3] =
    [TextureFormat::Rgba16Float, TextureFormat::Rg16Float, TextureFormat::Rgba16Float];

#[derive(Clone, Copy)]
pub struct Settings {
    pub size: [u32; 2],
    pub depth_format: TextureFormat,
    pub depth_order: DepthOrder,
    pub samples: u32,
    /// As in [`Corners::of`].
    pub crease: f32,
}

impl Settings {
    pub fn new(size: [u32; 2]) -> Self {
        let (depth_format, depth_order) = (TextureFormat::Depth32Float, DepthOrder::Reversed);
        Self { size, depth_format, depth_order, samples: 1, crease: 0.7 }
    }
}

pub struct GBuffer {
    pub depth: TextureView,
    /// In world space.
    pub normals: TextureView,
    pub motion: TextureView,
    /// The texture coordinates, and the number of the mesh plus that of its part.
    pub materials: TextureView,
    pub corners: Corners,
    pub vertices: wgpu::Buffer,
    /// The x, y, width and height of the part to draw.
    pub viewport: [u32; 4],
    gpu: Gpu,
    far: f32,
    pipeline: wgpu::RenderPipeline,
    /// For each part of each mesh.
    materials_of: Vec<Vec<wgpu::BindGroup>>,
    before: Option<(Mat4, Vec<Affine3A>)>,
}

/// With reversed depth and no far plane.
pub fn world_to_clip(camera: &Camera, [width, height]: [u32; 2], near: f32) -> Mat4 {
    let ([_, up, forward], aspect) = (camera.axes(), width as f32 / height as f32);
    perspective_infinite_reverse(camera.fov_degrees.to_radians(), aspect, near)
        * look_to_mat4(camera.eye, forward, up)
}

pub fn texture(
    gpu: &Gpu,
    [width, height]: [u32; 2],
    format: TextureFormat,
    sample_count: u32,
) -> TextureView {
    let copied = if sample_count == 1 && !format.has_depth_aspect() {
        TextureUsages::COPY_DST | TextureUsages::COPY_SRC
    } else {
        TextureUsages::empty()
    };
    let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: TextureUsages::RENDER_ATTACHMENT | TextureUsages::TEXTURE_BINDING | copied,
        view_formats: &[],
        #[cfg(feature = "wgpu-31")]
        texture_binding_view_dimension: None,
    });
    texture.create_view(&Default::default())
}

pub fn upload(gpu: &Gpu, size: [u32; 2], format: TextureFormat, texels: &[u8]) -> TextureView {
    let view = texture(gpu, size, format, 1);
    let bytes_per_row = Some(texels.len() as u32 / size[1]);
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row, ..Default::default() };
    gpu.queue.write_texture(view.texture().as_image_copy(), texels, layout, view.texture().size());
    view
}

pub fn bind<'a>(
    gpu: &Gpu,
    layout: &wgpu::BindGroupLayout,
    resources: impl IntoIterator<Item = BindingResource<'a>>,
) -> wgpu::BindGroup {
    let entries: Vec<_> = (0..)
        .zip(resources)
        .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
        .collect();
    gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout,
        entries: &entries,
    })
}

fn buffer<T: bytemuck::Pod>(gpu: &Gpu, values: &[T], usage: BufferUsages) -> wgpu::Buffer {
    gpu.device.create_buffer_init(&BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(values),
        usage,
    })
}

impl GBuffer {
    pub fn new(gpu: &Gpu, model: &Model, settings: Settings) -> Self {
        let Settings { size, depth_format, depth_order, samples, crease } = settings;
        let (far, compare) = match depth_order {
            DepthOrder::Standard => (1.0, wgpu::CompareFunction::Less),
            DepthOrder::Reversed => (0.0, wgpu::CompareFunction::Greater),
        };
        let module = &gpu.device.create_shader_module(wgpu::include_wgsl!("gbuffer.wgsl"));
        let pipeline = gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[Some(wgpu::VertexBufferLayout {
                    array_stride: size_of::<corners::Corner>() as u64,
                    step_mode: wgpu::VertexStepMode::Vertex,
                    attributes: &wgpu::vertex_attr_array![0 => Float32x4, 1 => Float32x4],
                })],
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &COLOURS.map(|format| Some(format.into())),
            }),
            depth_stencil: Some(wgpu::DepthStencilState {
                format: depth_format,
                depth_write_enabled: Some(true),
                depth_compare: Some(compare),
                stencil: Default::default(),
                bias: Default::default(),
            }),
            primitive: Default::default(),
            multisample: wgpu::MultisampleState { count: samples, ..Default::default() },
            multiview_mask: None,
            cache: None,
        });

        let alpha = |image: &AlphaImage| {
            upload(gpu, [image.width, image.height], TextureFormat::R8Unorm, &image.texels)
        };
        let images: Vec<_> = model.images.iter().map(alpha).collect();
        let solid = upload(gpu, [1, 1], TextureFormat::R8Unorm, &[255]);
        let material = |number: usize, part: &Part| {
            let (image, cutoff, wrap) =
                part.mask.as_ref().map_or((None, 0.0, [Wrap::Repeat; 2]), |mask| {
                    (mask.image, mask.cutoff, mask.wrap)
                });
            let [address_mode_u, address_mode_v] = wrap.map(|wrap| match wrap {
                Wrap::Repeat => wgpu::AddressMode::Repeat,
                Wrap::Clamp => wgpu::AddressMode::ClampToEdge,
                Wrap::Mirror => wgpu::AddressMode::MirrorRepeat,
            });
            let (mag_filter, min_filter) = (wgpu::FilterMode::Linear, wgpu::FilterMode::Linear);
            let sampler = wgpu::SamplerDescriptor {
                address_mode_u,
                address_mode_v,
                mag_filter,
                min_filter,
                ..Default::default()
            };
            let sampler = gpu.device.create_sampler(&sampler);
            let values =
                buffer(gpu, &[number as u32, cutoff.to_bits(), 0, 0], BufferUsages::UNIFORM);
            let image = BindingResource::TextureView(image.map_or(&solid, |image| &images[image]));
            bind(
                gpu,
                &pipeline.get_bind_group_layout(1),
                [values.as_entire_binding(), image, BindingResource::Sampler(&sampler)],
            )
        };
        let materials_of = model.meshes.iter().enumerate();
        let materials_of = materials_of
            .map(|(first, mesh)| {
                (first..).zip(&mesh.parts).map(|(number, part)| material(number, part)).collect()
            })
            .collect();

        let corners = Corners::of(model, crease);
        let [normals, motion, materials] =
            COLOURS.map(|format| texture(gpu, size, format, samples));
        Self {
            depth: texture(gpu, size, depth_format, samples),
            normals,
            motion,
            materials,
            vertices: buffer(gpu, &corners.all, BufferUsages::VERTEX | BufferUsages::STORAGE),
            corners,
            viewport: [0, 0, size[0], size[1]],
            gpu: gpu.clone(),
            far,
            pipeline,
            materials_of,
            before: None,
        }
    }

    /// Draws the model, whose placements may have moved.
    pub fn draw(&mut self, encoder: &mut wgpu::CommandEncoder, model: &Model, world_to_clip: Mat4) {
        let now = (
            world_to_clip,
            model.placements.iter().map(|placement| placement.transform).collect::<Vec<_>>(),
        );
        let before = self.before.replace(now.clone()).unwrap_or_else(|| now.clone());
        let place = |(&now, &before): (&Affine3A, &Affine3A)| {
            // Mirroring turns the faces over.
            let normals =
                Mat4::from(now).inverse().transpose() * now.matrix3.determinant().signum();
            [now.into(), before.into(), normals]
        };
        let placements: Vec<_> = now.1.iter().zip(&before.1).map(place).collect();
        let buffers = [
            buffer(&self.gpu, &[now.0, before.0], BufferUsages::UNIFORM),
            buffer(&self.gpu, &placements, BufferUsages::STORAGE),
        ];
        let group = bind(
            &self.gpu,
            &self.pipeline.get_bind_group_layout(0),
            buffers.iter().map(wgpu::Buffer::as_entire_binding),
        );

        let attach = |view| {
            Some(wgpu::RenderPassColorAttachment {
                view,
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            })
        };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[&self.normals, &self.motion, &self.materials].map(attach),
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: &self.depth,
                depth_ops: Some(wgpu::Operations {
                    load: wgpu::LoadOp::Clear(self.far),
                    ..Default::default()
                }),
                stencil_ops: None,
            }),
            ..Default::default()
        });
        let [x, y, width, height] = self.viewport.map(|pixels| pixels as f32);
        pass.set_viewport(x, y, width, height, 0.0, 1.0);
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.set_vertex_buffer(0, self.vertices.slice(..));
        for (index, placement) in (0..).zip(&model.placements) {
            for (corners, material) in
                self.corners.parts[placement.mesh].iter().zip(&self.materials_of[placement.mesh])
            {
                pass.set_bind_group(1, material, &[]);
                pass.draw(Range::clone(corners), index..index + 1);
            }
        }
    }
}
