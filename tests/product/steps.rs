//! Guards the work that a ray does, which depends on the trees and the walk but not on the machine.

use fastrand::Rng;
use xrq::glam::Vec2;
use xrq::model::Model;
use xrq::{BuildOptions, Hit, Ray, RayFlags};

use crate::rig::*;

fn mean_steps(hits: &[Hit]) -> f64 {
    hits.iter().map(|hit| f64::from(hit.iterations)).sum::<f64>() / hits.len() as f64
}

#[test]
fn box_and_triangle_tests_for_each_ray_stay_low() {
    let model = Model::built_in();
    let camera = model.camera.unwrap().rays([160, 90]);
    let primary: Vec<_> =
        (0..160 * 90).map(|i| camera(Vec2::new((i % 160) as f32, (i / 160) as f32))).collect();
    for (options, limits) in
        [(BuildOptions::default(), [15.5, 13.5]), (BuildOptions::offline(), [13.8, 12.6])]
    {
        let (mut scene, tlas) = model.build(&options).unwrap().to_scene().unwrap();
        let (tracer, mut rng) = (scene.cpu_tracer(tlas).unwrap(), Rng::with_seed(1));
        let surfaces = primary.iter().filter_map(|&ray| {
            tracer.trace_with(ray, RayFlags::FORCE_OPAQUE.into(), |_| unreachable!()).1
        });
        let bounce = |hit: xrq::cpu::Candidate<'_>| {
            let direction = hit.surface().normal + point(&mut rng).normalize();
            Ray::new(hit.surface().spawn_point(direction), direction)
        };
        let bounced: Vec<_> = surfaces.map(bounce).collect();
        for (rays, limit) in [&primary, &bounced].into_iter().zip(limits) {
            let steps = [
                mean_steps(&on_cpu(&scene, tlas, rays)),
                mean_steps(&on_gpu(&mut scene, tlas, rays)),
            ];
            assert!(steps.iter().all(|&steps| steps > 1.0 && steps <= limit), "{steps:?}, {limit}");
        }
    }
}
