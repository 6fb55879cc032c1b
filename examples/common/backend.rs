//! The choice of a back end, for the examples that offer one.

use xrq::Backend;
use xrq::blocking::Gpu;

#[derive(clap::Args)]
pub struct Choice {
    /// software, hardware or best. Hardware needs `--features hardware`
    #[arg(long, default_value = "software", value_parser = backend)]
    pub backend: Backend,
}

fn backend(name: &str) -> Result<Backend, &'static str> {
    match name {
        "software" => Ok(Backend::Software),
        "hardware" => Ok(Backend::Hardware),
        "best" => Ok(Backend::Best),
        _ => Err("expected software, hardware or best"),
    }
}

impl Choice {
    pub fn gpu(&self) -> Result<Gpu, xrq::TraceError> {
        // SAFETY: this is consent to wgpu's ray query, which may have faults. Software does not use it.
        Gpu::for_backend(self.backend, unsafe { xrq::wgpu::ExperimentalFeatures::enabled() })
    }
}
