//! The bytes behind a glTF file. A buffer is fetched, and a view unpacked, when it is first used.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::path::PathBuf;

use data_url::DataUrl;
use gltf::json::{self, Index};

use super::compressed::Draco;
use super::document::{Document, Meshopt, lookup};
use crate::import::error::{Fault, Within, check_limit, check_present};
use crate::import::file::{self, Fetch};
use crate::limits::MAX_UNPACKED_BYTES;

#[derive(Default)]
struct Unpacked {
    meshopt: OnceCell<Vec<u8>>,
    draco: OnceCell<Box<Draco>>,
}

pub(super) struct Buffers<'a> {
    pub document: &'a Document,
    beside: Fetch<'a>,
    /// The binary chunk of a `.glb` file.
    chunk: Option<&'a [u8]>,
    /// For each buffer, the first one with the same URI, which holds the bytes for both.
    owners: Vec<usize>,
    fetched: Vec<OnceCell<Vec<u8>>>,
    /// For each view.
    unpacked: Vec<Unpacked>,
    unpacked_bytes: Cell<u64>,
}

impl<'a> Buffers<'a> {
    pub fn new(document: &'a Document, beside: Fetch<'a>, chunk: Option<&'a [u8]>) -> Self {
        let mut first = HashMap::new();
        let buffers = document.buffers.iter().enumerate();
        let owners = buffers.map(|(i, buffer)| *first.entry(&buffer.uri).or_insert(i)).collect();
        let fetched = vec![OnceCell::new(); document.buffers.len()];
        let unpacked = document.buffer_views.iter().map(|_| Default::default()).collect();
        Self { document, beside, chunk, owners, fetched, unpacked, unpacked_bytes: Cell::new(0) }
    }

    /// The bytes of a buffer view, and its stride if it has one.
    pub fn view(&self, index: Index<json::buffer::View>) -> Result<(&[u8], Option<usize>), Fault> {
        let view = lookup(&self.document.buffer_views, index, "buffer views")?;
        let bytes = match view.extensions.as_ref().and_then(|used| used.meshopt.as_ref()) {
            Some(meshopt) => once(&self.unpacked[index.value()].meshopt, || self.unpack(meshopt))
                .map(Vec::as_slice),
            None => self.buffer(view.buffer).and_then(|buffer| {
                slice(buffer, view.byte_offset.map_or(0, |offset| offset.0), view.byte_length.0)
            }),
        };
        let stride = view.byte_stride.map(|stride| stride.0).filter(|&stride| stride > 0);
        Ok((bytes.within("buffer view", index)?, stride))
    }

    fn unpack(&self, meshopt: &Meshopt) -> Result<Vec<u8>, Fault> {
        self.count_unpacked(meshopt.unpacked_bytes())?;
        meshopt.unpack(slice(
            self.buffer(meshopt.buffer)?,
            meshopt.byte_offset,
            meshopt.byte_length,
        )?)
    }

    /// The Draco mesh in a view, which is said to have this many triangles.
    pub fn draco(&self, index: Index<json::buffer::View>, triangles: u64) -> Result<&Draco, Fault> {
        let packed = self.view(index)?.0;
        let draco = once(&self.unpacked[index.value()].draco, || {
            let room = (MAX_UNPACKED_BYTES as u64).saturating_sub(self.unpacked_bytes.get());
            let draco = Draco::unpack(packed, triangles, room)?;
            self.count_unpacked(draco.size_bytes()).map(|()| Box::new(draco))
        });
        draco.map(Box::as_ref).within("buffer view", index)
    }

    fn count_unpacked(&self, size_bytes: u64) -> Result<(), Fault> {
        self.unpacked_bytes.update(|sum| sum.saturating_add(size_bytes));
        check_limit(self.unpacked_bytes.get(), MAX_UNPACKED_BYTES, "unpacked bytes")
    }

    fn buffer(&self, index: Index<json::Buffer>) -> Result<&[u8], Fault> {
        let Some(uri) = &lookup(&self.document.buffers, index, "buffers")?.uri else {
            let chunk = self.chunk.filter(|_| index.value() == 0);
            let missing = || Fault::malformed("it has no URI and no binary chunk");
            return chunk.ok_or_else(missing).within("buffer", index);
        };
        let cell = &self.fetched[self.owners[index.value()]];
        once(cell, || self.fetch(uri).within("buffer", index)).map(Vec::as_slice)
    }

    /// The bytes of a data URI, or of a regular file at a relative path.
    pub fn fetch(&self, uri: &str) -> Result<Vec<u8>, Fault> {
        if let Ok(data) = DataUrl::process(uri) {
            let invalid = |error| Fault::malformed(format_args!("invalid data URI: {error}"));
            return Ok(data.decode_to_vec().map_err(invalid)?.0);
        }
        relative_path(uri)
            .and_then(|path| (self.beside)(&path))
            .map_err(|fault| fault.at(format_args!("\"{uri}\"")))
    }

    /// Every file that a buffer or an image names.
    pub fn companions(&self) -> Vec<PathBuf> {
        let Document { buffers, images, .. } = self.document;
        let uris =
            buffers.iter().map(|buffer| &buffer.uri).chain(images.iter().map(|image| &image.uri));
        uris.flatten()
            .filter(|uri| !uri.starts_with("data:"))
            .filter_map(|uri| relative_path(uri).ok())
            .collect()
    }
}

fn relative_path(uri: &str) -> Result<PathBuf, Fault> {
    file::relative_path(&urlencoding::decode(uri).unwrap_or(uri.into()))
}

/// The cell's value, which `make` gives the first time.
pub(super) fn once<T>(
    cell: &OnceCell<T>,
    make: impl FnOnce() -> Result<T, Fault>,
) -> Result<&T, Fault> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// A range of bytes whose place and length come from the file.
pub(super) fn slice(bytes: &[u8], offset: u64, length: u64) -> Result<&[u8], Fault> {
    check_present(offset.saturating_add(length), bytes.len() as u64, "bytes")?;
    Ok(&bytes[offset as usize..][..length as usize])
}
