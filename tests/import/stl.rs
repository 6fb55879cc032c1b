//! STL files, text and binary.

use glam::DVec3;

use crate::files::{assert_refused, load, saved_forms, triangles, try_load};

const FACETS: [[f32; 9]; 2] =
    [[0., 0., 0., 1., 0., 0., 1., 1., 0.], [0., 0., 0., 1., 1., 0., 0., 1., 0.1]];

pub fn binary(title: &str, facets: &[[f32; 9]]) -> Vec<u8> {
    let mut bytes = format!("{title:80}").into_bytes();
    bytes.extend((facets.len() as u32).to_le_bytes());
    for facet in facets {
        bytes.extend([f32::NAN; 3].iter().chain(facet).flat_map(|x| x.to_le_bytes()));
        bytes.extend([0, 0]);
    }
    bytes
}

fn solid(facet: [f32; 9]) -> String {
    let vertices: String =
        facet.chunks(3).map(|v| format!("vertex {:e} {} {}\n", v[0], v[1], v[2])).collect();
    format!(
        "solid a vertex\nfacet normal nan 0 0\nouter loop\n{vertices}endloop\nendfacet\nendsolid\n"
    )
}

#[test]
fn text_and_binary_give_the_same_welded_model() {
    let expected = load("a.stl", binary("", &FACETS));
    assert_eq!(triangles(&expected)[1][2], DVec3::new(0.0, 1.0, 0.1f32.into()));
    assert_eq!(expected.meshes[0].parts[0].triangles, [[0, 1, 2], [0, 2, 3]]);
    let text = FACETS.map(solid).concat();
    let mut forms = saved_forms(&text);
    forms.push(text.replace('\n', " ").into());
    forms.push(text.to_uppercase().into());
    forms.push(binary("solid part\n", &FACETS));
    forms.push([binary("solid", &FACETS), b"\r\n".into()].concat());
    for form in forms {
        assert_eq!(load("a.StL", &form), expected, "{}", form.escape_ascii());
    }
}

#[test]
fn wrong_counts_and_cut_files_are_refused() {
    let mut bytes = binary("solid part", &FACETS);
    assert_refused(try_load("a.stl", &bytes[..150]), "2 binary STL triangles are needed");
    bytes[80] = 1;
    assert_refused(try_load("a.stl", &bytes), "counts 1 triangles, but 2 follow");
    bytes[80..84].fill(0xff);
    assert_refused(try_load("a.stl", &bytes), "truncated");
    let text = solid(FACETS[0]);
    assert_refused(try_load("a.stl", text.replace("endsolid", "")), "truncated");
    assert_refused(try_load("a.stl", text.replace("1e0", "1,0")), "line 5: \"1,0\"");
    assert_refused(try_load("a.stl", text.replace("endloop", "vertex 1 1 1")), "4 vertices");
}
