//! The tables that lead from an id to a tree, so that trees can move and ids need never be used again.

use bytemuck::{Pod, Zeroable};

use super::{Link, Node, Reader, Row, RowIndex, TlasHeader, VERSION};

/// Where a table is. The entry of an id is at the id modulo the number of entries, and repeats the id.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub(crate) struct Directory {
    /// [`Self::TAG`]. A shader that finds another value refuses the ray.
    pub tag: u32,
    pub start: RowIndex,
    /// One less than the number of entries, which is a power of two.
    pub mask: u32,
    /// The highest id that was ever given out.
    pub last_id: u32,
}

impl Directory {
    /// "XRQ" and the format's version.
    pub const TAG: u32 = u32::from_be_bytes([b'X', b'R', b'Q', VERSION as u8]);

    /// The row of the directory of TLASes. An entry is a [`TlasHeader`] and room for a second.
    pub const TLASES: RowIndex = RowIndex::MARKS;
    pub const TLAS_ROWS: u32 = 2;

    /// The row of the directory of BLASes, which is filled only for the GPU's kernels. An entry is the
    /// rows of the root, of the user data and of the trimmed tree's root, with the id second.
    pub const BLASES: RowIndex = RowIndex(RowIndex::MARKS.0 + 1);

    /// The row whose first word is 1 if some BLAS may hold copies of a triangle that no ring joins.
    pub const REPEATS: RowIndex = RowIndex(RowIndex::MARKS.0 + 2);

    /// Its one entry is row 0, which is vacant.
    pub const EMPTY: Self = Self { tag: Self::TAG, start: RowIndex::ZERO, mask: 0, last_id: 0 };

    /// An entry that has no id, in either table.
    pub const VACANT: Row = [Link::NOTHING.0, 0, 0, 0];
}

impl RowIndex {
    /// What every scene has before [`Self::FIRST_FREE`].
    pub(crate) fn opening_rows() -> [Row; Self::FIRST_FREE.0 as usize] {
        let mut rows = [Row::default(); Self::FIRST_FREE.0 as usize];
        rows[0] = Directory::VACANT;
        Node::at_mut(&mut rows, Self::MARKS).children = Node::MARKS;
        for row in [Directory::TLASES, Directory::BLASES] {
            rows[row.index()] = bytemuck::cast(Directory::EMPTY);
        }
        rows
    }
}

impl Reader<'_> {
    pub(crate) fn directory(self, row: RowIndex) -> Directory {
        *self.at(row)
    }

    /// Whether a search may meet a triangle twice, even if it heeds the rings.
    pub(crate) fn may_repeat(self) -> bool {
        self.rows()[Directory::REPEATS.index()][0] != 0
    }

    /// Where the header of the TLAS with this id is, if there is one.
    #[inline]
    pub(crate) fn header_row(self, id: u32) -> RowIndex {
        let Directory { start, mask, .. } = self.directory(Directory::TLASES);
        start + (id & mask) * Directory::TLAS_ROWS
    }

    /// The header of the TLAS with this id. That of a removed one is empty.
    pub fn tlas(self, id: u32) -> TlasHeader {
        Some(self.header(self.header_row(id)))
            .filter(|header| header.id == id)
            .unwrap_or(TlasHeader::EMPTY)
    }
}
