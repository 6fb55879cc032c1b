//! The benchmark's four kinds of ray, made once on the host so that every tracer gets the same.

use rayon::prelude::*;
use xrq::batch::Raycaster;
use xrq::glam::{Vec2, Vec3};
use xrq::model::Camera;
use xrq::{Ray, TraceOptions};

use crate::sampling::{cosine_direction, random_pair};

const SIZE: [u32; 2] = [1920, 1080];
const TILE: u32 = 8;

pub struct RaySet {
    pub name: &'static str,
    /// Whether any hit will do.
    pub any_hit: bool,
    pub rays: Vec<Ray>,
}

pub fn generate(raycaster: &Raycaster, camera: Camera, alpha: bool) -> [RaySet; 4] {
    let (tracer, masks) = (raycaster.cpu_tracer(), &raycaster.model().alpha);
    let diagonal = raycaster.bounds().extent().length();
    let ray = camera.rays(SIZE);
    let primary: Vec<_> = (0..SIZE[0] * SIZE[1])
        .map(|i| {
            let (tile, inside, tiles) = (i / (TILE * TILE), i % (TILE * TILE), SIZE[0] / TILE);
            let (x, y) = (tile % tiles * TILE + inside % TILE, tile / tiles * TILE + inside / TILE);
            Ray { t_max: f32::MAX, ..ray(Vec2::new(x as f32, y as f32) + 0.5) }
        })
        .collect();

    let flags = if alpha { xrq::RayFlags::empty() } else { xrq::RayFlags::FORCE_OPAQUE };
    let surfaces: Vec<_> = (primary.par_iter())
        .filter_map(|&ray| {
            tracer.trace_with(ray, TraceOptions::from(flags), |hit| masks.judge(hit)).1
        })
        .map(|hit| hit.surface())
        .collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut leaving = |name, any_hit, aim: &dyn Fn(Vec3, Vec3) -> (Vec3, f32)| {
        let rays = surfaces.iter().map(|surface| {
            // No tracer's own rounding should decide whether a ray meets the surface that it leaves.
            let origin = surface.position + surface.normal * (1e-4 * diagonal).max(surface.offset);
            let (direction, t_max) =
                aim(origin, cosine_direction(surface.normal, random_pair(&mut rng)));
            Ray { t_max, ..Ray::new(origin, direction) }
        });
        RaySet { name, any_hit, rays: rays.collect() }
    };
    let light = camera.eye + Vec3::new(0.05, 0.1, 0.0) * diagonal;
    let shadow = leaving("shadow", true, &|origin, _| (light - origin).normalize_and_length());
    let ao = leaving("ao", true, &|_, direction| (direction, 0.1 * diagonal));
    let diffuse = leaving("diffuse", false, &|_, direction| (direction, f32::MAX));
    [RaySet { name: "primary", any_hit: false, rays: primary }, shadow, ao, diffuse]
}
