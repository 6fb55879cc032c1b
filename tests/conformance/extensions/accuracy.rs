//! The bound on the error of t that `docs/guarantees.md` states, and spawn points held to it.

use xrq::glam::{Affine3A, DVec3, Mat3, Vec3, vec3};

use crate::harness::job::Job;
use crate::harness::random::{Random, for_seeds};
use crate::harness::trial::{Run, Trial};
use crate::truth::world::*;

const RAYS: usize = 16;

/// One triangle, and what the bound needs to know of it.
#[derive(Clone, Copy, Debug)]
struct Face {
    corners: Triangle,
    size: f32,
    normal: DVec3,
    /// The sides of its box.
    sides: DVec3,
}

impl Face {
    /// Faces from 2^-10 to 2^20 across: level, barely tilted and turned any way; stout and thin;
    /// around the origin and far from it.
    fn all(random: &mut Random) -> Vec<Self> {
        let mut faces = Vec::new();
        for exponent in (-10..=20).step_by(3) {
            for (tilt, thinness) in [0.0, 1e-4, 1.0].map(|t| [(t, 1.0), (t, 500.0)]).concat() {
                let size = 2f32.powi(exponent) * random.between(1.0, 1.4);
                let turn =
                    Mat3::from_axis_angle(random.direction(), tilt * random.between(1.0, 3.0))
                        * Mat3::from_rotation_y(random.between(0.0, 6.3));
                let shift = random.point() * size * random.pick(&[0.0, 1.0, 30.0]);
                let flat = [[-0.5, -0.4], [0.5, -0.3], [random.between(-0.5, 0.5), 0.5]];
                let corners =
                    flat.map(|[x, z]| turn * Vec3::new(x, 0.0, z / thinness) * size + shift);
                // A level face may face along any axis.
                let axis = random.0.usize(..3);
                faces.push(Self::new(
                    corners.map(|p| [0, 1, 2].map(|i| p[(i + axis) % 3]).into()),
                    size,
                ));
            }
        }
        faces
    }

    fn new(corners: Triangle, size: f32) -> Self {
        let [a, b, c] = corners.map(|corner| corner.as_dvec3());
        let sides = a.max(b).max(c) - a.min(b).min(c);
        Self { corners, size, normal: (b - a).cross(c - a).normalize(), sides }
    }

    fn height(&self, point: Vec3) -> f64 {
        self.normal.dot(point.as_dvec3() - self.corners[0].as_dvec3())
    }

    /// How far along the normal the point at a reported t may be from the plane.
    fn bound(&self, travel: DVec3) -> f64 {
        self.normal.abs().dot(travel.abs() + self.sides) * 2f64.powi(-20)
    }

    /// A direction whose angle with the face has this sine.
    fn direction(&self, random: &mut Random, sine: f32) -> Vec3 {
        let along = self.normal.cross(random.direction().as_dvec3()).normalize().as_vec3();
        along * (1.0 - sine * sine).sqrt() + self.normal.as_vec3() * sine
    }

    /// A ray at its middle part, from a millionth of its size away up to a hundred sizes.
    fn aim(&self, random: &mut Random, tlas: usize) -> Job {
        let centre = self.corners.iter().sum::<Vec3>() / 3.0;
        let target = centre.lerp(random.inside(self.corners), 0.9);
        let sine = random.between(-8.0, 0.0).exp2() * random.pick(&[-1.0, 1.0]);
        let direction = self.direction(random, sine);
        let distance = self.size * random.between(-20.0, 7.0).exp2();
        let length = random.pick(&[1.0, distance, 0.37]);
        Job { tlas: tlas as u32, ..Job::new(target - direction * distance, direction * length) }
    }
}

/// A TLAS for each list of triangles.
fn world_of(meshes: impl IntoIterator<Item = Vec<Triangle>>) -> World {
    let meshes: Vec<_> = meshes.into_iter().map(|mesh| vec![triangles(mesh, OPAQUE)]).collect();
    World { tlases: (0..meshes.len()).map(|mesh| vec![Placement::of(mesh)]).collect(), meshes }
}

fn aim_at_all(random: &mut Random, faces: &[Face]) -> Vec<Job> {
    let indices = (0..faces.len()).flat_map(|index| [index; RAYS]);
    indices.map(|index| faces[index].aim(random, index)).collect()
}

#[test]
fn the_error_of_t_follows_the_normal_and_not_the_size() {
    for_seeds(|random| {
        let faces = Face::all(random);
        let (world, jobs) =
            (world_of(faces.iter().map(|f| vec![f.corners])), aim_at_all(random, &faces));
        for run in Trial::new(&world, &jobs).on_edges().in_software().runs() {
            assert!(run.hit_count() > jobs.len() / 2);
            for (job, outcome) in jobs.iter().zip(&run.outcomes) {
                let face = faces[job.tlas as usize];
                let (direction, height) =
                    (job.ray.direction.as_dvec3(), face.height(job.ray.origin));
                let descent = face.normal.dot(direction);
                let exact = -height / descent;
                let bound = face.bound(direction * exact) / descent.abs();
                if outcome.hit().hit_name().is_some() {
                    let error = (f64::from(outcome.hit().t) - exact).abs();
                    assert!(error <= bound, "{error:e} is past {bound:e}: {face:?}, {job:?}");
                    let is_level = face.sides.min_element() == 0.0;
                    assert!(!is_level || error <= exact * 2f64.powi(-20), "{face:?}, {job:?}");
                }
            }
        }
    });
}

/// A level triangle around the origin that holds the square from -1 to 1, times `size`.
fn floor(size: f32) -> Triangle {
    [vec3(-4.0, 0.0, -2.0), vec3(4.0, 0.0, -2.0), vec3(0.0, 0.0, 4.0)].map(|corner| corner * size)
}

#[test]
fn faces_are_resolved_over_the_whole_range_of_sizes() {
    let sizes: Vec<_> = (-100..=54).step_by(2).map(|exponent| 2f32.powi(exponent)).collect();
    let world = world_of(sizes.iter().map(|&size| vec![floor(size)]));
    let mut jobs = Vec::new();
    for (tlas, &size) in (0..).zip(&sizes) {
        // The second passes through the triangle's box, beside the triangle.
        let origins = [vec3(0.5, 1.0, 0.25), vec3(3.0, 1.0, 3.0)];
        jobs.extend(origins.map(|origin| Job { tlas, ..Job::new(origin * size, Vec3::NEG_Y) }));
    }
    for run in Trial::new(&world, &jobs).on_edges().in_software().runs() {
        for (size, pair) in sizes.iter().zip(run.outcomes.chunks(2)) {
            let [inside, beside] = [pair[0].hit(), pair[1].hit()];
            assert!(inside.hit_name().is_some() && beside.hit_name().is_none(), "{size:e}");
            assert!((inside.t / size - 1.0).abs() <= 2f32.powi(-20), "{size:e}: {:e}", inside.t);
        }
    }
}

#[test]
fn an_instance_moves_a_ray_by_a_share_of_its_distance_from_the_instance() {
    for_seeds(|random| {
        let transforms = random.many(32, |random| {
            let linear = random.rotation() * random.between(-4.0, 4.0).exp2();
            Affine3A::from_mat3_translation(linear, random.point() * 1e4)
        });
        let world = World {
            meshes: vec![vec![triangles([floor(1e3)], OPAQUE)]],
            tlases: transforms.iter().map(|&transform| vec![Placement::at(0, transform)]).collect(),
        };
        let mut jobs = Vec::new();
        for (tlas, transform) in (0..).zip(&transforms) {
            let down = transform.transform_vector3(Vec3::NEG_Y).normalize();
            jobs.extend(random.many(RAYS, |random| {
                let above = (random.point() * 1e3).with_y(1.0);
                Job { tlas, ..Job::new(transform.transform_point3(above), down) }
            }));
        }
        for run in Trial::new(&world, &jobs).on_edges().in_software().runs() {
            assert_eq!(run.hit_count(), jobs.len());
            for (job, t) in jobs.iter().zip(run.ts()) {
                let transform = transforms[job.tlas as usize].as_daffine3();
                let normal = transform.z_axis.cross(transform.x_axis);
                let offset = job.ray.origin.as_dvec3() - transform.translation;
                let exact = -normal.dot(offset) / normal.dot(job.ray.direction.as_dvec3());
                let bound = offset.length() * 2f64.powi(-21) + exact * 2f64.powi(-20);
                assert!((f64::from(t) - exact).abs() <= bound, "{t} is not {exact}: {job:?}");
            }
        }
    });
}

#[test]
fn spawned_rays_leave_their_surface_and_hit_a_parallel_one_a_few_bounds_away() {
    for_seeds(|random| {
        let faces = Face::all(random);
        // The bound, with the rounding of the coordinates themselves in place of a ray's length.
        let bound = |face: &Face| {
            let farthest = face.corners.iter().fold(Vec3::ZERO, |most, p| most.max(p.abs()));
            face.bound(farthest.as_dvec3()).max(1e-20)
        };
        let lid = |face: &Face, side: f64| {
            let lift = face.normal * 3.0 * bound(face) * side;
            face.corners.map(|corner| (corner.as_dvec3() + lift).as_vec3())
        };
        let alone = faces.iter().map(|face| vec![face.corners]);
        let covered = faces.iter().map(|face| vec![face.corners, lid(face, 1.0), lid(face, -1.0)]);
        let (world, jobs) = (world_of(alone.chain(covered)), aim_at_all(random, &faces));
        for run in
            Trial::new(&world, &jobs).on_edges().in_software().runs().filter(Run::has_details)
        {
            let (mut spawned, mut expected) = (Vec::new(), Vec::new());
            for (job, outcome) in jobs.iter().zip(&run.outcomes) {
                let (face, end) = (&faces[job.tlas as usize], outcome.end);
                let details = end.committed.details;
                if outcome.hit().hit_name().is_none() {
                    continue;
                }
                assert!(f64::from(details.offset) <= bound(face), "{details:?}: {face:?}");
                let [u, v] = outcome.hit().uv;
                let is_central = u.min(v).min(1.0 - u - v) > 0.05;
                for (lid, side) in [(1, 1.0), (2, -1.0)] {
                    let flat = random.between(-17.0, 0.0).exp2();
                    let covered = job.tlas + faces.len() as u32;
                    let steep = is_central.then_some((1.0, covered, Some([0, 0, lid])));
                    for (sine, tlas, hit) in [(flat, job.tlas, None)].into_iter().chain(steep) {
                        let direction = face.direction(random, sine * side);
                        let goes_back = details.facing_normal.dot(direction.into()) > 0.0;
                        let origin = if goes_back { end.spawn_back } else { end.spawn_through };
                        spawned.push(Job { tlas, ..Job::new(origin.into(), direction) });
                        expected.push(hit);
                    }
                }
            }
            assert!(expected.iter().flatten().count() > jobs.len() / 2);
            for ((job, hit), expected) in
                spawned.iter().zip(run.then(&spawned).names()).zip(expected)
            {
                assert_eq!(hit, expected, "{:?}, {job:?}", faces[job.tlas as usize % faces.len()]);
            }
        }
    });
}
