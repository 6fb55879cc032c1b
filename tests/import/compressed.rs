//! Draco and meshopt, as other tools write them, and damaged.

use std::path::{Path, PathBuf};
use std::time::Instant;

use fastrand::Rng;
use glam::Vec3;
use serde_json::{Value, json};
use xrq::import::{self, ImportOptions};
use xrq::model::Model;
use xrq::{BuildOptions, Ray, RayFlags};

use crate::files::{assert_refused, triangles};
use crate::gltf_file::GltfFile;

const NAMES: [&str; 5] =
    ["draco-edgebreaker", "draco-sequential", "meshopt", "gltfpack", "gltfpack-khr"];

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/import/compressed/{name}.glb"))
}

fn fixture(name: &str) -> GltfFile {
    let bytes = std::fs::read(path(name)).unwrap();
    let glb = gltf::Glb::from_slice(&bytes).unwrap();
    GltfFile { json: serde_json::from_slice(&glb.json).unwrap(), bin: glb.bin.unwrap().into() }
}

fn depths(model: &Model) -> Vec<f32> {
    let (scene, tlas) = model.build(&BuildOptions::default()).unwrap().to_scene().unwrap();
    let (tracer, mut rng) = (scene.cpu_tracer(tlas).unwrap(), Rng::with_seed(1));
    let mut point = || Vec3::from_array([0; 3].map(|_| rng.f32() * 6.0 - 3.0));
    (0..2000)
        .map(|_| {
            tracer.trace(Ray::new(point(), point()), RayFlags::CULL_BACK_FACING_TRIANGLES.into()).t
        })
        .collect()
}

#[test]
fn compressed_meshes_are_what_their_tools_decode() {
    for name in NAMES {
        let load =
            |name: &str| ImportOptions::default().with_shading(true).load(path(name)).unwrap();
        let [found, decoded] = [name, &format!("{name}.decoded")].map(load);
        assert_eq!(triangles(&found).len(), 2 * (120 + 32), "{name}");
        let pairs: Vec<_> = depths(&found).into_iter().zip(depths(&decoded)).collect();
        assert!(pairs.iter().all(|&(a, b)| a == b || (a - b).abs() < 1e-4 * a), "{name}");
        assert!(pairs.iter().filter(|pair| pair.0.is_finite()).count() > 200, "{name}");
        assert!(name == "gltfpack-khr" || found == decoded, "{name}");
        let colours = &found.meshes[0].parts[0].shading.as_ref().unwrap().colours;
        assert!(
            !colours.is_empty() && colours.iter().all(|colour| (colour.z - 0.5).abs() < 0.02),
            "{name}"
        );
    }
}

#[test]
fn real_samples_have_their_triangle_counts() {
    let Some(folder) = crate::samples::folder() else {
        return crate::skip::skip("the compressed samples are absent");
    };
    for (name, count) in crate::samples::COUNTS {
        assert_eq!(triangles(&import::load(folder.join(name)).unwrap()).len(), count, "{name}");
    }
}

fn numbers<'a>(value: &'a mut Value, all: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| numbers(item, all)),
        Value::Object(items) => items.values_mut().for_each(|item| numbers(item, all)),
        _ => all.extend(value.is_u64().then_some(value)),
    }
}

#[test]
fn damaged_files_give_errors_quickly_and_in_little_memory() {
    let (mut rng, mut refused) = (Rng::with_seed(7), 0);
    for (name, whole) in NAMES.map(|name| (name, fixture(name))) {
        for round in 0..1000 {
            let mut file = whole.clone();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..file.bin.len());
                match rng.u8(..8) {
                    0 => file.bin.truncate(at.next_multiple_of(4).max(4)),
                    1 => file.bin[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
                    2 | 3 => {
                        let mut all = Vec::new();
                        numbers(&mut file.json, &mut all);
                        *rng.choice(all).unwrap() = (rng.u64(..) >> rng.u32(24..64)).into();
                    }
                    _ => file.bin[at] = rng.u8(..),
                }
            }
            let (bytes, start) = (file.glb(), Instant::now());
            let load = |_: &Path| Ok(bytes.clone());
            let (result, peak) = crate::allocations::peak(|| {
                ImportOptions::default().with_shading(true).load_with("a.glb", load)
            });
            assert!(
                start.elapsed().as_secs() < 5 && peak < 32 << 20,
                "{name}, round {round}: {peak} bytes"
            );
            refused += usize::from(result.is_err());
        }
    }
    assert!(refused > 1500, "{refused}");
}

#[test]
fn a_small_file_that_claims_much_is_refused_before_it_is_unpacked() {
    let refuse = |file: &GltfFile, words| {
        let (result, peak) = crate::allocations::peak(|| file.try_load());
        assert_refused(result, words);
        assert!(peak < 1 << 20, "{peak}");
    };
    for (count, words) in
        [(1u64 << 31, "unpacked bytes are more than the limit"), (1 << 24, "truncated")]
    {
        let mut file = fixture("meshopt");
        for view in file.json["bufferViews"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .filter_map(|view| view.get_mut("extensions"))
        {
            view["EXT_meshopt_compression"]["count"] = count.into();
        }
        refuse(&file, words);
    }
    let mut file = fixture("draco-edgebreaker");
    let indices = file.primitive()["indices"].as_u64().unwrap() as usize;
    file.json["accessors"][indices]["count"] = (1u64 << 30).into();
    refuse(&file, "triangles are more than the limit");
}

#[test]
fn plain_data_beside_draco_is_used_and_an_unknown_extension_refused() {
    let mut file = GltfFile::triangle();
    file.primitive()["extensions"] =
        json!({"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}});
    assert_eq!(file.load(), GltfFile::triangle().load());
    file.json["accessors"][0]["bufferView"].take();
    assert_refused(
        file.try_load(),
        "mesh 0, primitive 0, buffer view 0: damaged or oversized Draco data",
    );
    file.json["extensionsRequired"] = json!(["ACME_shapes"]);
    assert_refused(file.try_load(), "ACME_shapes");
}
