//! Writes hits as a structured array.

use std::io::Write;
use std::path::{Path, PathBuf};

use npyz::{DType, Endianness, Field, WriteOptions, WriterBuilder};

use crate::import::error::{Fault, ImportError};
use crate::{AtomicFile, Hit};

/// [`Hit`]'s fields in order, with their numpy types.
const FIELDS: [(&str, &str); size_of::<Hit>() / 4] = [
    ("t", "f4"),
    ("u", "f4"),
    ("v", "f4"),
    ("instance", "u4"),
    ("geometry", "u4"),
    ("primitive", "u4"),
    ("front_face", "u4"),
    ("status", "u4"),
    ("iterations", "u4"),
];

/// Writes a `.npy` array whose fields are those of [`Hit`]. The file appears on
/// [`finish`](Self::finish); until then, and after any failure, an existing one stays as it was.
#[derive(Debug)]
pub struct HitWriter {
    path: PathBuf,
    file: AtomicFile,
    expected: u64,
    written: u64,
}

impl HitWriter {
    /// Starts an array of this shape.
    pub fn create(path: impl AsRef<Path>, shape: &[u64]) -> Result<Self, ImportError> {
        let path = path.as_ref();
        Self::start(path, shape).map_err(|fault| fault.in_file(path))
    }

    fn start(path: &Path, shape: &[u64]) -> Result<Self, Fault> {
        let expected = shape.iter().try_fold(1u64, |product, &size| product.checked_mul(size));
        let expected = expected
            .ok_or_else(|| Fault::malformed(format!("the shape {shape:?} is too large")))?;
        let fields = FIELDS.map(|(name, kind)| {
            let kind = format!("{}{kind}", Endianness::of_machine().to_str());
            Field { name: name.into(), dtype: DType::Plain(kind.parse().expect("a numpy type")) }
        });
        let mut file = AtomicFile::create(path)?;
        let options = WriteOptions::new_header_only().dtype(DType::Record(fields.into()));
        options.shape(shape).writer(&mut file).write_header_only()?;
        Ok(Self { path: path.to_owned(), file, expected, written: 0 })
    }

    /// Appends the next hits, in C order.
    pub fn write(&mut self, hits: &[Hit]) -> Result<(), ImportError> {
        let written = self.file.write_all(bytemuck::cast_slice(hits));
        written.map_err(|error| Fault::from(error).in_file(&self.path))?;
        self.written += hits.len() as u64;
        Ok(())
    }

    /// Puts the file in place. It is an error if the hits do not fill the shape exactly.
    pub fn finish(self) -> Result<(), ImportError> {
        let Self { path, file, expected, written } = self;
        if written != expected {
            let message = format!("its shape holds {expected} hits, but {written} were written");
            return Err(Fault::malformed(message).in_file(&path));
        }
        file.commit().map_err(|error| Fault::from(error).in_file(&path))
    }
}
