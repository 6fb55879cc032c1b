//! What can be wrong with a file, and where.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use crate::model::precise::Skipped;

/// A file that could not be read or written. It prints as one line: file, item and cause.
#[derive(Debug, thiserror::Error)]
#[error("{}: {item}{}{cause}", path.display(), if item.is_empty() { "" } else { ": " })]
pub struct ImportError {
    /// The file.
    pub path: PathBuf,
    /// The place in it, such as "mesh 2, primitive 0". Empty if the cause is the whole file's.
    pub item: String,
    /// What is wrong there.
    pub cause: Cause,
}

/// The cause of an [`ImportError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The extension is not that of a scene file.
    #[error("unknown kind of file: a scene is a .gltf, .glb, .obj, .stl, .ply or .xrq file")]
    UnknownFormat,
    /// The file breaks its format's rules, as described.
    #[error("{0}")]
    Malformed(String),
    /// The file needs the named feature of its format, which xrq does not read.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// The file claims more data than it holds.
    #[error("truncated: {needed} {unit} are needed, but there are only {present}")]
    Truncated {
        /// What is counted.
        unit: &'static str,
        /// How many the file claims.
        needed: u64,
        /// How many it holds.
        present: u64,
    },
    /// An index refers to something that is not there.
    #[error("index {index} is outside the {count} {list}")]
    OutOfRange {
        /// The index as the file has it.
        index: i64,
        /// The length of the list.
        count: usize,
        /// What the list holds.
        list: &'static str,
    },
    /// The file is past one of the [`limits`](crate::limits).
    #[error("{count} {unit} are more than the limit of {limit}")]
    Limit {
        /// What is counted.
        unit: &'static str,
        /// How many had been counted when the file was refused.
        count: u64,
        /// How many are accepted.
        limit: usize,
    },
    /// The texture of a `MASK` material cannot be read, for the cause given.
    #[error(
        "{0}. An alpha mask needs this texture: supply it as PNG or WebP, or load the scene as opaque"
    )]
    Mask(Box<Cause>),
    /// The scene holds nothing that a ray can hit.
    #[error("the scene has no triangles ({points} points and {lines} lines, which cannot be hit)")]
    NoTriangles {
        /// The points that it holds.
        points: u64,
        /// The line segments that it holds.
        lines: u64,
    },
}

/// An [`ImportError`] on its way up, gathering the names of the items around it.
#[derive(Debug)]
pub(super) struct Fault {
    item: String,
    cause: Cause,
}

impl Fault {
    pub fn malformed(description: impl Display) -> Self {
        Cause::Malformed(one_line(description)).into()
    }

    pub fn unsupported(feature: impl Display) -> Self {
        Cause::Unsupported(one_line(feature)).into()
    }

    pub fn at(mut self, item: impl Display) -> Self {
        let separator = if self.item.is_empty() { "" } else { ", " };
        self.item = format!("{}{separator}{}", one_line(item), self.item);
        self
    }

    pub fn in_mask(self) -> Self {
        Self { cause: Cause::Mask(Box::new(self.cause)), ..self }
    }

    pub fn in_file(self, path: &Path) -> ImportError {
        ImportError { path: path.to_owned(), item: self.item, cause: self.cause }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}{}", self.item, if self.item.is_empty() { "" } else { ": " }, self.cause)
    }
}

impl<C: Into<Cause>> From<C> for Fault {
    fn from(cause: C) -> Self {
        Self { item: String::new(), cause: cause.into() }
    }
}

/// Names the numbered item in which a result failed.
pub(super) trait Within<T> {
    fn within(self, kind: &str, number: impl Display) -> Result<T, Fault>;
}

impl<T> Within<T> for Result<T, Fault> {
    fn within(self, kind: &str, number: impl Display) -> Self {
        self.map_err(|fault| fault.at(format_args!("{kind} {number}")))
    }
}

pub(super) fn check_limit(count: u64, limit: usize, unit: &'static str) -> Result<(), Fault> {
    if count > limit as u64 { Err(Cause::Limit { unit, count, limit }.into()) } else { Ok(()) }
}

pub(super) fn check_present(needed: u64, present: u64, unit: &'static str) -> Result<(), Fault> {
    if needed > present { Err(Cause::Truncated { unit, needed, present }.into()) } else { Ok(()) }
}

#[inline]
pub(super) fn check_index(index: i64, count: usize, list: &'static str) -> Result<u32, Fault> {
    let valid = u32::try_from(index).ok().filter(|&index| (index as usize) < count);
    valid.ok_or_else(|| Cause::OutOfRange { index, count, list }.into())
}

/// Parsers quote the file, so their messages can be long and hold anything.
fn one_line(text: impl Display) -> String {
    const MAX_CHARS: usize = 240;
    let text: String = text.to_string().chars().take(MAX_CHARS).collect();
    let words = text.split(|c: char| c.is_control() || c.is_whitespace());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

impl Skipped {
    /// The refusal of a file that holds nothing else.
    pub(super) fn into_fault(self) -> Fault {
        Cause::NoTriangles { points: self.points, lines: self.lines }.into()
    }
}
