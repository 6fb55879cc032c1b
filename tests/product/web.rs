//! The web example and the JavaScript page, in Chromium: their hits are the CPU tracer's.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use xrq::glam::{Vec2, Vec3};
use xrq::model::{BuiltModel, Camera, Model};
use xrq::{BuildOptions, Hit, HitStatus, Ray, TraceOptions};

use crate::chromium::{self, Site};
use crate::rig::{VARIANTS, assert_same};

#[path = "../common/samples.rs"]
mod samples;

/// Not a multiple of the workgroup's size.
const SIZE: [u32; 2] = [75, 42];

/// What a driver in `web/tests` saw.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Step {
    name: String,
    status: String,
    hits: Vec<u32>,
    picture: Vec<u8>,
}

/// Runs the page in the folder `page` of `web`, on a small canvas, with the driver of that name.
fn drive(page: &str, mut site: Site) -> HashMap<String, Step> {
    let web = Path::new(env!("CARGO_MANIFEST_DIR")).join("web");
    for folder in [page, "tests", &format!("{page}/pkg")] {
        for file in fs::read_dir(web.join(folder)).into_iter().flatten().flatten() {
            if let Ok(bytes) = fs::read(file.path()) {
                site.entry(format!("{folder}/{}", file.file_name().display())).or_insert(bytes);
            }
        }
    }
    let (path, [width, height]) = (format!("{page}/index.html"), SIZE);
    let html = str::from_utf8(&site[&path]).unwrap().replace(
        "width=\"960\" height=\"540\"></canvas>",
        &format!(
            "width={width} height={height}></canvas>\
             <script type=module src=/tests/{page}.js></script>"
        ),
    );
    site.insert(path.clone(), html.into());
    let report = chromium::visit(&path, site);
    let steps = report.lines().map(|line| serde_json::from_str::<Step>(line).unwrap());
    let steps: HashMap<_, _> = steps.map(|step| (step.name.clone(), step)).collect();
    assert_eq!(steps.get("error").map(|step| &step.status), None);
    steps
}

impl Step {
    /// Asserts that the hits are those of the page's rays in `model`, and gives the rays.
    #[track_caller]
    fn assert_hits(&self, model: &BuiltModel) -> Vec<Ray> {
        assert_eq!(self.hits.len() as u32, 12 * SIZE[0] * SIZE[1], "{}", self.status);
        let pixel = |words: &[u32; 12]| {
            let [ray @ .., t, instance, geometry, primitive] = *words;
            let (t, status) = (f32::from_bits(t), HitStatus::Triangle as u32);
            let hit = Hit { t, instance, geometry, primitive, status, ..Hit::MISS };
            (bytemuck::cast::<_, Ray>(ray), if hit.is_hit() { hit } else { Hit::MISS })
        };
        let (rays, hits): (Vec<_>, Vec<_>) = self.hits.as_chunks().0.iter().map(pixel).unzip();
        let (scene, tlas) = model.to_scene().unwrap();
        let tracer = scene.cpu_tracer(tlas).unwrap();
        let trace =
            |&ray| tracer.trace_with(ray, TraceOptions::default(), |c| model.alpha.judge(c));
        println!("checking {}", self.name);
        assert_same(&hits, &Vec::from_iter(rays.iter().map(trace).map(|found| found.0)));
        let count = hits.iter().filter(|hit| hit.is_hit()).count();
        assert!((hits.len() / 20..hits.len()).contains(&count), "{count} rays hit");
        rays
    }
}

#[track_caller]
fn assert_seen_by(rays: &[Ray], camera: Camera) {
    let through = camera.rays(SIZE);
    for (i, ray) in (0..).zip(rays) {
        let expected = through(Vec2::new((i % SIZE[0]) as f32, (i / SIZE[0]) as f32) + 0.5);
        assert!(ray.origin.abs_diff_eq(expected.origin, 1e-4), "pixel {i}");
        assert!(ray.direction.abs_diff_eq(expected.direction, 1e-4), "pixel {i}");
    }
}

/// What the program prints when it is run in `folder`.
fn xrq(folder: &Path, line: &str) -> Vec<u8> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xrq"));
    let output = command.current_dir(folder).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Three overlapping instances, one mirrored, of a mesh that takes many slices to build: as
/// `hills.glb`, as `hills.gltf` with `hills.bin`, and as the `hills.xrq` that `xrq build` saves.
fn hills() -> (Site, BuiltModel) {
    const SIDE: u32 = 150;
    let vertex = |i: u32| {
        let (x, z) = ((i % (SIDE + 1)) as f32, (i / (SIDE + 1)) as f32);
        Vec3::new(x, (x * 0.11).sin() * (z * 0.07).cos() * 14.0, z) / SIDE as f32
    };
    let quad = |i: u32| [0, SIDE + 1, 1, 1, SIDE + 1, SIDE + 2].map(|step| i + i / SIDE + step);
    let positions: Vec<_> = (0..(SIDE + 1).pow(2)).map(vertex).collect();
    let indices: Vec<_> = (0..SIDE * SIDE).flat_map(quad).collect();
    let bin: Vec<u8> = [bytemuck::cast_slice(&positions), bytemuck::cast_slice(&indices)].concat();
    let mut json = json!({
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0, 1, 2]}],
        "nodes": [
            {"mesh": 0},
            {"mesh": 0, "translation": [1.3, 0.21, 0.1], "scale": [-0.7, 1.0, 0.9]},
            {"mesh": 0, "translation": [0.2, 0.13, 0.4], "rotation": [0.0, 0.6, 0.0, 0.8]},
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": positions.len()},
            {"bufferView": 0, "componentType": 5125, "type": "SCALAR", "count": indices.len(),
                "byteOffset": size_of_val(&*positions)},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": bin.len()}],
        "buffers": [{"byteLength": bin.len()}],
    });
    let header = gltf::binary::Header { magic: *b"glTF", version: 2, length: 0 };
    let glb =
        gltf::Glb { header, json: json.to_string().into_bytes().into(), bin: Some(bin[..].into()) };
    let glb = glb.to_vec().unwrap();
    json["buffers"][0]["uri"] = "hills.bin".into();

    let desk = tempfile::tempdir().unwrap();
    fs::write(desk.path().join("hills.glb"), &glb).unwrap();
    xrq(desk.path(), "build hills.glb --out hills.xrq");
    let saved = fs::read(desk.path().join("hills.xrq")).unwrap();
    let model = xrq::import::from_bytes("hills.glb", &glb).unwrap();
    let files = [("glb", glb), ("gltf", json.to_string().into()), ("bin", bin), ("xrq", saved)];
    let files = files.map(|(extension, bytes)| (format!("hills.{extension}"), bytes));
    (files.into(), model.build(&BuildOptions::default()).unwrap())
}

#[test]
#[ignore = "it needs what `make web` builds, and `.ci/web` runs it"]
fn the_web_example_hits_what_the_cpu_does_with_every_variant_and_dropped_files() {
    let (mut files, hills) = hills();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/import/compressed");
    let mut compressed = ["draco-edgebreaker.glb", "gltfpack-khr.glb"]
        .map(|name| (name, fixtures.join(name)))
        .to_vec();
    compressed.extend(
        samples::folder()
            .iter()
            .flat_map(|folder| samples::COUNTS.map(|(name, _)| (name, folder.join(name)))),
    );
    files.extend(
        compressed.iter().map(|(name, path)| ((*name).to_owned(), fs::read(path).unwrap())),
    );
    files.insert(
        "compressed.json".to_owned(),
        Value::from_iter(compressed.iter().map(|file| file.0)).to_string().into(),
    );
    let steps = drive("orbit", files);
    for (name, path) in compressed {
        let model = xrq::import::load(path).unwrap().build(&BuildOptions::default()).unwrap();
        assert_eq!(steps[name].status, format!("Coherent: {} triangles", model.triangle_count()));
    }
    let built_in = Model::built_in().build(&BuildOptions::default()).unwrap();
    let (scene, tlas) = hills.to_scene().unwrap();
    let framing = Camera::framing(scene.bounds(tlas).unwrap());
    for variant in VARIANTS.map(|variant| format!("{variant:?}")) {
        for (name, model) in [(variant.clone(), &built_in), (format!("glb {variant}"), &hills)] {
            // The page names the variant that the shader settled on, and would add any warning.
            let status = format!("{variant}: {} triangles", model.triangle_count());
            assert_eq!(steps[&name].status, status);
            assert_seen_by(&steps[&name].assert_hits(model), model.camera.unwrap_or(framing));
        }
    }

    // A surface out of the lamp's light has the sky's, less what is occluded.
    let colours = steps["ShortStack"].picture.as_chunks::<4>().0;
    let count = |reds: std::ops::Range<u8>| colours.iter().filter(|c| reds.contains(&c[0])).count();
    let [occluded, shadowed, lit] = [25..85, 95..102, 180..255].map(count);
    assert!(occluded.min(shadowed).min(lit) > 30, "{occluded}, {shadowed}, {lit}");

    assert!(steps["turns"].status.parse::<u32>().unwrap() > 0, "the build held up the page");
    let orbited = steps["orbited"].assert_hits(&hills);
    assert!(orbited[0].origin.distance(framing.eye) > 1.0);
    // After an error the page carries on as it was.
    assert!(steps["alone"].status.ends_with("\"hills.bin\": choose or drop it with the scene"));
    assert_eq!(steps["alone"].assert_hits(&hills), orbited);
    for name in ["gltf", "xrq"] {
        assert_eq!(steps[name].status, "Coherent: 45000 triangles");
        assert_ne!(steps[name].assert_hits(&hills), orbited);
    }
    let refusal = xrq::SceneError::Multibox { query: "xrq".to_owned() };
    assert_eq!(steps["multibox"].status, format!("Coherent: {refusal}"));
    steps["multibox"].assert_hits(&hills);
}

/// What the JavaScript page makes of a file, with the header of a variant.
fn plain(file: &[u8], variant: &str) -> Step {
    let header = xrq(Path::new("."), &format!("shader --variant {variant}"));
    let files = [("plain/scene.xrq", file.to_vec()), ("plain/xrq.wgsl", header)];
    let site = files.map(|(path, bytes)| (path.to_owned(), bytes));
    drive("plain", site.into()).remove("traced").unwrap()
}

fn saved_built_in() -> Vec<u8> {
    let desk = tempfile::tempdir().unwrap();
    let path = desk.path().join("a.xrq");
    Model::built_in().build(&BuildOptions::default()).unwrap().save(&path).unwrap();
    fs::read(path).unwrap()
}

#[test]
#[ignore = "it does not depend on the Vulkan driver, so `.ci/web` runs it once"]
fn the_javascript_page_hits_what_the_cpu_does() {
    let (files, hills) = hills();
    for variant in ["short-stack", "coherent"] {
        plain(&files["hills.xrq"], variant).assert_hits(&hills);
    }
    // This one has a camera and alpha masks.
    let file = saved_built_in();
    let model = BuiltModel::from_bytes(&file).unwrap();
    assert_seen_by(&plain(&file, "long-stack").assert_hits(&model), model.camera.unwrap());
}

#[test]
#[ignore = "it does not depend on the Vulkan driver, so `.ci/web` runs it once"]
fn the_javascript_page_refuses_foreign_and_damaged_files() {
    let file = saved_built_in();
    for (at, fault) in [
        (1, "it is not an .xrq file"),
        (8, "it has format version 0, and the header reads 2"),
        (999, "its checksum is wrong: it was truncated or damaged"),
    ] {
        let mut file = file.clone();
        file[at] ^= 2;
        assert_eq!(plain(&file, "short-stack").status, format!("scene.xrq: {fault}"));
    }
}
