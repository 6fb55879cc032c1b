//! Below wgpu's default limits, each call works or names the limit that it needs.

use xrq::glam::Affine3A;
use xrq::wgpu;
use xrq::{
    BatchConfig, BatchHooks, BatchTracer, DeviceWork, GpuTriangles, GpuVertices, Instance,
    RayPipeline, RayPipelineDescriptor, Scene, SceneError, TraceError,
};

use crate::rig::*;

fn low_limits() -> [(wgpu::Limits, &'static str); 5] {
    let defaults = wgpu::Limits::default;
    [
        (wgpu::Limits::downlevel_defaults(), "max_storage_buffers_per_shader_stage"),
        (
            wgpu::Limits { max_compute_invocations_per_workgroup: 128, ..defaults() },
            "max_compute_invocations_per_workgroup",
        ),
        (
            wgpu::Limits { max_compute_workgroup_size_x: 128, ..defaults() },
            "max_compute_workgroup_size_x",
        ),
        (
            wgpu::Limits { max_compute_workgroup_storage_size: 8192, ..defaults() },
            "max_compute_workgroup_storage_size",
        ),
        (
            wgpu::Limits { max_dynamic_uniform_buffers_per_pipeline_layout: 0, ..defaults() },
            "max_dynamic_uniform_buffers_per_pipeline_layout",
        ),
    ]
}

#[test]
fn a_refit_names_the_limit_that_it_lacks_and_required_limits_supplies_it() {
    for (limits, name) in low_limits() {
        let gpu = open(limits.clone());
        let corners = xrq::storage_buffer(&gpu.device, &corners_at(2.0)).unwrap();
        let (mut scene, tlas) = scene_of(&updatable(&corners_at(1.0)));
        let blas = scene.instances(tlas).unwrap()[0].blas.unwrap();
        assert_eq!(depth(&gpu, &mut scene, tlas), 1.0);
        assert_fails!(scene.refit_from(blas, &[triangle(&corners)]), SceneError::LimitTooLow { limit, .. } if *limit == name);
        assert_eq!(depth(&gpu, &mut scene, tlas), 1.0);
        // A scene that has met no device cannot know until it does.
        let refused = gpu.prepare(&mut built_on_gpu(&corners).0);
        assert_fails!(refused, TraceError::Scene(SceneError::LimitTooLow { limit, .. }) if *limit == name);

        let gpu = open(scene.required_limits(limits));
        let corners = xrq::storage_buffer(&gpu.device, &corners_at(2.0)).unwrap();
        scene.forget_device();
        scene.refit_from(blas, &[triangle(&corners)]).unwrap();
        assert_eq!(depth(&gpu, &mut scene, tlas), 2.0);
    }
}

#[test]
fn webgl2_is_refused_by_name_and_each_kind_of_work_runs_on_just_what_it_asks_for() {
    let webgl2 = wgpu::Limits::downlevel_webgl2_defaults;
    let batch =
        BatchConfig { hooks: BatchHooks::alpha(), nearest_hits: Some(2), ..Default::default() };
    let pipeline = |device| RayPipelineDescriptor {
        config: xrq::ShaderConfig::for_device(device),
        ..RayPipelineDescriptor::new("fn main() {}", "main")
    };
    let gpu = open(webgl2());
    for error in [
        BatchTracer::new(&gpu.device, &batch).unwrap_err().to_string(),
        RayPipeline::new(&gpu.device, &pipeline(&gpu.device)).unwrap_err().to_string(),
        gpu.prepare(&mut Scene::new()).unwrap_err().to_string(),
    ] {
        assert!(error.contains("`max_storage_buffers_per_shader_stage`"), "{error}");
    }

    let least = |work: DeviceWork| {
        work.check(&webgl2()).unwrap_err();
        work.check(&Default::default()).unwrap();
        open(work.raise(webgl2()))
    };
    let gpu = least(DeviceWork::Batches);
    gpu.checked(|| BatchTracer::new(&gpu.device, &batch)).unwrap();
    let gpu = least(DeviceWork::Pipelines);
    RayPipeline::new(&gpu.device, &pipeline(&gpu.device)).unwrap();
    let gpu = least(DeviceWork::Updates);
    let corners = xrq::storage_buffer(&gpu.device, &corners_at(2.0)).unwrap();
    let (mut scene, _, tlas) = built_on_gpu(&corners);
    assert_eq!(depth(&gpu, &mut scene, tlas), 2.0);
}

#[test]
fn slices_of_a_buffer_that_is_too_large_to_bind_are_refitted_and_built_from() {
    const BINDING: u64 = 1 << 20;
    let gpu = open(wgpu::Limits { max_storage_buffer_binding_size: BINDING, ..Default::default() });
    let slab = gpu.zeroed::<u8>(5 * BINDING as usize);
    for start in [0, BINDING - 20, 5 * BINDING / 2 + 4, 5 * BINDING - 36] {
        let indices = 3 * BINDING + 1002..3 * BINDING + 1008;
        gpu.queue.write_buffer(&slab, indices.start - 2, bytemuck::bytes_of(&[9u16, 0, 1, 2]));
        gpu.queue.write_buffer(&slab, start, bytemuck::bytes_of(&corners_at(3.0)));
        let vertices = GpuVertices::new(slab.slice(start..start + 36), 12);

        let mut scene = Scene::new();
        let refitted = scene.add_blas(&updatable(&corners_at(1.0))).unwrap();
        scene.refit_from(refitted, &[vertices]).unwrap();
        let triangles =
            GpuTriangles::indexed(vertices, slab.slice(indices), wgpu::IndexFormat::Uint16);
        for blas in [refitted, scene.add_gpu_blas(&[triangles]).unwrap()] {
            let tlas = scene.add_tlas(&[Instance::new(blas, Affine3A::IDENTITY)]).unwrap();
            assert_eq!(depth(&gpu, &mut scene, tlas), 3.0, "at byte {start}");
        }
    }
}
