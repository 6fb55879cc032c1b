//! The entries of a pipeline's shader tables, as a caller gives them.

use bytemuck::Pod;

/// One of a pipeline's two tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// Indexed by `contribution + multiplier * geometry index + instance contribution`.
    HitGroups,
    /// Indexed by a trace's miss index.
    Miss,
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Miss { "miss table" } else { "hit group table" })
    }
}

/// One entry of a table. The default is null, and runs nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record<'a> {
    /// The position of a hit group, or of a miss shader, in the descriptor.
    pub shader: Option<usize>,
    /// What `xrq_record_data` gives, laid out as in a storage buffer. Missing bytes are zero.
    pub data: &'a [u8],
}

impl<'a> Record<'a> {
    /// A record for the hit group or miss shader at this position.
    pub const fn new(shader: usize) -> Self {
        Self { shader: Some(shader), data: &[] }
    }

    /// Sets the data.
    #[must_use]
    pub fn with_data<T: Pod>(self, data: &'a T) -> Self {
        Self { data: bytemuck::bytes_of(data), ..self }
    }
}
