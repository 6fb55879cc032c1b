//! Brings data back to the host without waiting for it.

use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use super::TraceError;
use super::buffers::buffer;
use crate::SceneError;

type Outcome = Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>;
type Decode<T> = dyn Fn(&[wgpu::BufferView]) -> Result<T, SceneError> + Send + Sync;

/// A value on its way from the GPU. It arrives once the encoder has been submitted, the GPU has
/// finished, and the device has been polled.
pub struct Readback<T> {
    copies: Vec<(wgpu::Buffer, Outcome)>,
    decode: Box<Decode<T>>,
}

impl<T: Pod> Readback<Vec<T>> {
    /// Records the copying of `slices`, whose buffers need the `COPY_SRC` usage. Their values are
    /// joined.
    pub fn record<'a>(
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        slices: impl IntoIterator<Item = wgpu::BufferSlice<'a>>,
    ) -> Self {
        let copy = |slice: wgpu::BufferSlice<'a>| {
            let copy = buffer(
                device,
                slice.size(),
                wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            );
            encoder.copy_buffer_to_buffer(slice.buffer(), slice.offset(), &copy, 0, slice.size());
            let outcome = Outcome::default();
            let report = Arc::clone(&outcome);
            encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., move |result| {
                report.get_or_init(|| result);
            });
            (copy, outcome)
        };
        let decode = |views: &[wgpu::BufferView]| {
            let mut values =
                Vec::with_capacity(views.iter().map(|view| view.len() / size_of::<T>()).sum());
            for view in views {
                values.extend(
                    view.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>),
                );
            }
            Ok(values)
        };
        Self {
            copies: slices.into_iter().filter(|slice| slice.size() > 0).map(copy).collect(),
            decode: Box::new(decode),
        }
    }
}

impl<T: 'static> Readback<T> {
    /// The value, if it has arrived.
    pub fn poll(&self) -> Result<Option<T>, TraceError> {
        let mut views = Vec::new();
        for (copy, outcome) in &self.copies {
            let Some(outcome) = outcome.get() else { return Ok(None) };
            outcome.clone().map_err(TraceError::device)?;
            views.push(copy.get_mapped_range(..).map_err(TraceError::device)?);
        }
        Ok(Some((self.decode)(&views)?))
    }

    /// Both values, once both have arrived.
    pub(crate) fn zip<U: 'static>(self, other: Readback<U>) -> Readback<(T, U)> {
        let (Self { mut copies, decode }, count) = (self, other.copies.len());
        copies.extend(other.copies);
        let both = move |views: &[wgpu::BufferView]| {
            let (first, second) = views.split_at(views.len() - count);
            Ok((decode(first)?, (other.decode)(second)?))
        };
        Readback { copies, decode: Box::new(both) }
    }

    pub(crate) fn map<U>(self, convert: impl Fn(T) -> U + Send + Sync + 'static) -> Readback<U> {
        self.try_map(move |value| Ok(convert(value)))
    }

    pub(crate) fn try_map<U>(
        self,
        convert: impl Fn(T) -> Result<U, SceneError> + Send + Sync + 'static,
    ) -> Readback<U> {
        let Self { copies, decode } = self;
        Readback { copies, decode: Box::new(move |views| convert(decode(views)?)) }
    }
}

impl<T> std::fmt::Debug for Readback<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Readback").field("copies", &self.copies).finish_non_exhaustive()
    }
}
