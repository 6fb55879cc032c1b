//! The one device, and running a WGSL function once for each job, in a compute or fragment shader.

use std::sync::LazyLock;

use xrq::blocking::{self, Gpu};
use xrq::{Backend, QueryConfig, Scene, Shader, ShaderConfig, wgpu};

/// It has wgpu's default limits, which are all that the library may need, and ray queries if the
/// adapter does.
pub static GPU: LazyLock<Gpu> = LazyLock::new(|| {
    let adapter = blocking::adapter().unwrap();
    let mut descriptor = Gpu::descriptor(&adapter);
    descriptor.required_limits =
        wgpu::Limits::default().using_acceleration_structure_values(adapter.limits());
    descriptor.required_features |= adapter.features() & wgpu::Features::EXPERIMENTAL_RAY_QUERY;
    // SAFETY: this only accepts that ray queries may have faults.
    descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
    Gpu::open(&adapter, &descriptor).unwrap()
});

pub static IS_MESA_22: LazyLock<bool> =
    LazyLock::new(|| GPU.device.adapter_info().driver_info.starts_with("Mesa 22."));

pub fn has_hardware() -> bool {
    ShaderConfig::for_device(&GPU.device).hardware_tlases > 0
}

const PICTURE_WIDTH: u32 = 64;
const PICTURE_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::R8Unorm;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// With a workgroup's width and height.
    Compute(u32, u32),
    Fragment,
}

enum Pipeline {
    Compute(wgpu::ComputePipeline, u32),
    Fragment(wgpu::RenderPipeline),
}

pub struct Kernel {
    pub shader: Shader,
    pipeline: Pipeline,
}

impl Kernel {
    /// `wgsl` declares the array `jobs` and `fn run(index: u32)`.
    pub fn new(queries: impl IntoIterator<Item = QueryConfig>, wgsl: &str, stage: Stage) -> Self {
        Self::on(Backend::Software, queries, wgsl, stage)
    }

    pub fn on(
        backend: Backend,
        queries: impl IntoIterator<Item = QueryConfig>,
        wgsl: &str,
        stage: Stage,
    ) -> Self {
        let mut config =
            ShaderConfig::for_device(&GPU.device).with_backend(backend).with_queries(queries);
        // Fragment shaders stand in for Metal, whose ray query is not told to cull.
        config.hardware_culls &= stage != Stage::Fragment;
        Self::with(&config, wgsl, stage)
    }

    pub fn with(config: &ShaderConfig, wgsl: &str, stage: Stage) -> Self {
        let entry = match stage {
            Stage::Compute(width, height) => format!(
                "@compute @workgroup_size({width}, {height})
                fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {{
                    xrq_begin(lane);
                    let index = group.x * {width} * {height} + lane;
                    if index < arrayLength(&jobs) {{ run(index); }}
                }}"
            ),
            Stage::Fragment => format!(
                "@vertex fn cover(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {{
                    return vec4(f32(i & 1u) * 4.0 - 1.0, f32(i & 2u) * 2.0 - 1.0, 0.0, 1.0);
                }}
                @fragment fn main(@builtin(position) pixel: vec4f) -> @location(0) vec4f {{
                    let index = u32(pixel.y) * {PICTURE_WIDTH} + u32(pixel.x);
                    if index < arrayLength(&jobs) {{ run(index); }}
                    return vec4(1.0);
                }}"
            ),
        };
        let shader = xrq::compose(config, &format!("{wgsl}\n{entry}")).unwrap();
        assert_eq!(shader.config().backend, config.backend);
        for (asked, settled) in config.queries.iter().zip(&shader.config().queries) {
            assert_eq!(asked.variant, settled.variant);
        }
        let pipeline = match stage {
            Stage::Compute(width, height) => Pipeline::Compute(
                shader.create_compute_pipeline(&GPU.device, "main"),
                width * height,
            ),
            Stage::Fragment => {
                Pipeline::Fragment(render_pipeline(&shader.create_module(&GPU.device), None))
            }
        };
        Self { shader, pipeline }
    }

    /// `resources` take the bindings from 1 on.
    pub fn run<'a>(
        &self,
        scene: &'a Scene,
        count: usize,
        resources: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
    ) {
        let record = |encoder: &mut wgpu::CommandEncoder| {
            let bind = |layout| scene.bind_group(&self.shader, &layout, resources);
            match &self.pipeline {
                Pipeline::Compute(pipeline, invocations) => {
                    let group = bind(pipeline.get_bind_group_layout(0))?;
                    dispatch(encoder, pipeline, &group, (count as u32).div_ceil(*invocations));
                }
                Pipeline::Fragment(pipeline) => {
                    let group = bind(pipeline.get_bind_group_layout(0))?;
                    let size = [PICTURE_WIDTH, (count as u32).div_ceil(PICTURE_WIDTH)];
                    let picture = attachment(size, PICTURE_FORMAT);
                    let target = wgpu::RenderPassColorAttachment {
                        view: &picture,
                        depth_slice: None,
                        resolve_target: None,
                        ops: Default::default(),
                    };
                    let color_attachments = &[Some(target)];
                    let pass =
                        wgpu::RenderPassDescriptor { color_attachments, ..Default::default() };
                    draw(encoder, &pass, pipeline, &group, 3);
                }
            }
            Ok(())
        };
        GPU.submit(record).unwrap();
    }
}

pub fn dispatch(
    encoder: &mut wgpu::CommandEncoder,
    pipeline: &wgpu::ComputePipeline,
    group: &wgpu::BindGroup,
    workgroups: u32,
) {
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(pipeline);
    pass.set_bind_group(0, group, &[]);
    pass.dispatch_workgroups(workgroups, 1, 1);
}

pub fn draw(
    encoder: &mut wgpu::CommandEncoder,
    pass: &wgpu::RenderPassDescriptor<'_>,
    pipeline: &wgpu::RenderPipeline,
    group: &wgpu::BindGroup,
    vertices: u32,
) {
    let mut pass = encoder.begin_render_pass(pass);
    pass.set_pipeline(pipeline);
    pass.set_bind_group(0, group, &[]);
    pass.draw(0..vertices, 0..1);
}

/// With a depth state it has no fragment stage.
pub fn render_pipeline(
    module: &wgpu::ShaderModule,
    depth_stencil: Option<wgpu::DepthStencilState>,
) -> wgpu::RenderPipeline {
    let targets = &[Some(PICTURE_FORMAT.into())];
    let compilation_options = wgpu::PipelineCompilationOptions::default;
    GPU.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: compilation_options(),
            buffers: &[],
        },
        fragment: depth_stencil.is_none().then(|| wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: compilation_options(),
            targets,
        }),
        primitive: Default::default(),
        depth_stencil,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

pub fn attachment([width, height]: [u32; 2], format: wgpu::TextureFormat) -> wgpu::TextureView {
    let texture = GPU.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
        #[cfg(feature = "wgpu-31")]
        texture_binding_view_dimension: None,
    });
    texture.create_view(&Default::default())
}

/// A bind group with `resources` at the bindings from 0 on.
pub fn bind_group<'a>(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    resources: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
) -> wgpu::BindGroup {
    let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
    let entries: Vec<_> = (0..).zip(resources).map(entry).collect();
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
}
