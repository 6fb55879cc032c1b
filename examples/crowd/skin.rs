//! The compute pass that poses the figures.

use xrq::GpuVertices;
use xrq::blocking::Gpu;
use xrq::glam::Vec4;

use crate::figure::Vertex;

pub struct Skin {
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    posed: wgpu::Buffer,
    clock: wgpu::Buffer,
    vertices: u32,
    figures: u32,
}

impl Skin {
    pub fn new(gpu: &Gpu, rest: &[Vertex], figures: usize) -> anyhow::Result<Self> {
        let device = &gpu.device;
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some("skin"),
            layout: None,
            module: &device.create_shader_module(wgpu::include_wgsl!("skin.wgsl")),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let (posed, clock) =
            (gpu.zeroed::<Vec4>(figures * rest.len()), xrq::uniform_buffer(device, &0f32)?);
        let buffers = [&xrq::storage_buffer(device, rest)?, &posed, &clock];
        let entries = [0, 1, 2].map(|binding| wgpu::BindGroupEntry {
            binding,
            resource: buffers[binding as usize].as_entire_binding(),
        });
        let layout = &pipeline.get_bind_group_layout(0);
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        Ok(Self {
            pipeline,
            group,
            posed,
            clock,
            vertices: rest.len() as u32,
            figures: figures as u32,
        })
    }

    pub fn pose(&self, gpu: &Gpu, encoder: &mut wgpu::CommandEncoder, seconds: f32) {
        gpu.queue.write_buffer(&self.clock, 0, bytemuck::bytes_of(&seconds));
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        pass.dispatch_workgroups(self.vertices.div_ceil(64), self.figures, 1);
    }

    /// Those of one figure, as posed.
    pub fn vertices(&self, figure: usize) -> GpuVertices<'_> {
        let bytes = u64::from(self.vertices) * size_of::<Vec4>() as u64;
        GpuVertices::new(self.posed.slice(figure as u64 * bytes..(figure as u64 + 1) * bytes), 16)
    }
}
