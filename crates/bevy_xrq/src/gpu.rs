//! What the plugin's small compute kernels share.

use xrq::wgpu_30::wgpu;

/// Compiles WGSL that has one entry point. Its layout is inferred.
pub fn kernel(
    device: &wgpu::Device,
    module: wgpu::ShaderModuleDescriptor,
) -> wgpu::ComputePipeline {
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: module.label,
        layout: None,
        module: &device.create_shader_module(module),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    })
}

/// The kernel's group 0, with `resources` at its bindings in order.
pub fn bind<'a>(
    device: &wgpu::Device,
    kernel: &wgpu::ComputePipeline,
    resources: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
) -> wgpu::BindGroup {
    let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
    device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: Some("bevy_xrq"),
        layout: &kernel.get_bind_group_layout(0),
        entries: &(0..).zip(resources).map(entry).collect::<Vec<_>>(),
    })
}

pub fn dispatch(
    pass: &mut wgpu::ComputePass,
    kernel: &wgpu::ComputePipeline,
    group: &wgpu::BindGroup,
    [x, y, z]: [u32; 3],
) {
    pass.set_pipeline(kernel);
    pass.set_bind_group(0, group, &[]);
    pass.dispatch_workgroups(x, y, z);
}

/// The size of the largest storage buffer that can be bound.
pub fn most_bytes(device: &wgpu::Device) -> u64 {
    let limits = device.limits();
    limits.max_storage_buffer_binding_size.min(limits.max_buffer_size)
}

pub fn begin_pass<'a>(encoder: &'a mut wgpu::CommandEncoder, label: &str) -> wgpu::ComputePass<'a> {
    encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
        label: Some(label),
        ..Default::default()
    })
}

pub fn buffer(
    device: &wgpu::Device,
    label: &str,
    size: u64,
    usage: wgpu::BufferUsages,
) -> wgpu::Buffer {
    let label = Some(label);
    device.create_buffer(&wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: false })
}
