//! The device, tracers and small scenes that the tests share.

use std::sync::LazyLock;

use fastrand::Rng;
use xrq::blocking::{Gpu, adapter};
use xrq::doctor::Doctor;
use xrq::glam::{Affine3A, Quat, Vec2, Vec3, vec3};
use xrq::model::{
    AlphaImage, AlphaMask, AlphaTable, BuiltModel, Mesh, Model, Part, Placement, Wrap,
};
use xrq::wgpu;
use xrq::{
    AlphaTexture, Batch, BatchConfig, BatchTracer, Blas, BlasHandle, BuildOptions, GpuTriangles,
    GpuVertices, Hit, Instance, Opacity, Ray, Scene, TlasHandle, TraceOptions, Triangles, Variant,
};

pub static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::new().unwrap());
pub static DOCTOR: LazyLock<Doctor> = LazyLock::new(|| Doctor::new(&GPU).unwrap());
pub static TRACER: LazyLock<BatchTracer> = LazyLock::new(|| tracer(&GPU));

pub const VARIANTS: [Variant; 4] =
    [Variant::ShortStack, Variant::ShortStackNoMultibox, Variant::LongStack, Variant::Coherent];

/// Meets the triangle of [`layers`] at z at t = z.
pub const UP: Ray =
    Ray { origin: vec3(1., 2., 0.), t_min: 0., direction: Vec3::Z, t_max: f32::INFINITY };

/// Asserts that a result is an error that fits a pattern.
macro_rules! assert_fails {
    ($result:expr, $($pattern:tt)+) => {
        match $result.map(drop) {
            Err(error) => assert!(matches!(&error, $($pattern)+), "{error:?}"),
            Ok(()) => panic!("it succeeded"),
        }
    };
}
pub(crate) use assert_fails;

/// A device of the test's own, with no optional feature.
pub fn open(required_limits: wgpu::Limits) -> Gpu {
    let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    Gpu::open(&adapter().unwrap(), &descriptor).unwrap()
}

pub fn tracer(gpu: &Gpu) -> BatchTracer {
    BatchTracer::new(&gpu.device, &BatchConfig::default()).unwrap()
}

pub fn on_gpu(scene: &mut Scene, tlas: TlasHandle, rays: &[Ray]) -> Vec<Hit> {
    GPU.trace(&TRACER, scene, &Batch::new(tlas), rays).unwrap()
}

pub fn on_cpu(scene: &Scene, tlas: TlasHandle, rays: &[Ray]) -> Vec<Hit> {
    let tracer = scene.cpu_tracer(tlas).unwrap();
    rays.iter().map(|&ray| tracer.trace(ray, TraceOptions::default())).collect()
}

/// Asserts that two tracers, which may round differently, hit the same primitives.
#[track_caller]
pub fn assert_same(found: &[Hit], expected: &[Hit]) {
    assert_eq!(found.len(), expected.len());
    let name = |hit: &Hit| (hit.status, hit.instance, hit.geometry, hit.primitive);
    for (index, (a, b)) in found.iter().zip(expected).enumerate() {
        let is_near = a.t == b.t || (a.t - b.t).abs() <= 1e-4 * b.t.max(1.0);
        assert!(name(a) == name(b) && is_near, "hit {index} is {a:?}, not {b:?}");
    }
}

pub fn corners_at(z: f32) -> [Vec3; 3] {
    [vec3(0., 0., z), vec3(4., 0., z), vec3(0., 4., z)]
}

/// Non-opaque triangles at z = 1, 2 and so on.
pub fn layers(count: u32) -> Blas {
    let corners: Vec<_> = (1..=count).flat_map(|z| corners_at(z as f32)).collect();
    Blas::build(&[Triangles::unindexed(&corners)], &BuildOptions::default()).unwrap()
}

pub fn scene_of(blas: &Blas) -> (Scene, TlasHandle) {
    let mut scene = Scene::new();
    let blas = scene.add_blas(blas).unwrap();
    let tlas = scene.add_tlas(&[Instance::new(blas, Affine3A::IDENTITY)]).unwrap();
    (scene, tlas)
}

pub fn raised(z: f32) -> Affine3A {
    Affine3A::from_translation(Vec3::Z * z)
}

/// A point in the cube from -1 to 1.
pub fn point(rng: &mut Rng) -> Vec3 {
    vec3(rng.f32(), rng.f32(), rng.f32()) * 2.0 - 1.0
}

/// The corners of `count` triangles scattered around the origin.
pub fn scattered(rng: &mut Rng, count: usize) -> Vec<Vec3> {
    let triangle = |_| {
        let centre = point(rng);
        [(); 3].map(|()| centre + point(rng) * 0.5)
    };
    (0..count).flat_map(triangle).collect()
}

pub fn soup(rng: &mut Rng, count: usize) -> Blas {
    let corners = scattered(rng, count);
    Blas::build(&[Triangles::unindexed(&corners).opaque()], &BuildOptions::default()).unwrap()
}

/// Two clumps far apart, whose instances are worth opening.
pub fn dumbbell() -> Blas {
    let corners = scattered(&mut Rng::with_seed(1), 40);
    let ends: Vec<_> =
        [-9.0, 9.0].iter().flat_map(|end| corners.iter().map(move |corner| corner + end)).collect();
    Blas::build(&[Triangles::unindexed(&ends).opaque()], &BuildOptions::offline()).unwrap()
}

/// A turn, stretch and move by up to `reach`.
pub fn pose(rng: &mut Rng, reach: f32) -> Affine3A {
    let (scale, turn) = (point(rng) * 0.5 + 1.0, Quat::from_scaled_axis(point(rng) * 3.0));
    Affine3A::from_scale_rotation_translation(scale, turn, point(rng) * reach)
}

/// Rays into the cube from `-reach` to `reach`.
pub fn random_rays(rng: &mut Rng, count: usize, reach: f32) -> Vec<Ray> {
    let ray = |_| {
        let origin = point(rng) * reach * 2.0;
        Ray::new(origin, point(rng) * reach - origin)
    };
    (0..count).map(ray).collect()
}

/// Three layers at z = 1, 2 and 3, of which the second faces down. The first has a hole where x is
/// below 2, and is a geometry of its own.
pub fn holed_model() -> Model {
    let mask = AlphaMask {
        image: Some(0),
        vertices: [Vec2::ZERO, Vec2::X, Vec2::Y].map(|uv| (uv, 1.0)).to_vec(),
        cutoff: 0.5,
        wrap: [Wrap::Clamp; 2],
        nearest: true,
    };
    let holed = Part {
        positions: corners_at(1.).to_vec(),
        triangles: vec![[0, 1, 2]],
        mask: Some(mask),
        ..Part::default()
    };
    let positions = [corners_at(2.), corners_at(3.)].concat();
    let whole = Part { positions, triangles: vec![[0, 2, 1], [3, 4, 5]], ..Part::default() };
    Model {
        meshes: vec![Mesh { parts: vec![holed, whole] }],
        placements: vec![Placement { mesh: 0, transform: Affine3A::IDENTITY }],
        images: vec![AlphaImage { width: 2, height: 1, texels: vec![0, 255] }],
        ..Model::default()
    }
}

/// The model with its masks in a table for a hook, and not in its trees.
pub fn with_alpha_table(model: &Model) -> BuiltModel {
    let (alpha, masks) = AlphaTable::new(model).unwrap();
    let build = |(mesh, masks): (&Mesh, Vec<u32>)| {
        Blas::build(&mesh.geometries(&masks), &BuildOptions::default()).unwrap()
    };
    let blases = model.meshes.iter().zip(masks).map(build).collect();
    BuiltModel { blases, alpha, merged: None, ..model.build(&BuildOptions::default()).unwrap() }
}

pub fn mean_steps(hits: &[Hit]) -> f64 {
    hits.iter().map(|hit| f64::from(hit.iterations)).sum::<f64>() / hits.len() as f64
}

pub fn updatable(corners: &[Vec3]) -> Blas {
    Blas::build(&[Triangles::unindexed(corners).opaque()], &BuildOptions::updatable()).unwrap()
}

/// The first three vertices in `buffer`.
pub fn triangle(buffer: &wgpu::Buffer) -> GpuVertices<'_> {
    GpuVertices::new(buffer.slice(..36), 12)
}

pub fn built_on_gpu(buffer: &wgpu::Buffer) -> (Scene, BlasHandle, TlasHandle) {
    let mut scene = Scene::new();
    let blas = scene.add_gpu_blas(&[GpuTriangles::unindexed(triangle(buffer)).opaque()]).unwrap();
    let tlas = scene.add_tlas(&[Instance::new(blas, Affine3A::IDENTITY)]).unwrap();
    (scene, blas, tlas)
}

/// Where [`UP`] hits.
pub fn depth(gpu: &Gpu, scene: &mut Scene, tlas: TlasHandle) -> f32 {
    gpu.trace(&tracer(gpu), scene, &Batch::new(tlas), &[UP]).unwrap()[0].t
}

pub fn encoder(gpu: &Gpu) -> wgpu::CommandEncoder {
    gpu.device.create_command_encoder(&Default::default())
}

/// Runs one workgroup, and waits for it.
pub fn dispatch(pipeline: &wgpu::ComputePipeline, group: &wgpu::BindGroup) {
    GPU.submit(|encoder| {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        Ok(())
    })
    .unwrap();
}

/// A closed cube of side 1 around the origin.
pub fn cube() -> Blas {
    let corners = Vec::from_iter(
        (0..8).map(|i| vec3((i & 1) as f32, (i >> 1 & 1) as f32, (i >> 2) as f32) - 0.5),
    );
    let sides =
        [[0u32, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]];
    let indices = sides.map(|[a, b, c, d]| [a, b, c, a, c, d]);
    Blas::build(
        &[Triangles::indexed(&corners, indices.as_flattened()).opaque()],
        &BuildOptions::default(),
    )
    .unwrap()
}

/// Holes for so many triangles: each is clear near its first corner.
pub fn stripes(count: usize) -> Opacity {
    let texture =
        AlphaTexture::new(AlphaImage { width: 2, height: 1, texels: vec![0, 255] }).unwrap();
    let vertices = [Vec2::ZERO, Vec2::X, Vec2::ONE].map(|uv| (uv, 1.0)).to_vec();
    let mask =
        AlphaMask { image: Some(0), vertices, cutoff: 0.5, wrap: [Wrap::Clamp; 2], nearest: true };
    Opacity::from_mask(&mask, &[texture], &vec![[0, 1, 2]; count]).unwrap()
}
