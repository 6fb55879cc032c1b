//! A picture that one fragment shader fills.

use xrq::TraceError;
use xrq::blocking::Gpu;
use xrq::wgpu::{self, TextureFormat};

const FORMAT: TextureFormat = TextureFormat::Rgba8UnormSrgb;

const VERTEX: &str =
    "@vertex fn vertex(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
    return vec4(vec2f(vec2(i & 1u, i >> 1u)) * 4.0 - 1.0, 0.0, 1.0);
}";

pub struct Screen {
    pub pipeline: wgpu::RenderPipeline,
    target: wgpu::TextureView,
}

impl Screen {
    pub fn new(gpu: &Gpu, size: [u32; 2], fragment: &wgpu::ShaderModule) -> Self {
        let source = wgpu::ShaderSource::Wgsl(VERTEX.into());
        let module =
            &gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let pipeline = gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            fragment: Some(wgpu::FragmentState {
                module: fragment,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(FORMAT.into())],
            }),
            depth_stencil: None,
            primitive: Default::default(),
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        Self { pipeline, target: crate::gbuffer::texture(gpu, size, FORMAT, 1) }
    }

    pub fn draw(&self, encoder: &mut wgpu::CommandEncoder, groups: &[&wgpu::BindGroup]) {
        let target = wgpu::RenderPassColorAttachment {
            view: &self.target,
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(target)],
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        (0..).zip(groups).for_each(|(index, &group)| pass.set_bind_group(index, group, &[]));
        pass.draw(0..3, 0..1);
    }

    /// The picture as 8-bit sRGB, row by row.
    pub fn read(&self, gpu: &Gpu) -> Result<Vec<[u8; 3]>, TraceError> {
        crate::pixels::read(gpu, self.target.texture(), 0)
    }
}
