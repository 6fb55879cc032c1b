//! The word by which a node refers to a child, or to its parent.

use bytemuck::{Pod, Zeroable};

use super::{RowIndex, TriangleRecord};

/// A reference to a node or a leaf.
///
/// | Bits | Meaning |
/// |---|---|
/// | 31..5 | The row. As stored it counts from the node that holds the link, and wraps |
/// | 4..0 | The kind: 0 BLAS node, 1 TLAS node, 2 instance, 4 box, 6 nothing, 16 and up triangles |
///
/// Triangles: bit 3 says that the records are pairs, bits 2..1 count the records after the first,
/// and bit 0, never set in storage, says that a pair's first triangle is done.
///
/// Nodes start at multiples of 8 rows, which frees bits 7..5 of a link to one. In a parent link,
/// bit 7 is set and bits 6..5 hold the slot of the child.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Link(pub u32);

/// What a [`Link`] refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A [`Node`](super::Node) of a BLAS.
    BlasNode,
    /// A [`Node`](super::Node) of a TLAS.
    TlasNode,
    /// A leaf of a TLAS.
    Instance,
    /// One procedural primitive: a row that opens with its index and its
    /// [`PrimitiveInfo`](super::PrimitiveInfo).
    Box,
    /// An unused slot, or the parent of a root.
    Nothing,
    /// Consecutive [`TriangleRecord`]s.
    Triangles {
        /// Whether the records have room for two triangles each.
        pairs: bool,
        /// How many there are: 1 to [`Link::MAX_RECORDS`].
        records: u32,
    },
}

impl Link {
    /// The most triangle records in one leaf.
    pub const MAX_RECORDS: u32 = 4;
    /// The absolute link to the root of a BLAS that is read on its own.
    pub const BLAS_ROOT: Self = Self(0);
    /// The link of an unused slot, and of a root to its parent.
    pub const NOTHING: Self = Self(Self::KIND_NOTHING);

    pub(crate) const ROW_SHIFT: u32 = 5;
    pub(crate) const KIND_MASK: u32 = 31;
    pub(crate) const KIND_TLAS_NODE: u32 = 1;
    pub(crate) const KIND_INSTANCE: u32 = 2;
    pub(crate) const KIND_BOX: u32 = 4;
    pub(crate) const KIND_NOTHING: u32 = 6;
    pub(crate) const TRIANGLES: u32 = 16;
    pub(crate) const PAIRS: u32 = 8;
    pub(crate) const RESUME: u32 = 128;

    /// The link that the node at row `from` stores for the thing at row `to`.
    pub fn new(kind: Kind, from: RowIndex, to: RowIndex) -> Self {
        let bits = match kind {
            Kind::BlasNode => 0,
            Kind::TlasNode => Self::KIND_TLAS_NODE,
            Kind::Instance => Self::KIND_INSTANCE,
            Kind::Box => Self::KIND_BOX,
            Kind::Nothing => return Self::NOTHING,
            Kind::Triangles { pairs, records } => {
                debug_assert!((1..=Self::MAX_RECORDS).contains(&records));
                Self::TRIANGLES | (u32::from(pairs) * Self::PAIRS) | ((records - 1) << 1)
            }
        };
        Self((to.0.wrapping_sub(from.0) << Self::ROW_SHIFT) | bits)
    }

    /// The absolute link to the thing at `row`.
    pub fn to(kind: Kind, row: RowIndex) -> Self {
        Self::new(kind, RowIndex::ZERO, row)
    }

    /// The link that the child at row `from` stores for `slot` of its parent at row `to`.
    pub fn parent(kind: Kind, from: RowIndex, to: RowIndex, slot: usize) -> Self {
        Self(Self::new(kind, from, to).0 | Self::RESUME | ((slot as u32) << Self::ROW_SHIFT))
    }

    /// What the link refers to. Unassigned kinds read as [`Kind::Nothing`].
    pub fn kind(self) -> Kind {
        match self.0 & Self::KIND_MASK {
            0 => Kind::BlasNode,
            Self::KIND_TLAS_NODE => Kind::TlasNode,
            Self::KIND_INSTANCE => Kind::Instance,
            Self::KIND_BOX => Kind::Box,
            bits @ Self::TRIANGLES.. => {
                Kind::Triangles { pairs: bits & Self::PAIRS != 0, records: ((bits >> 1) & 3) + 1 }
            }
            _ => Kind::Nothing,
        }
    }

    /// Whether it refers to a node, of either level.
    #[inline]
    pub fn is_node(self) -> bool {
        matches!(self.kind(), Kind::BlasNode | Kind::TlasNode)
    }

    /// The row that an absolute link refers to.
    #[inline]
    pub fn row(self) -> RowIndex {
        RowIndex(self.0 >> Self::ROW_SHIFT)
    }

    /// The link with its row counted from the start of the scene instead of from row `from`.
    #[must_use]
    pub fn absolute(self, from: RowIndex) -> Self {
        Self(self.0.wrapping_add(from.0 << Self::ROW_SHIFT))
    }

    /// How many rows the leaf of a BLAS takes; zero for anything else.
    pub fn leaf_rows(self) -> u32 {
        match self.kind() {
            Kind::Box => 1,
            Kind::Triangles { pairs, records } => records * TriangleRecord::rows(pairs),
            _ => 0,
        }
    }

    /// For an absolute link to triangles: the row of each record, and whether it is a pair.
    pub fn records(self) -> impl Iterator<Item = (RowIndex, bool)> {
        let (pairs, records) = match self.kind() {
            Kind::Triangles { pairs, records } => (pairs, records),
            _ => (false, 0),
        };
        (0..records).map(move |record| (self.row() + record * TriangleRecord::rows(pairs), pairs))
    }

    /// The row of the parent and the slot in it, for a parent link held at row `from`.
    pub fn parent_slot(self, from: RowIndex) -> Option<(RowIndex, usize)> {
        let RowIndex(row) = self.absolute(from).row();
        (self != Self::NOTHING).then_some((RowIndex(row & !7), (row & 3) as usize))
    }
}
