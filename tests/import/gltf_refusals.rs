//! glTF files that are broken, compressed or too large.

use serde_json::{Value, json};
use xrq::limits::MAX_NODE_DEPTH;

use crate::files::{assert_refused, try_load};
use crate::gltf_file::*;

#[test]
fn faults_name_their_item() {
    let accessor = |count: u64| json!({"componentType": F32, "type": "VEC3", "count": count});
    for (pointer, value, words) in [
        ("/accessors/0/count", json!(4), "accessor 0: truncated: 48 bytes"),
        ("/accessors/0/count", json!(u64::MAX), "triangles are more than the limit"),
        ("/accessors/0", accessor(30_000_000), "30000000 elements with no data"),
        ("/accessors/0/type", json!("VEC2"), "its type is Vec2"),
        ("/accessors/0/componentType", json!(5130), "componentType"),
        ("/bufferViews/0/byteOffset", json!(u64::MAX), "buffer view 0: truncated"),
        ("/nodes/0/mesh", json!(3), "node 0: index 3 is outside the 1 meshes"),
        ("/nodes/0", json!({"children": [0]}), "cycle"),
        ("/nodes/0", json!({"children": [5]}), "node 0: index 5 is outside the 1 nodes"),
        ("/asset/version", json!("1.0"), "glTF version 1.0"),
    ] {
        let mut file = GltfFile::triangle();
        *file.json.pointer_mut(pointer).unwrap() = value;
        assert_refused(file.try_load(), words);
    }
}

#[test]
fn only_data_and_relative_uris_are_followed() {
    let mut file = GltfFile::triangle();
    for uri in ["scheme://host.invalid/a.bin", "file:a.bin", "/a.bin", "%2Fa.bin", "C:\\a.bin"] {
        file.json["buffers"][0]["uri"] = uri.into();
        assert_refused(file.try_load(), "neither data nor a relative path");
    }
    file.json["buffers"][0]["uri"] = ".".into();
    assert_refused(file.try_load(), "not a regular file");
}

/// Each of `levels` nodes has the next as its child `copies` times.
fn chain(levels: usize, copies: usize, last: Value) -> GltfFile {
    let mut file = GltfFile::triangle();
    let links = (1..levels).map(|next| json!({"children": vec![next; copies]}));
    file.json["nodes"] = links.chain([last]).collect();
    file
}

#[test]
fn hierarchies_load_up_to_their_limits() {
    assert_eq!(chain(MAX_NODE_DEPTH, 1, json!({"mesh": 0})).load().placements.len(), 1);
    assert_refused(chain(MAX_NODE_DEPTH + 1, 1, json!({"mesh": 0})).try_load(), "levels of nodes");
    assert_eq!(chain(4, 2, json!({"mesh": 0})).load().placements.len(), 8);
    assert_refused(chain(99, 2, json!({"mesh": 0})).try_load(), "instances are more than");
    assert_refused(chain(99, 2, json!({})).try_load(), "nodes are more than");
    assert_refused(try_load("a.gltf", "{\"a\":".repeat(100_000)), "glTF JSON");
}

#[test]
fn a_repeated_accessor_cannot_multiply_past_the_limit() {
    let mut file = GltfFile::triangle();
    file.primitive()["indices"] = file.accessor("SCALAR", U8, &vec![0u8; 300_000]).into();
    file.json["meshes"][0]["primitives"] = vec![file.primitive().clone(); 1000].into();
    assert_refused(file.try_load(), "100000000 triangles are more than");
}

#[test]
fn a_cut_or_damaged_container_never_panics() {
    let glb = GltfFile::triangle().glb();
    for length in 4..glb.len() {
        assert_refused(try_load("a.glb", &glb[..length]), "truncated");
    }
    for (place, length) in [8, 12, glb.len() - 44].into_iter().flat_map(|p| [(p, 0), (p, !0u32)]) {
        let mut damaged = glb.clone();
        damaged[place..place + 4].copy_from_slice(&length.to_le_bytes());
        assert_refused(try_load("a.glb", damaged), "");
    }
}

#[test]
fn faults_in_what_is_not_used_keep_nothing_out() {
    let mut file = GltfFile::triangle();
    file.json["materials"] =
        json!([{"emissiveFactor": [0, 0, 0, 1], "normalTexture": {"index": -1}}]);
    file.primitive()["material"] = json!(0);
    file.json["cameras"] = json!([{"type": "perspective", "perspective": {"yfov": 1}}]);
    file.json["nodes"] = json!([{"mesh": 0, "children": [1]}, {"camera": 0}]);
    assert_eq!(file.load().camera.unwrap().fov_degrees, 1f32.to_degrees());
    file.json["nodes"][1]["scale"] = json!([0, 0, 0]);
    assert_eq!(file.load().camera, None);
}
