//! Reads glTF, OBJ, STL and PLY scenes, and rays and hits in numpy's formats and CSV.
//!
//! `docs/files.md` says what is read from each format and how it is numbered.

mod arrays;
mod error;
mod file;
mod gltf;
mod obj;
mod options;
mod ply;
mod polygons;
mod stl;
mod welder;

use std::io;
use std::path::Path;

use crate::model::precise::PreciseModel;
use crate::model::{Model, Up};
use error::Fault;
pub use error::{Cause, ImportError};
use file::Fetch;
pub use options::ImportOptions;

/// Rays and points from, and their answers to, numpy's `.npy` and `.npz` files and CSV.
pub mod npy {
    #[cfg(not(target_family = "wasm"))]
    pub use super::arrays::{ClosestRecord, ClosestWriter, HitWriter};
    pub use super::arrays::{PointReader, RayReader};
}

/// Reads a `.gltf`, `.glb`, `.obj`, `.stl` or `.ply` file. The extension, in any letter case,
/// names the format.
///
/// # Errors
///
/// The file is missing, malformed, past one of the [`limits`](crate::limits), or
/// without triangles.
pub fn load(path: impl AsRef<Path>) -> Result<Model, ImportError> {
    ImportOptions::default().load(path)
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
    ImportOptions::default().load_with(path, fetch)
}

impl ImportOptions {
    /// As [`load`], with these options.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Model, ImportError> {
        model(path.as_ref(), &file::read, *self)
    }

    /// As [`load_with`], with these options.
    pub fn load_with(
        &self,
        path: impl AsRef<Path>,
        fetch: impl Fn(&Path) -> io::Result<Vec<u8>>,
    ) -> Result<Model, ImportError> {
        let fetch = |path: &Path| {
            let bytes = fetch(path)?;
            file::check_size(bytes.len() as u64).map(|()| bytes)
        };
        model(path.as_ref(), &fetch, *self)
    }
}

/// As [`load`], for a file in memory that needs no other. `name` gives the format.
pub fn from_bytes(name: impl AsRef<Path>, bytes: &[u8]) -> Result<Model, ImportError> {
    let name = name.as_ref();
    let absent = || io::Error::new(io::ErrorKind::NotFound, "no other file was given");
    load_with(name, |path| (path == name).then(|| bytes.to_vec()).ok_or_else(absent))
}

fn model(path: &Path, fetch: Fetch, options: ImportOptions) -> Result<Model, ImportError> {
    let extension = file::extension(path);
    let mut model =
        Model::from(read(path, &extension, fetch, options).map_err(|fault| fault.in_file(path))?);
    // Only glTF states its axes. STL is for printing, and far coordinates are those of a map.
    let is_map = model.origin.truncate() != glam::DVec2::ZERO && !extension.starts_with("gl");
    model.up = if extension == "stl" || is_map { Up::Z } else { Up::Y };
    Ok(model)
}

fn read(
    path: &Path,
    extension: &str,
    fetch: Fetch,
    options: ImportOptions,
) -> Result<PreciseModel, Fault> {
    let beside = |relative: &Path| fetch(&path.parent().unwrap_or(path).join(relative));
    let mut source = match extension {
        "gltf" | "glb" => gltf::read(&fetch(path)?, &beside, options),
        "obj" => obj::read(fetch(path)?, options.shading.then_some(&beside)),
        "ply" => ply::read(fetch(path)?, options.shading),
        "stl" => stl::read(fetch(path)?),
        _ => Err(Cause::UnknownFormat.into()),
    }?;
    if source.meshes.iter().flatten().all(|part| part.rest.triangles.is_empty()) {
        return Err(source.skipped.into_fault());
    }
    for part in source.meshes.iter_mut().flatten().filter(|_| options.shading) {
        part.rest.shading.get_or_insert_default();
    }
    Ok(source)
}
