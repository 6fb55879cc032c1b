//! Devices that are lost, full or replaced.

use xrq::blocking::{Film, adapter};
use xrq::glam::Vec3;
use xrq::model::Camera;
use xrq::wgpu;
use xrq::{Batch, BatchConfig, BatchTracer, Readback, SceneError, TraceError};

use crate::rig::*;

#[test]
fn a_destroyed_device_gives_errors_and_a_new_one_takes_over() {
    let (mut scene, tlas) = scene_of(&layers(3));
    let batch = Batch::new(tlas);
    let gpu = open(wgpu::Limits::default());
    let old = tracer(&gpu);
    let buffer = gpu.zeroed::<u32>(4);
    assert_eq!(gpu.trace(&old, &mut scene, &batch, &[UP]).unwrap()[0].t, 1.0);

    gpu.device.destroy();
    assert!(gpu.trace(&old, &mut scene, &batch, &[UP]).is_err());
    scene.set_transform(tlas, 0, raised(1.0)).unwrap();
    assert!(gpu.prepare(&mut scene).is_err());
    assert!(gpu.read::<u32>(&buffer).is_err());
    assert!(xrq::storage_buffer(&gpu.device, &[1u32]).is_err());
    assert!(Film::new(&gpu, Camera::looking(Vec3::ZERO, Vec3::X), [8, 8]).is_err());
    let late = BatchTracer::new(&gpu.device, &BatchConfig::default());
    assert!(late.and_then(|late| gpu.trace(&late, &mut scene, &batch, &[UP])).is_err());

    // A renderer has no error scope around its frame.
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    assert_fails!(scene.prepare(&gpu.device, &mut encoder), SceneError::Upload { .. });
    assert!(old.record_slice(&mut encoder, &scene, &batch, &[UP]).is_err());

    assert_eq!(on_gpu(&mut scene, tlas, &[UP])[0].t, 2.0);
}

#[test]
fn a_readback_that_the_loss_overtakes_is_an_error() {
    let gpu = open(wgpu::Limits::default());
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    let readback =
        Readback::<Vec<u32>>::record(&gpu.device, &mut encoder, [gpu.zeroed::<u32>(4).slice(..)]);
    assert!(readback.poll().unwrap().is_none());
    let commands = encoder.finish();
    gpu.device.destroy();
    gpu.queue.submit([commands]);
    gpu.device.poll(wgpu::PollType::wait_indefinitely()).ok();
    assert_fails!(readback.poll(), TraceError::Device { .. });
}

#[test]
fn a_scene_follows_the_device_that_it_is_prepared_for() {
    let (mut scene, tlas) = scene_of(&layers(3));
    GPU.prepare(&mut scene).unwrap();
    let other = open(wgpu::Limits::default());
    let prepared = other.prepare(&mut scene).unwrap();
    assert!(prepared.needs_rebind && prepared.uploaded_bytes == scene.size_bytes());
    let traced =
        GPU.receive(|encoder| TRACER.record_slice(encoder, &scene, &Batch::new(tlas), &[UP]));
    assert_fails!(traced, TraceError::Scene(SceneError::NotPrepared));
    assert_eq!(on_gpu(&mut scene, tlas, &[UP])[0].t, 1.0);
}

/// A software adapter's memory is the process's, so the test runs again in a process whose address
/// space is capped, and reserves that space without touching it. Mesa 26 cannot be tested so: it
/// hands out memory that crashes when written.
#[test]
#[cfg(target_os = "linux")]
fn on_mesa_22_a_full_device_gives_an_error_and_the_scene_survives() {
    const CAPPED: &str = "XRQ_TEST_IS_CAPPED";
    let info = adapter().unwrap().get_info();
    if info.device_type != wgpu::DeviceType::Cpu || !info.driver_info.starts_with("Mesa 22.") {
        return crate::skip::skip("only Mesa 22's lavapipe is known to run out of memory safely");
    }
    if std::env::var_os(CAPPED).is_none() {
        let output = std::process::Command::new("sh")
            .args(["-c", r#"ulimit -v 16000000 && exec "$0" "$@""#])
            .arg(std::env::current_exe().unwrap())
            .args([
                "--exact",
                "device::on_mesa_22_a_full_device_gives_an_error_and_the_scene_survives",
            ])
            .env(CAPPED, "1")
            .output()
            .unwrap();
        let report = [output.stdout, output.stderr].concat();
        let report = String::from_utf8_lossy(&report);
        return assert!(output.status.success() && report.contains("1 passed"), "{report}");
    }

    const BLOCK_BYTES: usize = 16 << 20;
    let gpu = open(wgpu::Limits::default());
    let blas = layers(10_000);
    let (mut scene, tlas) = scene_of(&blas);
    while scene.size_bytes() < 100 << 20 {
        scene.add_blas(&blas).unwrap();
    }
    let mut reserved = Vec::with_capacity(1024);
    reserved.extend(std::iter::from_fn(|| {
        let mut block = Vec::<u8>::new();
        block.try_reserve_exact(BLOCK_BYTES).ok().map(|()| block)
    }));
    reserved.truncate(reserved.len() - 2);
    let prepared = gpu.prepare(&mut scene);
    drop(reserved);
    assert_fails!(prepared, TraceError::OutOfMemory);
    assert_eq!(on_gpu(&mut scene, tlas, &[UP])[0].t, 1.0);
}
