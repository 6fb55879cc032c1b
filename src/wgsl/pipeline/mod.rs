//! Generates DXR's pipeline of ray generation, hit and miss shaders as one compute shader over the
//! inline query. `docs/pipeline.md` is its manual.

pub(crate) mod compose;
mod descriptor;
mod error;
mod graph;
mod levels;
mod stages;
mod table;
mod template;

pub use compose::RayPipelineShader;
pub use descriptor::{HitGroup, RayPipelineDescriptor, RayType};
pub use error::{Faults, PipelineError};
pub use table::{Record, Table};
