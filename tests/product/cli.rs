//! The `xrq` program, run as a user runs it.

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;
use xrq::{BuildOptions, Hit, HitStatus};

use crate::rig::{holed_model, layers};

pub const BACKENDS: [&str; 3] = ["--backend software", "--backend cpu", "--backend best"];
const MISS: f32 = f32::INFINITY;

/// A floor, and a smaller square above it.
const TABLE: &str = "v -9 0 -9\nv -9 0 9\nv 9 0 9\nv 9 0 -9\nv -1 1 -1\nv -1 1 1\nv 1 1 1\nv 1 1 -1\n\
    f 1 2 3 4\nf 5 6 7 8\n";

/// A directory that holds `table.obj`, `holed.xrq` and `rays.npy`.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("table.obj", TABLE);
        let holed = holed_model().build(&BuildOptions::default()).unwrap();
        holed.save(desk.0.path().join("holed.xrq")).unwrap();
        // Through the hole, beside it, past everything, and nowhere.
        let rays = [[1., 1., 1.], [3., 0.5, 1.], [9., 9., 1.], [1., 1., 0.]];
        desk.write_rays("2, 2, 6", rays.map(|[x, y, dz]| [x, y, 0., 0., 0., dz]).as_flattened());
        desk
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn write_rays(&self, shape: &str, values: &[f64]) {
        let header = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({shape}), }}");
        let mut bytes = [b"\x93NUMPY\x01\0\x76\0", format!("{header:117}\n").as_bytes()].concat();
        bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        self.write("rays.npy", bytes);
    }

    /// Words of the form `NAME=value` set the environment.
    pub fn command(&self, line: &str) -> Command {
        let words = || line.split_whitespace();
        let mut command = Command::new(env!("CARGO_BIN_EXE_xrq"));
        command
            .current_dir(&self.0)
            .envs(words().filter_map(|word| word.split_once('=')))
            .args(words().filter(|word| !word.contains('=')));
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Standard output, of a command that must succeed.
    pub fn succeed(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.run(line);
        let stdout = String::from_utf8(stdout).unwrap();
        assert!(status.success(), "{line}: {stdout}{}", String::from_utf8_lossy(&stderr));
        stdout
    }

    /// The command must fail with all of `words`, and leave the directory as it was.
    pub fn fail(&self, line: &str, words: &[&str]) {
        self.write("out", "precious");
        let count = || fs::read_dir(&self.0).unwrap().count();
        let before = count();
        let Output { status, stderr, .. } = self.run(line);
        let message = String::from_utf8_lossy(&stderr);
        assert!(matches!(status.code(), Some(1 | 2)), "{line}: {status}: {message}");
        assert!(words.iter().all(|word| message.contains(word)), "{line}: {message}");
        assert!(self.read("out") == b"precious" && count() == before, "{line}");
    }

    /// The shape and the contents of the hits.
    fn trace(&self, arguments: &str) -> (Vec<u64>, Vec<Hit>) {
        self.succeed(&format!("trace {arguments} --rays rays.npy --out hits.npy"));
        let bytes = self.read("hits.npy");
        let mut rest = &bytes[..];
        let header = npyz::NpyHeader::from_reader(&mut rest).unwrap();
        (header.shape().to_vec(), bytemuck::pod_collect_to_vec(rest))
    }

    pub fn depths(&self, arguments: &str) -> Vec<f32> {
        self.trace(arguments).1.iter().map(|hit| hit.t).collect()
    }

    pub fn render(&self, arguments: &str) -> image::GrayImage {
        self.succeed(&format!("render {arguments} --out a.png"));
        image::load_from_memory(&self.read("a.png")).unwrap().to_luma8()
    }
}

#[test]
fn trace_writes_a_hit_for_each_ray_in_the_rays_shape() {
    let desk = Desk::new();
    for backend in BACKENDS {
        let (shape, hits) = desk.trace(&format!("holed.xrq {backend}"));
        assert_eq!(shape, [2, 2]);
        let hit = Hit { instance: 0, primitive: 0, status: 1, ..Hit::MISS };
        let expected = [
            Hit { t: 2., u: 0.25, v: 0.25, geometry: 1, front_face: 1, ..hit },
            Hit { t: 1., u: 0.75, v: 0.125, geometry: 0, ..hit },
            Hit::MISS,
            Hit { status: HitStatus::Invalid as u32, ..Hit::MISS },
        ];
        assert!(hits[0].iterations > 0 || backend.ends_with("best"));
        assert_eq!(Vec::from_iter(hits.iter().map(|&hit| Hit { iterations: 0, ..hit })), expected);
    }
}

#[test]
fn every_trace_option_has_its_effect() {
    let desk = Desk::new();
    for backend in BACKENDS {
        let depths = |options| desk.depths(&format!("holed.xrq {backend} {options}"));
        assert_eq!(depths("--opaque")[..2], [1., 1.]);
        assert_eq!(depths("--cull front")[..2], [3., 1.]);
        assert_eq!(depths("--cull back")[..2], [2., 2.]);
        let any = depths("--any");
        assert!([2., 3.].contains(&any[0]) && any[1] <= 3. && any[2] == MISS, "{any:?}");

        let (shape, hits) = desk.trace(&format!("holed.xrq {backend} --hits 3"));
        assert_eq!(shape, [2, 2, 3]);
        assert_eq!(
            Vec::from_iter(hits[..7].iter().map(|hit| hit.t)),
            [2., 3., MISS, 1., 2., 3., MISS]
        );
        assert_eq!(depths("--hits 3 --opaque --cull front")[..3], [1., 3., MISS]);

        let hit = desk.trace(&format!("holed.xrq {backend} --max-iterations 1")).1[0];
        assert_eq!((hit.status(), hit.iterations), (HitStatus::CutShort, 1));
    }
    for options in
        ["--variant no-multibox", "--variant long-stack", "--variant coherent --stack-size 1"]
    {
        assert_eq!(desk.depths(&format!("holed.xrq {options}")), [2., 1., MISS, MISS]);
    }
}

#[test]
fn rays_may_have_intervals_and_there_may_be_none() {
    let desk = Desk::new();
    for backend in BACKENDS {
        let rays = [[2.5, 9.], [0., 1.5]].map(|[from, to]| [1., 1., 0., 0., 0., 1., from, to]);
        desk.write_rays("2, 8", rays.as_flattened());
        assert_eq!(desk.depths(&format!("holed.xrq {backend}")), [3., MISS]);
        desk.write_rays("0, 6", &[]);
        assert_eq!(desk.trace(&format!("holed.xrq {backend}")), (vec![0], vec![]));
    }
}

#[test]
fn survey_terrain_keeps_its_millimetres() {
    let desk = Desk::new();
    // A slope of one in one toward the north, where an `f32` has steps of a quarter of a metre.
    let (east, north) = (512_345.678, 4_012_345.678);
    let corners = [(0., 0.), (100., 0.), (100., 100.), (0., 100.)];
    let vertex = |(x, y)| format!("v {:.3} {:.3} {:.3}\n", east + x, north + y, 800.123 + y);
    desk.write("slope.obj", corners.map(vertex).concat() + "f 1 2 3 4\n");
    let steps = || (0..100).map(|n| 37.0 + f64::from(n) * 0.001);
    let rays = steps().flat_map(|y| [east + 60.0, north + y, 900.0, 0., 0., -1.]);
    desk.write_rays("100, 6", &Vec::from_iter(rays));
    desk.succeed("build slope.obj --out slope.xrq");
    for scene in ["slope.obj", "slope.xrq"] {
        for backend in BACKENDS {
            let depths = desk.depths(&format!("{scene} {backend}"));
            assert_eq!(depths.len(), 100);
            for (y, t) in steps().zip(depths) {
                assert!((900.0 - f64::from(t) - (800.123 + y)).abs() < 1e-4, "{scene}: {t} at {y}");
            }
        }
    }
    // The camera is given in the file's coordinates too.
    let view = "--eye 512395,4012395,1000 --target 512395,4012396,850 --fov 10";
    let picture = desk.render(&format!("slope.xrq {view} --size 4x4 --samples 4 --backend cpu"));
    assert!(picture.iter().all(|grey| (185..205).contains(grey)), "{picture:?}");
}

#[test]
fn a_built_file_traces_as_its_source() {
    let desk = Desk::new();
    desk.write_rays("2, 6", &[0.5, 5., 0.25, 0., -1., 0., 3., 5., 2., 0., -1., 0.]);
    for builder in ["runtime", "offline"] {
        desk.succeed(&format!("build table.obj --builder {builder} --out {builder}.XRQ"));
        let (_, hits) = desk.trace(&format!("{builder}.XRQ"));
        assert_eq!([hits[0].t, hits[1].t], [4., 5.]);
        assert_eq!(hits, desk.trace(&format!("table.obj --builder {builder}")).1);
    }
    let line = "trace offline.XRQ --variant no-multibox --rays rays.npy --out out";
    desk.fail(line, &["NoMultibox", "offline builder"]);
}

#[test]
fn all_backends_render_the_same_pictures() {
    let desk = Desk::new();
    for mode in ["ao", "shadow"] {
        let options = format!(
            "table.obj --mode {mode} --size 37x21 --samples 128 --eye 0,3,6 --target 0,0,0"
        );
        let [gpu, cpu, best] = BACKENDS.map(|backend| desk.render(&format!("{options} {backend}")));
        assert_eq!(gpu.dimensions(), (37, 21));
        for other in [cpu, best] {
            let difference = gpu.iter().zip(other.iter()).map(|(a, b)| u32::from(a.abs_diff(*b)));
            assert!(difference.sum::<u32>() < 2 * 37 * 21, "{mode}");
        }
        // The open floor in front is smoothly lit, and the table darkens some of the rest.
        let front: Vec<_> = (0..37).map(|x| gpu[(x, 20)][0]).collect();
        assert!(front.windows(2).all(|pair| pair[0].abs_diff(pair[1]) < 4), "{mode}: {front:?}");
        assert!(*gpu.iter().min().unwrap() < front.iter().min().unwrap() - 40, "{mode}");
    }
    let built_in = desk.render("--size 32x18 --samples 2");
    assert!(built_in.iter().any(|&grey| grey < 128) && built_in.contains(&255));
}

#[test]
fn bad_files_are_named_and_the_output_is_kept() {
    let desk = Desk::new();
    desk.write("index.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 900\n");
    desk.write("far.obj", "v -1e30 0 0\nv 1e30 0 0\nv 0 1 0\nf 1 2 3\n");
    desk.write("cut.xrq", &desk.read("holed.xrq")[..100]);
    desk.write("cut.stl", [&[0; 80][..], &[9, 0, 0, 0], &[0; 70]].concat());
    desk.write("scene.fbx", "");
    for (scene, cause) in [
        ("absent.glb", "os error 2"),
        ("absent.xrq", "os error 2"),
        ("index.obj", "900"),
        ("far.obj", "limit"),
        ("cut.xrq", "truncated"),
        ("cut.stl", "truncated"),
        ("scene.fbx", "unknown kind"),
    ] {
        for command in ["render", "build", "trace --rays rays.npy"] {
            desk.fail(&format!("{command} {scene} --out out"), &[scene, cause]);
        }
    }
    desk.write("cut.npy", &desk.read("rays.npy")[..200]);
    desk.fail("trace table.obj --rays cut.npy --out out", &["cut.npy", "truncated"]);
    desk.fail("trace table.obj --rays absent.npy --out out", &["absent.npy", "os error 2"]);
    for command in ["render", "build", "trace --rays rays.npy"] {
        desk.fail(&format!("{command} table.obj --out absent/x"), &["absent/x", "os error 2"]);
    }
}

#[test]
fn no_command_replaces_its_input() {
    let desk = Desk::new();
    for command in ["render", "build", "trace --rays rays.npy"] {
        desk.fail(&format!("{command} table.obj --out ./table.obj"), &["table.obj", "an input"]);
    }
    desk.fail("trace table.obj --rays rays.npy --out rays.npy", &["rays.npy", "an input"]);
    assert_eq!(desk.read("table.obj"), TABLE.as_bytes());
}

#[test]
fn the_yardstick_for_two_levels_still_fits_the_header() {
    let desk = Desk::new();
    // So far away, nearly every ray misses at once.
    let report =
        desk.succeed("bench table.obj --form blas-only --wall-clock --rounds 5 --eye 0,900,900");
    assert!(report.contains("diffuse"), "{report}");
}

#[test]
fn a_row_that_one_surface_blocks_is_in_no_mean() {
    let desk = Desk::new();
    // The light is above the eye, and so above this roof.
    desk.write(
        "roofed.obj",
        format!("{TABLE}v -900 3.1 -900\nv 0 3.1 900\nv 900 3.1 -900\nf 9 10 11\n"),
    );
    let report =
        desk.succeed("bench roofed.obj --wall-clock --rounds 5 --eye 0,3,60 --target 0,0,0");
    let noted: Vec<_> = report.lines().filter(|line| line.contains("in no mean")).collect();
    assert!(noted.iter().any(|line| line.starts_with("shadow")), "{report}");
    assert!(
        !noted.iter().any(|line| line.starts_with("diffuse")) && report.contains("\nmean"),
        "{report}"
    );
}

#[test]
fn build_rewrites_a_file_of_the_first_release() {
    let desk = Desk::new();
    desk.write("old.xrq", fs::read(crate::released::LEAVES).unwrap());
    desk.succeed("build old.xrq --out new.xrq");
    assert_eq!([desk.read("old.xrq")[8], desk.read("new.xrq")[8]], [1, 2]);
    let [old, new] = ["old.xrq", "new.xrq"]
        .map(|name| xrq::inspect::Capture::load(desk.0.path().join(name)).unwrap());
    assert_eq!(old, new);

    let archive = xrq::Archive {
        blases: vec![layers(2)],
        tlases: vec![Default::default(); 2],
        user_data: vec![7],
        ..Default::default()
    };
    desk.write("own.xrq", archive.to_bytes().unwrap());
    desk.succeed("build own.xrq --out again.xrq");
    assert_eq!(desk.read("own.xrq"), desk.read("again.xrq"));
}

#[test]
fn a_live_run_stays_near_a_fresh_build_and_its_live_bytes() {
    let json = Desk::new().succeed(
        "bench --live --json --instances 5000 --characters 3 --frames 300 --compare-every 100",
    );
    let report: serde_json::Value = serde_json::from_str(&json).unwrap();
    let frames = report["runs"][0]["frames"].as_array().unwrap();
    let figure = |frame: &serde_json::Value, name: &str| {
        frame.pointer(name).and_then(|figure| figure.as_f64())
    };
    let ratios = |over, under| {
        Vec::from_iter(
            frames.iter().filter_map(|frame| Some(figure(frame, over)? / figure(frame, under)?)),
        )
    };
    let (steps, bytes) = (ratios("/steps/0", "/steps/1"), ratios("/buffer_bytes", "/live_bytes"));
    assert!(steps.len() == 3 && steps.iter().all(|&ratio| ratio < 1.3), "{steps:?}");
    assert!(bytes.len() == 300 && bytes.iter().all(|&ratio| ratio < 1.5), "{bytes:?}");
}

#[test]
fn bad_options_are_named() {
    let desk = Desk::new();
    for (options, word) in [
        ("--size 0x5", "--size"),
        ("--size 99999x1", "limit"),
        ("--samples 0", "--samples"),
        ("--fov 180", "field of view"),
        ("--eye 1,2", "three finite numbers"),
        ("--eye 1,2,3 --target 1,2,3", "same point"),
        ("--stack-size 0", "--stack-size"),
        ("--variant long-stack --stack-size 4", "LongStack"),
    ] {
        desk.fail(&format!("render table.obj {options} --out out"), &[word]);
    }
    desk.fail("trace table.obj --rays rays.npy --any --hits 2 --out out", &["--any", "--hits"]);
    desk.fail("render table.obj --out a.jpg", &["a.jpg", "PNG"]);
    desk.fail("shader --alpha --group 1", &["group 1"]);
    desk.fail("shader --capture 0", &["group 0"]);
    desk.fail("shader --flags FAST", &["FORCE_OPAQUE"]);
    desk.fail("shader --name a;b", &["a;b"]);
    desk.fail("doctor no_such_case", &["no_such_case"]);
}

#[test]
fn a_missing_adapter_is_an_error_except_on_the_cpu_backend() {
    let desk = Desk::new();
    for absent in ["WGPU_ADAPTER_NAME=no-such-adapter", "WGPU_BACKEND=noop"] {
        for command in ["render table.obj --size 4x4", "trace table.obj --rays rays.npy"] {
            desk.fail(&format!("{absent} {command} --out out"), &["no GPU adapter"]);
            desk.succeed(&format!("{absent} {command} --out out --backend cpu"));
        }
        desk.fail(&format!("{absent} doctor"), &["no GPU adapter"]);
    }
}

#[test]
fn shader_prints_a_header_that_a_users_text_can_follow() {
    let header = Desk::new().succeed(
        "shader --native --name shadow --variant coherent --flags force_non_opaque,CULL_BACK_FACING_TRIANGLES \
         --group 2 --binding 3 --workgroup-size 32 --stack-size 3 --any-hit tint --state vec3f --iterations",
    );
    let own = "
        fn tint(q: ptr<function, XboxRayQuery>, colour: ptr<function, vec3f>) {}
        fn f() { var colour: vec3f; shadow_is_blocked(0u, XrqRay(), &colour); }";
    xrq::check_header_version(&format!("{header}{own}")).unwrap();
    for part in ["@group(2) @binding(3)", "shadow_I_FLAGS = 0x12u", "shadow_I_DEPTH = 4u"] {
        assert!(header.contains(part), "{part}");
    }
    assert!(header.contains("var<workgroup>"));
    for options in ["", "--private-stack --workgroup-size 64"] {
        assert!(!Desk::new().succeed(&format!("shader {options}")).contains("var<workgroup>"));
    }
}

#[test]
fn doctor_prints_the_adapter_and_a_table() {
    let report = Desk::new().succeed("doctor interval_ends many_copies_of_a_triangle");
    let info = xrq::blocking::adapter().unwrap().get_info();
    for part in [
        &info.name,
        &info.driver_info,
        "max_buffer_size: ",
        "on the GPU: enough",
        "| cpu ",
        "\n2 passed, 0 failed\n",
    ] {
        assert!(report.contains(part), "{part}: {report}");
    }
    let row = |name| report.lines().find(|line| line.contains(name)).unwrap();
    assert!(row("interval_ends").matches("| ok ").count() >= 5, "{report}");
    assert_eq!(row("many_copies").contains("cut short"), report.contains("ends them after"));
}
