//! Brings a buffer back to the host without waiting for it.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use super::TraceError;

type Outcome = Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>;

/// Values on their way from the GPU. They arrive once the encoder has been submitted, the GPU has
/// finished, and the device has been polled.
#[derive(Debug)]
pub struct Readback<T> {
    copies: Vec<(wgpu::Buffer, Outcome)>,
    values: PhantomData<fn() -> T>,
}

impl<T: Pod> Readback<T> {
    /// Records the copying of `buffers`, which need the `COPY_SRC` usage. Their values are joined.
    pub fn record(
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        buffers: &[wgpu::Buffer],
    ) -> Self {
        let copy = |buffer: &wgpu::Buffer| {
            let copy = super::buffers::buffer(
                device,
                buffer.size(),
                wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            );
            encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, None);
            let outcome = Outcome::default();
            let report = Arc::clone(&outcome);
            encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., move |result| {
                report.get_or_init(|| result);
            });
            (copy, outcome)
        };
        Self {
            copies: buffers.iter().filter(|buffer| buffer.size() > 0).map(copy).collect(),
            values: PhantomData,
        }
    }

    /// The values, if they have arrived.
    pub fn poll(&self) -> Result<Option<Vec<T>>, TraceError> {
        if self.copies.iter().any(|(_, outcome)| outcome.get().is_none()) {
            return Ok(None);
        }
        let mut values = Vec::new();
        for (copy, outcome) in &self.copies {
            outcome.get().cloned().transpose().map_err(TraceError::device)?;
            let bytes = copy.get_mapped_range(..).map_err(TraceError::device)?;
            values
                .extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
        }
        Ok(Some(values))
    }
}
