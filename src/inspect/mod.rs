//! Shows why a scene is slow and where its rays went: statistics, findings and ray captures.
//! `docs/inspector.md` is the guide.

mod boxes;
mod capture;
mod findings;
mod rebuild;
#[cfg(feature = "gpu")]
mod recorder;
mod replay;
mod samples;
mod statistics;
pub(crate) mod tree;

pub use boxes::{Path, TreeBox};
pub use capture::{Capture, CapturedRay, Notes};
pub use findings::{Finding, FindingKind, Survey, survey};
#[cfg(feature = "gpu")]
pub use recorder::{Pixels, Recorder};
pub use replay::Replay;
pub use samples::Work;
pub use statistics::Statistics;
