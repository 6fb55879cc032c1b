//! PLY files, text and binary.

use glam::DVec3;

use crate::files::{assert_refused, load, saved_forms, triangles, try_load};

const TEXT: &str = "ply\nformat ascii 1.0\ncomment a\nelement vertex 4\nproperty float x\n\
    property float y\nproperty float z\nproperty float scalar_(deg)\nelement face 1\n\
    property list uchar int vertex_indices\nend_header\n\
    0 0 0 nan\n1. 0 0 -nan(ind)\n1 +1 0 0\n0 1e0 .5 0\n4 0 1 2 3\n";

/// Faces first, then an element of no interest, then vertices of mixed types.
fn binary(order: &str, newline: &str) -> Vec<u8> {
    let header = format!(
        "ply\nformat binary_{order}_endian 1.0\nelement face 1\nproperty uchar flags\n\
         property list uchar ushort vertex_index\nelement nothing 999999999999\nelement vertex 4\n\
         property double z\nproperty short x\nproperty float y\nend_header\n"
    );
    let mut bytes = header.replace('\n', newline).into_bytes();
    bytes.extend([b'\n', 4]);
    let mut push = |little: &[u8]| match order {
        "big" => bytes.extend(little.iter().rev()),
        _ => bytes.extend(little),
    };
    (0..4u16).for_each(|index| push(&index.to_le_bytes()));
    for (x, y, z) in [(0i16, 0f32, 0f64), (1, 0., 0.), (1, 1., 0.), (0, 1., 0.5)] {
        push(&z.to_le_bytes());
        push(&x.to_le_bytes());
        push(&y.to_le_bytes());
    }
    bytes
}

#[test]
fn text_and_binary_give_the_same_model() {
    let expected = load("a.ply", TEXT);
    assert_eq!(triangles(&expected)[1][2], DVec3::new(0.0, 1.0, 0.5));
    let mut forms = saved_forms(TEXT);
    forms.extend([binary("little", "\n"), binary("big", "\n"), binary("little", "\r\n")]);
    forms.push([b"ply\ncomment caf\xe9\nMade by X", &TEXT.as_bytes()[3..]].concat());
    for form in forms {
        assert_eq!(load("a.PLY", &form), expected, "{}", form.escape_ascii());
    }
}

#[test]
fn strips_alternate_and_restart() {
    let text = TEXT.replace("face", "tristrips").replace("4 0 1 2 3", "8 0 1 3 2 -1 0 1 2");
    let model = load("a.ply", text);
    assert_eq!(model.meshes[0].parts[0].triangles, [[0, 1, 3], [1, 2, 3], [0, 1, 2]]);
}

#[test]
fn faults_name_their_element() {
    for (from, to, words) in [
        ("vertex 4", "vertex 4000000000000", "truncated"),
        ("face 1", "face 2", "face 1: truncated"),
        ("4 0 1 2 3", "3 0 1 2\n3 0 2 3", "more records follow"),
        ("face 1", "face 0", "no triangles (4 points"),
        ("4 0 1 2 3", "4 0 1 2 4", "face 0: index 4 is outside the 4 vertices"),
        ("4 0 1 2 3", "4 0 1 2 -1", "index -1"),
        ("4 0 1 2 3", "4000000000 0 1 2 3", "face 0: a number is missing"),
        (".5", "0,5", "vertex 3: \"0,5\" is not a number"),
        ("float z", "float w", "x, y and z"),
        ("float z", "real z", "cannot read \"property real z\""),
        ("end_header", "", "end_header"),
    ] {
        assert_refused(try_load("a.ply", TEXT.replace(from, to)), words);
    }
    let bytes = binary("little", "\n");
    assert_refused(try_load("a.ply", &bytes[..bytes.len() - 1]), "vertex 3: truncated");
    let twice = [&bytes[..], &bytes[bytes.len() - 12..]].concat();
    assert_refused(try_load("a.ply", twice), "more records follow");
}

#[test]
fn indices_may_have_64_bits() {
    let mut bytes =
        b"ply\nformat binary_big_endian 1.0\nelement vertex 3\nproperty char x\nproperty char y\n\
        property char z\nelement face 1\nproperty list uchar int64 vertex_indices\nend_header\n"
            .to_vec();
    bytes.extend([0, 0, 0, 0xFF, 0, 0, 0, 1, 0, 3]);
    bytes.extend([2i64, 0, 1].map(i64::to_be_bytes).as_flattened());
    let part = &xrq::import::from_bytes("a.ply", &bytes).unwrap().meshes[0].parts[0];
    assert_eq!((&part.triangles[..], part.positions[1].x), (&[[2, 0, 1]][..], -1.0));
}
