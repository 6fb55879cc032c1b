//! One program that traces on wgpu 30 and on wgpu 31 at once, with one shader and one set of trees.

use xrq::glam::{Affine3A, Vec3};
use xrq::inspect::Pixels;
use xrq::{Blas, BuildOptions, Hit, HostScene, Instance, ShaderConfig, TlasHandle, Triangles};

const SOURCE: &str = "
    @group(0) @binding(1) var<storage, read_write> hit: XrqHit;
    @compute @workgroup_size(1) fn main() {
        xrq_begin(0u);
        var q = xrq_closest_hit(hit.instance, XrqRay(vec3(1.0, 1.0, 0.0), 0.0, vec3(0.0, 0.0, 1.0), 99.0));
        hit = xrq_committed_hit(&q);
    }";

fn corners(z: f32) -> [[f32; 3]; 3] {
    [[0.0, 0.0, z], [4.0, 0.0, z], [0.0, 4.0, z]]
}

fn host_scene(blas: &Blas) -> (HostScene, TlasHandle) {
    let mut scene = HostScene::new();
    let blas = scene.add_blas(blas).unwrap();
    let tlas = scene.add_tlas(&[Instance::new(blas, Affine3A::from_translation(Vec3::Z))]).unwrap();
    (scene, tlas)
}

/// A function that refits the scene's triangle to a height on one version's device, and traces it there.
macro_rules! tracer {
    ($version:ident, $shader:expr, $blas:expr) => {{
        use xrq::$version::{GpuVertices, Recorder, Scene, blocking, storage_buffer};
        let (gpu, shader) = (blocking::Gpu::new().unwrap(), $shader);
        let pipeline = shader.create_compute_pipeline(&gpu.device, "main");
        let recorder = Recorder::new(&gpu.device, 8, Pixels::All).unwrap();
        let (scene, tlas) = host_scene($blas);
        let mut scene = Scene::from(scene);
        move |z: f32| {
            let vertices = storage_buffer(&gpu.device, &corners(z)).unwrap();
            let blas = scene.instances(tlas).unwrap()[0].blas.unwrap();
            scene.refit_from(blas, &[GpuVertices::new(vertices.slice(..), 12)]).unwrap();
            let hit =
                storage_buffer(&gpu.device, &[Hit { instance: tlas.id(), ..Hit::MISS }]).unwrap();
            let capture = gpu.receive(|encoder| {
                scene.prepare(&gpu.device, encoder)?;
                recorder.clear(encoder);
                let group = scene.bind_group(
                    shader,
                    &pipeline.get_bind_group_layout(0),
                    [hit.as_entire_binding()],
                )?;
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(0, &group, &[]);
                pass.set_bind_group(
                    1,
                    &recorder.bind_group(&pipeline.get_bind_group_layout(1)),
                    &[],
                );
                pass.dispatch_workgroups(1, 1, 1);
                drop(pass);
                recorder.read(encoder, &scene, tlas)
            });
            let hit = gpu.read::<Hit>(&hit).unwrap()[0];
            assert_eq!(capture.unwrap().rays[0].hit, hit);
            hit
        }
    }};
}

#[test]
fn both_versions_trace_in_turn_and_agree() {
    let blas =
        Blas::build(&[Triangles::unindexed(&corners(0.0)).opaque()], &BuildOptions::updatable())
            .unwrap();
    let shader =
        xrq::compose(&ShaderConfig { capture: Some(1), ..Default::default() }, SOURCE).unwrap();
    let (mut older, mut newer) =
        (tracer!(wgpu_30, &shader, &blas), tracer!(wgpu_31, &shader, &blas));
    for z in [1.0, 5.0, 2.0] {
        let hit = older(z);
        assert_eq!((hit.t, newer(z + 1.0).t, newer(z)), (z + 1.0, z + 2.0, hit));
    }
    let _: xrq::wgpu_31::Scene = xrq::Scene::new();
}
