//! The `xrq` program on the files and the mistakes that people bring.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::cli::{BACKENDS, Desk};

/// `tri.gltf`: a double-sided card at z = 1 in `tri.bin`, with a mask in `tri.png`, which is absent.
fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("tri.bin", bytemuck::cast_slice(&[[0f32, 0., 1.], [9., 0., 1.], [0., 9., 1.]]));
    let gltf = json!({
        "asset": {"version": "2.0"}, "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}, {"attributes": {"POSITION": 0}, "mode": 0}]}],
        "materials": [{"doubleSided": true, "alphaMode": "MASK", "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}], "images": [{"uri": "tri.png"}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 3}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}], "buffers": [{"uri": "tri.bin", "byteLength": 36}],
    });
    desk.write("tri.gltf", gltf.to_string());
    desk
}

#[test]
fn an_opaque_job_needs_no_texture_and_a_double_sided_card_is_not_culled() {
    let desk = desk();
    desk.fail("trace tri.gltf --rays rays.npy --out out", &["tri.png", "--opaque"]);
    desk.succeed("build tri.gltf --opaque --out tri.xrq");
    for options in BACKENDS.into_iter().chain(["--builder gpu", "--hits 1"]) {
        assert_eq!(
            desk.depths(&format!("tri.gltf --opaque --cull back {options}"))[0],
            1.0,
            "{options}"
        );
    }
    assert_eq!(desk.depths("tri.xrq --cull back")[0], 1.0);
}

#[test]
fn no_output_replaces_a_file_of_the_scene_or_takes_another_format() {
    let desk = desk();
    desk.write("tri.png", "precious");
    desk.fail("render tri.gltf --opaque --out tri.png", &["it is an input"]);
    desk.fail("trace tri.gltf --opaque --rays rays.npy --out tri.bin", &["tri.bin"]);
    desk.fail(
        "trace table.obj --origins rays.npy --directions rays.npy --out ./rays.npy",
        &["it is an input"],
    );
    desk.fail("build table.obj --out x.ply", &["writes a .xrq file"]);
    desk.fail("inspect table.obj --export x.obj", &["writes a .glb file"]);
    assert_eq!((desk.read("tri.png").len(), desk.read("tri.bin").len()), (8, 36));
}

#[test]
fn csv_goes_in_and_comes_out_in_the_files_own_coordinates() {
    let desk = Desk::new();
    desk.write("far.obj", "v 500000 5400000 7\nv 500009 5400000 7\nv 500000 5400009 7\nf 1 2 3");
    desk.write("o.csv", "\u{feff}Punkte;;\r\nx;y;z\r\n500001,125;5400002,001;10\r\n");
    desk.write("d.csv", "0 0 -2\n0 0 1");
    desk.succeed(
        "trace far.obj --origins o.csv --directions d.csv --positions --normals --out h.csv",
    );
    let text = String::from_utf8(desk.read("h.csv")).unwrap();
    let rows: Vec<_> = text.lines().collect();
    assert!(
        rows[1].starts_with("1.5,")
            && rows[1].ends_with(",500001.125,5400002.001,7.0,0.0,0.0,1.0")
            && rows[2].starts_with("inf,"),
        "{text}"
    );

    let report: Value = serde_json::from_str(&desk.succeed("inspect far.obj --json")).unwrap();
    assert!(
        (report["bounds"][1][1].as_f64().unwrap() - 5400009.0).abs() < 0.01
            && report["origin"][0] == 500004.5,
        "{report}"
    );
    assert!(
        self::desk().succeed("inspect tri.gltf --opaque").contains("skipped 3 points and lines")
    );
}

#[test]
fn invalid_rays_are_counted_and_explained() {
    let desk = Desk::new();
    let output = desk.run("trace table.obj --rays rays.npy --out h.npy");
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.success()
            && message.contains("1 rays are invalid")
            && message.contains("direction is zero"),
        "{message}"
    );
    for ray in [[0., 5., 0., 0., 0., 0., -1., 9.], [0., 5., 0., 0.001, 0.6, 0., -0.8, 9.]] {
        desk.write_rays("1, 8", &ray);
        desk.fail(
            "trace table.obj --rays rays.npy --out out",
            &["rays.npy: every ray is invalid", "DXR's order"],
        );
    }
}

#[test]
fn the_first_picture_is_upright_whole_and_plain_to_see() {
    let desk = Desk::new();
    // A pillar that is tall along z, and a box.
    for (size, is_tall) in [([1, 1, 5], true), ([5, 5, 5], false)] {
        let corner = |i: usize| {
            format!(
                "vertex {} {} {}\n",
                size[0] * (i & 1),
                size[1] * ((i >> 1) & 1),
                size[2] * (i >> 2)
            )
        };
        let faces =
            [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];
        let facets = faces
            .into_iter()
            .flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]])
            .map(|corners| format!("facet\n{}endfacet\n", corners.map(corner).concat()));
        desk.write("a.stl", format!("solid\n{}endsolid", facets.collect::<String>()));
        desk.succeed("build a.stl --out a.xrq");
        for (options, is_upright) in [
            ("a.stl --size 64x64", true),
            ("a.xrq --size 40x90", true),
            ("a.stl --size 90x40 --up y", false),
        ] {
            let picture = desk.render(&format!("{options} --samples 2"));
            let seen: Vec<_> = picture
                .enumerate_pixels()
                .filter(|(.., grey)| grey[0] < 225)
                .map(|(x, y, _)| [x, y])
                .collect();
            let [across, down] = [0, 1].map(|axis| {
                seen.iter().map(|at| at[axis]).min().unwrap()
                    ..seen.iter().map(|at| at[axis]).max().unwrap() + 1
            });
            assert!(
                across.start > 0
                    && down.start > 0
                    && across.end < picture.width()
                    && down.end < picture.height(),
                "{options}"
            );
            assert!(seen.len() > across.len() * down.len() / 3, "{options}");
            assert!(!is_tall || is_upright == (down.len() > 2 * across.len()), "{options}");
        }
    }
}

#[test]
fn a_bad_camera_names_its_file_and_a_closed_standard_error_is_harmless() {
    let desk = desk();
    let mut gltf: Value = serde_json::from_slice(&desk.read("tri.gltf")).unwrap();
    gltf["cameras"] = json!([{"perspective": {"yfov": 1}}]);
    gltf["nodes"] = json!([{"mesh": 0}, {"camera": 0, "translation": [1e30, 0, 0]}]);
    desk.write("tri.gltf", gltf.to_string());
    desk.fail(
        "render tri.gltf --opaque --out a.png",
        &["tri.gltf: the camera is too far", "--eye"],
    );

    for (line, code) in [
        ("trace tri.gltf --opaque --backend cpu --rays rays.npy --out h.npy", 0),
        ("render lost.obj --out a.png", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            desk.command(line).stderr(Stdio::from(writer)).status().unwrap().code(),
            Some(code)
        );
    }
}
