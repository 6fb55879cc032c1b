//! Brings to the host what only the GPU knows: trees that it built or refitted.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Readback, TraceError};
use crate::cpu::Tracer;
use crate::format::{Node, Parts, ROW_BYTES, Row, TlasHeader};
use crate::{Blas, BlasHandle, Scene, SceneError, TlasHandle};

/// A scene as it stood on the GPU at one point of an encoder.
#[derive(Clone, Debug)]
pub struct Snapshot {
    rows: Vec<Row>,
    blases: BTreeMap<BlasHandle, Parts>,
    tlases: Vec<TlasHandle>,
}

impl Scene {
    /// Records the reading back of the whole scene. Call it after [`prepare`](Self::prepare).
    pub fn snapshot(
        &self,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<Readback<Snapshot>, TraceError> {
        let blases: BTreeMap<_, _> =
            self.blases.iter().map(|(&handle, entry)| (handle, entry.parts)).collect();
        let tlases = self.tlas_handles();
        let rows = self.read_rows(encoder, 0..self.rows().len() as u32)?;
        Ok(rows.try_map(move |rows| {
            for (blas, &parts) in &blases {
                check_arrived(&rows[blas.id() as usize..], parts)?;
            }
            let header =
                |tlas: &TlasHandle| bytemuck::cast::<_, TlasHeader>(rows[tlas.id() as usize]);
            if tlases.iter().any(|tlas| header(tlas).tag != TlasHeader::TAG) {
                return Err(SceneError::NotSubmitted);
            }
            Ok(Snapshot { rows, blases: blases.clone(), tlases: tlases.clone() })
        }))
    }

    /// Records the reading back of one BLAS, which tells its [cost](Blas::sah_cost) and its
    /// [inactive primitives](Blas::inactive_count). Call it after [`prepare`](Self::prepare).
    pub fn read_blas(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        blas: BlasHandle,
    ) -> Result<Readback<Blas>, TraceError> {
        let entry = self.blas_entry(blas)?;
        let parts = entry.parts;
        Ok(self.read_rows(encoder, entry.rows.clone())?.try_map(move |rows| {
            check_arrived(&rows, parts).map(|()| Blas::compacted(&rows, parts))
        }))
    }

    fn read_rows(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        rows: Range<u32>,
    ) -> Result<Readback<Vec<Row>>, SceneError> {
        let mirror =
            self.mirror.as_ref().filter(|_| self.is_sent()).ok_or(SceneError::NotPrepared)?;
        let slice = mirror.buffer.slice(
            u64::from(rows.start) * ROW_BYTES as u64..u64::from(rows.end) * ROW_BYTES as u64,
        );
        Ok(Readback::record(&mirror.device, encoder, [slice]))
    }
}

/// Rows that never received their BLAS are no tree, and a walk of them need not end.
fn check_arrived(rows: &[Row], parts: Parts) -> Result<(), SceneError> {
    let is_marked = Node::at(rows, 0).reserved[..2] == [Node::BLAS_TAG, parts.user_data];
    is_marked.then_some(()).ok_or(SceneError::NotSubmitted)
}

impl Snapshot {
    /// A tracer that runs on the host and sees `tlas` as the GPU did.
    pub fn cpu_tracer(&self, tlas: TlasHandle) -> Result<Tracer<'_>, SceneError> {
        self.tlases.binary_search(&tlas).map_err(|_| SceneError::StaleTlas)?;
        Ok(Tracer::new(&self.rows, tlas))
    }

    /// A copy of a BLAS, with no room to spare. It can be validated, saved or added to any scene.
    pub fn blas(&self, blas: BlasHandle) -> Result<Blas, SceneError> {
        let parts = *self.blases.get(&blas).ok_or(SceneError::StaleBlas)?;
        Ok(Blas::compacted(&self.rows[blas.id() as usize..], parts))
    }

    /// Every BLAS, in the order in which they were added.
    pub fn blas_handles(&self) -> impl Iterator<Item = BlasHandle> {
        self.blases.keys().copied()
    }

    /// The contents of the scene's buffer.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }
}
