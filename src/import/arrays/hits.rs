//! Writes hits, and on request where they lie.

use std::path::Path;

use super::table::Kind::{self, F32, F64, U32};
use super::table::Table;
use crate::import::error::ImportError;
use crate::{Hit, HitPoint};

/// [`Hit`]'s fields in order.
const FIELDS: [(&str, Kind); size_of::<Hit>() / 4] = [
    ("t", F32),
    ("u", F32),
    ("v", F32),
    ("instance", U32),
    ("geometry", U32),
    ("primitive", U32),
    ("front_face", U32),
    ("status", U32),
    ("iterations", U32),
];
const POSITION: [(&str, Kind); 3] = [("x", F64), ("y", F64), ("z", F64)];
const NORMAL: [(&str, Kind); 3] = [("nx", F32), ("ny", F32), ("nz", F32)];

/// Writes the fields of [`Hit`] as `.npy`, `.npz` or CSV, as the extension says. The file appears on
/// [`finish`](Self::finish); until then, and after any failure, an existing one stays as it was.
#[derive(Debug)]
pub struct HitWriter {
    table: Table,
    positions: bool,
    normals: bool,
}

impl HitWriter {
    /// Starts an array of this shape.
    pub fn create(path: impl AsRef<Path>, shape: &[u64]) -> Result<Self, ImportError> {
        Self::create_with(path, shape, false, false)
    }

    /// As [`create`](Self::create), with the fields `x`, `y` and `z` for `positions`, and `nx`, `ny` and `nz` for `normals`.
    pub fn create_with(
        path: impl AsRef<Path>,
        shape: &[u64],
        positions: bool,
        normals: bool,
    ) -> Result<Self, ImportError> {
        let more = [positions.then_some(POSITION), normals.then_some(NORMAL)];
        let fields = FIELDS.into_iter().chain(more.into_iter().flatten().flatten()).collect();
        Ok(Self { table: Table::create(path.as_ref(), shape, fields)?, positions, normals })
    }

    /// Appends the next hits, in C order.
    pub fn write(&mut self, hits: &[Hit]) -> Result<(), ImportError> {
        self.write_with(hits, &[])
    }

    /// Appends the next hits with their points. One that has no point gets [`HitPoint::NONE`].
    pub fn write_with(&mut self, hits: &[Hit], points: &[HitPoint]) -> Result<(), ImportError> {
        if !self.positions && !self.normals {
            return self.table.write(bytemuck::cast_slice(hits));
        }
        let mut records = Vec::new();
        for (hit, point) in hits.iter().zip(points.iter().chain(std::iter::repeat(&HitPoint::NONE)))
        {
            records.extend(bytemuck::bytes_of(hit));
            records.extend(if self.positions { bytemuck::bytes_of(&point.position) } else { &[] });
            records.extend(if self.normals { bytemuck::bytes_of(&point.normal) } else { &[] });
        }
        self.table.write(&records)
    }

    /// Puts the file in place. It is an error if the hits do not fill the shape exactly.
    pub fn finish(self) -> Result<(), ImportError> {
        self.table.finish()
    }
}
