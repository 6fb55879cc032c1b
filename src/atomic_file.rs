//! An output file that appears whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;
use std::thread::{self, JoinHandle};

use atomic_write_file::AtomicWriteFile;

/// A buffered file that takes its name on [`commit`](Self::commit). Dropping it leaves the target
/// as it was. On Linux it has no name until then, so a process that is killed leaves nothing behind.
#[derive(Debug)]
pub struct AtomicFile {
    file: BufWriter<AtomicWriteFile>,
    /// The bytes since `syncing` began.
    unsynced: usize,
    /// Puts a large file on the disk while it is written, so that `commit` has little left to wait for.
    syncing: Option<JoinHandle<io::Result<()>>>,
}

const SYNC_BYTES: usize = 16 << 20;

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
        Ok(Self {
            file: BufWriter::new(AtomicWriteFile::open(target)?),
            unsynced: 0,
            syncing: None,
        })
    }

    /// Puts what was written on the disk, and then in the target's place.
    pub fn commit(mut self) -> io::Result<()> {
        self.end_sync()?;
        self.file.into_inner()?.commit()
    }

    /// The system tells of a failed write only once, so no sync's result may be dropped.
    fn end_sync(&mut self) -> io::Result<()> {
        self.syncing.take().map_or(Ok(()), |sync| sync.join().expect("a sync does not panic"))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= SYNC_BYTES && self.syncing.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.end_sync()?;
            let file = self.file.get_ref().as_file().try_clone()?;
            (self.unsynced, self.syncing) =
                (0, Some(thread::Builder::new().spawn(move || file.sync_data())?));
        }
        self.file.write(bytes).inspect(|written| self.unsynced += written)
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
