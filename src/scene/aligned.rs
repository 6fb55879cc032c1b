//! Rows that start on a cache line, so that a node takes two lines on the host and not three.

use std::ops::{Deref, DerefMut};

use crate::format::{Node, Row};

const SLACK: usize = Node::ROWS as usize - 1;

/// A vector with some rows to skip. One that is aligned by its type could not grow in place.
#[derive(Default)]
pub(super) struct AlignedRows {
    rows: Vec<Row>,
    skipped: usize,
}

impl AlignedRows {
    pub fn of(rows: &[Row]) -> Self {
        let mut aligned = Self::default();
        aligned.resize(rows.len());
        aligned.copy_from_slice(rows);
        aligned
    }

    /// New rows are blank.
    pub fn resize(&mut self, count: usize) {
        self.rows.reserve((count + SLACK).saturating_sub(self.rows.len()));
        self.realign();
        self.rows.resize(self.skipped + count, Row::default());
    }

    pub fn capacity(&self) -> usize {
        self.rows.capacity()
    }

    pub fn shrink_to(&mut self, count: usize) {
        self.rows.shrink_to(count.max(self.len()) + SLACK);
        self.realign();
    }

    /// A large block keeps its place in a page when it moves, so this seldom has much to copy.
    fn realign(&mut self) {
        let (count, skipped) = (
            self.len(),
            self.rows.as_ptr().addr().wrapping_neg() % size_of::<Node>() / size_of::<Row>(),
        );
        if skipped != self.skipped {
            self.rows.resize(count + SLACK, Row::default());
            self.rows.copy_within(self.skipped..self.skipped + count, skipped);
            self.rows.truncate(skipped + count);
            self.skipped = skipped;
        }
    }
}

impl Deref for AlignedRows {
    type Target = [Row];

    #[inline]
    fn deref(&self) -> &[Row] {
        &self.rows[self.skipped..]
    }
}

impl DerefMut for AlignedRows {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Row] {
        &mut self.rows[self.skipped..]
    }
}
