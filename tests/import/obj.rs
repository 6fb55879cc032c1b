//! OBJ files, and the triangulation that PLY shares with them.

use glam::{DQuat, DVec2, DVec3};

use crate::files::{assert_refused, load, saved_forms, triangles, try_load};

const VERTICES: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0.1\n";

#[test]
fn every_spelling_gives_the_same_model() {
    let clean = format!("{VERTICES}f 1 2 3\nf 1 3 4\n");
    let expected = load("a.obj", &clean);
    assert_eq!(triangles(&expected)[1][2], DVec3::new(0.0, 1.0, 0.1f32.into()));
    let mut forms = saved_forms(&clean);
    forms.push([b"# caf\xe9 C:\\\ng \xff\\\n", clean.as_bytes()].concat());
    forms.push(format!("f 1 2 3 4\n{VERTICES}").into());
    forms.push(clean.replace(" 0\n", " 0 0.5 0.5 0.5 1\n").into());
    for faces in [
        "f 1 2 3 4",
        "f -4 -3 -2 # first\nf -4 -2 -1#second",
        "f 1 2 \\\n3 4",
        "vt 0\nvn nan(ind) 0 0\nf 1/1/1 2//9 3/7 4/",
        "mtllib missing.mtl\nusemtl\no a\nf 1 2 3\ng b\nusemtl c\nf 1 3 4",
    ] {
        forms.push(format!("{VERTICES}{faces}").into());
    }
    for form in forms {
        assert_eq!(load("A.OBJ", &form), expected, "{}", form.escape_ascii());
    }
}

#[test]
fn points_and_polylines_are_counted_and_skipped() {
    let model = load("a.obj", format!("{VERTICES}l 1 2 3 4\np 1 2\nf 1 2\nf 1 2 3"));
    assert_eq!((triangles(&model).len(), model.skipped_points_and_lines), (1, 6));
    assert_refused(try_load("a.obj", VERTICES), "no triangles (4 points and 0 lines");
}

#[test]
fn faults_name_their_line_and_value() {
    for (line, words) in [
        ("f 1 2 5", "line 5: index 5 is outside the 4 vertices"),
        ("f 0 1 2", "line 5: index 0"),
        ("f 1 2 -5", "line 5: index -5"),
        ("f 1 2 x", "line 5: expected whole vertex numbers in \"f 1 2 x\""),
        ("v 1,5 2 3", "line 5: expected three numbers"),
        ("v 1 2", "line 5: expected three numbers"),
    ] {
        assert_refused(try_load("a.obj", format!("{VERTICES}{line}\nf 1 2 3\n")), words);
    }
}

/// The triangles must face as the outline does and add up to its area, so none can overhang.
fn assert_tiled(outline: &[DVec2], rotation: DQuat) {
    let points = outline.iter().map(|point| rotation * point.extend(0.0));
    let vertices: String = points.map(|p| format!("v {} {} {}\n", p.x, p.y, p.z)).collect();
    let face: String = (1..=outline.len()).map(|i| format!(" {i}")).collect();
    let triangles = triangles(&load("a.obj", format!("{vertices}f{face}")));
    assert_eq!(triangles.len(), outline.len() - 2);
    let next = outline.iter().cycle().skip(1);
    let mut area: f64 = outline.iter().zip(next).map(|(a, b)| a.perp_dot(*b)).sum();
    for [a, b, c] in triangles {
        let part = (b - a).cross(c - a).dot(rotation * DVec3::Z);
        assert!(part > -1e-4, "{outline:?}");
        area -= part;
    }
    assert!(area.abs() < 1e-4, "{outline:?}");
}

#[test]
fn concave_polygons_are_tiled_exactly() {
    let mut random = fastrand::Rng::with_seed(1);
    for count in (4..40).cycle().take(200) {
        let angle = |i| f64::from(i) / f64::from(count) * std::f64::consts::TAU;
        let star: Vec<_> =
            (0..count).map(|i| DVec2::from_angle(angle(i)) * (0.1 + random.f64())).collect();
        let axis = DVec3::from_array([0; 3].map(|_| 6.0 * random.f64() - 3.0));
        assert_tiled(&star, DQuat::from_scaled_axis(axis));
    }
}

#[test]
fn straight_corners_and_keyholes_keep_the_count() {
    let ell = [0, 0, 1, 0, 2, 0, 3, 0, 3, 1, 2, 1, 1, 1, 1, 2, 1, 3, 0, 3, 0, 2, 0, 2];
    let keyhole = [0, 0, 3, 0, 3, 3, 0, 3, 0, 0, 1, 1, 1, 2, 2, 2, 2, 1, 1, 1];
    for shape in [&ell[..], &keyhole] {
        let mut outline: Vec<_> =
            shape.chunks(2).map(|p| DVec2::new(p[0].into(), p[1].into())).collect();
        for _ in 0..outline.len() {
            outline.rotate_left(1);
            assert_tiled(&outline, DQuat::IDENTITY);
        }
    }
}

#[test]
fn a_file_may_end_in_nul_or_ctrl_z() {
    for end in ["\0", "\n\0\0", "\x1a"] {
        let text = format!("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3{end}");
        let model = xrq::import::from_bytes("a.obj", text.as_bytes()).unwrap();
        assert_eq!(model.meshes[0].parts[0].triangles, [[0, 1, 2]]);
    }
}
