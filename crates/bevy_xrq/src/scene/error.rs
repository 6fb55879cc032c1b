//! Why a mesh or an entity is not traced.

use xrq::{BuildError, SceneError};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("it has no positions")]
    NoPositions,
    #[error("its {0} attribute has a format that cannot be read")]
    Format(&'static str),
    #[error("its morph targets do not have {0} vertices each")]
    MorphTargets(usize),
    #[error("it has too many vertices and morph targets to pose on this device")]
    TooLargeToPose,
    #[error("its tree takes {needed} bytes, and the device's binding has room for {left} more")]
    NoRoom { needed: u64, left: u64 },
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(transparent)]
    Scene(#[from] SceneError),
}
