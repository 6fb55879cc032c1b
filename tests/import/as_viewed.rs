//! Scenes are traced as a viewer shows them, and give their looks on request.

use glam::{DVec3, Vec2, Vec3, Vec4};
use serde_json::json;
use xrq::batch::{Engine, Raycaster, RaycasterOptions};
use xrq::import::ImportOptions;
use xrq::model::{Model, Shading, Up};
use xrq::{Hit, RayFlags};

use crate::files::{assert_near, load, triangles};
use crate::gltf_file::*;

/// Meets the front of [`GltfFile::triangle`] at t = 2.
const AT_FRONT: [f64; 6] = [1.0, 1.0, 1.0, -1.0 / 3.0, -1.0 / 3.0, -1.0 / 3.0];
const AT_BACK: [f64; 6] = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0];

pub fn hit(model: Model, ray: [f64; 6], flags: RayFlags) -> Hit {
    let mut hits = [Hit::MISS];
    let mut raycaster =
        Raycaster::new(model, &RaycasterOptions::default().with_engine(Engine::Cpu)).unwrap();
    raycaster.trace(&[ray], &flags.into(), &mut hits).unwrap();
    hits[0]
}

fn shading(name: &str, files: &[(&str, &[u8])]) -> (Shading, Model) {
    let fetch = |path: &std::path::Path| {
        files
            .iter()
            .find(|file| path.ends_with(file.0))
            .map(|file| file.1.to_vec())
            .ok_or(std::io::ErrorKind::NotFound.into())
    };
    let model = ImportOptions::default().with_shading(true).load_with(name, fetch).unwrap();
    assert_eq!(triangles(&model), triangles(&xrq::import::load_with(name, fetch).unwrap()));
    (model.meshes[0].parts[0].shading.clone().unwrap(), model)
}

#[test]
fn a_blended_card_is_tested_at_one_half() {
    for (alpha, is_hit) in [(0.0, false), (0.49, false), (0.5, true)] {
        let mut file = GltfFile::triangle();
        file.json["materials"] = json!([{"alphaMode": "BLEND", "alphaCutoff": 0.9, "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, alpha]}}]);
        file.primitive()["material"] = 0.into();
        assert_eq!(hit(file.load(), AT_FRONT, RayFlags::empty()).is_hit(), is_hit, "{alpha}");
    }
}

#[test]
fn only_a_double_sided_part_escapes_culling() {
    let mut file = GltfFile::triangle();
    file.json["materials"] = json!([{}, {"doubleSided": true}]);
    let part = |material| json!({"attributes": {"POSITION": 0}, "material": material});
    file.json["meshes"] =
        json!([{"primitives": [part(0), part(0)]}, {"primitives": [part(0), part(1)]}]);
    file.json["nodes"] = json!([{"children": [1, 2]}, {"mesh": 0}, {"mesh": 1}]);
    let found = hit(file.load(), AT_BACK, RayFlags::CULL_BACK_FACING_TRIANGLES);
    assert_eq!((found.instance, found.geometry, found.front_face), (1, 1, 0));
}

#[test]
fn a_hidden_node_keeps_its_number_and_needs_no_data() {
    let mut file = GltfFile::triangle();
    file.json["extensionsRequired"] = json!(["KHR_node_visibility"]);
    file.push("meshes", json!({"primitives": [{"attributes": {"POSITION": 77}}]}));
    let visible = |visible| json!({"KHR_node_visibility": {"visible": visible}});
    file.json["nodes"] = json!([
        {"children": [1, 3]},
        {"mesh": 1, "children": [2], "extensions": visible(false)},
        {"mesh": 0, "scale": [2, 2, 2], "extensions": visible(true)},
        {"mesh": 0},
    ]);
    let found = hit(file.load(), AT_FRONT, RayFlags::empty());
    assert!(found.instance == 2 && (found.t - 2.0).abs() < 1e-6, "{found:?}");
}

#[test]
fn cesiums_centre_is_added() {
    let (mut file, centre) = (GltfFile::triangle(), [1215011.931, -4736309.343, 4081602.004]);
    file.json["extensionsRequired"] = json!(["CESIUM_RTC"]);
    file.json["extensions"] = json!({"CESIUM_RTC": {"center": centre}});
    assert_near(triangles(&file.load())[0][0], DVec3::from(centre) + DVec3::X, 1e-6);
}

#[test]
fn a_mirrored_skin_faces_as_the_rigid_mesh_does() {
    let mut file = GltfFile::triangle();
    let normals = file.accessor("VEC3", F32, &[Vec3::X; 3]);
    let (joints, weights) =
        (file.accessor("VEC4", U8, &[[0u8; 4]; 3]), file.accessor("VEC4", F32, &[Vec4::X; 3]));
    file.primitive()["attributes"] =
        json!({"POSITION": 0, "NORMAL": normals, "JOINTS_0": joints, "WEIGHTS_0": weights});
    file.json["skins"] = json!([{"joints": [2]}]);
    file.json["nodes"] = json!([{"scale": [-1, 1, 1], "children": [1, 2]}, {"mesh": 0}, {}]);
    let ray = [-1.0, 1.0, 1.0, 0.3, -0.4, -0.3];
    let rigid = hit(file.load(), ray, RayFlags::empty());
    file.json["nodes"][1]["skin"] = 0.into();
    assert_eq!((hit(file.load(), ray, RayFlags::empty()), rigid.front_face), (rigid, 1));
    let (shading, model) = shading("a.glb", &[("a.glb", &file.glb())]);
    assert_eq!(model.placements[0].transform.transform_vector3(shading.normals[0]), -Vec3::X);
}

#[test]
fn loosely_written_files_load_as_clean_ones() {
    let mut file = GltfFile::triangle();
    file.json["nodes"][0]["mesh"] = 0.0.into();
    (file.json["accessors"][0]["count"], file.json["accessors"][0]["componentType"]) =
        (3.0.into(), 5126.0.into());
    file.primitive()["mode"] = 4.0.into();
    let clean = triangles(&GltfFile::triangle().load());
    assert_eq!(triangles(&file.load()), clean);

    let stl = "solid a\nfacet normal 0 0 0\nouter loop\nvertex 1 0 0\nvertex 0 1 0\nvertex 0 0 1\nendloop\nendfacet\nendsolid";
    let commented =
        load("a.stl", format!("# {}\n; one vertex to a line\n{stl}", "exported ".repeat(20)));
    assert_eq!((triangles(&commented), commented.up), (clean.clone(), Up::Z));
    let ply = "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n";
    for body in [
        "1 0 0 0 1 0 0 0 1 3 0 1 2",
        "1 0\n0\n0 1 0\n0 0 1\n3\n0 1 2\n",
        "1 0 0 0 1 0\n0 0 1\n3 0\n1 2",
    ] {
        assert_eq!(triangles(&load("a.ply", format!("{ply}{body}"))), clean, "{body}");
    }
}

#[test]
fn gltf_gives_its_normals_coordinates_and_colours() {
    let bytes = include_bytes!("compressed/draco-edgebreaker.glb");
    let (ring, model) = shading("a.glb", &[("a.glb", bytes)]);
    assert_eq!((ring.base_colour, ring.texture), (Vec4::new(1.0, 0.5, 0.25, 1.0), None));
    for (i, &position) in model.meshes[0].parts[0].positions.iter().enumerate() {
        let outward = (position - 2.0 * position.with_y(0.0).normalize()).normalize();
        assert!(
            ring.normals[i].dot(outward) > 0.99
                && ring.uvs[i].abs_diff_eq(ring.colours[i].truncate().truncate(), 0.01)
        );
    }
    let texture =
        &model.textures[model.meshes[0].parts[1].shading.as_ref().unwrap().texture.unwrap()];
    assert_eq!((texture.width, &texture.texels[..2]), (4, &[[0, 200, 0, 0], [0, 200, 0, 255]][..]));
}

#[test]
fn obj_and_ply_give_theirs() {
    let obj = b"mtllib a b.mtl\nmtllib lost.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvn 0 0 2\nvt 0.25 0.25\nusemtl red\nf 1/1/1 2/-1/1 3//1\nusemtl other\nf 1/9/9 3 2";
    let (found, model) =
        shading("a.obj", &[("a.obj", obj), ("a b.mtl", b"newmtl red\r\nKd 1 0 0.5")]);
    assert_eq!(found.normals, [[Vec3::Z; 3], [Vec3::ZERO; 3]].concat());
    assert_eq!(found.uvs[1..3], [Vec2::new(0.25, 0.75), Vec2::ZERO]);
    assert_eq!(found.colours[2..4], [Vec4::new(1.0, 0.0, 0.5, 1.0), Vec4::ONE]);
    assert!(matches!(&model.omissions[..], [lost] if lost.contains("lost.mtl")));

    let properties =
        ["x", "y", "z", "nx", "ny", "nz"].map(|name| format!("property float {name}\n")).concat();
    let colours = ["red", "green", "blue"].map(|name| format!("property uchar {name}\n")).concat();
    let ply = format!(
        "ply\nformat ascii 1.0\nelement vertex 3\n{properties}{colours}element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0 0 0 1 255 188 0\n1 0 0 0 0 1 0 0 0\n0 1 0 0 0 1 0 0 0\n3 0 1 2"
    );
    let (found, _) = shading("a.ply", &[("a.ply", ply.as_bytes())]);
    assert!(
        found.normals == [Vec3::Z; 3]
            && found.uvs.is_empty()
            && found.colours[0].abs_diff_eq(Vec4::new(1.0, 0.5, 0.0, 1.0), 0.01)
    );
}
