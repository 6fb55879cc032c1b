//! Why a frame's masks could not be made.

use crate::limits::MAX_LIGHTS;
use crate::{SceneError, ShaderError};

/// Why the passes could not be compiled or recorded. Nothing has been recorded, and the history is kept.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum EffectsError {
    #[error(transparent)]
    Scene(#[from] SceneError),
    #[error(transparent)]
    Shader(#[from] ShaderError),
    #[error("the {texture} texture {fault}")]
    Texture { texture: &'static str, fault: String },
    #[error("`world_to_clip` {fault}")]
    Camera { fault: &'static str },
    #[error("light {index} {fault}")]
    Light { index: usize, fault: &'static str },
    #[error("there are {count} lights, and a frame can have {MAX_LIGHTS}")]
    Lights { count: usize },
    #[error("{name} is {value}, and must be {range}")]
    Value { name: &'static str, value: String, range: String },
}

impl EffectsError {
    pub(super) fn value(
        name: &'static str,
        value: impl std::fmt::Debug,
        range: impl ToString,
    ) -> Self {
        Self::Value { name, value: format!("{value:?}"), range: range.to_string() }
    }
}
