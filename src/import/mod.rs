//! Reads glTF, OBJ, STL and PLY scenes, and rays and hits in numpy's format.
//!
//! `docs/files.md` says what is read from each format and how it is numbered.

mod error;
mod file;
mod gltf;
pub mod npy;
mod obj;
mod origin;
mod ply;
mod polygons;
mod source;
mod stl;

use std::path::Path;

use crate::model::Model;
use error::Fault;
pub use error::{Cause, ImportError};
use source::Source;

/// Reads a `.gltf`, `.glb`, `.obj`, `.stl` or `.ply` file. The extension, in any letter case,
/// names the format.
///
/// # Errors
///
/// The file is missing, malformed, compressed, past one of the [`limits`](crate::limits), or
/// without triangles.
pub fn load(path: impl AsRef<Path>) -> Result<Model, ImportError> {
    let path = path.as_ref();
    read(path).map(origin::localise).map_err(|fault| fault.in_file(path))
}

fn read(path: &Path) -> Result<Source, Fault> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let source = match extension.as_str() {
        "gltf" | "glb" => gltf::read(&file::read(path)?, path.parent().unwrap_or(path)),
        "obj" => obj::read(file::read(path)?),
        "ply" => ply::read(file::read(path)?),
        "stl" => stl::read(file::read(path)?),
        _ => Err(Cause::UnknownFormat.into()),
    }?;
    if source.meshes.iter().flatten().all(|part| part.triangles.is_empty()) {
        return Err(source.skipped.into_fault());
    }
    Ok(source)
}
