//! The geometry, hierarchy and pose of glTF files.

use std::path::{Path, PathBuf};

use glam::{DVec3, Mat4, Vec3};
use serde_json::json;

use crate::files::{assert_near, load, saved_forms, triangles};
use crate::gltf_file::*;

#[test]
fn buffers_may_be_embedded_or_beside_the_file() {
    let mut file = GltfFile::triangle();
    let expected = file.load();
    assert_eq!(triangles(&expected), [DVec3::AXES]);

    let base64 = "AACAPwAAAAAAAAAAAAAAAAAAgD8AAAAAAAAAAAAAAAAAAIA/";
    file.json["buffers"][0]["uri"] =
        format!("data:application/octet-stream;base64,{base64}").into();
    for form in saved_forms(&format!("{:#}", file.json)) {
        assert_eq!(load("a.GLTF", form), expected);
    }
    let directory = tempfile::tempdir().unwrap();
    std::fs::create_dir(directory.path().join("b")).unwrap();
    std::fs::write(directory.path().join("b/é 1.bin"), &file.bin).unwrap();
    for uri in ["b/%C3%A9%201.bin", "./b/é 1.bin", "b\\é 1.bin"] {
        file.json["buffers"][0]["uri"] = uri.into();
        std::fs::write(directory.path().join("a.gltf"), file.json.to_string()).unwrap();
        assert_eq!(
            xrq::import::load(directory.path().join("a.gltf")).unwrap().meshes,
            expected.meshes
        );
    }
}

#[test]
fn every_mode_keeps_its_numbers() {
    let mut file = GltfFile::triangle();
    let indices = file.accessor("SCALAR", U8, &[0u8, 1, 2, 2, 0, 1]);
    let primitive = |mode| json!({"attributes": {"POSITION": 0}, "indices": indices, "mode": mode});
    file.json["meshes"][0]["primitives"] = (0..7).map(primitive).collect();
    let model = file.load();
    let parts = &model.meshes[0].parts;
    assert!(parts[..4].iter().all(|part| part.triangles.is_empty()));
    assert_eq!(model.skipped_points_and_lines, 6 + 3 + 6 + 5);
    assert_eq!(parts[4].triangles, [[0, 1, 2], [2, 0, 1]]);
    assert_eq!(parts[5].triangles, [[0, 1, 2], [1, 2, 2], [2, 2, 0], [2, 1, 0]]);
    assert_eq!(parts[6].triangles, [[1, 2, 0], [2, 2, 0], [2, 0, 0], [0, 1, 0]]);
}

#[test]
fn interleaved_quantised_and_sparse_accessors_are_decoded() {
    let mut file = GltfFile::triangle();
    let rows = [[9i16, 32767, 0, 0], [9, 0, -32768, 0], [9, 0, 0, 0]];
    let positions = file.normalised("VEC3", I16, &rows);
    file.json["bufferViews"][1]["byteStride"] = 8.into();
    file.json["accessors"][1]["byteOffset"] = 2.into();
    file.json["accessors"][1]["sparse"] = json!({
        "count": 1,
        "indices": {"bufferView": file.view(&[2]), "componentType": U8},
        "values": {"bufferView": file.view(&[0, 0, 0, 0, 0xff, 0x7f])},
    });
    file.json["extensionsRequired"] = json!(["KHR_mesh_quantization", "KHR_materials_unlit"]);
    file.primitive()["attributes"]["POSITION"] = positions.into();
    assert_eq!(triangles(&file.load()), [[DVec3::X, -DVec3::Y, DVec3::Z]]);

    file.json["accessors"][1]["normalized"] = false.into();
    file.json["accessors"][1]["bufferView"].take();
    assert_eq!(triangles(&file.load()), [[DVec3::ZERO, DVec3::ZERO, 32767.0 * DVec3::Z]]);
}

#[test]
fn placements_follow_the_default_scene_depth_first() {
    let mut file = GltfFile::triangle();
    let offsets = file.accessor("VEC3", F32, &[[1f32, 0., 0.], [2., 0., 0.]]);
    let turns = file.normalised("VEC4", I8, &[[0i8, 0, 0, 127], [0, 0, 90, 90]]);
    let attributes = json!({"TRANSLATION": offsets, "ROTATION": turns});
    file.json["nodes"] = json!([
        {"mesh": 0, "translation": [-1, 0, 0]},
        {"mesh": 0, "scale": [2, 2, 2], "children": [3, 2]},
        {"mesh": 0, "matrix": Mat4::from_translation(3.0 * Vec3::X).to_cols_array()},
        {"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}}},
    ]);
    file.json["scenes"] = json!([{"nodes": [2]}, {"nodes": [1, 0]}]);
    let xs = |model: xrq::model::Model| -> Vec<_> {
        model.placements.iter().map(|placement| placement.transform.translation.x).collect()
    };
    assert_eq!(xs(file.load()), [3.0]);
    file.json["scene"] = 1.into();
    assert_eq!(xs(file.load()), [0.0, 2.0, 4.0, 6.0, -1.0]);
    assert_near(triangles(&file.load())[2][0], [4.0, 2.0, 0.0], 1e-6);
}

#[test]
fn shared_accessors_are_not_copied_for_each_user() {
    let mut file = GltfFile::triangle();
    let points: Vec<_> = (0..30_000).map(|i| [i as f32, 0.0, 0.0]).collect();
    let positions = file.accessor("VEC3", F32, &points);
    let primitives = (0..100u16).map(|i| {
        let indices = file.accessor("SCALAR", U16, &[29_999, i, 500]);
        json!({"attributes": {"POSITION": positions}, "indices": indices})
    });
    let mesh = json!({"primitives": primitives.collect::<Vec<_>>()});
    file.json["meshes"] = json!([mesh, mesh]);
    file.json["nodes"] = json!([{"mesh": 0, "children": [1]}, {"mesh": 1}]);
    let model = file.load();
    assert_eq!((model.meshes.len(), model.placements.len()), (1, 2));
    assert!(model.meshes[0].parts.iter().all(|part| part.positions.len() == 3));
    assert_eq!(triangles(&model)[7].map(|corner| corner.x), [29_999.0, 7.0, 500.0]);
}

#[test]
fn a_nodes_morph_weights_override_its_meshs() {
    let mut file = GltfFile::triangle();
    let target = file.accessor("VEC3", F32, &[[4f32, 0., 0.]; 3]);
    file.primitive()["targets"] = json!([{"POSITION": target}]);
    file.json["meshes"][0]["weights"] = json!([0.5]);
    file.json["nodes"] = json!([{"mesh": 0, "children": [1]}, {"mesh": 0, "weights": [0.25]}]);
    let xs: Vec<_> = triangles(&file.load()).iter().map(|triangle| triangle[0].x).collect();
    assert_eq!(xs, [3.0, 2.0]);
}

#[test]
fn joints_place_a_skinned_mesh_and_its_node_does_not() {
    let mut file = GltfFile::triangle();
    let joints = file.accessor("VEC4", U8, &[[0u8, 1, 9, 9]; 3]);
    let weights =
        file.normalised("VEC4", U8, &[[255u8, 0, 0, 0], [0, 255, 0, 0], [127, 127, 0, 0]]);
    let binds = file.accessor("MAT4", F32, &[Mat4::IDENTITY, Mat4::from_translation(-Vec3::Y)]);
    file.primitive()["attributes"] =
        json!({"POSITION": 0, "JOINTS_0": joints, "WEIGHTS_0": weights});
    file.json["skins"] = json!([{"joints": [1, 2], "inverseBindMatrices": binds}]);
    file.json["nodes"] = json!([
        {"mesh": 0, "skin": 0, "translation": [9, 9, 9]},
        {"translation": [2, 0, 0], "children": [2]},
        {"scale": [3, 3, 3]},
    ]);
    let expected = [[3.0, 0.0, 0.0], [2.0, 0.0, 0.0], [2.0, -1.5, 2.0]];
    assert_eq!(triangles(&file.load()), [expected.map(DVec3::from)]);
}

#[test]
fn in_real_scenes_cesium_man_stands_upright() {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/scenes");
    let path =
        std::env::var_os("XRQ_SCENES").map_or_else(beside, PathBuf::from).join("cesium_man.glb");
    if !path.exists() {
        return crate::skip::skip(&format!("{} is absent", path.display()));
    }
    let corners = triangles(&xrq::import::load(path).unwrap()).concat();
    assert_near(corners.iter().copied().reduce(DVec3::min).unwrap(), [-0.57, 0.0, -0.13], 0.01);
    assert_near(corners.iter().copied().reduce(DVec3::max).unwrap(), [0.57, 1.51, 0.18], 0.01);
}
