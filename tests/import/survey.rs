//! Models far from their file's origin.

use glam::{DVec3, Vec3};
use serde_json::json;
use xrq::batch::{Engine, Raycaster, RaycasterOptions};
use xrq::{Hit, HitPoint, RayFlags};

use crate::as_viewed::hit;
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

#[test]
fn a_stray_triangle_at_zero_costs_the_bulk_nothing() {
    let (x, y) = (512345.67, 5412345.89);
    let height = |dx: f64, dy: f64| 100.0 + 0.9 * dx + 0.7 * dy;
    let corners = [[0.0, 0.0], [20.0, 0.0], [20.0, 20.0], [0.0, 20.0]]
        .map(|[dx, dy]| format!("v {} {} {}\n", x + dx, y + dy, height(dx, dy)));
    let strays = [[0.0, 0.0], [0.0, y], [x + 1e4, y], [x, y - 4e5]];
    for (faces, [sx, sy]) in strays
        .map(|stray| ("f 5 6 7\nf 1 2 3 4", stray))
        .into_iter()
        .chain([("f 1 2 3\nf 5 6 7", [0.0; 2])])
    {
        let stray = format!("v {sx} {sy} 0\nv {} {sy} 0\nv {sx} {} 0\n", sx + 1.0, sy + 1.0);
        let model = load("a.obj", format!("{}{stray}{faces}", corners.concat()));
        assert_eq!(model.up, xrq::model::Up::Z);
        let found = hit(model, [x + 12.345, y + 6.789, 130.0, 0.0, 0.0, -1.0], RayFlags::empty());
        assert!((130.0 - f64::from(found.t) - height(12.345, 6.789)).abs() < 1e-5, "{found:?}");
    }
}

#[test]
fn a_model_that_single_precision_holds_well_keeps_its_coordinates() {
    for x in [20.0, 20.1, 1000.0] {
        let model = load("a.obj", format!("v {x} 0 0\nv {} 0 0\nv {x} 1 1\nf 1 2 3", x + 1.0));
        assert_eq!(
            (model.origin, model.meshes[0].parts[0].positions[0].x),
            (DVec3::ZERO, x as f32)
        );
    }
}

#[test]
fn a_ray_from_very_far_meets_the_face_that_it_aims_at() {
    let corners =
        (0..8).map(|i| format!("v {} {} {}\n", i & 1, (i >> 1) & 1, i >> 2)).collect::<String>();
    let cube =
        load("a.obj", corners + "f 1 3 4 2\nf 5 6 8 7\nf 1 2 6 5\nf 3 7 8 4\nf 1 5 7 3\nf 2 4 8 6");
    let mut raycaster =
        Raycaster::new(cube, &RaycasterOptions::default().with_engine(Engine::Cpu)).unwrap();
    let (target, way) = (DVec3::new(0.99, 0.3, 1.0), DVec3::new(0.6, 0.1, 0.5).normalize());
    for distance in [10.0, 1e7, 1e9, 1.5e11] {
        let [[x, y, z], [i, j, k]] = [target + way * distance, -way].map(Into::<[f64; 3]>::into);
        let rays = [
            [0.0, f64::INFINITY],
            [0.0, distance - 0.01],
            [distance + 0.01, distance + 9.0],
            [0.0, 1.0],
        ]
        .map(|[near, far]| [x, y, z, i, j, k, near, far]);
        let (mut hits, mut points) = ([Hit::MISS; 4], [HitPoint::NONE; 4]);
        raycaster.trace(&rays, &Default::default(), &mut hits).unwrap();
        raycaster.locate(&rays, &hits, &mut points).unwrap();
        assert_eq!(
            hits.map(|hit| (hit.status, hit.front_face)),
            [(1, 1), (0, 0), (1, 0), (0, 0)],
            "{distance}"
        );
        assert!(
            (f64::from(hits[0].t) / distance - 1.0).abs() < 1e-6
                && points[0].normal == Vec3::Z
                && points[1].position.is_nan()
        );
        assert_near(points[0].position, target, 1e-4);
    }
}

#[test]
fn a_far_ray_skips_up_to_the_bulk_but_not_past_a_stray() {
    let text = "v 500000 5000000 0\nv 500001 5000000 0\nv 500001 5000001 0\nv 500000 5000001 0\nv -9 -9 0\nv 9 0 0\nv 0 9 0\nf 1 2 3 4\nf 5 6 7";
    let mut raycaster =
        Raycaster::new(load("a.obj", text), &RaycasterOptions::default().with_engine(Engine::Cpu))
            .unwrap();
    assert!(raycaster.bulk_bounds().extent().max_element() == 1.0);
    let from = |target: DVec3, way: DVec3| {
        [(target - way * 1e9).to_array(), way.to_array()].concat().try_into().unwrap()
    };
    let way = DVec3::new(0.3, 0.8, -0.5);
    let rays: [[f64; 6]; 3] = [
        from(DVec3::new(500000.501, 5000000.5, 0.0), way),
        from(DVec3::new(500000.499, 5000000.5, 0.0), way),
        from(DVec3::ZERO, way),
    ];
    let mut hits = [Hit::MISS; 3];
    raycaster.trace(&rays, &Default::default(), &mut hits).unwrap();
    assert_eq!(hits.map(|hit| hit.primitive), [0, 1, 2]);
}
