//! The bytes behind a glTF file. A buffer is fetched when it is first used.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use data_url::DataUrl;
use gltf::json::{self, Index};

use super::document::{Document, MESHOPT, lookup};
use crate::import::error::{Fault, Within, check_present};
use crate::import::file::Fetch;

pub(super) struct Buffers<'a> {
    pub document: &'a Document,
    beside: Fetch<'a>,
    /// The binary chunk of a `.glb` file.
    chunk: Option<&'a [u8]>,
    /// For each buffer, the first one with the same URI, which holds the bytes for both.
    owners: Vec<usize>,
    fetched: Vec<OnceCell<Vec<u8>>>,
}

impl<'a> Buffers<'a> {
    pub fn new(document: &'a Document, beside: Fetch<'a>, chunk: Option<&'a [u8]>) -> Self {
        let mut first = HashMap::new();
        let buffers = document.buffers.iter().enumerate();
        let owners = buffers.map(|(i, buffer)| *first.entry(&buffer.uri).or_insert(i)).collect();
        let fetched = vec![OnceCell::new(); document.buffers.len()];
        Self { document, beside, chunk, owners, fetched }
    }

    /// The bytes of a buffer view, and its stride if it has one.
    pub fn view(&self, index: Index<json::buffer::View>) -> Result<(&[u8], Option<usize>), Fault> {
        let view = lookup(&self.document.buffer_views, index, "buffer views")?;
        let bytes = self.buffer(view.buffer).and_then(|buffer| {
            slice(buffer, view.byte_offset.map_or(0, |offset| offset.0), view.byte_length.0)
        });
        let bytes = bytes.map_err(|fault| {
            let is_used = |name: &&str| view.extensions().any(|used| used == *name);
            MESHOPT.into_iter().find(is_used).map_or(fault, Fault::unsupported)
        });
        let stride = view.byte_stride.map(|stride| stride.0).filter(|&stride| stride > 0);
        Ok((bytes.within("buffer view", index)?, stride))
    }

    fn buffer(&self, index: Index<json::Buffer>) -> Result<&[u8], Fault> {
        let Some(uri) = &lookup(&self.document.buffers, index, "buffers")?.uri else {
            let chunk = self.chunk.filter(|_| index.value() == 0);
            let missing = || Fault::malformed("it has no URI and no binary chunk");
            return chunk.ok_or_else(missing).within("buffer", index);
        };
        let cell = &self.fetched[self.owners[index.value()]];
        if let Some(bytes) = cell.get() {
            return Ok(bytes);
        }
        let bytes = self.fetch(uri).within("buffer", index)?;
        Ok(cell.get_or_init(|| bytes))
    }

    /// The bytes of a data URI, or of a regular file at a relative path.
    pub fn fetch(&self, uri: &str) -> Result<Vec<u8>, Fault> {
        if let Ok(data) = DataUrl::process(uri) {
            let invalid = |error| Fault::malformed(format_args!("invalid data URI: {error}"));
            return Ok(data.decode_to_vec().map_err(invalid)?.0);
        }
        let path = urlencoding::decode(uri).unwrap_or(uri.into()).replace('\\', "/");
        let has_scheme = path.split('/').next().is_some_and(|first| first.contains(':'));
        let bytes = if has_scheme || path.starts_with('/') {
            Err(Fault::unsupported("a URI that is neither data nor a relative path"))
        } else {
            (self.beside)(Path::new(&path))
        };
        bytes.map_err(|fault| fault.at(format_args!("\"{uri}\"")))
    }
}

/// A range of bytes whose place and length come from the file.
pub(super) fn slice(bytes: &[u8], offset: u64, length: u64) -> Result<&[u8], Fault> {
    check_present(offset.saturating_add(length), bytes.len() as u64, "bytes")?;
    Ok(&bytes[offset as usize..][..length as usize])
}
