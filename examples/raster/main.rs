//! A forward renderer with traced shadows and ambient occlusion: `cargo run --release --example raster`.
//!
//! The device, the encoder and the submission are the program's own. The lines under the three comments
//! that start with "xrq" are all that the effects add to it.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/pixels.rs"]
mod pixels;

use clap::Parser;
use wgpu::util::{BufferInitDescriptor, DeviceExt};
use wgpu::{BindingResource, BufferUsages, TextureFormat, TextureUsages};
use xrq::BuildOptions;
use xrq::blocking::Gpu;
use xrq::effects::{DepthOrder, Effects, Frame, Light, Occlusion};
use xrq::glam::camera::rh::{proj::directx::perspective_infinite_reverse, view::look_to_mat4};
use xrq::glam::{Mat4, UVec2, Vec3};
use xrq::model::Model;

const COLOUR: TextureFormat = TextureFormat::Rgba8UnormSrgb;
const DEPTH: TextureFormat = TextureFormat::Depth32Float;
const SKY: wgpu::Color = wgpu::Color { r: 0.45, g: 0.62, b: 0.9, a: 1.0 };

#[derive(encase::ShaderType)]
struct View {
    world_to_clip: Mat4,
    eye: Vec3,
    lamp: Vec3,
}

fn main() -> anyhow::Result<()> {
    let arguments = common::Arguments::parse();
    let mut model = arguments.model()?;
    // This rasteriser has no alpha test, so it leaves out what needs one.
    model.meshes.iter_mut().for_each(|mesh| mesh.parts.retain(|part| part.mask.is_none()));
    let adapter = xrq::blocking::adapter()?;
    let descriptor =
        wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;

    // xrq: the scene and the passes.
    let (mut scene, tlas) = model.build(&BuildOptions::default())?.to_scene()?;
    let mut effects = Effects::new(&device)?;

    let camera = common::camera(&model, &scene, tlas)?;
    let host = scene.cpu_tracer(tlas)?;
    let (distance, lamp) = (camera.focus_distance(&host), camera.key_light(&host));
    let ([_, up, forward], size) = (camera.axes(), UVec2::from(arguments.size).as_vec2());
    let lens = perspective_infinite_reverse(
        camera.fov_degrees.to_radians(),
        size.x / size.y,
        distance * 0.01,
    );
    let world_to_clip = lens * look_to_mat4(camera.eye, forward, up);
    let view = xrq::uniform_buffer(&device, &View { world_to_clip, eye: camera.eye, lamp })?;
    let corners = corners(&model);
    let (contents, usage) = (bytemuck::cast_slice(&corners), BufferUsages::VERTEX);
    let vertices =
        device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
    let [colour, depth] = [COLOUR, DEPTH].map(|format| target(&device, format, arguments.size));
    let [prepass, shading] = [false, true].map(|is_shaded| pipeline(&device, is_shaded));
    let bind = |pipeline: &wgpu::RenderPipeline, group, resources: &[BindingResource<'_>]| {
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let entries = &Vec::from_iter((0..).zip(resources.iter().cloned()).map(entry));
        let layout = &pipeline.get_bind_group_layout(group);
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
    };
    let draw = |pass: &mut wgpu::RenderPass<'_>, pipeline| {
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &bind(pipeline, 0, &[view.as_entire_binding()]), &[]);
        pass.set_vertex_buffer(0, vertices.slice(..));
        pass.draw(0..corners.len() as u32, 0..1);
    };

    for _ in 0..arguments.samples {
        let mut encoder = device.create_command_encoder(&Default::default());
        draw(&mut begin(&mut encoder, None, &depth), &prepass);

        // xrq: from the depth to the masks.
        scene.prepare(&device, &mut encoder)?;
        let frame = Frame {
            lights: &[Light::point(lamp, distance * 0.03, f32::INFINITY)],
            occlusion: Some(Occlusion::within(distance * 0.1)),
            ..Frame::new(tlas, &depth, world_to_clip.to_cols_array_2d(), DepthOrder::Reversed)
        };
        let masks = effects.record(&mut encoder, &scene, &frame)?;

        let mut pass = begin(&mut encoder, Some(&colour), &depth);
        // xrq: the masks, for the fragment shader.
        let masks = [&masks.shadows, &masks.occlusion].map(BindingResource::TextureView);
        pass.set_bind_group(1, &bind(&shading, 1, &masks), &[]);

        draw(&mut pass, &shading);
        drop(pass);
        queue.submit([encoder.finish()]);
    }
    arguments.save(pixels::read(&Gpu { device, queue }, colour.texture(), 0)?.as_flattened())
}

/// Without `colour` it is the pass that draws the depth.
fn begin<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    colour: Option<&wgpu::TextureView>,
    depth: &wgpu::TextureView,
) -> wgpu::RenderPass<'a> {
    let store = wgpu::StoreOp::Store;
    let ops = wgpu::Operations { load: wgpu::LoadOp::Clear(SKY), store };
    let target = colour.map(|view| {
        Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops })
    });
    let load = if colour.is_some() { wgpu::LoadOp::Load } else { wgpu::LoadOp::Clear(0.0) };
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: target.as_slice(),
        depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
            view: depth,
            depth_ops: Some(wgpu::Operations { load, store }),
            stencil_ops: None,
        }),
        ..Default::default()
    })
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

fn pipeline(device: &wgpu::Device, is_shaded: bool) -> wgpu::RenderPipeline {
    let module = &device.create_shader_module(wgpu::include_wgsl!("raster.wgsl"));
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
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
        fragment: is_shaded.then_some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(COLOUR.into())],
        }),
        depth_stencil: Some(wgpu::DepthStencilState {
            format: DEPTH,
            depth_write_enabled: Some(true),
            depth_compare: Some(wgpu::CompareFunction::GreaterEqual),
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
) -> wgpu::TextureView {
    let also =
        if format == DEPTH { TextureUsages::TEXTURE_BINDING } else { TextureUsages::COPY_SRC };
    let texture = device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: TextureUsages::RENDER_ATTACHMENT | also,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    texture.create_view(&Default::default())
}
