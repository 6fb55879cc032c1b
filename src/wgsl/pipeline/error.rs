//! What can be wrong with a pipeline: on the host an error, and on the GPU a fault.

use super::Table;
use crate::limits::{MAX_DISPATCH_CELLS, MAX_RECURSION_DEPTH};
use crate::{SceneError, ShaderError};

/// Why a pipeline could not be made, filled or dispatched. A `line` counts from 1 in the source.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum PipelineError {
    #[error(transparent)]
    Shader(#[from] ShaderError),
    #[error(transparent)]
    Scene(#[from] SceneError),
    #[error("an indirect grid needs the COPY_SRC usage, and 12 bytes at a multiple of 4")]
    GridBuffer,
    #[error("the {stage} shader `{function}` is not a function of the source")]
    MissingFunction { stage: &'static str, function: String },
    #[error("the type `{name}` is not declared in the source")]
    MissingType { name: String },
    #[error("line {line}: the {stage} shader `{function}` must be declared as {signature}")]
    Signature { stage: &'static str, function: String, line: u32, signature: &'static str },
    #[error("line {line}: no ray type has the payload of the {stage} shader `{function}`")]
    Payload { stage: &'static str, function: String, line: u32 },
    #[error("line {line}: the {stage} shader `{function}` may not call {call}")]
    Call { stage: &'static str, function: String, line: u32, call: &'static str },
    #[error("two ray types are named `{name}`")]
    SameName { name: String },
    #[error("the recursion depth can be 0 to {MAX_RECURSION_DEPTH}, not {depth}")]
    Depth { depth: u32 },
    #[error(
        "the pipeline would inline {count} traversals, and the most is {most}: lower its depth, or \
         let its shaders share them"
    )]
    TooManyTraversals { count: u64, most: u64 },
    #[error("a pipeline's flags are SKIP_TRIANGLES or SKIP_PROCEDURAL_PRIMITIVES, not {bits:#x}")]
    Flags { bits: u32 },
    #[error("bind group {group} is the pipeline's, but `{variable}` is in it: set `table_group`")]
    GroupTaken { group: u32, variable: String },
    #[error("the tables cannot be in bind group {group}, as the device has {count} groups")]
    GroupLimit { group: u32, count: u32 },
    #[error("record {index} of the {table} names entry {shader}, and the pipeline has {count}")]
    RecordShader { table: Table, index: usize, shader: usize, count: usize },
    #[error("record {index} of the {table} has {size_bytes} bytes of data, and {most} fit")]
    RecordData { table: Table, index: usize, size_bytes: usize, most: usize },
    #[error("the {table} has no record {index}, as its length is {count}")]
    RecordIndex { table: Table, index: usize, count: usize },
    #[error(
        "a grid of {size:?} has more than {MAX_DISPATCH_CELLS} cells, or than the device can launch"
    )]
    Grid { size: [u32; 3] },
}

/// A shader's report has several lines, which `unwrap` and a failing `main` should print as they are.
impl std::fmt::Debug for PipelineError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

bitflags::bitflags! {
    /// What went wrong in any cell of a dispatch. DXR loses the device or is undefined in each case.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Faults: u32 {
        /// A shader traced at the declared depth. That trace did nothing.
        const TOO_DEEP = 0x1;
        /// A ray selected a record past the end of its table, and ran nothing for it.
        const INDEX_OUT_OF_RANGE = 0x2;
        /// A ray selected a shader that takes another payload, and did not run it.
        const WRONG_PAYLOAD = 0x4;
        /// A ray, its flags, or its TLAS or handle were refused. It ran no shader.
        const INVALID_RAY = 0x8;
        /// A search did not finish. It ran no miss shader, and its hit may not be the nearest.
        const CUT_SHORT = 0x10;
        /// An indirect grid had too many cells, and launched nothing.
        const GRID_TOO_LARGE = 0x20;
    }
}
