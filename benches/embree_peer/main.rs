//! The CPU tracer beside Embree's robust mode, on one thread and the same rays:
//! `EMBREE=path/to/libembree4.so cargo bench --features import --bench embree_peer -- SCENE[@CAMERA]...`.
//!
//! Embree gets each scene flattened into one mesh, which is its fastest form. Masks are left out.

#[path = "../common/mod.rs"]
mod common;
mod embree;
#[path = "../common/flatten.rs"]
mod flatten;

use anyhow::{Context, Result, ensure};
use common::{Subject, race, subjects};
use embree::Embree;
use flatten::flatten;
use xrq::batch::{Engine, Raycaster};
use xrq::glam::{Vec2, Vec3, Vec3Swizzles};
use xrq::model::Camera;
use xrq::{Hit, Ray, RayFlags, TraceOptions};

const SIDE: u32 = 512;

fn main() -> Result<()> {
    let library = std::env::var_os("EMBREE").context("set EMBREE to the path of libembree4")?;
    println!(
        "| Scene | Rays | Embree, Mrays/s | `trace` | `trace_many` | Steps |\n|---|---|--:|--:|--:|--:|"
    );
    let mut ratios = Vec::new();
    for Subject { name, scene, camera } in subjects(Engine::Cpu)? {
        let (tracer, embree) = (scene.cpu_tracer(), Embree::new(&library, &flatten(&scene))?);
        for (kind, rays, any) in ray_sets(&scene, camera) {
            let flags =
                if any { RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH } else { RayFlags::empty() };
            let options = TraceOptions::from(flags);
            let (mut theirs, mut single) = (vec![0.0; rays.len()], vec![Hit::MISS; rays.len()]);
            let mut many = single.clone();
            let rates = race(rays.len(), 3, |contender| {
                match contender {
                    0 => theirs
                        .iter_mut()
                        .zip(&rays)
                        .for_each(|(t, &ray)| *t = embree.trace(ray, any)),
                    1 => single
                        .iter_mut()
                        .zip(&rays)
                        .for_each(|(hit, &ray)| *hit = tracer.trace(ray, options)),
                    _ => tracer.trace_many(&rays, options, &mut many),
                }
                Ok(())
            })?;
            let differing = theirs
                .iter()
                .zip(&single)
                .filter(|(t, hit)| (**t != f32::INFINITY) != hit.is_hit());
            ensure!(
                single
                    .iter()
                    .zip(&many)
                    .all(|(a, b)| a.is_hit() == b.is_hit() && (any || a.t == b.t))
                    && differing.count() <= rays.len() / 1000,
                "{name}: the {kind} rays disagree"
            );
            let steps =
                single.iter().map(|hit| f64::from(hit.iterations)).sum::<f64>() / rays.len() as f64;
            let [single, many] = [rates[1] / rates[0], rates[2] / rates[0]];
            println!(
                "| {name} | {kind} | {:.1} | {single:.2}x | {many:.2}x | {steps:.0} |",
                rates[0]
            );
            ratios.push([single, many]);
        }
    }
    let mean =
        |i: usize| (ratios.iter().map(|row| row[i].ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("| Geometric mean | | | {:.2}x | {:.2}x | |", mean(0), mean(1));
    Ok(())
}

/// Each set's name, its rays, and whether any hit will do.
fn ray_sets(scene: &Raycaster, camera: Camera) -> [(&'static str, Vec<Ray>, bool); 4] {
    let (bounds, tracer, mut random) =
        (scene.bulk_bounds(), scene.cpu_tracer(), fastrand::Rng::with_seed(1));
    let mut cube = move || Vec3::new(random.f32(), random.f32(), random.f32());
    let mut sphere = {
        let mut cube = cube.clone();
        move || loop {
            let point = cube().zxy() * 2.0 - 1.0;
            if (1e-4..1.0).contains(&point.length_squared()) {
                break point.normalize();
            }
        }
    };
    let through = camera.rays([SIDE; 2]);
    let pixels = (0..SIDE * SIDE).map(|i| Vec2::new((i % SIDE) as f32, (i / SIDE) as f32) + 0.5);
    let camera = Vec::from_iter(pixels.map(through));
    let surfaces = camera.iter().filter_map(|&ray| {
        tracer.trace_with(ray, Default::default(), |_| xrq::cpu::Verdict::Accept).1
    });
    let bounces = Vec::from_iter(surfaces.map(|hit| {
        let surface = hit.surface();
        let direction = surface.normal + sphere() * 0.999;
        Ray::new(
            surface.spawn_point(direction) + surface.normal * 1e-5 * bounds.extent().length(),
            direction,
        )
    }));
    let random =
        camera.iter().map(|_| Ray::new(bounds.min + bounds.extent() * cube(), sphere())).collect();
    [
        ("camera", camera, false),
        ("bounce", bounces.clone(), false),
        ("blocked", bounces, true),
        ("random", random, false),
    ]
}
