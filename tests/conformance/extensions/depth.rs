//! Spawn points from a depth buffer that the adapter's own rasteriser drew.

use bytemuck::{Pod, Zeroable};
use xrq::glam::{Affine3A, DMat4, DVec3, DVec4, Mat3, Mat4, Vec3, Vec4, dvec3};
use xrq::{Builder, QueryConfig, wgpu};

use crate::harness::built::{Built, upload};
use crate::harness::job::Job;
use crate::harness::kernel::{self, GPU, Kernel};
use crate::harness::probe::{PROBES, WIDE};
use crate::harness::random::{Random, for_seeds, grid};
use crate::harness::trial::Trial;
use crate::truth::world::*;

const SIDE: u32 = 48;

const DRAW: &str = "
    @group(0) @binding(0) var<storage, read> world_to_clip: mat4x4f;
    @group(0) @binding(1) var<storage, read> corners: array<vec4f>;
    @vertex fn main(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
        return world_to_clip * corners[i];
    }";

const REBUILD: &str = "
    struct View { clip_to_world: mat4x4f, normal: vec3f, quantum: f32, tlas: u32 }
    struct Pixel { above: vec3f, depth: f32, below: vec3f, offset: f32 }
    @group(0) @binding(1) var<storage, read_write> jobs: array<Pixel>;
    @group(0) @binding(2) var<storage, read> view: View;
    @group(0) @binding(3) var depths: texture_depth_2d;
    fn run(index: u32) {
        let size = textureDimensions(depths);
        let pixel = vec2(index % size.x, index / size.x);
        let sample = XrqDepthSample(vec2f(pixel) + 0.5, vec2f(size), textureLoad(depths, pixel, 0), view.quantum);
        let surface = xrq_surface_from_depth(view.tlas, view.clip_to_world, sample, view.normal);
        jobs[index] = Pixel(xrq_spawn_point(surface, view.normal), sample.depth, xrq_spawn_point(surface, -view.normal), surface.offset);
    }";

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct View {
    clip_to_world: Mat4,
    normal: Vec3,
    quantum: f32,
    tlas: [u32; 4],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
struct Pixel {
    above: Vec3,
    depth: f32,
    below: Vec3,
    offset: f32,
}

#[derive(Clone, Copy, Debug)]
struct Buffer {
    format: wgpu::TextureFormat,
    quantum: f32,
    is_reversed: bool,
}

/// A right angle of view, from `near` to a thousand times that, or reversed and without end.
fn projection(near: f64, is_reversed: bool) -> DMat4 {
    let (a, b) = if is_reversed { (0.0, near) } else { (-1000.0 / 999.0, near * -1000.0 / 999.0) };
    DMat4::from_cols(DVec4::X, DVec4::Y, DVec4::new(0.0, 0.0, a, -1.0), DVec4::Z * b)
}

fn rasterise(buffer: Buffer, world_to_clip: Mat4, mesh: &[Triangle]) -> wgpu::TextureView {
    use wgpu::CompareFunction::{Greater, Less};
    let source = wgpu::ShaderSource::Wgsl(DRAW.into());
    let module =
        GPU.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let state = wgpu::DepthStencilState {
        format: buffer.format,
        depth_write_enabled: Some(true),
        depth_compare: Some(if buffer.is_reversed { Greater } else { Less }),
        stencil: Default::default(),
        bias: Default::default(),
    };
    let pipeline = kernel::render_pipeline(&module, Some(state));
    let corners: Vec<Vec4> = mesh.iter().flatten().map(|corner| corner.extend(1.0)).collect();
    let inputs = [upload(&[world_to_clip]), upload(&corners)];
    let resources = inputs.iter().map(wgpu::Buffer::as_entire_binding);
    let group = kernel::bind_group(&GPU.device, &pipeline.get_bind_group_layout(0), resources);
    let view = kernel::attachment([SIDE; 2], buffer.format);
    let load = wgpu::LoadOp::Clear(if buffer.is_reversed { 0.0 } else { 1.0 });
    let depth_ops = Some(wgpu::Operations { load, store: wgpu::StoreOp::Store });
    let depth =
        wgpu::RenderPassDepthStencilAttachment { view: &view, depth_ops, stencil_ops: None };
    let pass =
        wgpu::RenderPassDescriptor { depth_stencil_attachment: Some(depth), ..Default::default() };
    GPU.submit(|encoder| {
        kernel::draw(encoder, &pass, &pipeline, &group, corners.len() as u32);
        Ok(())
    })
    .unwrap();
    view
}

/// A floor that runs from under the eye, through the near plane, to the distance.
fn assert_floor_is_clean(
    random: &mut Random,
    kernel: &Kernel,
    buffer: Buffer,
    [scale, far, reach]: [f32; 3],
) {
    let place = Affine3A::from_mat3_translation(
        if reach > 30.0 {
            Mat3::from_rotation_y(random.between(0.0, 6.0))
        } else {
            random.rotation()
        } * scale,
        random.direction() * far * scale,
    );
    let cells = random.pick(&[1, 2, 12]);
    let corner = |i, j| {
        (Vec3::new(i as f32, 0.0, j as f32) * 2.0 / cells as f32 - Vec3::new(1.0, 0.0, 1.0)) * reach
    };
    let floor = grid(cells, |i, j| place.transform_point3(corner(i, j)));
    let world = World::of([triangles(floor.clone(), OPAQUE)]);
    let built = Built::new(&world, Builder::Runtime);

    let place = place.as_daffine3();
    let (eye, normal) = (
        place.transform_point3(dvec3(0.3, 1.0, 0.2)),
        place.transform_vector3(DVec3::Y).normalize(),
    );
    let target = place.transform_point3(dvec3(1.0, 0.0, -f64::from(random.between(0.5, 8.0))));
    let near = 0.1 * f64::from(scale);
    let world_to_clip = projection(near, buffer.is_reversed)
        * xrq::glam::dcamera::rh::view::look_at_mat4(eye, target, normal);
    let depths = rasterise(buffer, world_to_clip.as_mat4(), &floor);
    let view = upload(&[View {
        clip_to_world: world_to_clip.as_mat4().as_dmat4().inverse().as_mat4(),
        normal: normal.as_vec3(),
        quantum: buffer.quantum,
        tlas: [built.tlases[0].id(); 4],
    }]);
    let count = (SIDE * SIDE) as usize;
    let pixels = GPU.zeroed::<Pixel>(count);
    let resources = [
        pixels.as_entire_binding(),
        view.as_entire_binding(),
        wgpu::BindingResource::TextureView(&depths),
    ];
    kernel.run(&built.scene, count, resources);
    let mut pixels: Vec<Pixel> = GPU.read(&pixels).unwrap();
    pixels.retain(|pixel| 0.0 < pixel.depth && pixel.depth < 1.0);
    assert!(pixels.len() > count / 3);

    let case = format!("{buffer:?} at scale {scale:e}, {far} from the origin");
    let mut jobs = Vec::new();
    for pixel in pixels {
        // A second surface is not jumped if it lies half a pixel, some steps of depth and some
        // roundings of the coordinates away.
        let distance = pixel.above.as_dvec3().distance(eye);
        let depth_step =
            f64::from(buffer.quantum + pixel.depth * 2f32.powi(-20)) * distance * distance / near;
        let rounding = f64::from((far + 60.0) * scale) * 2f64.powi(-19) * (1.0 + distance / near);
        let most = distance / f64::from(SIDE) + 2.0 * depth_step + rounding;
        assert!(f64::from(pixel.offset) < most, "{case}: {pixel:?} is past {most}");
        for (origin, side) in [(pixel.above, 1.0), (pixel.below, -1.0)] {
            let along = normal.as_vec3().cross(random.direction());
            jobs.push(Job::new(
                origin,
                along + normal.as_vec3() * side * random.between(0.05, 1.0),
            ));
        }
    }
    for run in Trial::new(&world, &jobs).on_probes(&PROBES[..1]).runs() {
        assert_eq!(run.hit_count(), 0, "{case}");
    }
}

#[test]
fn surfaces_from_a_depth_buffer_spawn_clean_rays() {
    use wgpu::TextureFormat::{Depth16Unorm, Depth24Plus, Depth32Float};
    let kernel = Kernel::new([QueryConfig::default()], REBUILD, WIDE);
    let buffers = [
        Buffer { format: Depth32Float, quantum: 0.0, is_reversed: true },
        Buffer { format: Depth32Float, quantum: 0.0, is_reversed: false },
        Buffer { format: Depth24Plus, quantum: 2f32.powi(-24), is_reversed: false },
        Buffer { format: Depth16Unorm, quantum: 2f32.powi(-16), is_reversed: false },
    ];
    for_seeds(|random| {
        for buffer in buffers {
            for (exponent, far) in [(-20, 0.0), (0, 0.0), (0, 2000.0), (20, 10.0)] {
                assert_floor_is_clean(random, &kernel, buffer, [2f32.powi(exponent), far, 30.0]);
            }
            // A rasteriser misplaces so wide a ground by more than a share of a pixel.
            assert_floor_is_clean(random, &kernel, buffer, [1.0, 0.0, 1e5]);
        }
    });
}
