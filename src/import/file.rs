//! Input files as bytes, text, lines and numbers.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::error::Fault;

/// Gives the bytes at a path.
pub(super) type Fetch<'a> = &'a dyn Fn(&Path) -> Result<Vec<u8>, Fault>;

/// Opens a regular file and gives its size. A pipe could block, and a device never end.
pub(super) fn open(path: &Path) -> Result<(File, u64), Fault> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file").into());
    }
    check_size(metadata.len())?;
    Ok((File::open(path)?, metadata.len()))
}

pub(super) fn check_size(size_bytes: u64) -> Result<(), Fault> {
    if size_bytes == 0 { Err(Fault::malformed("the file is empty")) } else { Ok(()) }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, Fault> {
    let (mut file, _) = open(path)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file that a scene names. It may not be elsewhere than relative to the scene.
pub(super) fn relative_path(name: &str) -> Result<PathBuf, Fault> {
    let path = name.replace('\\', "/");
    let has_scheme = path.split('/').next().is_some_and(|first| first.contains(':'));
    match has_scheme || path.starts_with('/') {
        true => Err(Fault::unsupported("a URI that is neither data nor a relative path")),
        false => Ok(path.into()),
    }
}

/// In lower case.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Follows a byte-order mark. Bytes that are not UTF-8 can only be in names and comments.
pub(super) fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The lines that are not blank, trimmed and numbered from 1, whichever way they end.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(trim);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

/// Some writers end a file with NUL, or with the Ctrl-Z of DOS.
fn trim(line: &str) -> &str {
    line.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\x1a')
}

/// Parses the next word of a line.
pub(super) fn number(word: Option<&str>) -> Result<f64, Fault> {
    let word = word.ok_or_else(|| Fault::malformed("a number is missing"))?;
    word.parse().map_err(|_| Fault::malformed(format_args!("\"{word}\" is not a number")))
}
