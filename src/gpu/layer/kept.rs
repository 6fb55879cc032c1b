//! Kernels for packed batches, compiled when first needed and kept for a caller that asks many times.

use super::batch_kernel::BatchKernel;
use super::blocking::{Gpu, Pace};
use super::conveyor::{Cargo, Conveyor, first_pace};
use super::{Batch, Scene, wgpu};
use crate::wgsl::batch::Kernel;
use crate::{BatchConfig, ShaderConfig, TlasHandle, TraceError, TraceOptions};

/// The most that are kept. One more replaces the oldest.
const MOST_KERNELS: usize = 12;

pub(crate) struct KeptKernels {
    gpu: Gpu,
    kernels: Vec<Kept>,
    conveyor: Conveyor,
}

struct Kept {
    key: (BatchConfig, Kernel),
    compiled: BatchKernel,
    pace: Pace,
}

/// Which kernel to run, and with what.
pub(crate) struct Run<'a> {
    pub config: BatchConfig,
    pub kernel: Kernel,
    pub scene: (&'a Scene, TlasHandle),
    pub options: TraceOptions,
    /// The first of the kernel's phases.
    pub phase: u32,
}

impl KeptKernels {
    pub fn new(gpu: &Gpu) -> Self {
        Self { gpu: gpu.clone(), kernels: Vec::new(), conveyor: Conveyor::default() }
    }

    /// Does `cargo` in a prepared scene. Gives the warnings of a kernel that had to be compiled.
    pub fn run<C: Cargo>(&mut self, run: Run<'_>, cargo: &C) -> Result<Vec<String>, C::Error> {
        let Run { config, kernel, scene: (scene, tlas), options, phase } = run;
        let (key, mut warnings) = ((config, kernel), Vec::new());
        let index = match self.kernels.iter().position(|kept| kept.key == key) {
            Some(index) => index,
            None => {
                let kept = self.gpu.checked(|| self.compile(key))?;
                warnings = kept.compiled.shader.warnings().to_vec();
                self.kernels.truncate(MOST_KERNELS - 1);
                self.kernels.insert(0, kept);
                0
            }
        };
        let Kept { compiled, pace, .. } = &mut self.kernels[index];
        let batch = Batch { tlas, options, hook_bindings: None };
        self.conveyor.carry(&self.gpu, pace, cargo, |encoder, chunk, tray| {
            let descriptor =
                wgpu::ComputePassDescriptor { label: Some("xrq batch"), timestamp_writes: None };
            let parameters = compiled.parameters(&batch, chunk.queries.len() as u32);
            let buffers =
                [&tray.input, &tray.output, &tray.tally].map(wgpu::Buffer::as_entire_binding);
            let phases = phase..phase + compiled.phases;
            compiled.dispatch(
                &mut encoder.begin_compute_pass(&descriptor),
                (scene, &batch),
                parameters,
                phases,
                &buffers,
            )
        })?;
        Ok(warnings)
    }

    fn compile(&self, key: (BatchConfig, Kernel)) -> Result<Kept, TraceError> {
        let shader = key.1.compose(&key.0, ShaderConfig::for_device(&self.gpu.device))?;
        let compiled = BatchKernel::new(&self.gpu.device, &key.0, shader)?;
        Ok(Kept { key, pace: first_pace(&compiled), compiled })
    }
}

impl Gpu {
    /// Whether the device is a program that runs on the host, as lavapipe is.
    pub fn is_emulated(&self) -> bool {
        self.device.adapter_info().device_type == wgpu::DeviceType::Cpu
    }
}
