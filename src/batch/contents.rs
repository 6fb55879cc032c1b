//! What a scene file of any kind holds.

use std::path::Path;

use super::RaycastError;
use crate::model::{BuiltModel, Model};

/// A scene as it was read: meshes that are yet to be built, or the trees of an `.xrq` file.
#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    /// From glTF, OBJ, STL, PLY or arrays.
    Meshes(Model),
    /// From an `.xrq` file.
    Built(BuiltModel),
}

impl Contents {
    /// Whether the extension of `path`, in any letter case, is that of built trees.
    pub fn names_built_file(path: impl AsRef<Path>) -> bool {
        path.as_ref().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xrq"))
    }

    /// Reads an `.xrq` file or, with the `import` feature, a `.gltf`, `.glb`, `.obj`, `.stl` or `.ply`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, RaycastError> {
        Self::read(path.as_ref(), false)
    }

    #[cfg_attr(not(feature = "import"), expect(unused_variables))]
    pub(super) fn read(path: &Path, opaque: bool) -> Result<Self, RaycastError> {
        if Self::names_built_file(path) {
            return Ok(BuiltModel::load(path)?.into());
        }
        #[cfg(feature = "import")]
        return Ok(crate::import::ImportOptions::default().with_opaque(opaque).load(path)?.into());
        #[cfg(not(feature = "import"))]
        Err(RaycastError::NoImport { path: path.to_owned() })
    }

    /// As [`open`](Self::open), where there are no files: `fetch` gives the bytes at `path`, and those
    /// of the buffers and images that a glTF file names.
    #[cfg(feature = "import")]
    pub fn open_with(
        path: impl AsRef<Path>,
        fetch: impl Fn(&Path) -> std::io::Result<Vec<u8>>,
    ) -> Result<Self, RaycastError> {
        use crate::FileError;

        let path = path.as_ref();
        if !Self::names_built_file(path) {
            return Ok(crate::import::load_with(path, fetch)?.into());
        }
        let bytes = fetch(path).map_err(|cause| FileError::Io { path: path.to_owned(), cause })?;
        let built = BuiltModel::from_bytes(&bytes);
        Ok(built.map_err(|cause| FileError::Archive { path: path.to_owned(), cause })?.into())
    }
}

impl From<Model> for Contents {
    fn from(model: Model) -> Self {
        Self::Meshes(model)
    }
}

impl From<BuiltModel> for Contents {
    fn from(model: BuiltModel) -> Self {
        Self::Built(model)
    }
}
