//! The real compressed files, which are not in the repository.

use std::path::{Path, PathBuf};

pub const COUNTS: [(&str, usize); 3] = [
    ("draco-chopstick.gltf", 12),
    ("draco-camera.glb", 8708),
    ("meshopt-bridge-garden.glb", 21_883),
];

/// `files`, beside the folder of scenes.
pub fn folder() -> Option<PathBuf> {
    let usual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/scenes");
    let folder =
        std::env::var_os("XRQ_SCENES").map_or(usual, PathBuf::from).with_file_name("files");
    folder.is_dir().then_some(folder)
}
