//! Seeded searches for lost hits in hard geometry, on every tracer. Each also bounds the steps taken,
//! since a right answer after walking the whole tree is a fault too.

use xrq::glam::{Affine3A, Mat3, Vec3, vec3};

use crate::harness::job::*;
use crate::harness::random::{Random, cube, for_seeds, grid};
use crate::harness::trial::{Run, Trial};
use crate::truth::world::*;

const RAYS: usize = 256;

/// Expects the mean and the worst ray to take at most these many steps. Each scene here has over a
/// thousand triangles. A stack of one or two entries may double the steps by recovering.
fn assert_steps(run: &Run, [mean, worst]: [u32; 2]) {
    let factor = if run.setup().is_some_and(|setup| setup.stack_size.is_some()) { 2 } else { 1 };
    let steps = run.iterations();
    let found = [steps.iter().sum::<u32>() / steps.len() as u32, steps.into_iter().max().unwrap()];
    assert!(found[0] <= mean * factor && found[1] <= worst * factor, "mean and worst: {found:?}");
}

/// Also expects a quarter of the rays to hit, so that the test is not empty.
fn check(trial: Trial, steps: [u32; 2]) {
    for run in trial.runs() {
        assert!(run.hit_count() * 4 >= run.outcomes.len(), "only {} hits", run.hit_count());
        assert_steps(&run, steps);
    }
}

/// A closed surface among loose triangles.
fn clutter(random: &mut Random) -> Vec<Triangle> {
    [random.blob(10), random.soup(600, 0.08)].concat()
}

fn moved(mesh: &[Triangle], place: impl Fn(Vec3) -> Vec3) -> Vec<Geometry> {
    vec![triangles(mesh.iter().map(|triangle| triangle.map(&place)), 0)]
}

/// The rays are offered everything, and must cross a closed surface an odd number of times.
fn assert_odd_crossings(world: &World, jobs: &[Job], steps: [u32; 2]) {
    for run in Trial::new(world, jobs).on_edges().in_software().runs() {
        for (job, outcome) in jobs.iter().zip(&run.outcomes) {
            assert!(outcome.offered().len() % 2 == 1, "{job:?} met {:?}", outcome.offered());
        }
        assert_steps(&run, steps);
    }
}

/// A vertex, or a point on an edge.
fn seam(random: &mut Random, mesh: &[Triangle]) -> Vec3 {
    let (triangle, corner) = (random.pick(mesh), random.0.usize(..3));
    let share = random.between(0.0, 1.0);
    triangle[corner].lerp(triangle[(corner + 1) % 3], random.pick(&[0.0, 0.0, 0.5, share]))
}

#[test]
fn scenes_trace_alike_from_tiny_to_huge() {
    for_seeds(|random| {
        let mesh = clutter(random);
        for scale in [2f32.powi(-20), random.between(-20.0, 20.0).exp2(), 2f32.powi(20)] {
            // The scale is in the vertices for one TLAS, and in the instance for the other.
            let scaled = Placement::at(1, Affine3A::from_scale(Vec3::splat(scale)));
            let meshes = vec![moved(&mesh, |p| p * scale), moved(&mesh, |p| p)];
            let world = World { meshes, tlases: vec![vec![Placement::of(0)], vec![scaled]] };
            let jobs = random.many(RAYS, |random| {
                let ray = random.job(3.0).ray;
                let direction = ray.direction * random.pick(&[1.0, scale]);
                Job { tlas: random.0.u32(..2), ..Job::new(ray.origin * scale, direction) }
            });
            check(Trial::new(&world, &jobs), [25, 80]);
        }
    });
}

#[test]
fn scenes_far_from_the_origin_lose_nothing() {
    for_seeds(|random| {
        let mesh = clutter(random);
        for distance in [1e3, 1e5] {
            let centre = random.direction() * distance;
            let placed =
                Placement::at(1, Affine3A::from_mat3_translation(random.rotation(), centre));
            let meshes = vec![moved(&mesh, |p| p + centre), moved(&mesh, |p| p)];
            let world = World { meshes, tlases: vec![vec![Placement::of(0)], vec![placed]] };
            let jobs = random.many(RAYS, |random| {
                let job = Job { tlas: random.0.u32(..2), ..random.job(3.0) };
                job.from(job.ray.origin + centre)
            });
            check(Trial::new(&world, &jobs).in_software(), [25, 80]);
        }
    });
}

#[test]
fn rays_from_far_away_lose_nothing() {
    for_seeds(|random| {
        let world = World::of(moved(&clutter(random), |p| p));
        check(Trial::new(&world, &random.many(RAYS, |random| random.job(1000.0))), [25, 80]);
    });
}

#[test]
fn slivers_are_hit_where_they_are() {
    for_seeds(|random| {
        for width in [1e-2, 1e-4, 1e-6] {
            let mesh = random.slivers(1200, 0.3, width);
            let jobs = random.many(RAYS, |random| {
                let (sliver, origin) = (random.pick(&mesh), random.point() * 2.0);
                Job::new(origin, random.inside(sliver) - origin)
            });
            let trial = Trial::new(&World::of([triangles(mesh, 0)]), &jobs).in_software();
            check(if width < 1e-5 { trial.on_edges() } else { trial }, [70, 220]);
        }
    });
}

#[test]
fn coincident_and_coplanar_triangles_are_all_offered() {
    for_seeds(|random| {
        let turn = random.rotation();
        let flat = |t: Triangle| t.map(|p| turn * p.with_z(0.0));
        let mut mesh: Vec<_> = random.soup(500, 0.15).into_iter().map(flat).collect();
        mesh.extend_from_within(..);
        mesh.extend(mesh.clone().into_iter().step_by(3).map(reversed));
        let jobs = random.many(RAYS, |random| {
            let (origin, accept) = (
                turn * (random.point() * 3.0).with_z(random.pick(&[-1.0, 1.0])),
                random.pick(&[ACCEPT_ALL, ACCEPT_NONE, ACCEPT_EVEN]),
            );
            let triangle = random.pick(&mesh);
            Job { accept, ..Job::new(origin, random.inside(triangle) - origin) }
        });
        check(Trial::new(&World::of([triangles(mesh, 0)]), &jobs).on_edges(), [50, 200]);
    });
}

#[test]
fn rays_through_vertices_and_edges_cross_a_closed_mesh_once() {
    for_seeds(|random| {
        let scale = random.between(-20.0, 20.0).exp2();
        let centre = random.point() * random.pick(&[0.0, 1000.0]);
        let world = World::of(moved(&random.blob(10), |p| (p + centre) * scale));
        let jobs = random.many(2 * RAYS, |random| {
            let origin = (centre + random.point() * 0.3) * scale;
            Job::new(origin, seam(random, &world.meshes[0][0].triangles) - origin).listing()
        });
        assert_odd_crossings(&world, &jobs, [25, 80]);
    });
}

#[test]
fn rays_along_edges_leave_a_closed_mesh() {
    for_seeds(|random| {
        // A waisted shape, some of whose edges lead on into its inside.
        let mesh =
            cube(12, |p| p * vec3(1.0, 0.25 + p.x.abs().min(0.5), 0.25 + p.x.abs().min(0.5)));
        let turn = [Mat3::IDENTITY, random.rotation()];
        let turn = random.pick(&turn);
        let jobs = random.many(RAYS, |random| {
            // The edges of the slope from the waist outward, followed back through the waist.
            let row = random.0.i32(-5..=5) as f32 / 6.0;
            let (side, x) = (random.pick(&[-1.0, 1.0]), random.pick(&[-1.0, 1.0]));
            let (waist, shoulder) =
                (vec3(0.0, 0.25 * side, 0.25 * row), vec3(0.5 * x, 0.75 * side, 0.75 * row));
            let (waist, shoulder) = (turn * waist, turn * shoulder);
            Job::new(waist + (waist - shoulder) * 0.25, shoulder - waist).listing()
        });
        assert_odd_crossings(&World::of(moved(&mesh, |p| turn * p)), &jobs, [80, 120]);
    });
}

#[test]
fn rays_inside_box_faces_leave_a_closed_mesh() {
    for_seeds(|random| {
        // Every box of this tree has its faces on the lattice that the rays start from.
        let world = World::of([triangles(cube(16, |p| p * 8.0), 0)]);
        let jobs = random.many(2 * RAYS, |random| {
            let mut direction = [(); 3].map(|()| random.pick(&[0.0, -0.0, 1.0, -1.0, 0.5]));
            direction[random.0.usize(..3)] = random.pick(&[1.0, -1.0]);
            Job::new((random.point() * 7.0).round(), direction.into()).listing()
        });
        assert_odd_crossings(&world, &jobs, [30, 80]);
    });
}

#[test]
fn rays_just_beside_box_faces_leave_a_closed_mesh() {
    for_seeds(|random| {
        // Faces at zero are the ones that a ray can be closest to.
        let world = World::of([triangles(cube(16, |p| p * 8.0), 0)]);
        let jobs = random.many(4 * RAYS, |random| {
            let mut tiny = || random.between(-149.0, -10.0).exp2() * random.pick(&[-1.0, 0.0, 1.0]);
            let (mut origin, mut direction) =
                (vec3(tiny(), tiny(), 0.0), vec3(tiny(), tiny(), 0.0));
            let (axis, length) = (random.0.usize(..3), random.pick(&[-100, -80, 0, 0, 100]));
            for vector in [&mut origin, &mut direction] {
                vector.as_mut().swap(2, axis);
            }
            direction[axis] = random.pick(&[-1.0, 1.0]);
            origin[axis] = direction[axis] * random.pick(&[-7.0, 7.0]);
            Job::new(origin, direction * 2f32.powi(length)).listing()
        });
        assert_odd_crossings(&world, &jobs, [40, 80]);
    });
}

#[test]
fn rays_almost_in_a_triangles_plane_hit_where_they_cross_it() {
    for_seeds(|random| {
        let mesh = random.soup(1200, 0.1);
        let jobs = random.many(2 * RAYS, |random| {
            let triangle @ [a, b, c] = random.pick(&mesh);
            let normal = (b - a).cross(c - a).normalize();
            let slope = random.between(-26.0, -6.0).exp2() * random.pick(&[-1.0, 0.0, 1.0]);
            let direction = normal.cross(random.direction()).normalize() + normal * slope;
            Job::new(random.inside(triangle) - direction * random.pick(&[0.01, 0.3]), direction)
        });
        check(Trial::new(&World::of([triangles(mesh, 0)]), &jobs).on_edges(), [50, 200]);
    });
}

#[test]
fn tiny_and_signed_zero_direction_components_are_ordinary() {
    for_seeds(|random| {
        let terrain = grid(24, |i, j| vec3(i as f32 / 12.0 - 1.0, j as f32 / 12.0 - 1.0, 0.0));
        let mesh = moved(&[clutter(random), terrain].concat(), |p| p);
        let quarter_turn = Affine3A::from_mat3(Mat3::from_cols(Vec3::Y, -Vec3::X, Vec3::Z));
        let tlases = vec![vec![Placement::of(0)], vec![Placement::at(0, quarter_turn); 2]];
        let tiny =
            [0.0, f32::from_bits(1), 1e-39, f32::MIN_POSITIVE, 1e-30, 5e-20, 6e-20, 1e-12, 1e-7];
        let jobs = random.many(2 * RAYS, |random| {
            let mut direction =
                Vec3::from([(); 3].map(|()| random.pick(&tiny) * random.pick(&[-1.0, 1.0])));
            direction[random.0.usize(..3)] = random.pick(&[-1.0, 1.0]);
            Job { tlas: random.0.u32(..2), ..Job::new(random.point() - direction * 2.0, direction) }
        });
        check(Trial::new(&World { meshes: vec![mesh], tlases }, &jobs), [50, 200]);
    });
}

#[test]
fn very_long_and_very_short_directions_change_only_t() {
    for_seeds(|random| {
        let sheared = Placement::at(0, Affine3A::from_mat3(random.shear(2.0)));
        let tlases = vec![vec![Placement::of(0)], vec![sheared]];
        let world = World { meshes: vec![moved(&clutter(random), |p| p)], tlases };
        let jobs = random.many(2 * RAYS, |random| {
            let (job, exponent) = (random.job(3.0), random.between(-99.0, 99.0));
            let length = random.pick(&[-99.0, exponent, 99.9]).exp2();
            Job { tlas: random.0.u32(..2), ..job.along(job.ray.direction.normalize() * length) }
        });
        check(Trial::new(&world, &jobs), [25, 80]);
    });
}

#[test]
fn sheared_mirrored_and_singular_instances_agree_with_the_reference() {
    for_seeds(|random| {
        let placements = random.many(40, |random| {
            let ratio = random.pick(&[1.0, 3.0, 30.0, 300.0]);
            let whole = random.shear(ratio) * 0.4 / ratio.sqrt().sqrt();
            // With so few digits, the determinant is exactly zero in the reference's arithmetic too.
            let [x, y] = [whole.x_axis, whole.y_axis].map(|axis| (axis * 64.0).round() / 64.0);
            let singular = Mat3::from_cols(x, y, x * 2.0 - y);
            let linear = random.pick(&[whole, whole, whole, singular]);
            Placement::at(0, Affine3A::from_mat3_translation(linear, random.point() * 1.5))
        });
        let world = World::new([moved(&random.blob(6), |p| p)], placements);
        let jobs = random
            .many(RAYS, |random| random.job(4.0).flags(random.pick(&[0, CULL_BACK, CULL_FRONT])));
        check(Trial::new(&world, &jobs), [120, 400]);
    });
}

/// The rays start at one of `distances`, in radii of the instance.
fn assert_opened_instances_are_tight(
    random: &mut Random,
    mesh: &[Triangle],
    distances: &[f32],
    steps: [u32; 2],
) {
    // The instances overlap, so that the offline builder opens them. A mask picks one.
    let placements: Vec<_> = (0..8)
        .map(|bit| {
            let linear = [random.rotation(), random.shear(4.0)][bit % 2];
            let transform = Affine3A::from_mat3_translation(linear, random.point() * 0.5);
            Placement { mask: 1 << bit, ..Placement::at(0, transform) }
        })
        .collect();
    // Each ray comes from far outside, passes a seam, and ends well inside the surface.
    let aim = |random: &mut Random| {
        let Placement { transform, mask, .. } = random.pick(&placements);
        let target = transform.transform_point3(seam(random, mesh));
        let radial = target - Vec3::from(transform.translation);
        // Along an axis, a ray can run just outside the face of a piece's box.
        let axis = Vec3::AXES[radial.abs().max_position()];
        let outward = random.pick(&[radial, axis * axis.dot(radial), axis * axis.dot(radial)]);
        // It passes the seam by about as much as it is rounded on its way into object space.
        let way = outward * random.pick(distances);
        let end = target - outward * 0.7 + random.point() * way.length() * 2f32.powi(-24);
        let job = Job { mask: mask.into(), ..Job::new(end + way, -way).between(0.0, 1.0) };
        (transform.inverse().transform_point3(end).length() < 0.8).then_some(job.listing())
    };
    let jobs: Vec<_> = random.many(4 * RAYS, aim).into_iter().flatten().collect();
    assert!(jobs.len() > RAYS);
    assert_odd_crossings(&World::new([moved(mesh, |p| p)], placements), &jobs, steps);
}

#[test]
fn closed_meshes_under_opened_rotated_instances_never_leak() {
    for_seeds(|random| {
        // A cube's vertices are the corners of its boxes, so they lie on the faces of its pieces'.
        for mesh in [random.blob(10), cube(4, |p| p), cube(10, |p| p)] {
            assert_opened_instances_are_tight(random, &mesh, &[3.0, 10.0, 15.0, 1000.0], [80, 160]);
        }
    });
}

#[test]
fn opened_instances_never_leak_from_any_distance() {
    for_seeds(|random| {
        for mesh in [random.blob(10), cube(4, |p| p), cube(10, |p| p)] {
            assert_opened_instances_are_tight(random, &mesh, &[1e5], [400, 1200]);
        }
    });
}
