//! A rasterised scene whose fragment shader traces the shadows: `cargo run --release --example raster`.
//!
//! As in a renderer, the device, the layouts, the encoder and the submission are the program's own.

#[path = "../common/mod.rs"]
mod common;

use clap::Parser;
use wgpu::util::{BufferInitDescriptor, DeviceExt};
use wgpu::{BufferUsages, ShaderStages, TextureFormat, TextureUsages};
use xrq::glam::camera::rh::{proj::directx::perspective_infinite_reverse, view::look_to_mat4};
use xrq::glam::{Mat4, UVec2, Vec2, Vec3};
use xrq::model::Model;
use xrq::{BuildOptions, ShaderConfig};

const COLOUR: TextureFormat = TextureFormat::Rgba8UnormSrgb;
const DEPTH: TextureFormat = TextureFormat::Depth32Float;
const SKY: wgpu::Color = wgpu::Color { r: 0.45, g: 0.62, b: 0.9, a: 1.0 };

#[derive(encase::ShaderType)]
struct View {
    world_to_clip: Mat4,
    clip_to_world: Mat4,
    eye: Vec3,
    tlas: u32,
    lamp: Vec3,
    size: Vec2,
}

fn main() -> anyhow::Result<()> {
    let arguments = common::Arguments::parse();
    let [width, height] = arguments.size;
    let mut model = arguments.model()?;
    // This rasteriser has no alpha test, so it leaves out what needs one.
    model.meshes.iter_mut().for_each(|mesh| mesh.parts.retain(|part| part.mask.is_none()));
    let (mut scene, tlas) = model.build(&BuildOptions::default())?.to_scene()?;

    let adapter = xrq::blocking::adapter()?;
    let required_limits = scene.required_limits(wgpu::Limits::default());
    let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;

    let camera = common::camera(&model, &scene, tlas)?;
    let host = scene.cpu_tracer(tlas)?;
    let ([_, up, forward], size) = (camera.axes(), UVec2::from(arguments.size).as_vec2());
    let near = camera.focus_distance(&host) * 0.01;
    let lens = perspective_infinite_reverse(camera.fov_degrees.to_radians(), size.x / size.y, near);
    let world_to_clip = lens * look_to_mat4(camera.eye, forward, up);
    let clip_to_world = world_to_clip.as_dmat4().inverse().as_mat4();
    let lamp = camera.key_light(&host);
    let view = View { world_to_clip, clip_to_world, eye: camera.eye, tlas: tlas.id(), lamp, size };
    let view = xrq::uniform_buffer(&device, &view)?;
    let corners = corners(&model);
    let contents = bytemuck::cast_slice(&corners);
    let usage = BufferUsages::VERTEX;
    let vertices =
        device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });

    // xrq gives its entries of the layout and of the group, and the program adds its own.
    let shader = xrq::compose(&ShaderConfig::for_device(&device), include_str!("raster.wgsl"))?;
    let mut entries = shader.bind_group_layout_entries(ShaderStages::FRAGMENT);
    entries.push(wgpu::BindGroupLayoutEntry {
        binding: 1,
        visibility: ShaderStages::VERTEX_FRAGMENT,
        ty: wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        count: None,
    });
    let layout = wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries };
    let layout = device.create_bind_group_layout(&layout);
    let pipeline = pipeline(&device, &shader.create_module(&device), &layout);
    let [colour, depth] = [COLOUR, DEPTH].map(|format| target(&device, format, arguments.size));

    // One frame. In later ones, the group is made again only when `prepare` says `needs_rebind`.
    let mut encoder = device.create_command_encoder(&Default::default());
    scene.prepare(&device, &mut encoder)?;
    let mut entries = scene.bind_group_entries(&shader)?;
    entries.push(wgpu::BindGroupEntry { binding: 1, resource: view.as_entire_binding() });
    let group = wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries };
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: &colour.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations { load: wgpu::LoadOp::Clear(SKY), store: wgpu::StoreOp::Store },
        })],
        depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
            view: &depth.create_view(&Default::default()),
            depth_ops: Some(Default::default()),
            stencil_ops: None,
        }),
        ..Default::default()
    });
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &device.create_bind_group(&group), &[]);
    pass.set_vertex_buffer(0, vertices.slice(..));
    pass.draw(0..corners.len() as u32, 0..1);
    drop(pass);

    let row_bytes = (width * 4).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
    let pixels = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: u64::from(row_bytes) * u64::from(height),
        usage: BufferUsages::COPY_DST | BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row_bytes), ..Default::default() };
    let copy = wgpu::TexelCopyBufferInfo { buffer: &pixels, layout };
    encoder.copy_texture_to_buffer(colour.as_image_copy(), copy, colour.size());
    encoder.map_buffer_on_submit(&pixels, wgpu::MapMode::Read, .., drop);
    queue.submit([encoder.finish()]);
    device.poll(wgpu::PollType::wait_indefinitely())?;

    let pixels = pixels.get_mapped_range(..)?;
    let rgba = pixels.chunks(row_bytes as usize).flat_map(|row| row.chunks(4).take(width as usize));
    arguments.save(&rgba.flat_map(|pixel| &pixel[..3]).copied().collect::<Vec<_>>())
}

/// The position and face normal, in world space, of each corner of each triangle.
fn corners(model: &Model) -> Vec<[Vec3; 2]> {
    let mut corners = Vec::new();
    for placement in &model.placements {
        for part in &model.meshes[placement.mesh].parts {
            let place = |i: u32| placement.transform.transform_point3(part.positions[i as usize]);
            for [a, b, c] in part.triangles.iter().map(|triangle| triangle.map(place)) {
                let normal = (b - a).cross(c - a).normalize_or_zero();
                corners.extend([[a, normal], [b, normal], [c, normal]]);
            }
        }
    }
    corners
}

fn pipeline(
    device: &wgpu::Device,
    module: &wgpu::ShaderModule,
    layout: &wgpu::BindGroupLayout,
) -> wgpu::RenderPipeline {
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(layout)],
            ..Default::default()
        })),
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[Some(wgpu::VertexBufferLayout {
                array_stride: size_of::<[Vec3; 2]>() as u64,
                step_mode: wgpu::VertexStepMode::Vertex,
                attributes: &wgpu::vertex_attr_array![0 => Float32x3, 1 => Float32x3],
            })],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(COLOUR.into())],
        }),
        depth_stencil: Some(wgpu::DepthStencilState {
            format: DEPTH,
            depth_write_enabled: Some(true),
            depth_compare: Some(wgpu::CompareFunction::Greater),
            stencil: Default::default(),
            bias: Default::default(),
        }),
        primitive: Default::default(),
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

fn target(
    device: &wgpu::Device,
    format: TextureFormat,
    [width, height]: [u32; 2],
) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    })
}
