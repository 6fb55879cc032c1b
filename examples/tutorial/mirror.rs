//! Step 3: compiles a shader that traces, and binds the scene for it.

use xrq::{Scene, SceneError, Shader, ShaderConfig, ShaderError, wgpu};

/// Call it once. Then make the pipeline as before, from `shader.create_module(device)`.
pub fn compose(device: &wgpu::Device, lighting_wgsl: &str) -> Result<Shader, ShaderError> {
    let config = ShaderConfig { group: 2, binding: 0, ..ShaderConfig::for_device(device) };
    xrq::compose(&config, lighting_wgsl)
}

/// Call it after `prepare`. `tlas_id` comes from `xrq::uniform_buffer(device, &tlas.id())`.
pub fn bind(
    scene: &Scene,
    shader: &Shader,
    pipeline: &wgpu::RenderPipeline,
    tlas_id: &wgpu::Buffer,
) -> Result<wgpu::BindGroup, SceneError> {
    scene.bind_group(shader, &pipeline.get_bind_group_layout(2), [tlas_id.as_entire_binding()])
}
