//! What `Scene::prepare` sends, and when.

use fastrand::Rng;
use xrq::wgpu;
use xrq::{Batch, Instance, Scene, SceneError, TraceError};

use crate::rig::*;

#[test]
fn only_changed_bytes_are_sent() {
    let rng = &mut Rng::with_seed(1);
    let mut scene = Scene::new();
    let blas = scene.add_blas(&soup(rng, 1000)).unwrap();
    let instances: Vec<_> = (0..4000).map(|_| Instance::new(blas, pose(rng, 50.0))).collect();
    let tlas = scene.add_tlas(&instances).unwrap();
    let sent = |scene: &mut Scene| GPU.prepare(scene).unwrap().uploaded_bytes;
    assert_eq!(sent(&mut scene), scene.size_bytes());
    assert_eq!(sent(&mut scene), 0);
    scene.set_transform(tlas, 7, instances[7].transform).unwrap();
    assert_eq!(sent(&mut scene), 0);
    scene.set_mask(tlas, 7, 1).unwrap();
    assert_eq!(sent(&mut scene), 16);

    // A record and the nodes above it.
    scene.set_transform(tlas, 7, raised(500.0)).unwrap();
    assert!((128..=16 * 128).contains(&sent(&mut scene)));
    // Growing copies the old contents on the GPU.
    let small = layers(10);
    scene.add_blas(&small).unwrap();
    assert_eq!(sent(&mut scene), small.size_bytes());

    let rays = random_rays(rng, 500, 50.0);
    assert_same(&on_gpu(&mut scene, tlas, &rays), &on_cpu(&scene, tlas, &rays));
}

#[test]
fn a_rebind_is_asked_for_exactly_when_the_buffer_is_new() {
    let (mut scene, blas) = (Scene::new(), layers(20));
    assert_fails!(scene.bind_group_entries(TRACER.shader()), SceneError::NotPrepared);
    let (mut bound, mut rebinds) = (None, 0);
    for _ in 0..200 {
        scene.add_blas(&blas).unwrap();
        let needs_rebind = GPU.prepare(&mut scene).unwrap().needs_rebind;
        let entries = scene.bind_group_entries(TRACER.shader()).unwrap();
        let wgpu::BindingResource::Buffer(binding) = &entries[0].resource else { panic!() };
        let buffer = Some(binding.buffer.clone());
        assert_eq!(needs_rebind, buffer != bound);
        (bound, rebinds) = (buffer, rebinds + u32::from(needs_rebind));
    }
    assert!((2..16).contains(&rebinds), "{rebinds} rebinds");
}

#[test]
fn each_trace_of_one_submission_sees_the_scene_as_it_was_prepared() {
    let (mut scene, tlas) = scene_of(&layers(1));
    let readbacks = GPU.submit(|encoder| {
        let mut trace = |scene: &mut Scene| -> Result<_, TraceError> {
            let needs_rebind = scene.prepare(&GPU.device, encoder)?.needs_rebind;
            Ok((needs_rebind, TRACER.record_slice(encoder, scene, &Batch::new(tlas), &[UP])?))
        };
        let first = trace(&mut scene)?;
        scene.set_transform(tlas, 0, raised(1.0))?;
        let moved = trace(&mut scene)?;

        let old = scene.instances(tlas)?[0];
        let large = Instance::new(scene.add_blas(&layers(2000))?, raised(-0.5));
        scene.set_instances(tlas, &[old, large])?;
        let grown = trace(&mut scene)?;
        scene.set_mask(tlas, 1, 0)?;
        let old_part = trace(&mut scene)?;

        // The first BLAS's rows now go to another.
        scene.set_instances(tlas, &[])?;
        scene.remove_blas(old.blas.unwrap())?;
        let new = Instance::new(scene.add_blas(&layers(1))?, raised(6.0));
        scene.set_instances(tlas, &[new])?;
        Ok([first, moved, grown, old_part, trace(&mut scene)?])
    });
    // Another test's poll may be the one that hands over the results.
    let found = readbacks.unwrap().map(|(needs_rebind, readback)| {
        (needs_rebind, GPU.receive(|_| Ok(readback)).unwrap()[0].t)
    });
    assert_eq!(found, [(true, 1.), (false, 2.), (true, 0.5), (false, 2.), (false, 7.)]);
}

#[test]
fn a_scene_past_the_devices_limit_is_told_which_to_raise() {
    let defaults = wgpu::Limits::default;
    for (name, limits) in [
        (
            "max_storage_buffer_binding_size",
            wgpu::Limits { max_storage_buffer_binding_size: 1 << 20, ..defaults() },
        ),
        ("max_buffer_size", wgpu::Limits { max_buffer_size: 1 << 20, ..defaults() }),
    ] {
        let gpu = open(limits.clone());
        let (mut scene, _) = scene_of(&layers(1));
        gpu.prepare(&mut scene).unwrap();
        // Growth stops at the limit, not past it.
        let (blas, mut added) = (layers(1000), Vec::new());
        while scene.size_bytes() <= 1 << 20 {
            gpu.prepare(&mut scene).unwrap();
            added.push(scene.add_blas(&blas).unwrap());
        }
        let error = gpu.prepare(&mut scene).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(&scene.size_bytes().to_string()), "{error}");

        open(scene.required_limits(limits)).prepare(&mut scene).unwrap();
        scene.remove_blas(added.pop().unwrap()).unwrap();
        gpu.prepare(&mut scene).unwrap();
    }
}

#[test]
fn a_dropped_encoder_is_made_up_for_by_forgetting_the_device() {
    let (mut scene, tlas) = scene_of(&layers(1));
    let mut encoder = GPU.device.create_command_encoder(&Default::default());
    scene.prepare(&GPU.device, &mut encoder).unwrap();
    drop(encoder);
    scene.forget_device();
    assert_eq!(on_gpu(&mut scene, tlas, &[UP])[0].t, 1.0);
}

#[test]
fn a_failed_submission_loses_no_change() {
    let (mut scene, tlas) = scene_of(&layers(1));
    GPU.prepare(&mut scene).unwrap();
    scene.set_transform(tlas, 0, raised(2.0)).unwrap();
    let failed = GPU.submit(|encoder| {
        scene.prepare(&GPU.device, encoder)?;
        Err::<(), _>(TraceError::MissingBindings)
    });
    assert_fails!(failed, TraceError::MissingBindings);
    assert_eq!(on_gpu(&mut scene, tlas, &[UP])[0].t, 3.0);
}
