//! Reads glTF, OBJ, STL and PLY scenes, and rays and hits in numpy's format.
//!
//! `docs/files.md` says what is read from each format and how it is numbered.

mod error;
mod file;
mod gltf;
pub mod npy;
mod obj;
mod ply;
mod polygons;
mod stl;

use std::io;
use std::path::Path;

use crate::model::Model;
use crate::model::precise::PreciseModel;
use error::Fault;
pub use error::{Cause, ImportError};
use file::Fetch;

/// Reads a `.gltf`, `.glb`, `.obj`, `.stl` or `.ply` file. The extension, in any letter case,
/// names the format.
///
/// # Errors
///
/// The file is missing, malformed, compressed, past one of the [`limits`](crate::limits), or
/// without triangles.
pub fn load(path: impl AsRef<Path>) -> Result<Model, ImportError> {
    model(path.as_ref(), &file::read)
}

/// As [`load`], where there are no files: `fetch` gives the bytes at `path`, and then those of each
/// buffer and image that a glTF file names, by its URI joined to the folder of `path`.
///
/// ```
/// let text = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3";
/// let model = xrq::import::load_with("dropped.obj", |_| Ok(text.into()))?;
/// assert_eq!(model.meshes[0].parts[0].triangles, [[0, 1, 2]]);
/// # Ok::<(), xrq::import::ImportError>(())
/// ```
pub fn load_with(
    path: impl AsRef<Path>,
    fetch: impl Fn(&Path) -> io::Result<Vec<u8>>,
) -> Result<Model, ImportError> {
    model(path.as_ref(), &|path| {
        let bytes = fetch(path)?;
        file::check_size(bytes.len() as u64).map(|()| bytes)
    })
}

/// As [`load`], for a file in memory that needs no other. `name` gives the format.
pub fn from_bytes(name: impl AsRef<Path>, bytes: &[u8]) -> Result<Model, ImportError> {
    let name = name.as_ref();
    let absent = || io::Error::new(io::ErrorKind::NotFound, "no other file was given");
    load_with(name, |path| (path == name).then(|| bytes.to_vec()).ok_or_else(absent))
}

fn model(path: &Path, fetch: Fetch) -> Result<Model, ImportError> {
    read(path, fetch).map(Model::from).map_err(|fault| fault.in_file(path))
}

fn read(path: &Path, fetch: Fetch) -> Result<PreciseModel, Fault> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let beside = |relative: &Path| fetch(&path.parent().unwrap_or(path).join(relative));
    let source = match extension.as_str() {
        "gltf" | "glb" => gltf::read(&fetch(path)?, &beside),
        "obj" => obj::read(fetch(path)?),
        "ply" => ply::read(fetch(path)?),
        "stl" => stl::read(fetch(path)?),
        _ => Err(Cause::UnknownFormat.into()),
    }?;
    if source.meshes.iter().flatten().all(|part| part.triangles.is_empty()) {
        return Err(source.skipped.into_fault());
    }
    Ok(source)
}
