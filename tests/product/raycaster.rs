//! The whole job through `batch::Raycaster`.

use xrq::batch::{Engine, RaycastError, Raycaster, RaycasterOptions, TreeBuilder, Warning};
use xrq::glam::{DVec3, Vec3};
use xrq::model::{Model, ModelError};
use xrq::{BuildOptions, Hit, HitStatus, Ray, RayFlags, TraceOptions};

use crate::rig::*;

fn all_options() -> impl Iterator<Item = RaycasterOptions<'static>> {
    let builders = [TreeBuilder::Runtime, TreeBuilder::Offline, TreeBuilder::Gpu];
    [Engine::Auto, Engine::Cpu, Engine::Software].into_iter().flat_map(move |engine| {
        builders.map(|builder| {
            RaycasterOptions::default()
                .with_engine(engine)
                .with_builder(builder)
                .with_gpu(GPU.clone())
        })
    })
}

fn ts<const N: usize>(trace: impl FnOnce(&mut [Hit]) -> Result<(), RaycastError>) -> [f32; N] {
    let mut hits = [Hit::MISS; N];
    trace(&mut hits).unwrap();
    hits.map(|hit| hit.t)
}

#[test]
fn every_engine_and_builder_tests_the_masks() {
    let rays = [[1.0f32, 0.5, 0.0, 0.0, 0.0, 1.0], [3.0, 0.5, 0.0, 0.0, 0.0, 1.0]];
    for options in all_options() {
        let mut layers = Raycaster::new(holed_model(), &options).unwrap();
        assert_eq!(layers.engine() == Engine::Cpu, options.engine == Engine::Cpu);
        let plain = TraceOptions::default();
        assert_eq!(ts(|hits| layers.trace(&rays, &plain, hits)), [2.0, 1.0], "{options:?}");
        assert_eq!(ts(|hits| layers.trace(&rays, &RayFlags::FORCE_OPAQUE.into(), hits)), [1.0; 2]);
        assert_eq!(
            ts(|hits| layers.trace_nearest(&rays, &plain, 3, hits)),
            [2.0, 3.0, f32::INFINITY, 1.0, 2.0, 3.0]
        );
        assert_eq!(layers.warnings(), []);
    }
}

#[test]
fn with_ray_queries_hardware_traces_all_that_it_can() {
    // SAFETY: this is consent to wgpu's experimental ray query.
    let consent = unsafe { xrq::wgpu::ExperimentalFeatures::enabled() };
    let gpu = xrq::blocking::Gpu::for_backend(xrq::Backend::Best, consent).unwrap();
    if xrq::ShaderConfig::for_device(&gpu.device).hardware_tlases == 0 {
        return crate::skip::skip(
            "it needs an adapter with ray queries, and the `hardware` feature",
        );
    }
    let rays = [[1.0f32, 0.5, 0.0, 0.0, 0.0, 1.0], [3.0, 0.5, 0.0, 0.0, 0.0, 1.0]];
    for engine in [Engine::Auto, Engine::Hardware] {
        let options = RaycasterOptions::default().with_engine(engine).with_gpu(gpu.clone());
        let mut layers = Raycaster::new(holed_model(), &options).unwrap();
        assert_eq!(ts(|hits| layers.trace(&rays, &TraceOptions::default(), hits)), [2.0, 1.0]);
        assert_eq!((layers.engine(), layers.warnings()), (Engine::Hardware, &[][..]));
        let limited = TraceOptions { max_iterations: Some(99), ..TraceOptions::default() };
        assert_eq!(ts(|hits| layers.trace(&rays, &limited, hits)), [2.0, 1.0]);
        assert!(matches!(layers.warnings(), [Warning::InSoftware { .. }]));
    }
}

#[test]
fn every_builder_counts_the_triangles_that_cannot_be_hit() {
    let corners = [Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::NAN];
    let model = Model::from_mesh(&corners, &[[0, 1, 2], [0, 0, 1], [0, 1, 3]]).unwrap();
    for options in all_options().take(3) {
        let sheet = Raycaster::new(model.clone(), &options).unwrap();
        assert_eq!(sheet.warnings(), [Warning::InactiveTriangles { count: 2 }], "{options:?}");
    }
}

#[test]
fn arrays_far_from_zero_keep_their_millimetres() {
    let place = DVec3::new(650_000.25, 5_400_000.5, 812.0);
    let corners = corners_at(0.003).map(|corner| corner.as_dvec3() + place);
    let model = Model::from_mesh(&corners, &[[0i64, 1, 2]]).unwrap();
    let ray = |x: f64| [place.x + x, place.y + 1.0, place.z, 0.0, 0.0, 1.0, 0.0, 9.0];
    for options in all_options() {
        let mut tile = Raycaster::new(model.clone(), &options).unwrap();
        let [inside, outside] =
            ts(|hits| tile.trace(&[ray(0.001), ray(-0.001)], &Default::default(), hits));
        assert!(
            (inside - 0.003).abs() < 1e-4 && outside.is_infinite(),
            "{options:?}: {inside}, {outside}"
        );
    }
}

#[test]
fn a_saved_file_opens_and_warnings_are_values() {
    let corners = [Vec3::ZERO, Vec3::X * 4.0, Vec3::Y * 4.0].map(|corner| corner + Vec3::Z);
    let model = Model::from_mesh(&corners, &[[0u16, 1, 2], [0, 0, 1]]).unwrap();
    let desk = tempfile::tempdir().unwrap();
    let path = desk.path().join("Sheet.XRQ");
    model.build(&BuildOptions::default()).unwrap().save(&path).unwrap();
    let mut sheet =
        Raycaster::open_with(&path, &RaycasterOptions::default().with_builder(TreeBuilder::Gpu))
            .unwrap();
    assert_eq!(
        sheet.take_warnings(),
        [Warning::AlreadyBuilt, Warning::InactiveTriangles { count: 1 }]
    );
    assert_eq!(sheet.warnings(), []);

    let mut hits = [Hit::MISS; 2];
    sheet.trace(&[UP, Ray { t_min: f32::NAN, ..UP }], &Default::default(), &mut hits).unwrap();
    assert_eq!(hits.map(|hit| hit.status()), [HitStatus::Triangle, HitStatus::Invalid]);
}

#[test]
fn bad_input_is_named() {
    let corners = corners_at(1.0);
    for index in [3, -1] {
        let faces = [[0, 1, 2], [0, 1, index]];
        assert_fails!(
            Raycaster::from_mesh(&corners, &faces),
            RaycastError::Model(ModelError::Face { mesh: 0, face: 1, count: 3 })
        );
    }
    assert_fails!(Raycaster::open("absent.xrq"), RaycastError::File(_));
    let hardware = RaycasterOptions::default().with_engine(Engine::Hardware);
    assert_fails!(Raycaster::new(holed_model(), &hardware), RaycastError::NoConsent);

    let (mut sheet, options) =
        (Raycaster::from_mesh(&corners, &[[0, 1, 2]]).unwrap(), TraceOptions::default());
    assert_fails!(
        sheet.trace(&[UP], &options, &mut []),
        RaycastError::Length { array: "hits", length: 0, needed: 1 }
    );
    assert_fails!(
        sheet.trace_nearest(&[UP], &options, 0, &mut []),
        RaycastError::HitsPerRay { count: 0 }
    );
    sheet.trace(&[UP; 0], &options, &mut []).unwrap();
}
