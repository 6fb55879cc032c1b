//! Every model of Debian's assimp-testmodels in a format that xrq reads.

use std::collections::HashMap;
use std::path::Path;

use crate::files::{assert_refused, triangles};

const MODELS: &str = "/usr/share/assimp/models";

#[test]
fn assimp_models_load_or_name_their_fault() {
    if !Path::new(MODELS).is_dir() {
        return crate::skip::skip("assimp-testmodels is not installed");
    }
    let rows = include_str!("assimp_counts.txt").lines().filter(|line| !line.starts_with('#'));
    let expected: HashMap<_, _> = rows.map(|row| row.split_once(": ").unwrap()).collect();
    let mut pending = vec![Path::new(MODELS).to_owned()];
    let mut checked = 0;
    while let Some(path) = pending.pop() {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if ["gltf", "glb", "obj", "stl", "ply"].iter().any(|known| extension == *known) {
            let name = path.strip_prefix(MODELS).unwrap().to_str().unwrap();
            let result = xrq::import::load(&path);
            // Other releases of the package have further models, which must only not panic.
            let Some(expected) = expected.get(name) else { continue };
            match expected.parse::<usize>() {
                Ok(count) => assert_eq!(triangles(&result.unwrap()).len(), count, "{name}"),
                Err(_) => assert_refused(result, expected),
            }
            checked += 1;
        }
    }
    assert!(checked > expected.len() / 2, "only {checked} of the known models are there");
}
