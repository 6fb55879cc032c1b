//! Every form of rays and of answers, on both engines of a raycaster.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use xrq::batch::{
    Engine, HitArrays, RayFault, RaycastError, Raycaster, RaycasterOptions, Rays, TreeBuilder,
    Warning,
};
use xrq::glam::{DAffine3, DVec3, Vec3, dvec3};
use xrq::model::Model;
use xrq::{Batch, BinaryNode, Blas, Hit, HitStatus, Ray, RayFlags, TraceOptions, Triangles};

use crate::rig::*;

const PLAIN: TraceOptions =
    TraceOptions { flags: RayFlags::empty(), mask: 0xff, max_iterations: None };

fn engines(model: &Model, builder: TreeBuilder) -> [Raycaster; 2] {
    [Engine::Cpu, Engine::Software].map(|engine| {
        let options = RaycasterOptions::default()
            .with_engine(engine)
            .with_builder(builder)
            .with_gpu(GPU.clone());
        Raycaster::new(model.clone(), &options).unwrap()
    })
}

/// Squares from -2 to 2 that face +z, at z = 1, 2 and so on. Each has two triangles.
fn sheets(count: u32, shift: DVec3) -> Model {
    let square = |z| {
        [[-2.0, -2.0], [2.0, -2.0], [2.0, 2.0], [-2.0, 2.0]]
            .map(|[x, y]| dvec3(x, y, f64::from(z)) + shift)
    };
    let faces = (0..count)
        .flat_map(|z| [[0, 1, 2], [0, 2, 3]].map(|face| face.map(|corner| 4 * z + corner)));
    Model::from_mesh(&Vec::from_iter((1..=count).flat_map(square)), &Vec::from_iter(faces)).unwrap()
}

/// Slivers that the builders split, under a mirror and a shear too.
fn thicket(rng: &mut Rng) -> Model {
    let corners = Vec::from_iter((0..300).flat_map(|_| {
        let (start, end) = (point(rng), point(rng));
        [start, end, end + point(rng) * 0.1]
    }));
    let faces = Vec::from_iter((0..300).map(|n| [3 * n, 3 * n + 1, 3 * n + 2]));
    let mirror = DAffine3::from_cols(dvec3(-1.0, 0.3, 0.0), DVec3::Y * 0.5, DVec3::Z, DVec3::X);
    Model::from_meshes(&[(&corners[..], &faces[..])], &[(0, DAffine3::IDENTITY), (0, mirror)])
        .unwrap()
}

fn traced(scene: &mut Raycaster, rays: &Rays<'_>) -> Vec<Hit> {
    let mut hits = vec![Hit::MISS; rays.len()];
    scene.trace(rays, &PLAIN, &mut hits).unwrap();
    hits
}

fn listed(rays: &Rays<'_>) -> Vec<[f64; 8]> {
    let mut all = vec![[0.0; 8]; rays.len()];
    rays.read(0, &mut all);
    all
}

#[test]
fn patterns_have_the_rays_that_they_promise() {
    let pose = DAffine3::from_translation(dvec3(1.0, 2.0, 3.0));
    let check = |rays: Rays<'_>, count, index: usize, expected: [f64; 6]| {
        let ray = listed(&rays)[index];
        assert!(
            rays.len() == count && (0..6).all(|i| (ray[i] - expected[i]).abs() < 1e-12),
            "{ray:?}"
        );
    };
    check(Rays::pinhole(pose, 90.0, [4, 2]), 8, 3, [1.0, 2.0, 3.0, 1.5, 0.5, -1.0]);
    check(Rays::orthographic(pose, 4.0, [4, 2]), 8, 4, [-2.0, 1.0, 3.0, 0.0, 0.0, -1.0]);
    check(Rays::lidar(pose, &[0.0, 30.0], 4), 8, 5, [1.0, 2.0, 3.0, 0.0, 0.75f64.sqrt(), 0.5]);
    check(
        Rays::fans(&[[0.0; 3], [1.0; 3]], &[[2.0; 3], [3.0; 3], [4.0; 3]]),
        6,
        4,
        [1.0, 1.0, 1.0, 3.0, 3.0, 3.0],
    );
    assert!(
        Rays::pinhole(pose, 90.0, [0, 2]).is_empty() && Rays::fans(&[[0.0; 3]; 2], &[]).is_empty()
    );
}

#[test]
fn shared_and_patterned_rays_hit_as_the_same_rays_listed_do() {
    let rng = &mut Rng::with_seed(1);
    let mut vectors = |count| Vec::from_iter((0..count).map(|_| point(rng).as_dvec3().to_array()));
    let (few, many, most) = (vectors(2), vectors(4500), vectors(33_000));
    let [mut cpu, mut gpu] = engines(&thicket(rng), TreeBuilder::Runtime);
    for height in [2.0, 3e3] {
        let pose = DAffine3::from_rotation_x(0.1) * DAffine3::from_translation(DVec3::Z * height);
        for rays in [
            Rays::pinhole(pose, 100.0 / height, [97, 61]),
            Rays::orthographic(pose, 2.0, [61, 97]).within(height - 0.5, height + 0.5),
            Rays::lidar(DAffine3::from_rotation_y(height), &[-40.0, 5.0, 20.0], 1777),
            Rays::fans(&few[..1], &many),
            Rays::fans(&many, &few[..1]).within(0.1, 2.0),
            Rays::fans(&many, &few),
            Rays::fans(&few, &most),
        ] {
            let expected = traced(&mut cpu, &(&listed(&rays)).into());
            assert!(traced(&mut cpu, &rays) == expected);
            assert!(expected.iter().filter(|hit| hit.is_hit()).count() > rays.len() / 10);
            // The GPU rounds the sum of a row and a column otherwise, so a ray that grazes an edge may differ.
            let differs = |(a, b): &(&Hit, &Hit)| {
                a.primitive != b.primitive || (a.t - b.t).abs() > 1e-3 * b.t.max(1.0)
            };
            assert!(traced(&mut gpu, &rays).iter().zip(&expected).filter(differs).count() <= 2);
        }
    }
}

#[test]
fn each_field_alone_is_that_of_the_whole_hit() {
    let rng = &mut Rng::with_seed(2);
    let rays = Vec::from_iter((0..5000).map(|_| Ray::new(point(rng), point(rng))));
    for mut scene in engines(&thicket(rng), TreeBuilder::Runtime) {
        let hits = traced(&mut scene, &(&rays).into());
        let mut points = vec![xrq::HitPoint::NONE; rays.len()];
        scene.locate(&rays, &hits, &mut points).unwrap();
        macro_rules! alone {
            ($field:ident, $agrees:expr) => {{
                let mut found = vec![Default::default(); rays.len()];
                scene
                    .trace_arrays(
                        &rays,
                        &PLAIN,
                        HitArrays { $field: &mut found, ..Default::default() },
                    )
                    .unwrap();
                assert!(
                    (0..rays.len()).all(|i| $agrees(found[i], hits[i], points[i])),
                    stringify!($field)
                );
            }};
        }
        alone!(t, |t, hit: Hit, _| t == hit.t);
        alone!(uv, |uv, hit: Hit, _| uv == [hit.u, hit.v]);
        alone!(instance, |id, hit: Hit, _| id == hit.instance);
        alone!(geometry, |id, hit: Hit, _| id == hit.geometry);
        alone!(primitive, |id, hit: Hit, _| id == hit.primitive);
        alone!(front_face, |is, hit: Hit, _| is == (hit.front_face == 1));
        alone!(status, |status: u8, hit: Hit, _| u32::from(status) == hit.status);
        alone!(normal, |normal, hit: Hit, point: xrq::HitPoint| {
            Vec3::from_array(normal)
                .abs_diff_eq(if hit.is_hit() { point.normal } else { Vec3::ZERO }, 1e-5)
        });
        alone!(position, |at, hit: Hit, point: xrq::HitPoint| {
            if hit.is_hit() {
                DVec3::from_array(at).abs_diff_eq(point.position, 1e-4)
            } else {
                DVec3::from_array(at).is_nan()
            }
        });
        let mut blocked = vec![false; rays.len()];
        scene.blocked(&rays, &PLAIN, &mut blocked).unwrap();
        assert!(blocked.into_iter().eq(hits.iter().map(Hit::is_hit)));
        assert_fails!(
            scene.trace_arrays(&rays, &PLAIN, HitArrays { t: &mut [0.0], ..Default::default() }),
            RaycastError::Length { array: "t", length: 1, needed: 5000 }
        );
    }
}

#[test]
fn all_hits_are_listed_and_counted_once_on_edges_and_from_afar() {
    // More hits than a chunk holds, and more on one ray than `trace_nearest` can give.
    let rays = Vec::from_iter((0..300).map(|n| match n % 3 {
        0 => [0.5, 0.5, 0.0, 0.0, 0.0, 1.0],
        1 => [3.0, 0.0, 0.0, 0.0, 0.0, 1.0],
        _ => [1.0, 0.0, -1e6, 0.0, 0.0, 1.0],
    }));
    for mut scene in engines(&sheets(1500, DVec3::ZERO), TreeBuilder::Runtime) {
        let (lists, mut counts) = (scene.trace_all(&rays, &PLAIN).unwrap(), vec![0; rays.len()]);
        scene.count_hits(&rays, &PLAIN, &mut counts).unwrap();
        for (index, ray) in rays.iter().enumerate() {
            let expected =
                (1..=if ray[0] < 2.0 { 1500 } else { 0 }).map(|z| (z as f32 - ray[2], z - 1, 1));
            assert_eq!(counts[index] as usize, expected.clone().count());
            assert!(
                lists
                    .of(index)
                    .iter()
                    .map(|hit| (hit.t, hit.primitive / 2, hit.status))
                    .eq(expected),
                "ray {index}"
            );
        }
        scene.count_hits(&rays, &RayFlags::CULL_BACK_FACING_TRIANGLES.into(), &mut counts).unwrap();
        assert_eq!((counts.iter().sum::<u32>(), scene.warnings()), (0, &[][..]));
    }
}

#[test]
fn lists_of_split_triangles_agree_between_engines_and_with_the_nearest() {
    let rng = &mut Rng::with_seed(3);
    let rays = Vec::from_iter((0..2000).map(|_| Ray::new(point(rng), point(rng))));
    // A lone instance is not merged, so its tree is traced as it was built.
    for (instances, builder) in
        [(2, TreeBuilder::Offline), (1, TreeBuilder::Offline), (1, TreeBuilder::Runtime)]
    {
        let mut model = thicket(rng);
        model.placements.truncate(instances);
        let [mut cpu, mut gpu] = engines(&model, builder);
        let expected = cpu.trace_all(&rays, &PLAIN).unwrap();
        let found = gpu.trace_all(&rays, &PLAIN).unwrap();
        assert!(found.starts == expected.starts && found.hits.len() > rays.len() / 2);
        assert_same(&found.hits, &expected.hits);
        for count in [4, 9] {
            let mut nearest = vec![Hit::MISS; count * rays.len()];
            gpu.trace_nearest(&rays, &PLAIN, count as u32, &mut nearest).unwrap();
            let padded = (0..rays.len())
                .flat_map(|ray| expected.of(ray).iter().copied().chain([Hit::MISS; 9]).take(count));
            assert_same(&nearest, &Vec::from_iter(padded));
        }
    }
}

#[test]
fn failed_rays_are_counted_even_where_the_answer_has_no_status() {
    let mut rays = vec![UP; 6000];
    (rays[5000].direction, rays[5999].t_min) = (Vec3::ZERO, f32::NAN);
    let mut model = sheets(1, DVec3::ZERO);
    for mut scene in engines(&model, TreeBuilder::Runtime) {
        scene.blocked(&rays, &PLAIN, &mut vec![false; rays.len()]).unwrap();
        scene.trace_all(&rays, &PLAIN).unwrap();
        assert_eq!(
            scene.warnings(),
            [Warning::InvalidRays { rays: 4, fault: RayFault::NoDirection }]
        );
    }
    // In the instance's space, this direction is too long.
    model.placements[0].transform = xrq::glam::Affine3A::from_scale(Vec3::splat(1e-10));
    for mut scene in engines(&model, TreeBuilder::Runtime) {
        scene.blocked(&[Ray::new(Vec3::ZERO, Vec3::Z * 1e30)], &PLAIN, &mut [false]).unwrap();
        assert_eq!(scene.warnings(), [Warning::CutShort { rays: 1 }]);
    }
}

#[test]
fn instances_move_in_the_coordinates_that_they_were_given_in() {
    let place = dvec3(650_000.25, 5_400_000.5, 812.0);
    let ray = [[place.x + 100.0, place.y, place.z, 0.0, 0.0, 1.0]];
    for builder in [TreeBuilder::Runtime, TreeBuilder::Gpu] {
        for mut scene in engines(&sheets(1, place), builder) {
            assert!(
                scene.transform(0).unwrap().abs_diff_eq(DAffine3::IDENTITY, 1e-6)
                    && scene.transform(1).is_none()
            );
            assert!(!traced(&mut scene, &(&ray).into())[0].is_hit());
            scene.set_transform(0, DAffine3::from_translation(dvec3(100.0, 0.0, 0.25))).unwrap();
            assert_eq!(traced(&mut scene, &(&ray).into())[0].t, 1.25);
            assert_fails!(scene.set_transform(1, DAffine3::IDENTITY), RaycastError::Scene(_));
        }
    }
}

#[test]
fn progress_rises_to_one_and_can_cancel() {
    let rays = Rays::orthographic(DAffine3::from_translation(DVec3::Z * 2.0), 4.0, [300, 100]);
    for mut scene in engines(&sheets(1, DVec3::ZERO), TreeBuilder::Runtime) {
        scene.set_progress(Some(Arc::new(|_| ControlFlow::Break(()))));
        assert_fails!(
            scene.blocked(&rays, &PLAIN, &mut vec![false; rays.len()]),
            RaycastError::Cancelled
        );
        let shares = Arc::new(Mutex::new(Vec::new()));
        let noted = Arc::clone(&shares);
        scene.set_progress(Some(Arc::new(move |share| {
            noted.lock().unwrap().push(share);
            ControlFlow::Continue(())
        })));
        assert_eq!(scene.trace_all(&rays, &PLAIN).unwrap().hits.len(), 100 * 100);
        let shares = shares.lock().unwrap();
        assert!(
            shares.is_sorted() && shares.contains(&0.5) && shares.last() == Some(&1.0),
            "{shares:?}"
        );
    }
}

#[test]
fn a_tracer_is_used_again_for_smaller_and_larger_slices() {
    let rng = &mut Rng::with_seed(4);
    let (mut scene, tlas) = scene_of(&soup(rng, 50));
    let (tracer, mut hits) = (tracer(&GPU), vec![Hit::MISS; 30_000]);
    for count in [9000, 3, 30_000, 0, 1025] {
        let rays = Vec::from_iter((0..count).map(|_| Ray::new(point(rng), point(rng))));
        GPU.trace_into(&tracer, &mut scene, &Batch::new(tlas), &rays, &mut hits).unwrap();
        assert_same(&hits[..count], &on_cpu(&scene, tlas, &rays));
    }
    assert_fails!(
        GPU.trace_into(&tracer, &mut scene, &Batch::new(tlas), &[UP], &mut []),
        xrq::TraceError::Buffer { .. }
    );
}

#[test]
fn rays_in_flight_and_in_packets_on_the_cpu_get_the_bits_of_single_rays() {
    let rng = &mut Rng::with_seed(5);
    let mut rays = Vec::from_iter(
        (0..1000).map(|_| Ray::new(point(rng) + Vec3::new(1.0, 1.0, 0.0), point(rng))),
    );
    // Fans and sheaves of every width, some along an axis, with intervals of their own.
    for _ in 0..400 {
        let (origin, direction) = (point(rng) * 2.0, if rng.bool() { point(rng) } else { Vec3::Z });
        let [shift, turn] =
            [(); 2].map(|()| point(rng) * rng.choice([0.0, 1e-4, 1e-2, 0.1]).unwrap());
        rays.extend((0..rng.usize(30..40)).map(|n| Ray {
            t_min: rng.f32() * 0.3,
            t_max: if rng.bool() { f32::INFINITY } else { 0.3 + rng.f32() * 3.0 },
            ..Ray::new(origin + shift * n as f32, direction + turn * n as f32)
        }));
    }
    (rays[40].t_max, rays[2000].t_max) = (-1.0, -1.0);
    let mut twice = sheets(2, DVec3::ZERO);
    twice.placements.push(twice.placements[0]);
    let mut unmerged = RaycasterOptions::default().with_engine(Engine::Cpu);
    unmerged.merge_budget_bytes = Some(0);
    for options in [
        RaycasterOptions::default().with_engine(Engine::Cpu),
        unmerged.clone(),
        unmerged.with_builder(TreeBuilder::Offline),
    ] {
        for model in [thicket(rng), holed_model(), twice.clone()] {
            let scene = Raycaster::new(model, &options).unwrap();
            for flags in [
                RayFlags::empty(),
                RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH,
                RayFlags::CULL_FRONT_FACING_TRIANGLES,
            ] {
                let (mut hits, mut shared) = (vec![Hit::MISS; rays.len()], 0);
                scene.cpu_tracer().trace_many(&rays, flags.into(), &mut hits);
                for (hit, &ray) in hits.into_iter().zip(&rays) {
                    let single = scene.cpu_tracer().trace(ray, flags.into());
                    let wants_any = flags == RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH;
                    assert!(
                        Hit { iterations: single.iterations, ..hit } == single
                            || (wants_any && hit.is_hit() && single.is_hit()),
                        "{ray:?}"
                    );
                    shared += usize::from(hit.iterations != single.iterations);
                }
                assert!(shared > 0, "some rays went as packets");
            }
        }
    }
}

#[test]
fn a_search_deeper_than_the_cpus_stack_loses_nothing() {
    const COUNT: u32 = 250;
    // A chain with the nearest triangle at its far end.
    let corners = Vec::from_iter((1..=COUNT).rev().flat_map(|z| corners_at(z as f32)));
    let leaf = |n: u32| {
        let z = (COUNT - n) as f32;
        BinaryNode::Leaf {
            bounds: xrq::Aabb::new([0.0, 0.0, z], [4.0, 4.0, z]),
            references: n..n + 1,
        }
    };
    let links = (0..COUNT - 1).flat_map(|n| [BinaryNode::Inner([2 * n + 2, 2 * n + 1]), leaf(n)]);
    let nodes = Vec::from_iter(links.chain([leaf(COUNT - 1)]));
    let blas = Blas::from_binary_tree(
        &[Triangles::unindexed(&corners)],
        &nodes,
        &Vec::from_iter(0..COUNT),
    )
    .unwrap();
    let (scene, tlas) = scene_of(&blas);
    let (tracer, mut hits) = (scene.cpu_tracer(tlas).unwrap(), Vec::new());
    assert!(scene.stack_need(tlas).unwrap() > 30);
    assert_eq!(tracer.all_hits(UP, PLAIN, &mut hits).status(), HitStatus::Miss);
    assert!(hits.iter().map(|hit| hit.t).eq((1..=COUNT).map(|z| z as f32)));
    tracer.trace_many(&[UP; COUNT as usize], PLAIN, &mut hits);
    assert!(hits.iter().all(|hit| hit.t == 1.0));
}

#[test]
fn a_mesh_keeps_its_detail_when_it_moves_to_map_coordinates_and_is_saved() {
    let (site, desk) = (dvec3(500_000.13, 5_400_000.21, 300.0), tempfile::tempdir().unwrap());
    let small = [[0.0, 0.0, 0.0], [0.4, 0.0, 0.0], [0.0, 0.3, 0.0]].map(DVec3::from);
    let ground = Vec::from_iter(
        (0..300)
            .flat_map(|n| small.map(|corner| site + corner * 50.0 - DVec3::Z * f64::from(n + 1))),
    );
    let faces = Vec::from_iter((0..300).map(|n| [3 * n, 3 * n + 1, 3 * n + 2]));
    let meshes = [(&small[..], &faces[..1]), (&ground[..], &faces[..])];
    let rays =
        [0.399, 0.401].map(|x| [site.x + x, site.y + 1e-4, site.z + 2.0, 0.0, 0.0, -1.0, 0.0, 2.5]);
    // The small mesh joins the ground, or takes the whole scene there.
    for count in [2, 1] {
        let model = Model::from_meshes(
            &meshes[..count],
            &[0, 1].map(|mesh| (mesh, DAffine3::IDENTITY))[..count],
        )
        .unwrap();
        for mut scene in engines(&model, TreeBuilder::Runtime) {
            scene.set_transform(0, DAffine3::from_translation(site)).unwrap();
            scene.model().clone().save(desk.path().join("moved.xrq")).unwrap();
            let saved = Raycaster::open(desk.path().join("moved.xrq")).unwrap();
            assert!(
                saved
                    .transform(count - 1)
                    .unwrap()
                    .abs_diff_eq(scene.transform(count - 1).unwrap(), 1e-4)
            );
            for mut scene in [scene, saved] {
                let hits = traced(&mut scene, &(&rays).into());
                assert!(
                    (hits[0].t - 2.0).abs() < 1e-4
                        && !hits[1].is_hit()
                        && scene.warnings().is_empty(),
                    "{hits:?}"
                );
            }
        }
    }
}

#[test]
fn a_move_does_not_make_strays_count_for_far_rays_and_a_flat_one_warns() {
    let mut model = sheets(40, DVec3::ZERO);
    model.meshes[0].parts.push(xrq::model::Part::new(corners_at(1e6).to_vec(), vec![[0, 1, 2]]));
    let rays = [1.999, 2.001].map(|x| [x - 5e6, 0.0, 1.0 - 5e6, 1.0, 0.0, 1.0]);
    for mut scene in engines(&model, TreeBuilder::Runtime) {
        scene.set_transform(0, DAffine3::IDENTITY).unwrap();
        assert!(traced(&mut scene, &(&rays).into()).iter().map(Hit::is_hit).eq([true, false]));
        scene.set_transform(0, DAffine3::from_scale(dvec3(1.0, 1.0, 0.0))).unwrap();
        assert!(
            scene.warnings() == [Warning::InactiveInstances { count: 1, first: 0 }]
                && scene.bounds().is_empty()
        );
    }
}
