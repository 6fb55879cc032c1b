//! Shows why a scene is slow and where its rays went: statistics, findings and ray captures.
//! `docs/inspector.md` is the guide.

mod boxes;
mod capture;
mod findings;
mod rebuild;
mod replay;
mod samples;
mod statistics;

pub use crate::format::Notes;
pub use boxes::{Path, TreeBox};
pub use capture::{Capture, CapturedRay, Pixels};
pub use findings::{Finding, FindingKind, Survey, survey};
pub use replay::Replay;
pub use samples::Work;
pub use statistics::Statistics;
#[cfg(all(feature = "wgpu-30", not(feature = "wgpu-31")))]
pub use wgpu_30::recorder::Recorder;
#[cfg(feature = "wgpu-31")]
pub use wgpu_31::recorder::Recorder;

// Like the device layer, the recorder is compiled once for each version of wgpu.
#[cfg(feature = "wgpu-30")]
#[path = "."]
pub(crate) mod wgpu_30 {
    pub mod recorder;
    use crate::gpu::wgpu_30::layer;
}

#[cfg(feature = "wgpu-31")]
#[path = "."]
pub(crate) mod wgpu_31 {
    #[allow(clippy::duplicate_mod, reason = "it is compiled for each version")]
    pub mod recorder;
    use crate::gpu::wgpu_31::layer;
}
