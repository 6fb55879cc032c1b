//! Runs the kernels, with parameters and bind groups that are kept from frame to frame.

use super::kernels::Kernel;
use super::layer::buffers::{buffer, filled};
use super::wgpu::{self, BindingResource, BufferUsages, TextureView};
use crate::SceneError;
use crate::limits::MAX_LIGHTS;

/// The parameters are the view, and then each signal. Both sizes suit any device's alignment.
const VIEW_BYTES: u64 = 1024;
const SIGNAL_BYTES: u64 = 256;

/// What a kernel reads at bindings 0 and 2. Every kernel has the view at 1.
#[derive(Clone, Copy, Default)]
pub struct Buffers<'a> {
    pub scene: Option<&'a wgpu::Buffer>,
    /// The place of a signal among the frame's.
    pub signal: Option<u64>,
}

#[derive(Debug)]
struct Group {
    layout: wgpu::BindGroupLayout,
    buffers: (Option<wgpu::Buffer>, Option<u64>),
    textures: Vec<TextureView>,
    group: wgpu::BindGroup,
}

#[derive(Debug)]
pub struct Dispatcher {
    device: wgpu::Device,
    parameters: wgpu::Buffer,
    /// For each dispatch of this frame and of the last, since two textures take turns.
    groups: [Vec<Group>; 2],
    done: usize,
}

impl Dispatcher {
    pub fn new(device: &wgpu::Device) -> Self {
        let size = VIEW_BYTES + SIGNAL_BYTES * (MAX_LIGHTS as u64 + 1);
        let parameters = buffer(device, size, BufferUsages::UNIFORM | BufferUsages::COPY_DST);
        Self { device: device.clone(), parameters, groups: Default::default(), done: 0 }
    }

    /// Records the upload of a frame's parameters.
    pub fn begin(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        view: Vec<u8>,
        signals: impl Iterator<Item = Vec<u8>>,
    ) -> Result<(), SceneError> {
        let mut bytes = view;
        for (place, signal) in (0..).zip(signals) {
            bytes.resize((VIEW_BYTES + SIGNAL_BYTES * place) as usize, 0);
            bytes.extend(signal);
        }
        let size = bytes.len() as u64;
        let staged =
            filled(&self.device, size, BufferUsages::COPY_SRC | BufferUsages::MAP_WRITE, |view| {
                view.copy_from_slice(&bytes)
            })?;
        encoder.copy_buffer_to_buffer(&staged, 0, &self.parameters, 0, size);
        self.groups[0].truncate(std::mem::take(&mut self.done));
        self.groups.reverse();
        Ok(())
    }

    /// Runs `kernel` once for each point of a grid of `size`.
    pub fn run(
        &mut self,
        pass: &mut wgpu::ComputePass<'_>,
        kernel: &Kernel,
        size: [u32; 2],
        buffers: Buffers<'_>,
        textures: &[&TextureView],
    ) {
        let is_same = |kept: &Group| {
            (&kept.layout, kept.buffers.0.as_ref(), kept.buffers.1)
                == (&kernel.layout, buffers.scene, buffers.signal)
                && kept.textures.iter().eq(textures.iter().copied())
        };
        if !self.groups[0].get(self.done).is_some_and(is_same) {
            let group = self.bind(kernel, buffers, textures);
            let replaced = self.done..self.groups[0].len().min(self.done + 1);
            self.groups[0].splice(replaced, [group]);
        }
        pass.set_pipeline(&kernel.pipeline);
        pass.set_bind_group(0, &self.groups[0][self.done].group, &[]);
        pass.dispatch_workgroups(size[0].div_ceil(8), size[1].div_ceil(8), 1);
        self.done += 1;
    }

    fn bind(
        &self,
        kernel: &Kernel,
        Buffers { scene, signal }: Buffers<'_>,
        textures: &[&TextureView],
    ) -> Group {
        let part = |offset, size| {
            BindingResource::Buffer(wgpu::BufferBinding {
                buffer: &self.parameters,
                offset,
                size: wgpu::BufferSize::new(size),
            })
        };
        let buffers = [
            scene.map(wgpu::Buffer::as_entire_binding),
            Some(part(0, VIEW_BYTES)),
            signal.map(|place| part(VIEW_BYTES + SIGNAL_BYTES * place, SIGNAL_BYTES)),
        ];
        let resources = buffers
            .into_iter()
            .chain(textures.iter().map(|view| Some(BindingResource::TextureView(view))));
        let entry = |(binding, resource): (u32, Option<_>)| {
            Some(wgpu::BindGroupEntry { binding, resource: resource? })
        };
        let entries = &Vec::from_iter((0..).zip(resources).filter_map(entry));
        let descriptor = wgpu::BindGroupDescriptor {
            label: Some("xrq effects"),
            layout: &kernel.layout,
            entries,
        };
        Group {
            layout: kernel.layout.clone(),
            buffers: (scene.cloned(), signal),
            textures: textures.iter().copied().cloned().collect(),
            group: self.device.create_bind_group(&descriptor),
        }
    }
}
