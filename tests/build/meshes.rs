//! Generated meshes, and building them with each builder.

use fastrand::Rng;
use xrq::glam::Vec3;
use xrq::{Blas, BuildOptions, Triangles};

use super::structure::{Contents, Triangle, check};

pub const UNIT: Triangle = [Vec3::ZERO, Vec3::X, Vec3::Y];

pub fn builders() -> [BuildOptions<'static>; 2] {
    [BuildOptions::default(), BuildOptions::offline()]
}

pub fn geometry(triangles: &[Triangle]) -> Triangles<'_> {
    Triangles::unindexed(triangles.as_flattened())
}

/// Builds and checks a mesh whose triangles are all active.
pub fn build(triangles: &[Triangle], options: &BuildOptions) -> (Blas, Contents) {
    let blas = Blas::build(&[geometry(triangles)], options).unwrap();
    let contents = check(&blas, &[triangles]);
    assert_eq!(contents.places.len(), triangles.len());
    assert!(blas.size_bytes() <= Blas::max_size_bytes(triangles.len(), 1, options));
    (blas, contents)
}

pub fn point(rng: &mut Rng) -> Vec3 {
    Vec3::new(rng.f32(), rng.f32(), rng.f32())
}

/// Rolling ground of `side` by `side` quads.
pub fn terrain(side: usize) -> Vec<Triangle> {
    let at = |i: usize, j: usize| {
        let (x, z) = (i as f32, j as f32);
        Vec3::new(x, (x * 0.3).sin() * (z * 0.2).cos() * 2.0, z)
    };
    let quad = |cell: usize| {
        let (i, j) = (cell % side, cell / side);
        [[at(i, j), at(i, j + 1), at(i + 1, j)], [at(i + 1, j + 1), at(i + 1, j), at(i, j + 1)]]
    };
    (0..side * side).flat_map(quad).collect()
}

/// Unconnected triangles of about `size` in the unit cube.
pub fn soup(count: usize, size: f32) -> Vec<Triangle> {
    let mut rng = Rng::with_seed(1);
    let triangle = |_| {
        let origin = point(&mut rng);
        [(); 3].map(|()| origin + point(&mut rng) * size)
    };
    (0..count).map(triangle).collect()
}

/// Long thin quads and triangles across the unit cube, which are worth splitting.
pub fn slivers(count: usize) -> Vec<Triangle> {
    let mut rng = Rng::with_seed(2);
    let sliver = |i: usize| {
        let (a, b, width) = (point(&mut rng), point(&mut rng), point(&mut rng) * 0.01 + 0.001);
        [[a, b, a + width], [b, b + width, a + width]].into_iter().take(1 + i % 2)
    };
    (0..).flat_map(sliver).take(count).collect()
}

pub fn mapped(triangles: &[Triangle], map: impl Fn(Vec3) -> Vec3) -> Vec<Triangle> {
    triangles.iter().map(|triangle| triangle.map(&map)).collect()
}

/// Meshes on which the surface area heuristic finds no division, or only lopsided ones.
pub fn awkward(count: usize) -> [(&'static str, Vec<Triangle>); 5] {
    let centred = [Vec3::new(-1.0, -1.0, 0.0), Vec3::new(1.0, -1.0, 0.0), Vec3::Y];
    let size = |i: usize| (110.0 * i as f32 / count as f32 - 58.0).exp2();
    let each = |make: &dyn Fn(usize) -> Triangle| (0..count).map(make).collect();
    [
        ("identical", vec![UNIT; count]),
        ("concentric", each(&|i| centred.map(|p| p * (i + 1) as f32))),
        ("nested", each(&|i| centred.map(|p| p * size(i)))),
        (
            "nests",
            each(&|i| UNIT.map(|p| p / (1 << (i % 12 * 2)) as f32 + Vec3::Z * (i / 12 * 9) as f32)),
        ),
        ("exponential", each(&|i| UNIT.map(|p| (p * 0.01 + 1.0) * size(i)))),
    ]
}
