//! Points through a raycaster, the program and `compose`.

use xrq::batch::{Engine, PointArrays, Points, RaycastError, Raycaster, RaycasterOptions, Warning};
use xrq::glam::{DVec3, dvec3};
use xrq::model::Model;
use xrq::{PointConfig, PointOptions, ShaderConfig, ShaderError, compose};

use crate::rig::*;

/// Far from zero.
const MIDDLE: DVec3 = dvec3(650_000.25, 5_400_000.5, 812.0);

/// A cube with sides of 2 around the middle, on each engine.
fn cubes() -> [Raycaster; 2] {
    let corners =
        Vec::from_iter((0..8).map(|n| {
            MIDDLE + DVec3::from([1, 2, 4].map(|bit| if n & bit == 0 { -1.0 } else { 1.0 }))
        }));
    let sides =
        [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];
    let model =
        Model::from_mesh(&corners, sides.map(|[a, b, c, d]| [[a, b, c], [a, c, d]]).as_flattened())
            .unwrap();
    [Engine::Cpu, Engine::Software].map(|engine| {
        Raycaster::new(
            model.clone(),
            &RaycasterOptions::default().with_engine(engine).with_gpu(GPU.clone()),
        )
        .unwrap()
    })
}

#[test]
fn a_grid_far_from_zero_has_the_signed_distances_of_a_cube() {
    let (counts @ [nx, ny, nz], signed) =
        ([21, 20, 23], PointOptions { is_signed: true, ..PointOptions::default() });
    let grid = Points::grid(MIDDLE - 2.1, MIDDLE + 2.1, counts);
    let offsets = (0..nx).flat_map(|x| {
        (0..ny).flat_map(move |y| {
            (0..nz)
                .map(move |z| dvec3(x as f64 / 20.0, y as f64 / 19.0, z as f64 / 22.0) * 4.2 - 2.1)
        })
    });
    for mut cube in cubes() {
        let (mut distance, mut alone, mut inside) =
            (vec![0.0; grid.len()], vec![0.0; grid.len()], vec![false; grid.len()]);
        let mut position = vec![[0.0; 3]; grid.len()];
        cube.closest_points(
            &grid,
            &signed,
            PointArrays { distance: &mut distance, position: &mut position, ..Default::default() },
        )
        .unwrap();
        cube.closest_points(
            &grid,
            &PointOptions { radius: 0.5, ..signed },
            PointArrays { distance: &mut alone, ..Default::default() },
        )
        .unwrap();
        cube.contains(&grid, &mut inside).unwrap();
        for (index, offset) in offsets.clone().enumerate() {
            let beyond = offset.abs() - 1.0;
            let expected = beyond.max(DVec3::ZERO).length() + beyond.max_element().min(0.0);
            let found = DVec3::from(position[index]) - MIDDLE;
            assert!(
                (f64::from(distance[index]) - expected).abs() < 1e-6
                    && (found.distance(offset) - expected.abs()).abs() < 1e-6,
                "{offset}"
            );
            let bounded = if expected.abs() <= 0.5 {
                distance[index]
            } else {
                f32::INFINITY.copysign(distance[index])
            };
            assert_eq!((alone[index], inside[index]), (bounded, expected < 0.0), "{offset}");
        }
        assert_eq!(cube.warnings(), []);
    }
}

#[test]
fn bad_points_and_arguments_are_named() {
    let points = [[f64::NAN; 3], MIDDLE.to_array(), [1e30; 3]];
    for mut cube in cubes() {
        let (mut distance, mut status, mut inside) = ([0.0; 3], [0; 3], [true; 3]);
        cube.closest_points(
            &points,
            &PointOptions::default(),
            PointArrays { distance: &mut distance, status: &mut status, ..Default::default() },
        )
        .unwrap();
        cube.contains(&points, &mut inside).unwrap();
        assert_eq!(
            (distance.map(f32::is_nan), status, inside),
            ([true, false, true], [3, 1, 3], [false, true, false])
        );
        assert_eq!(cube.warnings(), [Warning::InvalidPoints { points: 4 }]);
        assert_fails!(
            cube.contains(&points, &mut []),
            RaycastError::Length { array: "inside", length: 0, needed: 3 }
        );
        let negative = PointOptions { radius: -1.0, ..PointOptions::default() };
        assert_fails!(
            cube.closest_points(&points, &negative, PointArrays::default()),
            RaycastError::Radius { .. }
        );
    }
}

#[test]
fn only_a_shader_that_asks_about_points_has_their_code() {
    let kernel = |body: &str| {
        format!(
            "@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{ {body} }}"
        )
    };
    let (config, asks) = (ShaderConfig::default(), "_ = xrq_is_inside(1u, vec3f());");
    // The code for points calls WGSL's own `saturate`.
    let of_rays = kernel("xrq_begin(i); _ = xrq_is_blocked(1u, XrqRay());") + "const saturate = 1;";
    assert!(!compose(&config, &of_rays).unwrap().source().contains("XrqOverlapQuery"));
    assert!(!xrq::header(&config, true).unwrap().source().contains("XrqOverlapQuery"));
    assert!(
        compose(&config, &kernel(&format!("xrq_begin(i); {asks}")))
            .unwrap()
            .config()
            .points
            .is_included
    );
    assert_fails!(compose(&config, &kernel(asks)), ShaderError::MissingBegin { .. });
    let hooked = ShaderConfig {
        points: PointConfig { procedural: Some("absent".into()), ..Default::default() },
        ..config
    };
    assert_fails!(compose(&hooked, &kernel(asks)), ShaderError::Hook { .. });
}

#[cfg(feature = "cli")]
#[test]
fn the_program_writes_a_record_for_each_point_in_their_shape() {
    let desk = crate::cli::Desk::new();
    desk.write(
        "cube.obj",
        "v 0 0 0\nv 2 0 0\nv 0 2 0\nv 0 0 2\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n",
    );
    desk.write("points.csv", "id,z,y,x\n7,0.25,0.5,0.5\n8,-3,0,0\n");
    for backend in crate::cli::BACKENDS {
        desk.succeed(&format!(
            "nearest cube.obj --points points.csv --out near.csv --signed --radius 2 {backend}"
        ));
        let text = String::from_utf8(desk.read("near.csv")).unwrap();
        let (header, rows) = text.split_once('\n').unwrap();
        let numbers = rows
            .split([',', '\n'])
            .filter(|cell| !cell.is_empty())
            .map(|cell| format!("{:.3}", cell.parse::<f64>().unwrap() + 0.0));
        assert_eq!(header, "distance,x,y,z,u,v,instance,geometry,primitive,status");
        assert_eq!(
            Vec::from_iter(numbers).join(" ").replace(".000", ""),
            "-0.250 0.500 0.500 0 0.250 0.250 0 0 0 1 inf NaN NaN NaN 0 0 4294967295 4294967295 4294967295 0"
        );
    }
    desk.write_rays("2, 1, 3", &[0.0; 6]);
    desk.succeed("nearest cube.obj --points rays.npy --out near.npy");
    assert_eq!(npyz::NpyHeader::from_reader(&desk.read("near.npy")[..]).unwrap().shape(), [2, 1]);
    desk.fail(
        "nearest cube.obj --points rays.npy --out out --radius -1",
        &["--radius", "zero or more"],
    );
    desk.write_rays("1, 3", &[f64::NAN; 3]);
    desk.fail("nearest cube.obj --points rays.npy --out out", &["rays.npy", "every point"]);
    desk.write_rays("1, 6", &[0.0; 6]);
    desk.fail("nearest cube.obj --points rays.npy --out out", &["rays.npy", "last axis of 3"]);
}
