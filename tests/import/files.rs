//! Loads bytes through a temporary file, and looks at the result.

use glam::DVec3;
use xrq::import::{self, ImportError};
use xrq::model::Model;

pub fn try_load(name: &str, bytes: impl AsRef<[u8]>) -> Result<Model, ImportError> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(name), bytes).unwrap();
    import::load(directory.path().join(name))
}

#[track_caller]
pub fn load(name: &str, bytes: impl AsRef<[u8]>) -> Model {
    try_load(name, bytes).unwrap()
}

/// The error must be one line that names the file and contains `words`.
#[track_caller]
pub fn assert_refused<T>(result: Result<T, ImportError>, words: &str) {
    let Err(error) = result else { panic!("accepted, but expected \"{words}\"") };
    let message = error.to_string();
    assert!(message.starts_with(error.path.to_str().unwrap()), "{message}");
    assert!(message.contains(words) && !message.contains('\n'), "{message}");
}

/// Every placed triangle, in order, in the file's coordinates.
pub fn triangles(model: &Model) -> Vec<[DVec3; 3]> {
    let mut all = Vec::new();
    for placement in &model.placements {
        let transform = placement.transform.as_daffine3();
        for part in &model.meshes[placement.mesh].parts {
            let corner = |i| transform.transform_point3(part.positions[i as usize].as_dvec3());
            all.extend(part.triangles.iter().map(|t| t.map(|i| corner(i) + model.origin)));
        }
    }
    all
}

#[track_caller]
pub fn assert_near(actual: DVec3, expected: impl Into<DVec3>, tolerance: f64) {
    let expected = expected.into();
    assert!(actual.abs_diff_eq(expected, tolerance), "{actual} is not {expected}");
}

/// A text as other systems and editors save it.
pub fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    vec![
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.replace('\n', " \n\n  ").into(),
        text.replace(' ', "\t").into(),
        text.trim_end().into(),
        format!("\u{feff}{text}").into(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ]
}

#[test]
fn unknown_missing_and_empty_files_are_named() {
    assert_refused(try_load("a.fbx", "x"), ".gltf, .glb, .obj, .stl, .ply or .xrq");
    assert_refused(try_load("a.glb", ""), "empty");
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.obj");
    assert!(matches!(import::load(&path).unwrap_err().cause, import::Cause::Io(_)));
    std::fs::create_dir(&path).unwrap();
    assert_refused(import::load(&path), "not a regular file");
}

#[test]
fn files_in_memory_load_as_those_on_a_disk() {
    let mut file = crate::gltf_file::GltfFile::triangle();
    let expected = file.load();
    assert_eq!(import::from_bytes("a.GLB", &file.glb()).unwrap(), expected);
    assert_refused(import::from_bytes("a.glb", &[]), "empty");

    file.json["buffers"][0]["uri"] = "data/a%20b.bin".into();
    let text = file.json.to_string().into_bytes();
    assert_refused(import::from_bytes("a.gltf", &text), "a%20b.bin\": no other file was given");
    let files = [("site/a.gltf", text), ("site/data/a b.bin", file.bin)];
    let fetch = |path: &std::path::Path| {
        Ok(files.iter().find(|file| path == std::path::Path::new(file.0)).unwrap().1.clone())
    };
    assert_eq!(
        import::load_with("site/a.gltf", fetch).unwrap(),
        Model { companions: vec!["data/a b.bin".into()], ..expected }
    );
}
