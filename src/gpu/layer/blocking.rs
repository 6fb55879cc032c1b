//! Calls that submit work and wait for it, for tools, tests and examples. A renderer, which has
//! its own device and frame, needs none of them.

use std::time::{Duration, Instant};

use bytemuck::Pod;

use super::buffers::{STORAGE, buffer};
use super::{Readback, Scene, wgpu};
use crate::{Backend, TraceError};

/// How long a submission should take: far below the two seconds after which Windows resets a GPU.
const SUBMISSION_TIME: Duration = Duration::from_millis(100);

/// A device and its queue.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// The device.
    pub device: wgpu::Device,
    /// Its queue.
    pub queue: wgpu::Queue,
}

/// The adapter that wgpu's environment variables choose, else the fastest.
pub fn adapter() -> Result<wgpu::Adapter, TraceError> {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        let cause = "wgpu was built with no back end: turn on its default features".to_owned();
        return Err(TraceError::NoAdapter { cause });
    }
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    // wgpu's own helper for this variable panics if no adapter has the name.
    if let Ok(name) = std::env::var("WGPU_ADAPTER_NAME") {
        let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
        let is_named =
            |a: &wgpu::Adapter| a.get_info().name.to_lowercase().contains(&name.to_lowercase());
        let cause = format!("none has WGPU_ADAPTER_NAME's {name:?} in its name");
        return adapters.into_iter().find(is_named).ok_or(TraceError::NoAdapter { cause });
    }
    let power_preference =
        wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
    let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    pollster::block_on(instance.request_adapter(&options))
        .map_err(|error| TraceError::NoAdapter { cause: error.to_string() })
}

impl Gpu {
    /// Opens the [`adapter`] with its best limits.
    pub fn new() -> Result<Self, TraceError> {
        let adapter = adapter()?;
        Self::open(&adapter, &Self::descriptor(&adapter))
    }

    /// As [`new`](Self::new), and with ray queries if `backend` wants them and the adapter has them.
    /// wgpu calls those experimental, and takes the caller's `consent` to that.
    pub fn for_backend(
        backend: Backend,
        consent: wgpu::ExperimentalFeatures,
    ) -> Result<Self, TraceError> {
        let adapter = adapter()?;
        let mut descriptor = Self::descriptor(&adapter);
        if backend != Backend::Software {
            descriptor.required_features |=
                adapter.features() & wgpu::Features::EXPERIMENTAL_RAY_QUERY;
            descriptor.experimental_features = consent;
        }
        Self::open(&adapter, &descriptor)
    }

    /// What [`new`](Self::new) asks of an adapter.
    pub fn descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
        wgpu::DeviceDescriptor {
            label: Some("xrq"),
            required_limits: adapter.limits(),
            ..Default::default()
        }
    }

    /// Opens a device.
    pub fn open(
        adapter: &wgpu::Adapter,
        descriptor: &wgpu::DeviceDescriptor<'_>,
    ) -> Result<Self, TraceError> {
        let (device, queue) =
            pollster::block_on(adapter.request_device(descriptor)).map_err(TraceError::device)?;
        Ok(Self { device, queue })
    }

    /// Runs `work`, and returns as an error whatever wgpu reports meanwhile instead of panicking.
    pub fn checked<T>(
        &self,
        work: impl FnOnce() -> Result<T, TraceError>,
    ) -> Result<T, TraceError> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes =
            [Validation, Internal, OutOfMemory].map(|filter| self.device.push_error_scope(filter));
        let result = work();
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        match errors.first() {
            Some(wgpu::Error::OutOfMemory { .. }) => Err(TraceError::OutOfMemory),
            Some(error) => Err(TraceError::device(error)),
            None => result,
        }
    }

    /// Submits what `record` records and waits until the GPU has done it. That goes for work
    /// recorded before an error too, since a scene counts on the uploads that it has recorded.
    pub fn submit<T>(
        &self,
        record: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<T, TraceError>,
    ) -> Result<T, TraceError> {
        self.checked(|| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let result = record(&mut encoder);
            self.queue.submit([encoder.finish()]);
            let waited = self.wait();
            result.and_then(|result| waited.map(|()| result))
        })
    }

    /// Brings the GPU's copy of `scene` up to date.
    pub fn prepare(&self, scene: &mut Scene) -> Result<crate::Prepared, TraceError> {
        // Earlier encoders tell how they fared only once they have run.
        if scene.mirror.as_ref().is_some_and(|mirror| mirror.ledger.is_waiting()) {
            self.wait()?;
        }
        let prepared = self.submit(|encoder| Ok(scene.prepare(&self.device, encoder)?));
        // A scene that refuses has not changed.
        if prepared.as_ref().is_err_and(|error| !matches!(error, TraceError::Scene(_))) {
            scene.forget_device();
        }
        prepared
    }

    /// A storage buffer with room for `count` values, all zero, that can be read back.
    pub fn zeroed<T: Pod>(&self, count: usize) -> wgpu::Buffer {
        buffer(&self.device, (count * size_of::<T>()) as u64, STORAGE)
    }

    /// The contents of a buffer that has the `COPY_SRC` usage.
    pub fn read<T: Pod>(&self, buffer: &wgpu::Buffer) -> Result<Vec<T>, TraceError> {
        self.receive(|encoder| Ok(Readback::record(&self.device, encoder, [buffer.slice(..)])))
    }

    /// Submits what `record` records and waits for the values that it reads back.
    pub fn receive<T: 'static>(
        &self,
        record: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<Readback<T>, TraceError>,
    ) -> Result<T, TraceError> {
        let readback = self.submit(record)?;
        self.wait_for(None, || readback.poll())
    }

    /// Waits for a submission, or for all, and then until its callbacks have given `arrived` a value.
    pub(super) fn wait_for<T>(
        &self,
        submission_index: Option<wgpu::SubmissionIndex>,
        arrived: impl Fn() -> Result<Option<T>, TraceError>,
    ) -> Result<T, TraceError> {
        let mut done_at = None;
        // Once the GPU is done, another thread's poll may still be handing out the results.
        while done_at.is_none_or(|done: Instant| done.elapsed() < Duration::from_secs(10)) {
            let until =
                wgpu::PollType::Wait { submission_index: submission_index.clone(), timeout: None };
            self.device.poll(until).map_err(TraceError::device)?;
            if let Some(value) = arrived()? {
                return Ok(value);
            }
            done_at.get_or_insert_with(Instant::now);
            std::thread::yield_now();
        }
        Err(TraceError::device("it finished, but returned nothing"))
    }

    fn wait(&self) -> Result<(), TraceError> {
        self.device.poll(wgpu::PollType::wait_indefinitely()).map(drop).map_err(TraceError::device)
    }
}

/// Sizes successive submissions so that each takes about a tenth of a second.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    size: usize,
    most: usize,
}

impl Pace {
    /// Starts at `first` units of work, and never passes `most`.
    pub fn new(first: usize, most: usize) -> Self {
        Self { size: first.min(most).max(1), most: most.max(1) }
    }

    /// How many units the next submission should have.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Runs a submission of that size, and sets the next size by how long it took.
    pub fn time<T>(&mut self, submit: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = submit();
        self.note(self.size, start.elapsed());
        result
    }

    /// Sets the next size by the `time` that `units` of work took.
    pub(super) fn note(&mut self, units: usize, time: Duration) {
        let fitting = (units as f64 * SUBMISSION_TIME.div_duration_f64(time)) as usize;
        // A small piece of work mostly shows the cost of submitting, so it only confirms a size.
        let least = if time < SUBMISSION_TIME { self.size } else { 1 };
        self.size = fitting.min(4 * units).max(least).min(self.most);
    }
}
