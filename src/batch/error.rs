//! What can stop a raycaster, and what it can tell without stopping.

use std::path::PathBuf;

use super::RayFault;
use crate::limits::MAX_HITS_PER_RAY;
use crate::model::ModelError;
use crate::{FileError, SceneError};

/// Why a scene could not be opened, built or traced.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum RaycastError {
    #[cfg(feature = "import")]
    #[error(transparent)]
    Import(#[from] crate::import::ImportError),
    #[error("{}: only .xrq files can be read without xrq's `import` feature", path.display())]
    NoImport { path: PathBuf },
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Scene(#[from] SceneError),
    #[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
    #[error(transparent)]
    Trace(#[from] crate::TraceError),
    #[error("a GPU needs xrq's `gpu` feature, and a platform on which a program may wait for it")]
    NoGpu,
    #[error(
        "wgpu calls its ray tracing experimental, so `Engine::Hardware` needs a device from you: `Gpu::for_backend`"
    )]
    NoConsent,
    #[error("a ray can have 1 to {MAX_HITS_PER_RAY} hits, not {count}")]
    HitsPerRay { count: u32 },
    #[error("`{array}` has {length} items, and needs {needed}")]
    Length { array: &'static str, length: usize, needed: usize },
    #[error("there is not enough memory for {count} hits")]
    Memory { count: usize },
    #[error("the radius is {radius}, and must be zero or more")]
    Radius { radius: f32 },
    #[error("it was cancelled")]
    Cancelled,
}

impl RaycastError {
    pub(super) fn check_length(
        array: &'static str,
        length: usize,
        needed: usize,
    ) -> Result<(), Self> {
        if length == needed { Ok(()) } else { Err(Self::Length { array, length, needed }) }
    }
}

/// Something that a user may want to know. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Warning {
    #[error("skipped {count} points and lines")]
    PointsAndLines { count: u64 },
    #[error(
        "{count} triangles are not finite, are out of range or have no area, and cannot be hit"
    )]
    InactiveTriangles { count: usize },
    #[error(
        "{count} instances, from instance {first} on, are hidden, empty or singular and cannot be hit"
    )]
    InactiveInstances { count: usize, first: usize },
    #[error("the scene is already built, so the choice of builder has no effect")]
    AlreadyBuilt,
    #[error("rays are traced in software, since {why}")]
    InSoftware { why: &'static str },
    #[error("rays are traced on the CPU, since {why}")]
    OnCpu { why: String },
    #[error("{message}")]
    Shader { message: String },
    #[error(
        "{rays} searches were cut short, and may have missed something: a ray was out of range in some instance's space, or the GPU ended its loops"
    )]
    CutShort { rays: u64 },
    #[error("{rays} rays are invalid and hit nothing; of the first, {fault}")]
    InvalidRays { rays: u64, fault: RayFault },
    #[error("{points} points hold a NaN or are out of range, and have no answer")]
    InvalidPoints { points: u64 },
    #[error("{message}")]
    Omitted { message: String },
}
