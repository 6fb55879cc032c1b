//! Reads points.

use std::path::{Path, PathBuf};

use super::array::Array;
use super::columns::Wanted;
use super::rays::{open, vectors};
use crate::import::error::ImportError;

/// Reads points of shape (..., 3) from `.npy`, `.npz` or CSV, as the extension says.
pub struct PointReader {
    path: PathBuf,
    array: Array,
    remaining: u64,
}

impl PointReader {
    /// Opens a file, and refuses it if it is truncated or of another type or shape.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ImportError> {
        let path = path.as_ref();
        let array =
            open(path, Wanted::Points).and_then(vectors).map_err(|fault| fault.in_file(path))?;
        Ok(Self { path: path.to_owned(), remaining: array.rows().1.iter().product(), array })
    }

    /// The shape of the array of points. It is empty if the file is a single point.
    pub fn shape(&self) -> &[u64] {
        self.array.rows().1
    }

    /// Replaces `numbers` with those of the next `max` points in C order: fewer near the end, and then none.
    pub fn read_into(&mut self, max: usize, numbers: &mut Vec<f64>) -> Result<(), ImportError> {
        let count = self.remaining.min(max as u64);
        self.remaining -= count;
        self.array.read(3 * count as usize, numbers).map_err(|fault| fault.in_file(&self.path))
    }
}

impl std::fmt::Debug for PointReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PointReader").field("shape", &self.shape()).finish_non_exhaustive()
    }
}
