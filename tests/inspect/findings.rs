//! Statistics, paths, and the findings on scenes that were made to have one fault each.

use fastrand::Rng;
use xrq::cpu::Verdict;
use xrq::format::Kind;
use xrq::glam::{Affine3A, Vec3};
use xrq::inspect::{FindingKind, Statistics, survey};
use xrq::model::{BuiltModel, Mesh, Model, Part, Placement};
use xrq::{Blas, BuildOptions, Positions, TraceOptions, Triangles};

use crate::rig::*;

fn model(positions: Vec<Vec3>, transforms: impl IntoIterator<Item = Affine3A>) -> Model {
    let triangles =
        (0..positions.len() as u32 / 3).map(|i| [3 * i, 3 * i + 1, 3 * i + 2]).collect();
    Model {
        meshes: vec![Mesh { parts: vec![Part { positions, triangles, ..Part::default() }] }],
        placements: transforms
            .into_iter()
            .map(|transform| Placement { mesh: 0, transform })
            .collect(),
        ..Model::default()
    }
}

fn built(model: &Model) -> BuiltModel {
    model.build(&BuildOptions::default()).unwrap()
}

fn unmerged(model: &Model) -> BuiltModel {
    let mut built = built(model);
    built.instances.iter_mut().for_each(|instance| instance.flags = xrq::InstanceFlags::empty());
    built
}

/// Small triangles all over the cube from -1 to 1.
fn dust(seed: u64) -> Vec<Vec3> {
    let mut rng = Rng::with_seed(seed);
    let corners = |_| {
        let centre = point(&mut rng);
        [Vec3::X, Vec3::Y, Vec3::Z].map(|axis| centre + axis * 0.1)
    };
    (0..500).flat_map(corners).collect()
}

fn kinds(model: &BuiltModel) -> Vec<FindingKind> {
    let findings = survey(model, &[]).unwrap().findings;
    assert!(findings.iter().all(|finding| finding.after < finding.before));
    findings.iter().map(|finding| finding.kind).collect()
}

#[test]
fn sound_and_empty_scenes_have_no_findings() {
    assert_eq!(kinds(&built(&model(dust(1), [Affine3A::IDENTITY]))), []);
    assert_eq!(kinds(&built(&Model::default())), []);
}

#[test]
fn slivers_are_named_with_what_the_offline_builder_gains() {
    let mut rng = Rng::with_seed(2);
    let needle = |_| {
        let centre = point(&mut rng);
        [centre - 1.0, centre + 1.0, centre + Vec3::X * 0.01]
    };
    let needles = model((0..300).flat_map(needle).collect(), [Affine3A::IDENTITY]);
    let findings = survey(&built(&needles), &[]).unwrap().findings;
    assert_eq!((findings.len(), findings[0].kind), (1, FindingKind::Slivers));
    let cured = survey(&needles.build(&BuildOptions::offline()).unwrap(), &[]).unwrap();
    assert_eq!(cured.findings, []);
    assert!((cured.work.steps / findings[0].after - 1.0).abs() < 0.02, "{cured:?} {findings:?}");
}

#[test]
fn instances_are_named_only_where_they_overlap() {
    let row = |gap: f32| model(dust(3), (0..12).map(|i| raised(i as f32 * gap)));
    assert_eq!(kinds(&unmerged(&row(0.1))), [FindingKind::Overlap]);
    assert_eq!(kinds(&built(&row(0.1))), []);
    assert_eq!(kinds(&unmerged(&row(9.0))), []);
}

#[test]
fn non_opaque_geometry_is_named_only_if_it_has_no_holes() {
    let mut model = holed_model();
    assert_eq!(kinds(&built(&model)), []);
    assert_eq!(kinds(&with_alpha_table(&model)), []);
    model.images[0].texels.fill(255);
    assert_eq!(kinds(&built(&model)), [], "solid regions cost no call");
    assert_eq!(kinds(&with_alpha_table(&model)), [FindingKind::NonOpaque]);
}

#[test]
fn a_tree_is_named_once_refits_have_spoilt_it() {
    let mut model = built(&model(dust(4), [Affine3A::IDENTITY]));
    model.blases[0] =
        Blas::build(&[Triangles::unindexed(&dust(4)).opaque()], &BuildOptions::updatable())
            .unwrap();
    assert_eq!(kinds(&model), []);
    model.blases[0].refit(&[Positions::new(&dust(5))]).unwrap();
    assert_eq!(kinds(&model), [FindingKind::Decayed]);
}

#[test]
fn statistics_boxes_and_paths_agree_with_each_other() {
    let mut rng = Rng::with_seed(6);
    let model = unmerged(&model(dust(6), (0..9).map(|_| pose(&mut rng, 3.0))));
    let (scene, tlas) = model.to_scene().unwrap();
    assert_eq!(scene.tlas_fault(tlas).unwrap(), None);
    let (top, blas) =
        (Statistics::of_tlas(&scene, tlas).unwrap(), Statistics::of_blas(&model.blases[0]));
    assert_eq!(
        [top.primitives, top.references, blas.primitives, blas.references],
        [9, 9, 500, 500]
    );

    let tracer = scene.cpu_tracer(tlas).unwrap();
    let slots = |tree: Statistics| (tree.fill * 4.0 * tree.nodes as f64).round() as usize;
    assert_eq!(tracer.boxes(u32::MAX).count(), slots(top) + 9 * slots(blas));
    assert_eq!(tracer.boxes(u32::MAX).last().unwrap().depth, top.depth + blas.depth);

    let mut hits = 0;
    for ray in random_rays(&mut rng, 200, 3.0) {
        let path = tracer.path(ray, TraceOptions::default(), |_| Verdict::Accept);
        // A path has a shader's steps, and a plain trace culls some of them.
        let plain = tracer.trace(ray, TraceOptions::default());
        assert_eq!(path.hit, xrq::Hit { iterations: path.hit.iterations, ..plain });
        assert_eq!(path.steps.len(), path.hit.iterations as usize);
        if path.hit.is_hit() {
            let point = ray.origin + ray.direction * path.hit.t;
            let holds = |step: &xrq::inspect::TreeBox| {
                let (local, bounds) =
                    (step.transform.inverse().transform_point3(point), step.bounds);
                matches!(step.kind, Kind::Triangles { .. })
                    && step.instance == Some(path.hit.instance)
                    && local.clamp(bounds.min, bounds.max).distance(local) < 1e-4
            };
            assert!(path.steps.iter().any(holds));
            hits += 1;
        }
    }
    assert!(hits > 20);
}
