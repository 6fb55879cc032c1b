//! The hard cases: a small input for each kind of fault, with answers worked out in exact fractions.

use std::cell::Cell;

use glam::{Affine3A, Vec3, vec3};

use super::Case;
use super::accuracy::{
    depth_buffer_ignores_far_geometry, depth_buffer_keeps_what_is_not_traced,
    origin_on_a_surface_misses_it, rays_climb_from_a_wide_ground, road_keeps_small_shadows,
    wide_ground_keeps_distances,
};
use super::exam::{Exam, Result, Triangle, is_near, require};
use super::probe::Answer;
use super::sweep::{closed_meshes_never_leak, shared_edge_sweep_never_leaks};
use crate::cpu::Verdict;
use crate::limits::MAX_COORDINATE;
use crate::{
    Aabb, Blas, Boxes, BuildError, GeometryFlags, HitStatus, Indices, Instance, Ray, RayFlags,
    Triangles, Vertices,
};

macro_rules! cases {
    ($($run:ident,)*) => { &[$(Case { name: stringify!($run), run: $run }),*] };
}

/// Every case. The sweeps, which take longest, come last.
pub const CASES: &[Case] = cases![
    origin_on_a_box_plane,
    negative_zero_direction,
    box_of_no_thickness,
    axis_parallel_ray_is_culled,
    shared_edge_never_leaks,
    shared_edge_counts_once,
    tiny_triangle,
    huge_coordinates,
    points_and_lines,
    nan_vertex_hides_nothing,
    nan_ray_misses_at_once,
    equal_centroids,
    many_copies_of_a_triangle,
    empty_and_tiny_trees,
    mirrored_instance,
    world_normal,
    singular_instance,
    split_triangle_counts_once,
    refitted_mesh_is_still_culled,
    replaced_mesh_is_still_culled,
    mesh_in_a_shared_buffer,
    interval_ends,
    wide_ground_keeps_distances,
    rays_climb_from_a_wide_ground,
    origin_on_a_surface_misses_it,
    road_keeps_small_shadows,
    depth_buffer_ignores_far_geometry,
    depth_buffer_keeps_what_is_not_traced,
    shared_edge_sweep_never_leaks,
    closed_meshes_never_leak,
];

/// Two coplanar triangles whose shared edge runs from the origin to (3, 3, 2).
pub(super) const SLANTED_QUAD: [Triangle; 2] =
    [[[3., 0., 1.], [3., 3., 2.], [0., 0., 0.]], [[0., 3., 1.], [0., 0., 0.], [3., 3., 2.]]];

/// Where `UP` meets `flat`.
const UV: [f32; 2] = [0.25, 0.5];
const UP: Ray = ray([1., 2., 0.], [0., 0., 1.]);
const ONTO_GRID: Ray = ray([100.25, 200.5, 5.], [0., 0., -1.]);
const SKIMMING: Ray = ray([-1., 0., 0.5], [1., 0., 0.]);

const fn ray(origin: [f32; 3], direction: [f32; 3]) -> Ray {
    let (origin, direction) = (Vec3::from_array(origin), Vec3::from_array(direction));
    Ray { origin, t_min: 0.0, direction, t_max: 100.0 }
}

fn flat(z: f32) -> Triangle {
    [[0., 0., z], [4., 0., z], [0., 4., z]]
}

fn grid() -> Vec<Triangle> {
    let cell = |n: u32| {
        let at = |i: u32, j: u32| [(n % 256 + i) as f32, (n / 256 + j) as f32, 0.];
        [[at(0, 0), at(1, 0), at(0, 1)], [at(1, 0), at(1, 1), at(0, 1)]]
    };
    (0..256 * 256).flat_map(cell).collect()
}

fn is_quick_grid_hit(answer: &Answer) -> bool {
    answer.is(102_600, 5., UV) && answer.hit.iterations < 100
}

/// A long thin triangle at `y`, and a row of small ones that make it worth splitting.
fn thin_among_small(y: f32) -> Vec<Triangle> {
    let small = (0..64).map(|k| k as f32).map(|k| [[k, 2., 0.], [k + 1., 2., 0.], [k, 3., 1.]]);
    [[[0., y - 1., 0.], [0., y + 1., 0.], [64., y, 1.]]].into_iter().chain(small).collect()
}

/// A zero direction component times an infinite reciprocal is NaN.
fn origin_on_a_box_plane(exam: &mut Exam<'_>) -> Result {
    let halves =
        [[[0., -1., 2.], [0., 1., 2.], [-2., 0., 2.]], [[0., 1., 2.], [0., -1., 2.], [2., 0., 2.]]];
    let ray = ray([0.; 3], [0., 0., 1.]);
    let is_on_edge = |a: &Answer| a.is(0, 2., [0.5, 0.]) || a.is(1, 2., [0.5, 0.]);
    exam.expect(&mut exam.solid(&halves)?, ray, is_on_edge)?;
    exam.expect(&mut exam.counted(&halves)?, ray, |a| is_on_edge(a) && a.candidates == 1)?;

    // Together the two are one record. As instances they have a box each, and both end at x = 0.
    let flags = GeometryFlags::NO_DUPLICATE_ANYHIT_INVOCATION;
    let (left, right) = (exam.blas(&halves[..1], flags)?, exam.blas(&halves[1..], flags)?);
    let mut apart = exam.place(&[(&left, Affine3A::IDENTITY), (&right, Affine3A::IDENTITY)])?;
    exam.expect(&mut apart, ray, |a| is_on_edge(a) && a.candidates == 1)
}

fn negative_zero_direction(exam: &mut Exam<'_>) -> Result {
    let ray = ray([1., 2., 0.], [-0., -0., 1.]);
    exam.expect(&mut exam.solid(&[flat(1.), flat(3.)])?, ray, |a| a.is(0, 1., UV))
}

fn box_of_no_thickness(exam: &mut Exam<'_>) -> Result {
    exam.expect(&mut exam.solid(&[flat(2.)])?, UP, |a| a.is(0, 2., UV) && a.hit.front_face == 0)
}

fn axis_parallel_ray_is_culled(exam: &mut Exam<'_>) -> Result {
    exam.expect(&mut exam.solid(&grid())?, ONTO_GRID, is_quick_grid_hit)
}

/// Möller and Trumbore's test misses both triangles, and so does Woop's once it is fused.
fn shared_edge_never_leaks(exam: &mut Exam<'_>) -> Result {
    let ray = ray([0.8, 2.7, 7.], [0.4, -1.5, -6.2]);
    let is_on_edge = |a: &Answer| a.is(0, 1., [0.4, 0.6]) || a.is(1, 1., [0.6, 0.4]);
    exam.expect(&mut exam.solid(&SLANTED_QUAD)?, ray, is_on_edge)?;
    exam.expect(&mut exam.counted(&SLANTED_QUAD)?, ray, |a| is_on_edge(a) && a.candidates == 1)
}

fn shared_edge_counts_once(exam: &mut Exam<'_>) -> Result {
    let square =
        |z| [[[0., 0., z], [2., 0., z], [2., 2., z]], [[0., 0., z], [2., 2., z], [0., 2., z]]];
    let mut squares = exam.counted([1., 3.].map(square).as_flattened())?;
    exam.expect(&mut squares, ray([1., 1., 0.], [0., 0., 1.]), |a| {
        a.candidates == 2 && a.is_hit_at(1.) && is_near(a.farthest_t, 3.)
    })
}

/// A fixed epsilon on the determinant would discard it.
fn tiny_triangle(exam: &mut Exam<'_>) -> Result {
    let s = 2f32.powi(-20);
    let mut tiny = exam.solid(&[[[0., 0., 1.], [4. * s, 0., 1.], [0., 4. * s, 1.]]])?;
    exam.expect(&mut tiny, ray([s, 2. * s, 0.], [0., 0., 1.]), |a| a.is(0, 1., UV))
}

fn huge_coordinates(exam: &mut Exam<'_>) -> Result {
    let build = |half_side: f32| {
        Blas::build_boxes(
            &[Boxes::new(&[Aabb::new([-half_side; 3], [half_side; 3]); 8])],
            &exam.options,
        )
    };
    let names_limit = build(3e38).is_err_and(|error| {
        matches!(error, BuildError::CoordinateOutOfRange { .. })
            && error.to_string().contains(&format!("{MAX_COORDINATE:e}"))
    });
    require(names_limit, "boxes past MAX_COORDINATE are refused, naming it")?;
    let mut largest = exam.alone(&build(MAX_COORDINATE)?)?;
    exam.expect(&mut largest, UP, |a| a.candidates == 8)?;

    let s = 2f32.powi(50);
    let mut huge = exam.solid(&[[[0., 0., s], [4. * s, 0., s], [0., 4. * s, s]]])?;
    let ray = Ray { t_max: 1e30, ..ray([s, 2. * s, 0.], [0., 0., 1.]) };
    exam.expect(&mut huge, ray, |a| a.is(0, s, UV))
}

fn points_and_lines(exam: &mut Exam<'_>) -> Result {
    let (point, line) = ([[1., 2., 1.]; 3], [[0., 2., 1.], [1., 2., 1.], [2., 2., 1.]]);
    exam.expect(&mut exam.solid(&[point, line, flat(2.)])?, UP, |a| a.is(2, 2., UV))?;
    let mut subject = exam.movable(&[point, line, flat(2.)])?;
    exam.expect(&mut subject, UP, |a| a.is(2, 2., UV))?;
    exam.refit(&mut subject, &[flat(1.), line, flat(2.)])?;
    exam.expect(&mut subject, UP, |a| a.is(0, 1., UV))
}

fn nan_vertex_hides_nothing(exam: &mut Exam<'_>) -> Result {
    (0..3).try_for_each(|axis| {
        let mut broken = flat(1.);
        broken[0][axis] = f32::NAN;
        exam.expect(&mut exam.solid(&[broken, flat(2.)])?, UP, |a| a.is(1, 2., UV))
    })
}

fn nan_ray_misses_at_once(exam: &mut Exam<'_>) -> Result {
    let rays = [
        Ray { direction: Vec3::NAN, ..ONTO_GRID },
        Ray { direction: Vec3::ZERO, ..ONTO_GRID },
        Ray { t_max: f32::NAN, ..ONTO_GRID },
        Ray { t_min: f32::NAN, ..ONTO_GRID },
        Ray { origin: ONTO_GRID.origin.with_y(f32::NAN), ..ONTO_GRID },
    ];
    exam.expect_all(&mut exam.solid(&grid())?, RayFlags::empty(), &rays, "", |_, a| {
        a.hit.status() == HitStatus::Invalid && a.hit.iterations == 0
    })
}

/// No plane parts the boxes' centres, so a builder may recurse for ever or overfill a leaf.
fn equal_centroids(exam: &mut Exam<'_>) -> Result {
    let nested = (1..=256).map(|k| k as f32).map(|k| [[-k, -k, 2.], [k, -k, 2.], [0., k, 2.]]);
    let nested: Vec<_> = nested.collect();
    exam.expect(&mut exam.solid(&nested)?, ray([0., 255.5, 0.], [0., 0., 1.]), |a| {
        a.is(255, 2., [1. / 2048., 1023. / 1024.])
    })?;
    exam.expect(&mut exam.counted(&nested)?, ray([0.; 3], [0., 0., 1.]), |a| a.candidates == 256)
}

/// More than a 16-bit count holds, and more rounds than Mesa 22 runs.
fn many_copies_of_a_triangle(exam: &mut Exam<'_>) -> Result {
    exam.is_long = true;
    exam.expect(&mut exam.counted(&vec![flat(2.); 65_537])?, UP, |a| a.candidates == 65_537)
}

fn empty_and_tiny_trees(exam: &mut Exam<'_>) -> Result {
    exam.expect(&mut exam.place(&[])?, UP, Answer::is_miss)?;
    exam.expect(&mut exam.solid(&[])?, UP, Answer::is_miss)?;
    let layers = [1., 2., 3., 4., 5.].map(flat);
    for count in 1..=layers.len() {
        exam.expect(&mut exam.solid(&layers[..count])?, UP, |a| a.is(0, 1., UV))?;
    }
    let (empty, full) = (exam.opaque(&[])?, exam.opaque(&layers[..1])?);
    let mut both = exam.place(&[(&empty, Affine3A::IDENTITY), (&full, Affine3A::IDENTITY)])?;
    exam.expect(&mut both, UP, |a| a.is(0, 1., UV) && a.hit.instance == 1)
}

/// Facing is judged in object space, so only a mirror in the vertices changes it.
fn mirrored_instance(exam: &mut Exam<'_>) -> Result {
    let rays = [ray([-1., 2., 5.], [0., 0., -1.])];
    let cull = RayFlags::CULL_BACK_FACING_TRIANGLES;
    let mirror = Affine3A::from_scale(vec3(-1., 1., 1.));
    let mut placed = exam.place(&[(&exam.opaque(&[flat(0.)])?, mirror)])?;
    exam.expect_all(&mut placed, cull, &rays, "", |_, a| a.is(0, 5., UV) && a.hit.front_face == 1)?;
    let mut baked = exam.solid(&[flat(0.).map(|[x, y, z]| [-x, y, z])])?;
    exam.expect_all(&mut baked, cull, &rays, "", |_, a| a.is_miss())
}

fn world_normal(exam: &mut Exam<'_>) -> Result {
    let corner = exam.opaque(&[[[1., 0., 0.], [0., 1., 0.], [0., 0., 1.]]])?;
    let mut stretched = exam.place(&[(&corner, Affine3A::from_scale(vec3(2., 1., 1.)))])?;
    exam.expect(&mut stretched, ray([0.5, 0.25, 5.], [0., 0., -1.]), |a| {
        a.is(0, 4.5, UV) && a.has_normal(vec3(1., 2., 2.) / 3.)
    })
}

fn singular_instance(exam: &mut Exam<'_>) -> Result {
    let (near, far) = (exam.opaque(&[flat(1.)])?, exam.opaque(&[flat(2.)])?);
    let mut both =
        exam.place(&[(&near, Affine3A::from_scale(Vec3::ZERO)), (&far, Affine3A::IDENTITY)])?;
    require(
        exam.on_gpu || both.scene.inactive_instances(both.tlas)? == [0],
        "instance 0 is reported",
    )?;
    exam.expect(&mut both, UP, |a| a.is(0, 2., UV) && a.hit.instance == 1)?;
    both.scene.set_transform(both.tlas, 0, Affine3A::IDENTITY)?;
    exam.expect(&mut both, UP, |a| a.is(0, 1., UV) && a.hit.instance == 0)
}

fn split_triangle_counts_once(exam: &mut Exam<'_>) -> Result {
    let is_once = |a: &Answer| a.candidates == 1 && a.is(0, 33., UV);
    exam.expect(&mut exam.counted(&thin_among_small(0.))?, SKIMMING, is_once)?;

    // Along an axis, splitting does not pay. So the scene is also laid along a diagonal, under a
    // ray that stays close enough to the long triangle to pass through several of its boxes.
    let turn = |[x, y, z]: [f32; 3]| [x - y, x + y, z];
    let turned: Vec<_> = thin_among_small(0.).iter().map(|corners| corners.map(turn)).collect();
    let climb = 15. / 1024.;
    let ray = ray(turn([-1., 0., 0.5 - 33. * climb]), turn([1., 0., climb]));
    exam.expect(&mut exam.counted(&turned)?, ray, is_once)?;

    if exam.on_gpu {
        return Ok(());
    }
    let mut splittable = exam.solid(&turned)?;
    let mut offers = 0;
    let tracer = splittable.scene.cpu_tracer(splittable.tlas)?;
    tracer.trace_with(ray, RayFlags::FORCE_NON_OPAQUE.into(), |_| {
        offers += 1;
        Verdict::Ignore
    });
    require((offers > 1) == exam.is_offline(), "without the flag, the offline builder splits")?;
    exam.expect(&mut splittable, ray, |a| a.is(0, 33., UV))
}

/// A refit must neither keep the old boxes nor give every leaf a large one.
fn refitted_mesh_is_still_culled(exam: &mut Exam<'_>) -> Result {
    let mut subject = exam.movable(&thin_among_small(0.))?;
    exam.refit(&mut subject, &thin_among_small(10.))?;
    exam.expect(&mut subject, SKIMMING, Answer::is_miss)?;
    exam.expect(&mut subject, ray([-1., 10., 0.5], [1., 0., 0.]), |a| a.is(0, 33., UV))?;

    let (mut subject, before) = (exam.movable(&grid())?, Cell::new(0));
    exam.expect(&mut subject, ONTO_GRID, |a| {
        before.set(before.get().max(a.hit.iterations));
        is_quick_grid_hit(a)
    })?;
    exam.refit(&mut subject, &grid())?;
    exam.expect(&mut subject, ONTO_GRID, |a| {
        is_quick_grid_hit(a) && a.hit.iterations <= before.get()
    })
}

/// Refitting a TLAS must neither keep the old boxes nor lose their tightness.
fn replaced_mesh_is_still_culled(exam: &mut Exam<'_>) -> Result {
    let (before, after) = (thin_among_small(0.), thin_among_small(10.));
    let below = Affine3A::from_translation(vec3(0., 0., -5.));
    let (before, grid) = (exam.opaque(&before)?, exam.opaque(&grid())?);
    let mut both = exam.place(&[(&before, Affine3A::IDENTITY), (&grid, below)])?;
    exam.expect(&mut both, SKIMMING, |a| a.is(0, 33., UV))?;

    let after = Instance::new(both.scene.add_blas(&exam.opaque(&after)?)?, Affine3A::IDENTITY);
    both.scene.set_instance(both.tlas, 0, after)?;
    exam.expect(&mut both, SKIMMING, Answer::is_miss)?;
    exam.expect(&mut both, ray([-1., 10., 0.5], [1., 0., 0.]), |a| a.is(0, 33., UV))?;
    both.scene.set_transform(both.tlas, 1, Affine3A::IDENTITY)?;
    exam.expect(&mut both, ONTO_GRID, is_quick_grid_hit)
}

fn mesh_in_a_shared_buffer(exam: &mut Exam<'_>) -> Result {
    let [a, b, c] = flat(2.);
    let buffer = [[9.; 3], [9.; 3], a, b, c].map(|[x, y, z]| [-1., x, y, z, -1.]);
    let vertices = Vertices { offset_bytes: 2 * 20 + 4, count: 3, ..Vertices::new(&buffer) };
    let indices = [7, 7, 7, 2, 0, 1];
    let build = |first: usize| {
        let mesh = Triangles::new(vertices, Indices::U16(&indices[first..][..3]));
        Blas::build(&[mesh.opaque()], &exam.options)
    };
    let is_refused = matches!(build(0), Err(BuildError::IndexOutOfRange { index: 7, .. }));
    require(is_refused, "index 7 is refused")?;
    let mut mesh = exam.alone(&build(3)?)?;
    exam.expect(&mut mesh, UP, |a| a.is(0, 2., [0.25, 0.25]))
}

fn interval_ends(exam: &mut Exam<'_>) -> Result {
    let rays = [[1.5, 100.], [1., 3.], [1., 2.], [0., 1.]];
    let rays = rays.map(|[t_min, t_max]| Ray { t_min, t_max, ..UP });
    let mut layers = exam.solid(&[1., 2., 3.].map(flat))?;
    exam.expect_all(&mut layers, RayFlags::empty(), &rays, "", |index, a| match index {
        0 | 1 => a.is(1, 2., UV),
        _ => a.is_miss(),
    })
}
