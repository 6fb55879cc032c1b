//! Writes records of numbers as `.npy`, `.npz` or CSV, in memory that does not grow with their number.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use npyz::{DType, Endianness, Field, WriteOptions, WriterBuilder};
use zip::write::SimpleFileOptions;

use crate::AtomicFile;
use crate::import::error::{Fault, ImportError};
use crate::import::file;

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    F32,
    F64,
    U32,
}

impl Kind {
    fn bytes(self) -> usize {
        if matches!(self, Self::F64) { 8 } else { 4 }
    }

    fn dtype(self) -> DType {
        let letter = if matches!(self, Self::U32) { 'u' } else { 'f' };
        let name = format!("{}{letter}{}", Endianness::of_machine().to_str(), self.bytes());
        DType::Plain(name.parse().expect("a numpy type"))
    }

    fn text(self, bytes: &[u8]) -> String {
        match self {
            Self::F32 => format!("{:?}", bytemuck::pod_read_unaligned::<f32>(bytes)),
            Self::F64 => format!("{:?}", bytemuck::pod_read_unaligned::<f64>(bytes)),
            Self::U32 => bytemuck::pod_read_unaligned::<u32>(bytes).to_string(),
        }
    }
}

#[derive(Debug)]
enum Form {
    /// One structured array.
    Npy,
    /// An array for each field, in a temporary file until all are whole.
    Npz(Vec<BufWriter<File>>),
    Csv,
}

/// The file appears on `finish`. Until then, and after any failure, an existing one stays as it was.
#[derive(Debug)]
pub(super) struct Table {
    path: PathBuf,
    file: AtomicFile,
    form: Form,
    fields: Vec<(&'static str, Kind)>,
    expected: u64,
    written: u64,
}

impl Table {
    pub fn create(
        path: &Path,
        shape: &[u64],
        fields: Vec<(&'static str, Kind)>,
    ) -> Result<Self, ImportError> {
        let start = || {
            let expected = shape.iter().try_fold(1u64, |product, &size| product.checked_mul(size));
            let expected = expected
                .ok_or_else(|| Fault::malformed(format!("the shape {shape:?} is too large")))?;
            let header = |dtype, mut out: &mut dyn Write| {
                WriteOptions::new_header_only()
                    .dtype(dtype)
                    .shape(shape)
                    .writer(&mut out)
                    .write_header_only()
                    .map(drop)
            };
            let mut file = AtomicFile::create(path)?;
            let form = match file::extension(path).as_str() {
                "npy" | "" => {
                    let fields = fields
                        .iter()
                        .map(|&(name, kind)| Field { name: name.into(), dtype: kind.dtype() });
                    header(DType::Record(fields.collect()), &mut file).map(|()| Form::Npy)
                }
                "npz" => {
                    let column = |&(_, kind): &(_, Kind)| {
                        let mut column = BufWriter::new(tempfile::tempfile()?);
                        header(kind.dtype(), &mut column).map(|()| column)
                    };
                    fields.iter().map(column).collect::<io::Result<_>>().map(Form::Npz)
                }
                "csv" => writeln!(
                    file,
                    "{}",
                    Vec::from_iter(fields.iter().map(|field| field.0)).join(",")
                )
                .map(|()| Form::Csv),
                _ => {
                    return Err(Fault::malformed(
                        "the extension chooses the format, and must be .npy, .npz or .csv",
                    ));
                }
            }?;
            Ok(Self { path: path.to_owned(), file, form, fields, expected, written: 0 })
        };
        start().map_err(|fault| fault.in_file(path))
    }

    /// Appends records that are packed, in the machine's byte order.
    pub fn write(&mut self, records: &[u8]) -> Result<(), ImportError> {
        let size: usize = self.fields.iter().map(|field| field.1.bytes()).sum();
        self.written += (records.len() / size) as u64;
        let (fields, last) = (&self.fields, self.fields.len() - 1);
        let each_value = |write: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>| {
            records.chunks(size).try_for_each(|mut record| {
                (0..=last).try_for_each(|field| {
                    write(field, record.split_off(..fields[field].1.bytes()).unwrap_or_default())
                })
            })
        };
        let written = match &mut self.form {
            Form::Npy => self.file.write_all(records),
            Form::Npz(columns) => each_value(&mut |field, bytes| columns[field].write_all(bytes)),
            Form::Csv => each_value(&mut |field, bytes| {
                write!(
                    self.file,
                    "{}{}",
                    fields[field].1.text(bytes),
                    if field == last { '\n' } else { ',' }
                )
            }),
        };
        written.map_err(|error| Fault::from(error).in_file(&self.path))
    }

    pub fn finish(self) -> Result<(), ImportError> {
        let Self { path, mut file, form, fields, expected, written } = self;
        if written != expected {
            let message = format!("its shape holds {expected} hits, but {written} were written");
            return Err(Fault::malformed(message).in_file(&path));
        }
        let commit = || {
            if let Form::Npz(columns) = form {
                let mut archive = zip::ZipWriter::new(&mut file);
                let options = SimpleFileOptions::default()
                    .compression_method(zip::CompressionMethod::Stored)
                    .large_file(true);
                for (column, (name, _)) in columns.into_iter().zip(fields) {
                    let mut column = column.into_inner()?;
                    column.rewind()?;
                    archive.start_file(format!("{name}.npy"), options)?;
                    io::copy(&mut column, &mut archive)?;
                }
                archive.finish()?;
            }
            file.commit()
        };
        commit().map_err(|error| Fault::from(error).in_file(&path))
    }
}
