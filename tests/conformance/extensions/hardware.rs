//! Which searches hardware takes, and what the host says of the others. Every other test checks its
//! hits, through the hardware probes.

use xrq::glam::{Affine3A, Vec3};
use xrq::{
    Backend, Builder, GpuInstance, GpuTriangles, GpuVertices, Instance, QueryConfig, Scene,
    SceneError, ShaderConfig, ShaderError, TlasUpdate, compose,
};

use crate::harness::built::{Built, blas, upload};
use crate::harness::job::*;
use crate::harness::kernel::{GPU, has_hardware};
use crate::harness::probe::{Form, HARDWARE_PROBES, Probe, WIDE};
use crate::harness::random::Random;
use crate::harness::trial::{Run, Trial, runs};
use crate::skip::skip;
use crate::truth::world::*;

fn lacks_hardware() -> bool {
    if !has_hardware() {
        skip("it needs an adapter with ray queries, and the `hardware` feature");
    }
    !has_hardware()
}

#[test]
fn with_ray_queries_hardware_takes_every_search_that_has_hooks() {
    if lacks_hardware() {
        return;
    }
    let random = &mut Random::new(9);
    let (mut world, mut jobs) = (random.mixed_world(), random.mixed_jobs(300));
    if !cfg!(feature = "wgpu-31") {
        // Any other flag keeps a TLAS in software on wgpu 30.
        world.tlases[0].iter_mut().for_each(|placement| placement.flags &= CULL_DISABLE);
    }
    jobs.iter_mut().for_each(|job| job.tlas = 0);
    let runs: Vec<_> = runs(&world, &jobs).filter(Run::is_shader).collect();
    assert_eq!(runs.iter().filter(|run| run.is_hardware()).count(), 4);
    for run in runs {
        assert_eq!(run.each(|outcome| outcome.end.used_hardware != 0), [run.is_hardware(); 300]);
    }
}

#[test]
fn with_ray_queries_a_search_that_could_pause_stays_in_software() {
    static LOOP: [Probe; 1] =
        [Probe::new(xrq::Variant::ShortStack, None, Form::Loop, WIDE).on_hardware()];
    if lacks_hardware() {
        return;
    }
    let world = World::of([triangles([sheet(2.0), sheet(1.0)], 0)]);
    let whole = Job { start: START_NO_AHS_NO_IS, ..JOB };
    let jobs = [JOB, JOB.flags(FORCE_OPAQUE), JOB.flags(FORCE_OPAQUE | SKIP_PROCEDURAL), whole];
    for run in Trial::new(&world, &jobs).on_probes(&LOOP).runs().filter(Run::is_shader) {
        assert_eq!(run.each(|outcome| outcome.end.used_hardware), [0, 0, 1, 1]);
        assert_eq!(run.ts(), [1.0; 4]);
    }
    let warnings = LOOP[0].kernel().shader.warnings();
    assert!(warnings[0].contains("`xrq_proceed` could return a candidate"), "{warnings:?}");
    assert!(warnings[1].contains("trace_handle_inline"), "{warnings:?}");
}

#[test]
fn with_ray_queries_a_tlas_that_the_driver_cannot_have_is_traced_in_software() {
    if lacks_hardware() {
        return;
    }
    let world = World::of([triangles([sheet(1.0)], OPAQUE)]);
    let mut built = Built::new(&world, Builder::Runtime);
    let scene = &mut built.scene;
    let plain = scene.add_blas(&blas(&world, 0, Builder::Runtime)).unwrap();
    let corners = upload(&sheet(1.0));
    let on_gpu = [GpuTriangles::unindexed(GpuVertices::new(corners.slice(..), 12)).opaque()];
    let on_gpu = scene.add_gpu_blas(&on_gpu).unwrap();
    let raised = |blas, z| Instance::new(blas, Affine3A::from_translation(Vec3::Z * z));
    for (blas, z) in [on_gpu, plain, plain, plain, plain, plain].into_iter().zip(1..) {
        built.tlases.push(scene.add_tlas(&[raised(blas, z as f32)]).unwrap());
    }
    let instances = upload(&[GpuInstance::from(raised(plain, 2.0))]);
    scene.set_instances_from(built.tlases[2], instances.slice(..), TlasUpdate::Rebuild).unwrap();

    let expect = |built: &mut Built, whys: &[Option<&str>]| {
        GPU.prepare(&mut built.scene).unwrap();
        let skipped = built.tlases.len() - whys.len();
        let jobs: Vec<_> = (skipped as u32..7).map(|tlas| Job { tlas, ..JOB }).collect();
        let outcomes = HARDWARE_PROBES[0].trace(built, &jobs, 1);
        for ((job, outcome), words) in jobs.iter().zip(outcomes).zip(whys) {
            let why = built.scene.why_software(built.tlases[job.tlas as usize]).unwrap();
            assert_eq!(why.map(|why| why.contains(words.unwrap())), words.map(|_| true));
            assert_eq!(outcome.end.used_hardware == 0, why.is_some());
            assert_eq!(outcome.hit().t, job.tlas as f32 + 1.0);
        }
    };
    let [gpu_built, buffer] = [Some("built on the GPU"), Some("GPU buffer")];
    expect(&mut built, &[None, gpu_built, buffer, None, None, None, Some("older")]);
    built.scene.remove_tlas(built.tlases[0]).unwrap();
    expect(&mut built, &[gpu_built, buffer, None, None, None, None]);
}

#[test]
fn with_ray_queries_reserve_makes_the_bindings_that_prepare_keeps() {
    if lacks_hardware() {
        return;
    }
    let world = World::of([triangles([sheet(1.0)], OPAQUE)]);
    let mut built = Built::new(&world, Builder::Runtime);
    let blas = built.scene.add_blas(&blas(&world, 0, Builder::Runtime)).unwrap();
    let instances: Vec<_> = (1..200)
        .map(|z| Instance::new(blas, Affine3A::from_translation(Vec3::Z * z as f32)))
        .collect();
    built.scene.set_instances(built.tlases[0], &instances).unwrap();
    let before = built.scene.bindings_version();
    let version = Some(built.scene.reserve(&GPU.device, 0).unwrap());
    GPU.prepare(&mut built.scene).unwrap();
    assert!(version != before && version == built.scene.bindings_version());
    let outcome = &HARDWARE_PROBES[0].trace(&built, &[JOB], 1)[0];
    assert_eq!((outcome.end.used_hardware, outcome.hit().t), (1, 2.0));
}

#[test]
fn a_hardware_shader_needs_a_scene_that_was_prepared_for_it() {
    let mut scene = Scene::new();
    GPU.prepare(&mut scene).unwrap();
    if has_hardware() {
        let result = scene.bind_group_entries(&HARDWARE_PROBES[0].kernel().shader);
        assert!(matches!(result, Err(SceneError::NoHardware { .. })));
    }
    scene.set_backend(Backend::Hardware);
    match GPU.prepare(&mut scene) {
        Ok(prepared) => assert!(prepared.needs_rebind && has_hardware()),
        Err(error) => assert!(error.to_string().contains("no hardware") && !has_hardware()),
    }
}

#[test]
fn the_host_says_why_a_shader_stays_in_software() {
    let settle = |config: ShaderConfig, body: &str| {
        let source =
            format!("@fragment fn main() {{ var q = xrq_closest_hit(8u, XrqRay()); {body} }}");
        let shader = compose(&config.with_queries([QueryConfig::default()]), &source)?;
        assert_eq!(shader.source().contains("ray_query"), shader.warnings().is_empty());
        Ok((shader.config().backend, shader.warnings().concat()))
    };
    let lacking = ShaderConfig::default().with_backend(Backend::Best);
    let having = ShaderConfig { hardware_tlases: 1, ..lacking.clone() };
    assert_eq!(settle(having.clone(), ""), Ok((Backend::Hardware, String::new())));
    for (config, body, words) in [
        (lacking.clone(), "", "runs in software"),
        (having.clone(), "_ = xrq_current_num_iterations(&q);", "iterations"),
        (ShaderConfig { capture: Some(1), ..having }, "", "capture"),
    ] {
        let (backend, why) = settle(config, body).unwrap();
        assert!(backend == Backend::Software && why.contains(words), "{why}");
    }
    assert_eq!(settle(lacking.with_backend(Backend::Hardware), ""), Err(ShaderError::NoHardware));
}
