//! The same picture from xrq and from wgpu's own ray tracing pipeline.

use wgpu::util::DeviceExt;
use xrq::blocking::{Gpu, adapter};
use xrq::glam::{Affine3A, Mat4, Quat, Vec3, vec3};
use xrq::wgpu;
use xrq::{
    Blas, BuildOptions, Faults, HitGroup, Instance, RayPipelineDescriptor, Record, Scene, Table,
    Triangles,
};

use crate::rig::{Rig, descriptor};

const SIDE: u32 = 64;
const GROUPS: [&str; 3] = ["on_paint", "on_fog", "on_mirror"];

const STAGES: &str = "
    fn look(origin: vec3f, direction: vec3f, mask: u32) -> vec4f {
        var colour: vec4f;
        xrq_trace_ray(tlas, 0u, mask, 0u, 0u, 0u, XrqRay(origin, 0.0, direction, 99.0), &colour);
        return colour;
    }
    fn main() { keep(look(EYE, through(xrq_dispatch_rays_index()), 0xffu)); }
    fn on_sky(q: ptr<function, Query>, p: ptr<function, vec4f>) { *p = sky(xrq_world_ray_direction(q)); }
    fn on_paint(q: ptr<function, Query>, p: ptr<function, vec4f>) {
        *p = paint(xrq_committed_triangle_barycentrics(q), xrq_committed_primitive_index(q));
    }
    fn on_fog(q: ptr<function, Query>, p: ptr<function, vec4f>) { *p = fog(xrq_ray_t_current(), xrq_hit_kind()); }
    fn on_mirror(q: ptr<function, Query>, p: ptr<function, vec4f>) { *p = mirror(xrq_world_ray_direction(q), xrq_ray_t_current()); }";

fn ours(gpu: &Gpu, corners: &[Vec3], instances: &[Instance<()>]) -> Vec<[f32; 4]> {
    let mut scene = Scene::new();
    let blas = Blas::build(&[Triangles::unindexed(corners).opaque()], &BuildOptions::default());
    let blas = scene.add_blas(&blas.unwrap()).unwrap();
    let tlas =
        scene.add_tlas(&Vec::from_iter(instances.iter().map(|i| i.map_blas(|()| blas)))).unwrap();
    let source = [include_str!("picture.wgsl"), STAGES].concat();
    let descriptor = RayPipelineDescriptor {
        hit_groups: &GROUPS.map(HitGroup::new),
        miss: &["on_sky"],
        max_recursion_depth: 2,
        ..descriptor(&source)
    };
    let mut rig = Rig::on(gpu, &descriptor, (scene, tlas));
    rig.pipeline.set_table(Table::HitGroups, &[0, 1, 2].map(Record::new)).unwrap();
    let (picture, faults) = rig.dispatch([SIDE, SIDE, 1]);
    assert_eq!(faults, Faults::empty());
    picture
}

fn build(gpu: &Gpu, corners: &[Vec3], instances: &[Instance<()>]) -> wgpu::Tlas {
    let flags = wgpu::AccelerationStructureFlags::PREFER_FAST_TRACE;
    let update_mode = wgpu::AccelerationStructureUpdateMode::Build;
    let size = wgpu::BlasTriangleGeometrySizeDescriptor {
        vertex_format: wgpu::VertexFormat::Float32x3,
        vertex_count: corners.len() as u32,
        index_format: None,
        index_count: None,
        flags: wgpu::AccelerationStructureGeometryFlags::OPAQUE,
    };
    let blas = gpu.device.create_blas(
        &wgpu::CreateBlasDescriptor { label: None, flags, update_mode },
        wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors: vec![size.clone()] },
    );
    let max_instances = instances.len() as u32;
    let mut tlas = gpu.device.create_tlas(&wgpu::CreateTlasDescriptor {
        label: None,
        max_instances,
        flags,
        update_mode,
    });
    for (index, &Instance { transform, mask, hit_group_contribution: group, .. }) in
        instances.iter().enumerate()
    {
        let rows = *Mat4::from(transform).transpose().to_cols_array().first_chunk().unwrap();
        let none = wgpu::AccelerationStructureInstanceFlags::empty();
        tlas[index] = Some(wgpu::TlasInstance::new(&blas, rows, 0, mask, group, none));
    }
    let vertices = gpu.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(corners),
        usage: wgpu::BufferUsages::BLAS_INPUT,
    });
    let geometry = wgpu::BlasGeometries::TriangleGeometries(vec![wgpu::BlasTriangleGeometry {
        size: &size,
        vertex_buffer: &vertices,
        first_vertex: 0,
        vertex_stride: 12,
        index_buffer: None,
        first_index: None,
        transform_buffer: None,
        transform_buffer_offset: None,
    }]);
    let entry = wgpu::BlasBuildEntry { blas: &blas, geometry };
    gpu.submit(|encoder| {
        encoder.build_acceleration_structures([&entry], [&tlas]);
        Ok(())
    })
    .unwrap();
    tlas
}

fn theirs(gpu: &Gpu, tlas: &wgpu::Tlas) -> Vec<[f32; 4]> {
    let enables = "enable wgpu_ray_tracing_pipeline; enable primitive_index;";
    let source = [enables, include_str!("picture.wgsl"), include_str!("driver.wgsl")].concat();
    let source = wgpu::ShaderSource::Wgsl(source.into());
    let module =
        &gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let stage = |name| wgpu::RayTracingStage {
        module,
        entry_point: Some(name),
        compilation_options: Default::default(),
    };
    let group = |name| wgpu::RayTracingIntersectionDescriptor::Triangle {
        closest_hit: stage(name),
        any_hit: None,
    };
    let pipeline = gpu.device.create_ray_tracing_pipeline(&wgpu::RayTracingPipelineDescriptor {
        label: None,
        layout: None,
        ray_generation: stage("main"),
        miss: stage("on_sky"),
        intersections: &GROUPS.map(group),
        max_recursion_depth: 2,
        cache: None,
    });
    let out = gpu.zeroed::<[f32; 4]>((SIDE * SIDE) as usize);
    let entries = &[(0, tlas.as_binding()), (1, out.as_entire_binding())]
        .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
    let layout = &pipeline.get_bind_group_layout(0);
    let bindings =
        gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });
    gpu.submit(|encoder| {
        let mut pass = encoder.begin_ray_tracing_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.trace_rays(SIDE, SIDE, 1);
        Ok(())
    })
    .unwrap();
    gpu.read(&out).unwrap()
}

#[test]
fn with_ray_queries_the_picture_is_that_of_wgpus_own_pipeline() {
    let adapter = adapter().unwrap();
    let required_features =
        wgpu::Features::EXPERIMENTAL_RAY_TRACING_PIPELINES | wgpu::Features::PRIMITIVE_INDEX;
    if !adapter.features().contains(required_features) {
        return crate::skip::skip("this adapter has no ray tracing pipelines to compare with");
    }
    // SAFETY: wgpu asks for this as consent to features that may have faults.
    let experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
    let descriptor = wgpu::DeviceDescriptor {
        required_features,
        experimental_features,
        ..Gpu::descriptor(&adapter)
    };
    let gpu = Gpu::open(&adapter, &descriptor).unwrap();

    let mut rng = fastrand::Rng::with_seed(8);
    let mut point = || vec3(rng.f32(), rng.f32(), rng.f32()) * 2.0 - 1.0;
    let corners: Vec<_> = (0..3 * 12).map(|_| point()).collect();
    let instance = |index: u32| Instance {
        hit_group_contribution: index % 3,
        mask: if index % 3 == 2 { 2 } else { 1 },
        ..Instance::new(
            (),
            Affine3A::from_rotation_translation(
                Quat::from_scaled_axis(point() * 3.0),
                point() * 2.2,
            ),
        )
    };
    let instances: Vec<_> = (0..18).map(instance).collect();

    let (ours, theirs) =
        (ours(&gpu, &corners, &instances), theirs(&gpu, &build(&gpu, &corners, &instances)));
    for shaders in 0..6 {
        assert!(ours.iter().any(|pixel| pixel[3] == shaders as f32), "no pixel of kind {shaders}");
    }
    let is_same = |(a, b): &(&[f32; 4], &[f32; 4])| (0..4).all(|i| (a[i] - b[i]).abs() < 2e-3);
    let differing: Vec<_> = ours.iter().zip(&theirs).filter(|pair| !is_same(pair)).collect();
    println!("{} of {} pixels differ", differing.len(), ours.len());
    // A ray that grazes an edge may go either way.
    assert!(differing.len() <= 2, "{} pixels differ, such as {:?}", differing.len(), differing[0]);
}
