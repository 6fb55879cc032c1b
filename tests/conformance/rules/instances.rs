//! I: instances and indices.

use xrq::glam::{Affine3A, Mat3, Vec3, Vec3A, vec3};
use xrq::{Blas, InstanceFault, Scene, SceneError, Triangles};

use crate::harness::built::{archive_of, instance, options};
use crate::harness::job::*;
use crate::harness::outcome::Outcome;
use crate::harness::trial::{Run, Trial, runs};
use crate::truth::world::*;

const WIDEST: u32 = 0xFF_FFFF;

fn placing_a_sheet(placements: impl IntoIterator<Item = Placement>) -> World {
    World::new([vec![triangles([sheet(1.0)], 0)]], placements)
}

#[test]
fn i1_an_instances_fields_do_not_run_into_each_other() {
    let transform = Affine3A::from_translation(Vec3::Z);
    let flags = CULL_DISABLE | COUNTERCLOCKWISE | INSTANCE_NON_OPAQUE;
    let full = Placement { id: WIDEST, contribution: WIDEST, mask: 0x80, ..Placement::of(0) };
    let world = placing_a_sheet([full, Placement { flags, ..Placement::at(0, transform) }]);
    for run in runs(&world, &[JOB, Job { mask: 0x7F, ..JOB.flags(CULL_FRONT) }]) {
        assert_eq!(
            run.each(|outcome| (outcome.hit().t, outcome.hit().front)),
            [(1.0, 0), (2.0, 1)]
        );
    }
}

#[test]
fn i2_an_instance_is_met_only_if_the_masks_share_one_of_eight_bits() {
    let masks = [1, 2, 4, 8, 16, 32, 64, 128, 0];
    let world = placing_a_sheet(masks.map(|mask| Placement { mask, ..Placement::of(0) }));
    let masks = (0..256).chain((8..32).map(|bit| 1 << bit)).chain([u32::MAX]);
    let jobs: Vec<_> = masks.map(|mask| Job { mask, ..JOB.rejecting() }).collect();
    let met = |outcome: &Outcome| outcome.offered().iter().map(|name| 1 << name[0]).sum::<u32>();
    for run in runs(&world, &jobs) {
        assert!(run.each(met).into_iter().eq(jobs.iter().map(|job| job.mask & 0xFF)));
    }
}

#[test]
fn i3_the_id_and_the_contribution_have_24_bits() {
    let world =
        placing_a_sheet([Placement { id: WIDEST, contribution: 0xAB_CDEF, ..Placement::of(0) }]);
    for run in runs(&world, &[JOB]).filter(Run::has_details) {
        let details = run[0].end.committed.details;
        assert_eq!([details.id, details.contribution], [WIDEST, 0xAB_CDEF]);
    }
    let empty = Placement { mesh: None, ..Placement::of(0) };
    for wide in
        [Placement { id: WIDEST + 1, ..empty }, Placement { contribution: WIDEST + 1, ..empty }]
    {
        let result = Scene::new().add_tlas(&[instance(&wide).map_blas(|_| unreachable!())]);
        let Err(SceneError::Instance { index: 0, fault }) = result else { panic!("{result:?}") };
        assert!(matches!(fault, InstanceFault::TooWide { value: 0x100_0000, .. }));
    }
}

#[test]
fn i4_indices_are_positions_in_the_input() {
    let (inactive, point) = ([Vec3::NAN; 3], [Vec3::ONE; 3]);
    let mesh = vec![
        triangles([], 0),
        triangles([inactive, point, sheet(2.0)], 0),
        triangles([inactive], 0),
        triangles([sheet(1.0), point, sheet(3.0)], 0),
    ];
    let procedural = vec![boxes([[Vec3::NAN; 2]], 0), boxes([[Vec3::NAN; 2], slab(4.0)], 0)];
    let null = Placement { mesh: None, ..Placement::of(0) };
    let placements =
        [null, Placement::at(0, Affine3A::ZERO), Placement::of(0), null, Placement::of(1)];
    for run in runs(&World::new([mesh, procedural], placements), &[JOB.rejecting()]) {
        assert_eq!(run[0].offered(), [[2, 1, 2], [2, 3, 0], [2, 3, 2], [4, 1, 1]]);
    }
}

#[test]
fn i5_object_space_lies_after_the_geometrys_transform() {
    let placement = Placement::at(0, Affine3A::from_translation(Vec3::Z * 10.0));
    let world = World::new([vec![triangles([sheet(3.0)], 0)]], [placement]);
    let (corners, transform) = (sheet(1.0), Some(Affine3A::from_translation(Vec3::Z * 2.0)));
    let user_data = world.user_data(0, 0);
    let geometry = [Triangles { transform, user_data, ..Triangles::unindexed(&corners) }];
    let build = |b| archive_of(&world, b, vec![Blas::build(&geometry, &options(b)).unwrap()]);
    for run in Trial::new(&world, &[JOB]).built_by(build).runs() {
        assert_eq!((run[0].hit().t, run[0].hit().object_origin.z), (13.0, -10.0));
        let positions = run[0].end.committed.details.positions;
        assert!(!run.has_details() || positions == sheet(3.0).map(Vec3A::from));
    }
}

#[test]
fn i6_a_singular_or_non_finite_instance_is_never_hit() {
    let dependent = Mat3::from_cols(vec3(1.0, 0.0, 1.0), vec3(0.0, 1.0, 1.0), vec3(1.0, 1.0, 2.0));
    let mut transforms = vec![Affine3A::ZERO, Affine3A::from_mat3(dependent)];
    transforms.extend(Vec3::AXES.map(|axis| Affine3A::from_scale(1.0 - axis)));
    for (entry, value) in (0..12).flat_map(|entry| [(entry, f32::NAN), (entry, f32::INFINITY)]) {
        let mut entries = Affine3A::IDENTITY.to_cols_array();
        entries[entry] = value;
        transforms.push(Affine3A::from_cols_array(&entries));
    }
    let healthy = transforms.len();
    transforms.push(Affine3A::IDENTITY);
    let world =
        placing_a_sheet(transforms.into_iter().map(|transform| Placement::at(0, transform)));
    for run in runs(&world, &[JOB.from(vec3(1.0, 2.0, -5.0)).rejecting()]) {
        assert_eq!(run[0].offered(), [[healthy as u32, 0, 0]]);
        let inactive = run.built.scene.inactive_instances(run.built.tlases[0]).unwrap();
        assert!(inactive.into_iter().eq(0..healthy));
    }
}
