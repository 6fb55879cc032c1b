//! The host's copy of the scene buffer: its rows, whose they are, and which have changed.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::Pod;
use prefetch_index::prefetch_index;

use super::aligned::AlignedRows;
use super::gaps::Gaps;
use super::marks::Marks;
use super::{BlasHandle, SceneError, TlasHandle, next_serial};
use crate::format::{Node, ROW_BYTES, Reader, Row, RowIndex, RowSpan};
use crate::limits::MAX_SCENE_BYTES;

/// How many freed blocks are kept at hand.
const SPARE_BLOCKS: usize = 256;

/// What it takes to bring a copy of the rows up to date.
pub(crate) struct ChangedRows {
    /// In order and apart.
    pub written: Vec<Range<u32>>,
    /// The rows at the end that are new, or were cut off and added again. Those of them that were not
    /// written are zero here, and no ray reads them.
    pub regrown: Range<u32>,
}

/// What some rows hold, which says who must be told when they move.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tenant {
    Blas(BlasHandle),
    /// By the image's key.
    Image(usize),
    Merged(TlasHandle),
    GpuPart(TlasHandle),
    TlasDirectory,
    BlasDirectory,
    /// A node or a record of a TLAS. Each has a block of its own, and the store does not list them.
    Block,
    /// Rows that cannot move.
    Fixed,
}

pub(crate) struct Store {
    rows: AlignedRows,
    pub(super) gaps: Gaps,
    spare_blocks: Vec<RowIndex>,
    tenants: BTreeMap<RowIndex, (u32, Tenant)>,
    changed: Marks,
    /// The fewest rows that there have been since the changes were last taken.
    fewest_rows: u32,
    /// For each block that is a TLAS's node: what its tree keeps about it on the host alone.
    notes: Vec<[f32; 2]>,
    /// Differs after each taking of the changes, so that a copy can tell that it missed some.
    pub epoch: u64,
    /// Rises whenever a record moves or goes though the caller did not change it.
    pub(super) layout_version: u64,
}

pub(super) fn bytes_of(rows: u32) -> u64 {
    u64::from(rows) * ROW_BYTES as u64
}

impl Store {
    /// A store with the rows that open every scene.
    pub fn new() -> Self {
        Self {
            rows: AlignedRows::of(&RowIndex::opening_rows()),
            gaps: Gaps::default(),
            spare_blocks: Vec::new(),
            tenants: BTreeMap::new(),
            changed: Marks::default(),
            fewest_rows: 0,
            notes: Vec::new(),
            epoch: next_serial(),
            layout_version: 0,
        }
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    #[inline]
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(&self.rows)
    }

    /// All the rows.
    pub fn span(&self) -> RowSpan {
        RowIndex::ZERO.span(self.rows.len() as u32)
    }

    pub fn free_rows(&self) -> u32 {
        self.gaps.rows + self.spare_blocks.len() as u32 * Node::ROWS
    }

    /// Fails unless `count` more rows fit the format.
    pub fn check_room(&self, count: usize) -> Result<(), SceneError> {
        let size_bytes = (self.rows.len() as u64 + count as u64) * ROW_BYTES as u64;
        let has_gap = || {
            u32::try_from(count)
                .is_ok_and(|count| self.gaps.best(count, self.span().end()).is_some())
        };
        (size_bytes <= MAX_SCENE_BYTES || has_gap())
            .then_some(())
            .ok_or(SceneError::TooLarge { size_bytes })
    }

    /// Whether `count` more rows leave the store no longer than it is, or than `most_rows`.
    pub(super) fn fits(&self, count: u32, most_rows: u32) -> bool {
        self.span().count + count <= most_rows || self.gaps.best(count, self.span().end()).is_some()
    }

    /// Finds room for `count` rows, at the alignment of a node.
    pub fn allocate(&mut self, count: usize, tenant: Tenant) -> Result<RowSpan, SceneError> {
        let count = count.max(1).next_multiple_of(Node::ROWS as usize);
        self.check_room(count).map(|()| self.allocate_anyway(count as u32, tenant))
    }

    /// As `allocate`, for a few rows or once the room was checked. Links reach twice as far as a scene
    /// may, and a device refuses one that has grown past that.
    pub fn allocate_anyway(&mut self, count: u32, tenant: Tenant) -> RowSpan {
        let (count, end) = (count.next_multiple_of(Node::ROWS), self.span().end());
        let rows = self.gaps.best(count, end).map_or(end, |gap| gap.start).span(count);
        self.occupy(rows, tenant)
    }

    /// Takes `rows`, which lie in a gap or follow all others.
    pub(super) fn occupy(&mut self, rows: RowSpan, tenant: Tenant) -> RowSpan {
        match rows.start.index() < self.rows.len() {
            _ if rows.count == 0 => {}
            true => self.gaps.take(rows),
            false => self.rows.resize(rows.end().index()),
        }
        self.sublet(rows, tenant);
        rows
    }

    /// Moves a tenant's rows, and hands out the new ones. They may overlap the old, which are freed first.
    pub(super) fn shift(&mut self, from: RowSpan, to: RowSpan, tenant: Tenant) -> &mut [Row] {
        self.rows.copy_within(from.indices(), to.start.index());
        self.tenants.remove(&from.start);
        let gap = self.gaps.join(from);
        self.gaps.insert(gap);
        self.occupy(to, tenant);
        if let Some(last) = self.gaps.reaching(self.span().end()) {
            self.gaps.take(last);
            self.free(last);
        }
        self.overwrite(to)
    }

    /// Gives rows that are taken to another tenant.
    pub(super) fn sublet(&mut self, rows: RowSpan, tenant: Tenant) {
        if tenant != Tenant::Block && rows.count > 0 {
            self.tenants.insert(rows.start, (rows.count, tenant));
        }
    }

    pub fn free(&mut self, rows: RowSpan) {
        if rows.count == 0 {
            return;
        }
        self.tenants.remove(&rows.start);
        let gap = self.gaps.join(rows);
        if gap.end().index() < self.rows.len() {
            return self.gaps.insert(gap);
        }
        self.rows.resize(gap.start.index());
        self.fewest_rows = self.fewest_rows.min(gap.start.0);
    }

    /// Room for a node or a record of a TLAS.
    #[inline]
    pub(super) fn allocate_block(&mut self) -> RowIndex {
        self.spare_blocks
            .pop()
            .unwrap_or_else(|| self.allocate_anyway(Node::ROWS, Tenant::Block).start)
    }

    #[inline]
    pub(super) fn free_block(&mut self, row: RowIndex) {
        match self.spare_blocks.len() < SPARE_BLOCKS {
            true => self.spare_blocks.push(row),
            false => self.free(row.span(Node::ROWS)),
        }
    }

    /// Frees these blocks, and the spare ones.
    pub(super) fn free_blocks(&mut self, mut blocks: Vec<RowIndex>) {
        blocks.append(&mut self.spare_blocks);
        blocks.sort_unstable();
        for run in blocks.chunk_by(|&a, &b| a + Node::ROWS == b) {
            self.free(run[0].span(run.len() as u32 * Node::ROWS));
        }
    }

    /// Gives the system back the memory of rows that have long been gone.
    pub(super) fn shrink(&mut self) {
        if self.rows.capacity() > 3 * self.rows.len() {
            self.rows.shrink_to(self.rows.len() * 3 / 2);
            self.notes.truncate(self.rows.len() / Node::ROWS as usize);
            self.notes.shrink_to_fit();
        }
    }

    /// The rows around `row`, which is not free, and whose they are.
    pub(super) fn tenant(&self, row: RowIndex) -> (RowSpan, Tenant) {
        debug_assert!(self.gaps.reaching(row + 1).is_none(), "row {} is free", row.0);
        let listed = self.tenants.range(..=row).next_back();
        let listed = listed.map(|(start, &(count, tenant))| (start.span(count), tenant));
        let block = RowIndex(row.0 - row.0 % Node::ROWS).span(Node::ROWS);
        listed.filter(|(rows, _)| row < rows.end()).unwrap_or((block, Tenant::Block))
    }

    #[inline]
    pub(super) fn note(&mut self, node: RowIndex) -> &mut [f32; 2] {
        let block = node.index() / Node::ROWS as usize;
        if self.notes.len() <= block {
            self.notes.resize(block + 1, [0.0; 2]);
        }
        &mut self.notes[block]
    }

    /// Asks the processor to bring a block and its note into its cache. The row need not be one.
    #[inline]
    pub(super) fn prefetch(&self, block: RowIndex) {
        prefetch_index(&*self.rows, block.index());
        prefetch_index(&*self.rows, block.index() + Node::ROWS as usize / 2);
        prefetch_index(&self.notes, block.index() / Node::ROWS as usize);
    }

    /// Hands out `range` to be written whole.
    pub fn overwrite(&mut self, range: RowSpan) -> &mut [Row] {
        self.mark(range);
        &mut self.rows[range.indices()]
    }

    /// Hands out all rows, of which only those in `range` are to be sent.
    pub fn edit(&mut self, range: RowSpan) -> &mut [Row] {
        self.mark(range);
        &mut self.rows
    }

    /// Zeroes `range` on the host alone: the GPU is going to write it.
    pub fn clear(&mut self, range: RowSpan) {
        self.rows[range.indices()].fill(Row::default());
    }

    /// Stores `value` at `row`, whatever the GPU may hold there.
    #[inline]
    pub fn put<T: Pod>(&mut self, row: RowIndex, value: &T) {
        let new: &[Row] = bytemuck::cast_slice(std::slice::from_ref(value));
        self.overwrite(row.span(new.len() as u32)).copy_from_slice(new);
    }

    /// Stores `value` at `row`, within one block, marking only the rows that differ. True if any do.
    #[inline]
    pub fn update<T: Pod>(&mut self, row: RowIndex, value: &T) -> bool {
        let new: &[Row] = bytemuck::cast_slice(std::slice::from_ref(value));
        let mut differing = 0;
        for (index, (old, new)) in
            self.rows[row.index()..][..new.len()].iter_mut().zip(new).enumerate()
        {
            differing |= u64::from(old != new) << index;
            *old = *new;
        }
        self.changed.set_bits(row.0, differing);
        differing != 0
    }

    /// Hands out a node or a record to be changed.
    #[inline(always)]
    pub(super) fn edit_block<T: Pod>(&mut self, block: RowIndex) -> &mut T {
        self.changed.set_bits(block.0, (1 << Node::ROWS) - 1);
        &mut bytemuck::cast_slice_mut(&mut self.rows[block.index()..][..Node::ROWS as usize])[0]
    }

    pub(super) fn has_changed(&self, row: RowIndex) -> bool {
        self.changed.has(row.0)
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// The rows that changed since the last call.
    pub fn take_changes(&mut self) -> ChangedRows {
        let end = self.rows.len() as u32;
        let regrown = std::mem::replace(&mut self.fewest_rows, end)..end;
        self.epoch = next_serial();
        ChangedRows { written: self.changed.take(end), regrown }
    }

    /// Counts `rows` as changed.
    #[inline]
    pub fn mark(&mut self, rows: RowSpan) {
        self.changed.set(rows.into());
    }
}
