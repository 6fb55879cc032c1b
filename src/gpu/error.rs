//! What can go wrong when tracing on a device.

use crate::limits::MAX_PICTURE_SIDE;
use crate::{PipelineError, SceneError, ShaderError};

/// Why rays could not be traced.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum TraceError {
    #[error(transparent)]
    Scene(#[from] SceneError),
    #[error(transparent)]
    Shader(#[from] ShaderError),
    #[error(transparent)]
    Pipeline(#[from] PipelineError),
    #[error("the {buffer} buffer {fault}")]
    Buffer { buffer: &'static str, fault: String },
    #[error("the hooks' WGSL has bindings, so the batch needs their bind group")]
    MissingBindings,
    #[error("hardware cannot limit iterations: make the tracer with `Backend::Software`")]
    IterationLimit,
    #[error("no GPU adapter was found ({cause}); on Linux, Mesa's lavapipe runs on any processor")]
    NoAdapter { cause: String },
    #[error("a picture has 1 to {MAX_PICTURE_SIDE} pixels on each side, not {width}x{height}")]
    ImageSize { width: u32, height: u32 },
    #[error("the encoder that was to read this back was dropped, and not submitted")]
    Dropped,
    #[error("the GPU is out of memory")]
    OutOfMemory,
    #[error("the GPU failed or was lost: {cause}")]
    Device { cause: String },
}

impl TraceError {
    pub(crate) fn device(cause: impl std::fmt::Display) -> Self {
        Self::Device { cause: cause.to_string() }
    }
}
