//! The batch tracer: its buffers, chunks and hooks.

use fastrand::Rng;
use xrq::glam::{Affine3A, Vec3, Vec4, vec3};
use xrq::limits::MAX_HITS_PER_RAY;
use xrq::wgpu;
use xrq::{
    Aabb, Batch, BatchConfig, BatchHooks, BatchTracer, Blas, Boxes, BuildOptions, Hit, HitStatus,
    Instance, Ray, RayFlags, SceneError, ShaderError, TraceError, TraceOptions, storage_buffer,
};

use crate::rig::*;

/// Ray i starts between the [`layers`] so that it hits layer `i % count`.
fn stepped(rays: u32, count: u32) -> (Vec<Ray>, Vec<Hit>) {
    let ray = |i| Ray { origin: UP.origin.with_z((i % count) as f32 + 0.5), ..UP };
    ((0..rays).map(ray).collect(), (0..rays).map(|i| layer(i % count, 0.5)).collect())
}

fn layer(primitive: u32, t: f32) -> Hit {
    Hit { t, instance: 0, geometry: 0, primitive, status: HitStatus::Triangle as u32, ..Hit::MISS }
}

fn nearest(count: u32) -> BatchConfig {
    BatchConfig { nearest_hits: Some(count), ..BatchConfig::default() }
}

#[test]
fn slices_of_any_length_come_back_in_order() {
    let (mut scene, tlas) = scene_of(&layers(101));
    for count in [0, 1, 63, 64, 65, 10_000] {
        let (rays, expected) = stepped(count, 101);
        assert_same(&on_gpu(&mut scene, tlas, &rays), &expected);
        let recorded =
            GPU.receive(|encoder| TRACER.record_slice(encoder, &scene, &Batch::new(tlas), &rays));
        assert_same(&recorded.unwrap(), &expected);
    }
}

#[test]
fn buffers_are_traced_at_offsets_and_in_chunks_and_nothing_else_is_written() {
    const UNTOUCHED: u32 = 0xdead_beef;
    let defaults = wgpu::Limits::default;
    let (mut scene, tlas) = scene_of(&layers(13));
    let (rays, expected) = stepped(1000, 13);
    let batch = Batch::new(tlas);
    for limits in [
        wgpu::Limits { max_storage_buffer_binding_size: 4096, ..defaults() },
        wgpu::Limits { max_compute_workgroups_per_dimension: 3, ..defaults() },
    ] {
        let gpu = open(limits);
        let tracer = tracer(&gpu);
        assert_same(&gpu.trace(&tracer, &mut scene, &batch, &rays).unwrap(), &expected);
        let recorded = gpu.receive(|encoder| tracer.record_slice(encoder, &scene, &batch, &rays));
        assert_same(&recorded.unwrap(), &expected);

        for (ray_start, hit_start) in [(0, 0), (16, 4), (240, 252), (1040, 516)] {
            let (input, output) = (gpu.zeroed::<Ray>(1100), gpu.zeroed::<Hit>(1100));
            gpu.queue.write_buffer(&input, ray_start, bytemuck::cast_slice(&rays));
            gpu.queue.write_buffer(&output, 0, bytemuck::cast_slice(&vec![UNTOUCHED; 9900]));
            let (from, to) =
                (input.slice(ray_start..ray_start + 32_000), output.slice(hit_start..));
            gpu.submit(|encoder| tracer.record(encoder, &scene, &batch, from, to)).unwrap();
            let words: Vec<u32> = gpu.read(&output).unwrap();
            let (before, rest) = words.split_at(hit_start as usize / 4);
            let (hits, after) = rest.split_at(9000);
            assert_same(bytemuck::cast_slice(hits), &expected);
            assert!(before.iter().chain(after).all(|&word| word == UNTOUCHED));
        }
    }
}

#[test]
fn bad_buffers_are_named() {
    let (mut scene, tlas) = scene_of(&layers(1));
    let (rays, hits) = (GPU.zeroed::<Ray>(4), GPU.zeroed::<Hit>(4));
    let uniform = xrq::uniform_buffer(&GPU.device, &[Vec4::ZERO; 16]).unwrap();
    let record = |scene: &_, rays, hits| {
        GPU.submit(|encoder| TRACER.record(encoder, scene, &Batch::new(tlas), rays, hits))
    };
    let unprepared = record(&scene, rays.slice(..), hits.slice(..));
    assert_fails!(unprepared, TraceError::Scene(SceneError::NotPrepared));
    GPU.prepare(&mut scene).unwrap();
    for (rays, hits, message) in [
        (uniform.slice(..32), hits.slice(..), "the ray buffer lacks the STORAGE usage"),
        (rays.slice(..), uniform.slice(..), "the hit buffer lacks the STORAGE usage"),
        (rays.slice(8..40), hits.slice(..), "the ray buffer starts at byte 8"),
        (rays.slice(..32), hits.slice(2..), "the hit buffer starts at byte 2"),
        (rays.slice(..32), rays.slice(64..), "the hit buffer is also the ray buffer"),
        (rays.slice(..48), hits.slice(..), "the ray buffer has 48 bytes"),
        (rays.slice(..), hits.slice(4..), "the hit buffer has 140 bytes, and the hits take 144"),
    ] {
        let error = record(&scene, rays, hits).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn bad_configurations_are_refused() {
    let compose = |config: BatchConfig| BatchTracer::new(&GPU.device, &config);
    for count in [0, MAX_HITS_PER_RAY + 1] {
        assert_fails!(
            compose(nearest(count)),
            TraceError::Shader(xrq::ShaderError::HitsPerRay { .. })
        );
    }
    let hooked = |name: &str| {
        let hooks = BatchHooks { is_solid: Some(name.to_owned()), ..BatchHooks::default() };
        compose(BatchConfig { hooks, ..BatchConfig::default() })
    };
    assert_fails!(hooked("true || f"), TraceError::Shader(ShaderError::Name { .. }));
    assert!(hooked("absent").unwrap_err().to_string().contains("absent"));
}

#[test]
fn options_reach_every_ray() {
    let (mut scene, tlas) = scene_of(&layers(50));
    let mut trace = |options| {
        let batch = Batch { options, ..Batch::new(tlas) };
        let hit = GPU.trace(&TRACER, &mut scene, &batch, &[UP]).unwrap()[0];
        assert_same(&[hit], &[scene.cpu_tracer(tlas).unwrap().trace(UP, options)]);
        hit
    };
    assert_eq!(trace(RayFlags::CULL_FRONT_FACING_TRIANGLES.into()).t, 1.0);
    assert_eq!(trace(RayFlags::CULL_BACK_FACING_TRIANGLES.into()).status(), HitStatus::Miss);
    let illegal = RayFlags::FORCE_OPAQUE | RayFlags::CULL_OPAQUE;
    assert_eq!(trace(illegal.into()).status(), HitStatus::Invalid);
    let limited = trace(TraceOptions { max_iterations: Some(2), ..TraceOptions::default() });
    assert_eq!((limited.status(), limited.iterations), (HitStatus::CutShort, 2));
}

#[test]
fn the_nearest_hits_come_in_order_with_ties_kept() {
    let (mut scene, tlas) = scene_of(&layers(3));
    let instance = scene.instances(tlas).unwrap()[0];
    scene
        .set_instances(tlas, &[Instance { transform: raised(1.0), ..instance }, instance])
        .unwrap();
    let all = [(1, 0, 1.), (0, 0, 2.), (1, 1, 2.), (0, 1, 3.), (1, 2, 3.), (0, 2, 4.)]
        .map(|(instance, primitive, t)| Hit { instance, ..layer(primitive, t) });
    let rays = [UP, Ray { t_min: 2.5, ..UP }, Ray { direction: Vec3::ZERO, ..UP }];
    let invalid = Hit { status: HitStatus::Invalid as u32, ..Hit::MISS };
    let expected = [&all[..4], &all[3..], &[Hit::MISS], &[invalid; 4]].concat();
    let tracer = BatchTracer::new(&GPU.device, &nearest(4)).unwrap();
    assert_same(&GPU.trace(&tracer, &mut scene, &Batch::new(tlas), &rays).unwrap(), &expected);

    let (host, mut hits) = (scene.cpu_tracer(tlas).unwrap(), [Hit::MISS; 12]);
    for (hits, ray) in hits.chunks_mut(4).zip(rays) {
        host.nearest_hits(ray, TraceOptions::default(), hits, |_| true);
    }
    assert_same(&hits, &expected);
}

#[test]
fn long_lists_of_hits_are_right_or_all_say_that_they_were_cut_short() {
    const COUNT: usize = 400;
    let (mut scene, tlas) = scene_of(&layers(COUNT as u32));
    // Sorting takes the square of a list's length, which passes Mesa 22's limit among these.
    let rays: Vec<_> = (0..COUNT).map(|n| Ray { t_max: n as f32 + 0.5, ..UP }).collect();
    let tracer = BatchTracer::new(&GPU.device, &nearest(COUNT as u32)).unwrap();
    let hits = GPU.trace(&tracer, &mut scene, &Batch::new(tlas), &rays).unwrap();
    let mut cut = 0;
    for (n, hits) in hits.chunks(COUNT).enumerate() {
        assert!(hits.iter().all(|hit| hit.iterations == hits[0].iterations), "ray {n}");
        if hits.iter().all(|hit| hit.status() == HitStatus::CutShort) {
            cut += 1;
            continue;
        }
        let mut expected: Vec<_> = (0..n as u32).map(|i| layer(i, i as f32 + 1.0)).collect();
        expected.resize(COUNT, Hit::MISS);
        assert_same(hits, &expected);
    }
    assert_eq!(cut > 0, DOCTOR.loop_limit().is_some());
    assert!(cut < COUNT - 50);
}

#[test]
fn hooks_judge_triangles_and_intersect_boxes() {
    let wgsl = "
        @group(1) @binding(0) var<storage, read> radii: array<f32>;
        fn is_odd(q: ptr<function, XboxRayQuery>) -> bool {
            return xrq_candidate_primitive_index(q) % 2u == 1u;
        }
        fn ball(q: ptr<function, XboxRayQuery>) {
            let origin = xrq_candidate_object_ray_origin(q);
            let radius = radii[xrq_candidate_primitive_index(q)];
            let square = radius * radius - dot(origin.xy, origin.xy);
            if square >= 0.0 {
                xrq_commit_procedural_primitive_hit(q, -origin.z - sqrt(square));
            }
        }";
    let hooks = BatchHooks {
        wgsl: wgsl.to_owned(),
        is_solid: Some("is_odd".to_owned()),
        intersection: Some("ball".to_owned()),
    };
    let tracer =
        BatchTracer::new(&GPU.device, &BatchConfig { hooks, ..Default::default() }).unwrap();

    let (mut scene, tlas) = scene_of(&layers(4));
    let boxes = [Aabb::new([-0.5; 3], [0.5; 3])];
    let boxes = Blas::build_boxes(&[Boxes::new(&boxes)], &BuildOptions::default()).unwrap();
    let place = Affine3A::from_translation(vec3(1., 1., 1.5));
    let ball = Instance::new(scene.add_blas(&boxes).unwrap(), place);
    scene.set_instances(tlas, &[scene.instances(tlas).unwrap()[0], ball]).unwrap();

    // Past the ball, through its centre, at a slant on it, and through a corner of its box.
    let rays = [(1., 2.), (1., 1.), (1.3, 1.), (1.45, 1.45)];
    let rays = rays.map(|(x, y)| Ray::new([x, y, 0.], Vec3::Z));
    let unbound = GPU.trace(&tracer, &mut scene, &Batch::new(tlas), &rays);
    assert_fails!(unbound, TraceError::MissingBindings);
    let radii = storage_buffer(&GPU.device, &[0.5f32]).unwrap();
    let group = GPU.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &tracer.hook_layout(),
        entries: &[wgpu::BindGroupEntry { binding: 0, resource: radii.as_entire_binding() }],
    });
    let batch = Batch { hook_bindings: Some(&group), ..Batch::new(tlas) };
    let ball = |t| Hit { instance: 1, status: HitStatus::Procedural as u32, ..layer(0, t) };
    let expected = [layer(1, 2.), ball(1.), ball(1.1), layer(1, 2.)];
    assert_same(&GPU.trace(&tracer, &mut scene, &batch, &rays).unwrap(), &expected);
}

#[test]
fn every_variant_gives_the_hosts_hits() {
    let rng = &mut Rng::with_seed(1);
    let (mut scene, tlas) = scene_of(&soup(rng, 300));
    let blas = scene.instances(tlas).unwrap()[0].blas.unwrap();
    let instances: Vec<_> = (0..20).map(|_| Instance::new(blas, pose(rng, 3.0))).collect();
    scene.set_instances(tlas, &instances).unwrap();
    let rays = random_rays(rng, 1000, 3.0);
    for variant in VARIANTS {
        let tracer = BatchTracer::new(&GPU.device, &BatchConfig { variant, ..Default::default() });
        let hits = GPU.trace(&tracer.unwrap(), &mut scene, &Batch::new(tlas), &rays).unwrap();
        assert_same(&hits, &on_cpu(&scene, tlas, &rays));
    }
}
