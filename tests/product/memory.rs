//! The device's memory follows the scene, however that has changed.

use fastrand::Rng;
use xrq::blocking::Gpu;
use xrq::wgpu;
use xrq::{Instance, Scene};

use crate::rig::*;
use crate::skip::skip;

const MIB: u64 = 1 << 20;

fn allocated(gpu: &Gpu) -> Option<u64> {
    gpu.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    Some(gpu.device.generate_allocator_report()?.total_allocated_bytes)
}

#[test]
fn a_scene_that_grows_every_frame_keeps_no_old_upload_buffers() {
    let (gpu, rng) = (open(Default::default()), &mut Rng::with_seed(1));
    let Some(before) = allocated(&gpu) else { return skip("this back end reports no memory") };
    let mut scene = Scene::new();
    let (blas, tlas) = (scene.add_blas(&layers(1)).unwrap(), scene.add_tlas(&[]).unwrap());
    let instances: Vec<_> = (0..13_000).map(|_| Instance::new(blas, pose(rng, 99.0))).collect();
    for count in (10_000..=13_000).step_by(25) {
        scene.set_instances(tlas, &instances[..count]).unwrap();
        gpu.prepare(&mut scene).unwrap();
        let used = allocated(&gpu).unwrap() - before;
        assert!(used < 20 * MIB, "{used} bytes for {count} instances");
    }
    let at_most = allocated(&gpu).unwrap();
    for _ in 0..500 {
        scene.set_transform(tlas, 0, pose(rng, 99.0)).unwrap();
        gpu.prepare(&mut scene).unwrap();
    }
    assert!(allocated(&gpu).unwrap() + 2 * MIB < at_most);
}

#[test]
fn a_vertex_buffer_is_let_go_once_nothing_is_refitted_from_it() {
    let gpu = open(Default::default());
    let Some(before) = allocated(&gpu) else { return skip("this back end reports no memory") };
    let (mut scene, ..) = built_on_gpu(&gpu.zeroed::<u8>(64 << 20));
    for _ in 0..10 {
        gpu.prepare(&mut scene).unwrap();
    }
    assert!(allocated(&gpu).unwrap() < before + 8 * MIB);
}
