//! Encoders that are dropped, fail or run out of order, and bind groups that go stale.

use fastrand::Rng;
use xrq::blocking::Gpu;
use xrq::glam::Affine3A;
use xrq::wgpu;
use xrq::{
    Batch, GpuInstance, GpuTriangles, Instance, LostTree, Scene, SceneError, TlasUpdate,
    TraceError, storage_buffer,
};

use crate::rig::*;

fn prepared(gpu: &Gpu, scene: &mut Scene) -> wgpu::CommandEncoder {
    let mut encoder = encoder(gpu);
    scene.prepare(&gpu.device, &mut encoder).unwrap();
    encoder
}

#[test]
fn the_changes_of_a_dropped_encoder_are_sent_again() {
    let (mut scene, tlas) = scene_of(&layers(500));
    drop(prepared(&GPU, &mut scene));
    assert_eq!(depth(&GPU, &mut scene, tlas), 1.0);

    scene.set_transform(tlas, 0, raised(2.0)).unwrap();
    drop(prepared(&GPU, &mut scene));
    let unsent = TRACER.record_slice(&mut encoder(&GPU), &scene, &Batch::new(tlas), &[UP]);
    assert_fails!(unsent, TraceError::Scene(SceneError::NotSubmitted));
    assert!((16..=256).contains(&GPU.prepare(&mut scene).unwrap().uploaded_bytes));
    assert_eq!(GPU.prepare(&mut scene).unwrap().uploaded_bytes, 0);
    assert_eq!(depth(&GPU, &mut scene, tlas), 3.0);
}

#[test]
fn a_buffer_that_grew_in_a_dropped_encoder_keeps_what_the_gpu_built() {
    let corners = storage_buffer(&GPU.device, &corners_at(2.0)).unwrap();
    let (mut scene, _, tlas) = built_on_gpu(&corners);
    GPU.prepare(&mut scene).unwrap();
    for count in [100, 1000] {
        scene.add_blas(&layers(count)).unwrap();
        drop(prepared(&GPU, &mut scene));
    }
    assert_eq!(depth(&GPU, &mut scene, tlas), 2.0);
}

#[test]
fn work_from_the_callers_buffers_is_named_if_its_encoder_is_dropped() {
    let [low, high] = [1.0, 2.0].map(|z| storage_buffer(&GPU.device, &corners_at(z)).unwrap());
    let (mut scene, blas, tlas) = built_on_gpu(&low);
    let lost = |scene: &mut Scene| {
        drop(prepared(&GPU, scene));
        let Err(TraceError::Scene(SceneError::Lost { remedy, .. })) = GPU.prepare(scene) else {
            panic!("nothing was lost");
        };
        remedy
    };
    assert_eq!(lost(&mut scene), "rebuild_gpu_blas");
    scene.rebuild_gpu_blas(blas, &[GpuTriangles::unindexed(triangle(&low))]).unwrap();
    assert_eq!(depth(&GPU, &mut scene, tlas), 1.0);

    scene.refit_from(blas, &[triangle(&high)]).unwrap();
    assert_eq!(lost(&mut scene), "refit_from");
    assert_eq!(scene.lost_trees(), [LostTree::Refit(blas)]);
    scene.refit_from(blas, &[triangle(&high)]).unwrap();
    assert_eq!(depth(&GPU, &mut scene, tlas), 2.0);

    let instance = [GpuInstance::from(Instance::new(blas, raised(1.0)))];
    let instances = storage_buffer(&GPU.device, &instance).unwrap();
    scene.set_instances_from(tlas, instances.slice(..), TlasUpdate::Refit).unwrap();
    assert_eq!(lost(&mut scene), "set_instances_from");
    scene.set_instances_from(tlas, instances.slice(..), TlasUpdate::Refit).unwrap();
    assert_eq!(depth(&GPU, &mut scene, tlas), 3.0);
}

#[test]
fn a_dropped_encoder_does_not_take_with_it_one_that_is_in_flight() {
    let gpu = open(Default::default());
    let corners = storage_buffer(&gpu.device, &corners_at(2.0)).unwrap();
    let (mut scene, _, tlas) = built_on_gpu(&corners);
    // Until it is submitted, it is as unheard of as one that the GPU has not finished.
    let building = prepared(&gpu, &mut scene);
    scene.set_transform(tlas, 0, raised(1.0)).unwrap();
    drop(prepared(&gpu, &mut scene));
    let healing = prepared(&gpu, &mut scene);
    gpu.queue.submit([building.finish(), healing.finish()]);
    assert_eq!(depth(&gpu, &mut scene, tlas), 3.0);
}

#[test]
fn kernels_that_run_without_an_earlier_upload_end_and_damage_no_other_tree() {
    let gpu = open(Default::default());
    let corners = storage_buffer(&gpu.device, &corners_at(2.0)).unwrap();
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (mut scene, blas, kept) = built_on_gpu(&corners);
        // The new TLAS takes rows that hold another tree's bytes.
        let old = scene.add_blas(&soup(rng, 300)).unwrap();
        scene.add_blas(&layers(1)).unwrap();
        gpu.prepare(&mut scene).unwrap();
        scene.remove_blas(old).unwrap();
        let instances: Vec<_> =
            (0..rng.usize(2..60)).map(|z| Instance::new(blas, raised(z as f32))).collect();
        let tlas = scene.add_tlas(&instances).unwrap();
        let held = prepared(&gpu, &mut scene);
        scene.set_transform(tlas, 0, raised(-1.0)).unwrap();
        gpu.queue.submit([prepared(&gpu, &mut scene).finish()]);
        drop(held);
        assert_eq!(
            [kept, tlas].map(|tlas| depth(&gpu, &mut scene, tlas)),
            [2.0, 1.0],
            "seed {seed}"
        );
    }
}

#[test]
fn an_encoder_that_wgpu_refuses_is_made_up_for() {
    let gpu = open(Default::default());
    let (mut scene, tlas) = scene_of(&layers(1));
    gpu.prepare(&mut scene).unwrap();
    scene.set_transform(tlas, 0, raised(2.0)).unwrap();
    let refused = gpu.submit(|encoder| {
        scene.prepare(&gpu.device, encoder)?;
        encoder.pop_debug_group();
        Ok(())
    });
    assert_fails!(refused, TraceError::Device { .. });
    assert_eq!(depth(&gpu, &mut scene, tlas), 3.0);
}

#[test]
fn a_readback_in_a_dropped_encoder_fails_and_does_not_wait_for_ever() {
    let buffer = GPU.zeroed::<u32>(1);
    let readback =
        xrq::Readback::<Vec<u32>>::record(&GPU.device, &mut encoder(&GPU), [buffer.slice(..)]);
    assert_fails!(readback.poll(), TraceError::Dropped);
}

/// Encoders are submitted, held back or dropped at random, while the scene grows and shrinks.
#[test]
fn whatever_becomes_of_encoders_a_snapshot_is_right_or_refused_and_the_scene_heals() {
    let gpu = open(Default::default());
    let (mut refused, mut right) = (0, 0);
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (mut scene, tlas) = scene_of(&layers(1));
        let mut held = Vec::new();
        for _ in 0..12 {
            let (size, count) = (1 << rng.u32(..9), rng.usize(1..40));
            let old = scene.instances(tlas).unwrap()[0].blas.unwrap();
            let new = scene.add_blas(&soup(rng, size)).unwrap();
            let instances: Vec<_> =
                (0..count).map(|_| Instance::new(new, pose(rng, 3.0))).collect();
            scene.set_instances(tlas, &instances).unwrap();
            scene.remove_blas(old).unwrap();
            held.push(prepared(&gpu, &mut scene));
            while !held.is_empty() && rng.u32(..4) > 0 {
                let encoder = held.remove(rng.usize(..held.len()));
                if rng.u32(..5) > 0 {
                    gpu.queue.submit([encoder.finish()]);
                }
            }
            match gpu.receive(|encoder| scene.snapshot(encoder)) {
                Err(TraceError::Scene(SceneError::NotSubmitted)) => refused += 1,
                snapshot => {
                    let (snapshot, rays) = (snapshot.unwrap(), random_rays(rng, 50, 3.0));
                    let tracer = snapshot.cpu_tracer(tlas).unwrap();
                    let hits: Vec<_> =
                        rays.iter().map(|&r| tracer.trace(r, Default::default())).collect();
                    assert_eq!(hits, on_cpu(&scene, tlas, &rays), "seed {seed}");
                    right += 1;
                }
            }
        }
        gpu.queue.submit(held.into_iter().rev().map(wgpu::CommandEncoder::finish));
        gpu.prepare(&mut scene).unwrap();
        let snapshot = gpu.receive(|encoder| scene.snapshot(encoder)).unwrap();
        let rays = random_rays(rng, 200, 3.0);
        let tracer = snapshot.cpu_tracer(tlas).unwrap();
        let hits: Vec<_> = rays.iter().map(|&ray| tracer.trace(ray, Default::default())).collect();
        assert_eq!(hits, on_cpu(&scene, tlas, &rays), "seed {seed}");
    }
    assert!(refused > 50 && right > 50, "{refused} refused, {right} right");
}

#[test]
fn every_holder_of_a_bind_group_can_tell_that_it_is_stale() {
    let (mut scene, tlas) = scene_of(&layers(1));
    assert_eq!(scene.bindings_version(), None);
    GPU.prepare(&mut scene).unwrap();
    let source = "
        @group(0) @binding(1) var<storage, read_write> word: u32;
        @compute @workgroup_size(1) fn main() {
            xrq_begin(0u);
            var q = xrq_closest_hit(word, XrqRay(vec3(1.0, 2.0, 0.0), 0.0, vec3(0.0, 0.0, 1.0), 9.0));
            word = select(u32(xrq_committed_ray_t(&q)), 0u, xrq_is_invalid(&q));
        }";
    let shader = xrq::compose(&Default::default(), source).unwrap();
    let pipeline = shader.create_compute_pipeline(&GPU.device, "main");
    let word = GPU.zeroed::<u32>(1);
    let bind = |scene: &Scene| {
        let layout = pipeline.get_bind_group_layout(0);
        (
            scene.bindings_version(),
            scene.bind_group(&shader, &layout, [word.as_entire_binding()]).unwrap(),
        )
    };
    let trace = |group: &wgpu::BindGroup| {
        GPU.queue.write_buffer(&word, 0, &tlas.id().to_ne_bytes());
        dispatch(&pipeline, group);
        GPU.read::<u32>(&word).unwrap()[0]
    };
    let (version, group) = bind(&scene);
    scene.set_transform(tlas, 0, raised(1.0)).unwrap();
    GPU.prepare(&mut scene).unwrap();
    assert_eq!((scene.bindings_version(), trace(&group)), (version, 2));

    // `Gpu::trace` prepares the scene, and keeps what that returned to itself.
    scene.add_blas(&layers(100)).unwrap();
    on_gpu(&mut scene, tlas, &[UP]);
    assert!(!GPU.prepare(&mut scene).unwrap().needs_rebind);
    assert_ne!(scene.bindings_version(), version);
    assert_eq!((trace(&group), trace(&bind(&scene).1)), (0, 2));

    // Nor does it see a TLAS that was removed as the scene grew.
    let (_, group) = bind(&scene);
    scene.remove_tlas(tlas).unwrap();
    scene.add_blas(&layers(1000)).unwrap();
    GPU.prepare(&mut scene).unwrap();
    assert_eq!(trace(&group), 0);
}

#[test]
fn a_batch_on_a_tlas_that_was_added_since_prepare_is_refused() {
    let (mut scene, old) = scene_of(&layers(1));
    let removed = scene.add_tlas(&[]).unwrap();
    GPU.prepare(&mut scene).unwrap();
    scene.remove_tlas(removed).unwrap();
    let instance =
        Instance::new(scene.instances(old).unwrap()[0].blas.unwrap(), Affine3A::IDENTITY);
    let record = |scene: &Scene, tlas| {
        TRACER.record_slice(&mut encoder(&GPU), scene, &Batch::new(tlas), &[UP])
    };
    // The first takes over the removed one's id, and the second has a new one.
    for _ in 0..2 {
        let new = scene.add_tlas(&[instance]).unwrap();
        assert_fails!(record(&scene, new), TraceError::Scene(SceneError::NotPrepared));
    }
    record(&scene, old).unwrap();
}
