//! An output file that appears whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// A buffered file that takes its name on [`commit`](Self::commit). Dropping it leaves the target
/// as it was. On Linux it has no name until then, so a process that is killed leaves nothing behind.
#[derive(Debug)]
pub struct AtomicFile {
    file: BufWriter<AtomicWriteFile>,
}

impl AtomicFile {
    /// Starts a file that will replace `path`, or the file that `path` links to.
    ///
    /// # Errors
    ///
    /// The directory is missing or cannot be written, or `path` is a directory, device or pipe.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let target = fs::canonicalize(&path).or_else(|_| std::path::absolute(&path))?;
        if target.exists() && !target.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        Ok(Self { file: BufWriter::new(AtomicWriteFile::open(target)?) })
    }

    /// Puts what was written on the disk, and then in the target's place.
    pub fn commit(self) -> io::Result<()> {
        self.file.into_inner()?.commit()
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}
