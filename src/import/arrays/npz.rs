//! The arrays of a `.npz` file.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use zip::ZipArchive;

use super::array::Array;
use super::npy;
use crate::import::error::{Fault, Within};
use crate::limits::MAX_UNZIPPED_BYTES;

pub(super) struct Npz {
    archive: ZipArchive<BufReader<File>>,
    /// Of the arrays, in the archive's order.
    pub names: Vec<String>,
}

fn damaged(error: impl std::fmt::Display) -> Fault {
    Fault::malformed(format_args!("not a whole .npz file, as numpy.savez writes: {error}"))
}

impl Npz {
    pub fn open(file: File) -> Result<Self, Fault> {
        let archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        let names = archive
            .file_names()
            .map(|name| Ok(name.map_err(damaged)?.trim_end_matches(".npy").to_owned()));
        Ok(Self { names: names.collect::<Result<_, Fault>>()?, archive })
    }

    /// Several arrays are read side by side and in any order, so each goes to a temporary file.
    pub fn array(&mut self, index: usize) -> Result<Array, Fault> {
        let mut unzip = || {
            let member = self.archive.by_index(index).map_err(damaged)?;
            let size = member.size();
            if size > MAX_UNZIPPED_BYTES {
                return Err(Fault::malformed(format_args!(
                    "{size} bytes are more than the limit of {MAX_UNZIPPED_BYTES}"
                )));
            }
            let mut file = tempfile::tempfile()?;
            io::copy(&mut member.take(size + 1), &mut file)?;
            file.rewind()?;
            npy::open(file)
        };
        unzip().within("array", format_args!("\"{}\"", self.names[index]))
    }
}
