//! World normals, and spawn points that neither hit their own surface nor jump a close one.

use xrq::glam::{Affine3A, DVec3, Mat3, Vec3, Vec3A, vec3};

use crate::harness::job::*;
use crate::harness::random::{Random, for_seeds};
use crate::harness::trial::{Run, Trial, runs};
use crate::truth::world::*;

#[test]
fn world_normals_follow_the_inverse_transpose_and_ignore_the_instances_flags() {
    let placed = |x: f32, flags| {
        vec![Placement { flags, ..Placement::at(0, Affine3A::from_scale(vec3(x, 1.0, 1.0))) }]
    };
    let tlases = vec![placed(2.0, 0), placed(2.0, COUNTERCLOCKWISE), placed(-2.0, 0)];
    let world = World { meshes: vec![vec![triangles([Vec3::AXES], 0)]], tlases };
    let xs = [1.0, 1.0, -1.0];
    let job = |tlas: u32, z: f32| Job {
        tlas,
        ..Job::new(vec3(xs[tlas as usize] * 0.5, 0.25, z), Vec3::Z * -z)
    };
    let jobs = [0, 1, 2].map(|tlas| [job(tlas, 4.0), job(tlas, -4.0)]).concat();
    for run in runs(&world, &jobs).filter(Run::has_details) {
        for (job, outcome) in jobs.iter().zip(&run.outcomes) {
            let details = outcome.end.committed.details;
            let normal = Vec3A::new(xs[job.tlas as usize], 2.0, 2.0) / 3.0;
            assert!(details.world_normal.abs_diff_eq(normal, 1e-6));
            assert!(details.facing_normal.abs_diff_eq(normal * job.ray.origin.z.signum(), 1e-6));
        }
    }
}

/// One triangle of unit length before scaling, to spawn rays from.
#[derive(Clone, Copy, Debug)]
struct Case {
    scale: f32,
    /// Its length over its width.
    thinness: f32,
    /// How far it lies from its own space's origin, and the instance from the world's, in lengths.
    from_object_origin: f32,
    from_world_origin: f32,
    /// How much more the instance stretches one direction than another; 0 for no transform.
    shear: f32,
}

const PLAIN: Case =
    Case { scale: 1.0, thinness: 2.0, from_object_origin: 1.0, from_world_origin: 0.0, shear: 0.0 };

/// The triangle between two large lids, which lie as close as `f32` lets surfaces be told apart.
struct Sandwich {
    triangle: Triangle,
    normal: DVec3,
    lids: [Triangle; 2],
    transform: Affine3A,
    /// The sine of the flattest angle at which a ray can be known to leave the triangle.
    flattest: f32,
}

impl Sandwich {
    fn new(random: &mut Random, case: Case) -> Self {
        let Case { scale, thinness, from_object_origin, from_world_origin, shear } = case;
        let sliver = random.slivers(1, 1.0, thinness.recip())[0];
        let shift = random.direction() * from_object_origin - sliver[0];
        let triangle = sliver.map(|p| (p + shift) * scale);
        let [a, b, c] = triangle.map(|p| p.as_dvec3());
        let normal = (b - a).cross(c - a).normalize();

        // 64 roundings of the largest numbers involved. A sliver's own errors stop growing where
        // the triangle test turns to exact arithmetic.
        let condition = shear.max(1.0);
        let magnitude =
            thinness.min(256.0) + 4.0 + condition * (from_object_origin + from_world_origin + 1.0);
        let gap = f64::from(magnitude * scale) * 2f64.powi(-18);
        let (x, y) = normal.any_orthonormal_pair();
        let lid = |side: f64| {
            let corners = [x * 2.0, y * 1.7 - x, y * -1.7 - x];
            corners.map(|p| (a + p * 2.0 * f64::from(scale) + normal * gap * side).as_vec3())
        };
        let linear = if shear == 0.0 { Mat3::IDENTITY } else { random.shear(shear) };
        let translation = random.direction() * from_world_origin * scale;
        Self {
            triangle,
            normal,
            lids: [lid(1.0), lid(-1.0)],
            transform: Affine3A::from_mat3_translation(linear, translation),
            flattest: (thinness + condition) * condition * 2f32.powi(-18),
        }
    }

    /// A world direction at an angle with this sine to the triangle, in object space.
    fn direction(&self, random: &mut Random, sine: f32) -> Vec3 {
        let along = self.normal.cross(random.direction().as_dvec3()).normalize();
        let direction = along * f64::from(1.0 - sine * sine).sqrt() + self.normal * f64::from(sine);
        (self.transform.matrix3.as_dmat3() * direction).as_vec3()
    }
}

/// Each case is a TLAS of its own, in which instance 0 is the triangle and 1 the lids.
fn assert_spawns_cleanly(random: &mut Random, cases: &[Case]) {
    const RAYS: usize = 24;
    let sandwiches: Vec<_> = cases.iter().map(|&case| Sandwich::new(random, case)).collect();
    let mut world = World { meshes: Vec::new(), tlases: Vec::new() };
    let mut jobs = Vec::new();
    for (index, sandwich) in sandwiches.iter().enumerate() {
        let Sandwich { triangle, lids, transform, .. } = *sandwich;
        world.meshes.extend([vec![triangles([triangle], OPAQUE)], vec![triangles(lids, OPAQUE)]]);
        let placement =
            |n: usize| Placement { mask: 1 << n, ..Placement::at(2 * index + n, transform) };
        world.tlases.push(vec![placement(0), placement(1)]);
        jobs.extend(random.many(RAYS, |random| {
            let sine = random.between(0.1, 1.0) * random.pick(&[-1.0, 1.0]);
            let way = sandwich.direction(random, sine)
                * cases[index].scale
                * random.pick(&[0.1, 1.0, 30.0]);
            let target = transform.transform_point3(random.inside(triangle));
            Job { tlas: index as u32, mask: 1, ..Job::new(target - way, way) }
        }));
    }

    for run in Trial::new(&world, &jobs)
        .on_edges()
        .with_the_drivers_rounding()
        .runs()
        .filter(Run::has_details)
    {
        assert!(run.names().chunks(RAYS).all(|names| names.iter().flatten().count() > RAYS / 2));
        let (mut spawned, mut expected) = (Vec::new(), Vec::new());
        for (job, outcome) in
            jobs.iter().zip(&run.outcomes).filter(|(_, o)| o.hit().hit_name().is_some())
        {
            let sandwich = &sandwiches[job.tlas as usize];
            for (lid, side) in [(0, 1.0), (1, -1.0)] {
                let steep = random.between(0.3, 1.0);
                for (sine, lid) in [(steep, Some([1, 0, lid])), (sandwich.flattest, None)] {
                    let (direction, end) = (sandwich.direction(random, sine * side), outcome.end);
                    let goes_back = end.committed.details.facing_normal.dot(direction.into()) > 0.0;
                    let origin = if goes_back { end.spawn_back } else { end.spawn_through };
                    spawned.push(Job { tlas: job.tlas, ..Job::new(origin.into(), direction) });
                    expected.push(lid);
                }
            }
        }
        let second = run.then(&spawned);
        for ((job, hit), lid) in spawned.iter().zip(second.names()).zip(expected) {
            let case = cases[job.tlas as usize];
            assert_ne!(hit, Some([0, 0, 0]), "it hit its own surface: {case:?}, {job:?}");
            assert!(lid.is_none() || hit == lid, "it leaked: {case:?}, {job:?}");
        }
    }
}

#[test]
fn spawn_points_are_clean_at_every_scale() {
    let scales = [-20, -13, -6, 0, 7, 14, 20].map(|exponent| 2f32.powi(exponent));
    let cases = scales.map(|scale| [0.0, 1.0].map(|shear| Case { scale, shear, ..PLAIN }));
    for_seeds(|random| assert_spawns_cleanly(random, cases.as_flattened()));
}

#[test]
fn spawn_points_are_clean_far_from_the_origin() {
    let cases = [100.0, 3000.0, 20000.0].map(|far| {
        let (baked, placed) =
            (Case { from_object_origin: far, ..PLAIN }, Case { from_world_origin: far, ..PLAIN });
        [baked, placed, Case { shear: 1.0, ..baked }, Case { shear: 1.0, ..placed }]
    });
    for_seeds(|random| assert_spawns_cleanly(random, cases.as_flattened()));
}

#[test]
fn spawn_points_are_clean_on_slivers() {
    let cases = [10.0, 50.0, 250.0, 1000.0, 10000.0]
        .map(|thinness| [0.0, 1.0].map(|shear| Case { thinness, shear, ..PLAIN }));
    for_seeds(|random| assert_spawns_cleanly(random, cases.as_flattened()));
}

#[test]
fn spawn_points_are_clean_under_sheared_instances() {
    let cases = [2.0, 10.0, 100.0].map(|shear| {
        let near = Case { shear, ..PLAIN };
        [
            near,
            Case { thinness: 40.0, ..near },
            Case { from_world_origin: 50.0, scale: 1e-3, ..near },
        ]
    });
    for_seeds(|random| assert_spawns_cleanly(random, cases.as_flattened()));
}
