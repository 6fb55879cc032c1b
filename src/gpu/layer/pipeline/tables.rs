//! The shader tables as the host keeps them, and their copy on the GPU.
//!
//! One buffer holds `XrqI_Tables`: a row for the grid, a row for each table, a null record, the hit
//! group table and the miss table. A record is a row for its shader's number and then its data.

use std::ops::Range;

use super::{Ledger, STORAGE, Staging, buffer, largest_binding, wgpu};
use crate::format::{ROW_BYTES, Row};
use crate::{PipelineError, Record, Table};

pub(super) const HEADER_ROWS: usize = 3;

pub(super) struct Tables {
    device: wgpu::Device,
    record_rows: usize,
    /// How many hit groups and miss shaders the pipeline has.
    shader_counts: [usize; 2],
    record_counts: [usize; 2],
    rows: Vec<Row>,
    changes: Vec<Range<u32>>,
    pub buffer: wgpu::Buffer,
    /// A pipeline can be shared between threads, which a staging belt cannot.
    staging: std::sync::Mutex<Staging>,
    ledger: Ledger<()>,
}

impl Tables {
    pub fn new(device: &wgpu::Device, record_bytes: u32, shader_counts: [usize; 2]) -> Self {
        let record_rows = record_bytes as usize / ROW_BYTES;
        let rows = vec![Row::default(); HEADER_ROWS + record_rows];
        Self {
            device: device.clone(),
            record_rows,
            shader_counts,
            record_counts: [0; 2],
            changes: Vec::new(),
            buffer: allocate(device, size_of_val(&rows[..]) as u64),
            rows,
            staging: Staging::new(device).into(),
            ledger: Ledger::new(device),
        }
    }

    /// Replaces a table. With a `stride` of 0, every index selects its one record.
    pub fn replace(
        &mut self,
        table: Table,
        records: &[Record<'_>],
        stride: u32,
    ) -> Result<(), PipelineError> {
        let old = self.row(table, 0)..self.row(table, self.record_counts[table as usize]);
        let row_count =
            (self.rows.len() - old.len()) as u64 + records.len() as u64 * self.record_rows as u64;
        let size_bytes = row_count * ROW_BYTES as u64;
        let allowed = largest_binding(&self.device.limits(), size_bytes)?;
        let mut rows = Vec::with_capacity(records.len() * self.record_rows);
        for (index, record) in records.iter().enumerate() {
            rows.extend(self.encode(table, index, record)?);
        }
        self.rows.splice(old, rows);
        self.record_counts[table as usize] = records.len();
        let count = if stride == 0 { u32::MAX } else { records.len() as u32 };
        self.rows[1 + table as usize] = [1, count, stride, 0];
        self.rows[1 + Table::Miss as usize][0] = 1 + self.record_counts[0] as u32;
        if size_bytes > self.buffer.size() {
            self.buffer = allocate(&self.device, (size_bytes + size_bytes / 2).min(allowed));
        }
        self.resend();
        Ok(())
    }

    pub fn set(
        &mut self,
        table: Table,
        index: usize,
        record: &Record<'_>,
    ) -> Result<(), PipelineError> {
        let count = self.record_counts[table as usize];
        if index >= count {
            return Err(PipelineError::RecordIndex { table, index, count });
        }
        let (rows, start) = (self.encode(table, index, record)?, self.row(table, index));
        self.rows[start..][..rows.len()].copy_from_slice(&rows);
        self.changes.push(start as u32..(start + rows.len()) as u32);
        Ok(())
    }

    pub fn set_grid(&mut self, [width, height, depth]: [u32; 3]) {
        let grid = [width, height, depth, 0];
        if std::mem::replace(&mut self.rows[0], grid) != grid {
            self.changes.push(0..1);
        }
    }

    /// Notes that an indirect dispatch has overwritten the GPU's grid. The host's becomes empty, which no
    /// direct dispatch is, so the next of those sends its own.
    pub fn forget_grid(&mut self) {
        self.rows[0] = Row::default();
    }

    pub fn resend(&mut self) {
        self.changes.clear();
        self.changes.push(0..self.rows.len() as u32);
    }

    /// Records the copies that bring the GPU up to date.
    pub fn send(&mut self, encoder: &mut wgpu::CommandEncoder) -> Result<(), PipelineError> {
        if self.ledger.settle().is_some() {
            self.resend();
        }
        if self.changes.is_empty() {
            return Ok(());
        }
        // Two changes are apart, or one holds the other.
        self.changes.sort_by_key(|change| (change.start, std::cmp::Reverse(change.end)));
        self.changes.dedup_by(|next, kept| next.end <= kept.end);
        let staging = self.staging.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        let sent = staging.send(encoder, &self.rows, &self.changes, &self.buffer);
        let sent = sent.and_then(|_| self.ledger.record(encoder, staging, ()));
        staging.finish(encoder);
        sent?;
        self.changes.clear();
        Ok(())
    }

    fn row(&self, table: Table, index: usize) -> usize {
        let before: usize = self.record_counts[..table as usize].iter().sum();
        HEADER_ROWS + (1 + before + index) * self.record_rows
    }

    fn encode(
        &self,
        table: Table,
        index: usize,
        record: &Record<'_>,
    ) -> Result<Vec<Row>, PipelineError> {
        let (count, most) =
            (self.shader_counts[table as usize], (self.record_rows - 1) * ROW_BYTES);
        let size_bytes = record.data.len();
        if let Some(shader) = record.shader.filter(|&shader| shader >= count) {
            return Err(PipelineError::RecordShader { table, index, shader, count });
        }
        if size_bytes > most {
            return Err(PipelineError::RecordData { table, index, size_bytes, most });
        }
        let before: usize = self.shader_counts[..table as usize].iter().sum();
        let mut rows = vec![Row::default(); self.record_rows];
        rows[0][0] = record.shader.map_or(0, |shader| (1 + before + shader) as u32);
        bytemuck::cast_slice_mut(&mut rows[1..])[..size_bytes].copy_from_slice(record.data);
        Ok(rows)
    }
}

fn allocate(device: &wgpu::Device, size_bytes: u64) -> wgpu::Buffer {
    buffer(device, size_bytes, STORAGE | wgpu::BufferUsages::UNIFORM)
}
