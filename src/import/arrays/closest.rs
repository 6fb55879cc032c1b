//! Writes closest points.

use std::path::Path;

use bytemuck::{Pod, Zeroable};

use super::table::Kind::{F32, F64, U32};
use super::table::Table;
use crate::import::error::ImportError;

/// One closest point, as a file has it.
#[repr(C, packed)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ClosestRecord {
    /// Infinite if nothing was in reach.
    pub distance: f32,
    /// The fields `x`, `y` and `z`.
    pub position: [f64; 3],
    /// The fields `u` and `v`.
    pub uv: [f32; 2],
    /// The fields `instance`, `geometry` and `primitive`.
    pub ids: [u32; 3],
    /// A [`HitStatus`](crate::HitStatus) as a number.
    pub status: u32,
}

/// Writes [`ClosestRecord`]s as a [`HitWriter`](super::HitWriter) writes hits.
#[derive(Debug)]
pub struct ClosestWriter(Table);

impl ClosestWriter {
    /// Starts an array of this shape.
    pub fn create(path: impl AsRef<Path>, shape: &[u64]) -> Result<Self, ImportError> {
        let place = [("distance", F32), ("x", F64), ("y", F64), ("z", F64), ("u", F32), ("v", F32)];
        let ids = ["instance", "geometry", "primitive", "status"].map(|name| (name, U32));
        Table::create(path.as_ref(), shape, [&place[..], &ids].concat()).map(Self)
    }

    /// Appends the next records, in C order.
    pub fn write(&mut self, records: &[ClosestRecord]) -> Result<(), ImportError> {
        self.0.write(bytemuck::cast_slice(records))
    }

    /// Puts the file in place. It is an error if the records do not fill the shape exactly.
    pub fn finish(self) -> Result<(), ImportError> {
        self.0.finish()
    }
}
