//! Mesa 22 ends an invocation's loops after 65,535 rounds, which eight neighbours share. Wherever
//! that falls in a search, the search is right or says that it was cut short.

use xrq::glam::{Affine3A, vec3};
use xrq::wgpu;
use xrq::{Instance, QueryConfig, ShaderConfig, Variant, compose, storage_buffer, uniform_buffer};

use crate::rig::*;

const WIDTH: u32 = 16;
const LIMIT: u32 = 65_535;
const LAYERS: u32 = 80_000;

/// Neighbours in either stage lie within one block of four rows.
const BLOCK: u32 = 4 * WIDTH;

const FRAGMENT: &str = "
    @vertex
    fn vertex(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
        return vec4(vec2f(vec2(i & 1u, i >> 1u)) * 4.0 - 1.0, 0.0, 1.0);
    }
    @fragment
    fn fragment(@builtin(position) at: vec4f) -> @location(0) vec4u {
        return run(u32(at.y) * 16u + u32(at.x));
    }";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Compute,
    Fragment,
}

/// The rounds that each pixel spends first, and the layers that its ray crosses.
fn tasks() -> Vec<[u32; 2]> {
    // One long ray among short ones, and then a block of short ones alone.
    let long = (0..2 * BLOCK).map(|i| [0, if i == 1 { LAYERS } else { 1 + i % 7 }]);
    // Short rays with less and less left, so that the limit falls on each of their steps in turn.
    let late = (0..300 * BLOCK).map(|i| [LIMIT + 10 - i / BLOCK, 1 + i % 7 * 2]);
    long.chain(late).collect()
}

fn check(stage: Stage, form: &str, variant: Variant, stack_size: Option<u32>) {
    // Odd and even layers are two instances, of which one is transformed.
    let (mut scene, tlas) = scene_of(&layers(LAYERS / 2));
    let blas = scene.instances(tlas).unwrap()[0].blas.unwrap();
    let double = Affine3A::from_scale(vec3(1., 1., 2.));
    let instances = [double, raised(-1.0) * double].map(|transform| Instance::new(blas, transform));
    scene.set_instances(tlas, &instances).unwrap();
    GPU.prepare(&mut scene).unwrap();

    let query = |name| QueryConfig { variant, stack_size, ..QueryConfig::named(name) };
    let queries = [query("plain"), query("hooked").with_any_hit("judge").with_state("Tally")];
    let source = format!(
        "{}{}\nfn search(ray: XrqRay, tally: ptr<function, Tally>) -> vec3u {{ return {form}(ray, tally); }}",
        include_str!("loop_limit.wgsl"),
        if stage == Stage::Fragment { FRAGMENT } else { "" },
    );
    let config = ShaderConfig::for_device(&GPU.device).with_queries(queries);
    let shader = compose(&config, &source).unwrap();

    let tasks = tasks();
    let buffers = [
        uniform_buffer(&GPU.device, &tlas.id()).unwrap(),
        storage_buffer(&GPU.device, &tasks).unwrap(),
        GPU.zeroed::<[u32; 4]>(tasks.len()),
    ];
    let bind = |layout, count| {
        let resources = buffers[..count].iter().map(wgpu::Buffer::as_entire_binding);
        scene.bind_group(&shader, &layout, resources).unwrap()
    };
    GPU.submit(|encoder| {
        if stage == Stage::Fragment {
            let pipeline = render_pipeline(&shader.create_module(&GPU.device));
            draw(encoder, &pipeline, &bind(pipeline.get_bind_group_layout(0), 2), &buffers[2]);
        } else {
            let pipeline = shader.create_compute_pipeline(&GPU.device, "compute");
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bind(pipeline.get_bind_group_layout(0), 3), &[]);
            pass.dispatch_workgroups(tasks.len() as u32 / 64, 1, 1);
        }
        Ok(())
    })
    .unwrap();

    let results: Vec<[u32; 4]> = GPU.read(&buffers[2]).unwrap();
    let what = format!("{stage:?}, {form}, {variant:?}, {stack_size:?}");
    for (&[spent, layers], &[count, is_hit, is_cut, _]) in tasks.iter().zip(&results) {
        let is_right = if is_cut == 1 { count <= layers } else { (count, is_hit) == (layers, 1) };
        assert!(is_right, "{what}: after {spent} rounds, {count} of {layers} layers, cut {is_cut}");
    }
    let cut_in = |block: usize| {
        results.chunks(BLOCK as usize).nth(block).unwrap().iter().filter(|r| r[2] == 1).count()
    };
    if DOCTOR.loop_limit().is_some() {
        assert_eq!(results[1][2], 1, "{what}: the long ray");
        // The late rays go from all being cut to none, so no step was left out.
        let counts = [1, 2, results.len() / BLOCK as usize - 1].map(cut_in);
        assert_eq!(counts, [0, BLOCK as usize, 0], "{what}");
    } else {
        assert!(results.iter().all(|result| result[2] == 0), "{what}: cut short for no reason");
    }
}

fn render_pipeline(module: &wgpu::ShaderModule) -> wgpu::RenderPipeline {
    GPU.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(wgpu::TextureFormat::Rgba32Uint.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

/// Shades a pixel for each element of `results`.
fn draw(
    encoder: &mut wgpu::CommandEncoder,
    pipeline: &wgpu::RenderPipeline,
    group: &wgpu::BindGroup,
    results: &wgpu::Buffer,
) {
    let row_bytes = WIDTH * 16;
    let height = results.size() as u32 / row_bytes;
    let texture = GPU.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: WIDTH, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba32Uint,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        #[cfg(feature = "wgpu-31")]
        texture_binding_view_dimension: None,
    });
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: &texture.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        })],
        ..Default::default()
    });
    pass.set_pipeline(pipeline);
    pass.set_bind_group(0, group, &[]);
    pass.draw(0..3, 0..1);
    drop(pass);
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row_bytes), ..Default::default() };
    let target = wgpu::TexelCopyBufferInfo { buffer: results, layout };
    encoder.copy_texture_to_buffer(texture.as_image_copy(), target, texture.size());
}

fn check_both_stages(form: &str, variant: Variant, stack_size: Option<u32>) {
    check(Stage::Compute, form, variant, stack_size);
    check(Stage::Fragment, form, variant, stack_size);
}

#[test]
fn a_proceed_loop_finishes_or_says_so() {
    check_both_stages("by_loop", Variant::ShortStack, None);
}

#[test]
fn a_hooked_search_finishes_or_says_so() {
    check_both_stages("by_hook", Variant::ShortStack, None);
}

#[test]
fn a_shadow_ray_finishes_or_counts_as_blocked() {
    check_both_stages("by_helper", Variant::ShortStack, None);
}

#[test]
fn a_search_that_recovers_its_stack_finishes_or_says_so() {
    check_both_stages("by_loop", Variant::ShortStack, Some(1));
    check(Stage::Compute, "by_hook", Variant::ShortStack, Some(1));
}

#[test]
fn the_other_variants_finish_or_say_so() {
    for variant in [Variant::LongStack, Variant::Coherent] {
        check(Stage::Compute, "by_loop", variant, None);
        check(Stage::Fragment, "by_hook", variant, None);
    }
}
