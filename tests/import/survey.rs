//! Models far from their file's origin.

use glam::{DVec3, Vec3};
use serde_json::json;

use crate::files::{assert_near, load, triangles};
use crate::gltf_file::*;

const TERRAIN: [[f64; 3]; 3] = [
    [500_000.123, 4_000_000.456, 100.789],
    [503_000.001, 4_000_000.002, 99.003],
    [500_000.007, 4_003_000.011, 350.013],
];

#[test]
fn text_formats_keep_millimetres() {
    let rows = |start| TERRAIN.map(|[x, y, z]| format!("{start} {x} {y} {z}\n")).concat();
    let ply = "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n\
        property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header";
    for (name, text) in [
        ("a.obj", format!("{}v 0 0 0\nf 1 2 3", rows("v"))),
        ("a.ply", format!("{ply}\n{}0 0 0\n3 0 1 2", rows(""))),
        (
            "a.stl",
            format!("solid\nfacet\nouter loop\n{}endloop\nendfacet\nendsolid", rows("vertex")),
        ),
    ] {
        let model = load(name, text);
        assert_eq!(model.placements[0].transform, glam::Affine3A::IDENTITY);
        for (corner, expected) in triangles(&model)[0].into_iter().zip(TERRAIN) {
            assert_near(corner, expected, 1e-4);
        }
    }
}

#[test]
fn node_translations_keep_millimetres_and_the_camera_follows() {
    let mut file = GltfFile::triangle();
    file.json["cameras"] = json!([{"type": "perspective", "perspective": {"yfov": 1, "znear": 1}}]);
    file.json["nodes"] = json!([
        {"translation": TERRAIN[0], "children": [1, 2]},
        {"mesh": 0, "translation": [0.001, 0, 0]},
        {"camera": 0, "translation": [0, 0.002, 5]},
    ]);
    let model = file.load();
    let base = DVec3::from(TERRAIN[0]);
    assert_near(triangles(&model)[0][0], base + 1.001 * DVec3::X, 1e-6);
    let camera = model.camera.unwrap();
    assert_near(camera.eye.as_dvec3() + model.origin, base + DVec3::new(0.0, 0.002, 5.0), 1e-6);
    assert_eq!((camera.forward, camera.up), (-Vec3::Z, Vec3::Y));
}

#[test]
fn far_tiles_move_together_and_keep_their_seam() {
    let mut file = GltfFile::triangle();
    let [a, b, c] = TERRAIN.map(|point| DVec3::from(point).as_vec3());
    let tiles = [[a, b, c], [b, b + c - a, c]].map(|tile| file.accessor("VEC3", F32, &tile));
    file.json["meshes"] = tiles
        .iter()
        .map(|tile| json!({"primitives": [{"attributes": {"POSITION": tile}}]}))
        .collect();
    file.json["nodes"] =
        json!([{"rotation": [-1, 0, 0, 1], "children": [1, 2]}, {"mesh": 0}, {"mesh": 1}]);
    let model = file.load();
    let [first, second] = [0, 1].map(|mesh| &model.meshes[mesh].parts[0].positions);
    assert_eq!((first[1], first[2]), (second[0], second[2]));
    assert_eq!(model.placements[0].transform, model.placements[1].transform);
    assert!(first[0].length() < 3000.0);
    assert_near(triangles(&model)[0][0], Vec3::new(a.x, a.z, -a.y).as_dvec3(), 1e-4);
}

#[test]
fn single_precision_data_loses_no_bit_at_any_distance() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut moved = 0;
    for _ in 0..300 {
        let mut scatter = |most| (random.f32() - 0.5) * 2f32.powi(random.i32(-12..most));
        let centre = [0; 3].map(|_| scatter(24));
        let facet: [f32; 9] = std::array::from_fn(|i| centre[i % 3] + scatter(8));
        let model = load("a.stl", crate::stl::binary("", &[facet]));
        let loaded: Vec<_> = triangles(&model)[0].iter().flat_map(DVec3::to_array).collect();
        assert_eq!(loaded, facet.map(f64::from));
        moved += usize::from(model.origin != DVec3::ZERO);
    }
    assert!((50..280).contains(&moved), "{moved}");
}

#[test]
fn an_ordinary_model_stays_where_it_is() {
    let model = load("a.obj", "v 10.1 5 5\nv 11 5 5\nv 10 6 5\nf 1 2 3");
    assert_eq!((model.origin, model.meshes[0].parts[0].positions[0].x), (DVec3::ZERO, 10.1));
}

#[test]
fn what_cannot_be_hit_does_not_anchor_a_far_model() {
    let terrain = TERRAIN.map(|[x, y, z]| format!("v {x} {y} {z}\n")).concat() + "f 1 2 3\n";
    let origin = load("a.obj", &terrain).origin;
    assert_ne!(origin, DVec3::ZERO);
    for stray in ["v 0 0 0\nf 4 4 4", "v 0 0 0\nf 1 4 4", "v 0 0 0\nv nan 0 0\nf 1 4 5"] {
        assert_eq!(load("a.obj", format!("{terrain}{stray}")).origin, origin, "{stray}");
    }
    let mut file = GltfFile::triangle();
    file.json["nodes"] = json!([
        {"children": [1, 2]},
        {"mesh": 0, "scale": [0, 0, 0]},
        {"mesh": 0, "translation": TERRAIN[0]},
    ]);
    assert_near(file.load().origin, TERRAIN[0], 2.0);
}
