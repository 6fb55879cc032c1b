//! What can be wrong with a shader or its configuration.

use super::hardware::NOT_OFFERED;
use crate::format::VERSION;
use crate::limits::{MAX_HITS_PER_RAY, MAX_STACK_ENTRIES};

/// Why a shader could not be composed.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum ShaderError {
    /// `report` quotes the source, and `line` counts from 1 in the caller's own text.
    #[error("{report}")]
    Wgsl { report: String, line: Option<u32> },
    #[error("{name:?} cannot name {role}: use ASCII letters, digits and `_`, a letter first")]
    Name { role: &'static str, name: String },
    #[error("the capture needs a bind group of its own, and group {group} is the scene's")]
    CaptureGroup { group: u32 },
    #[error("line {line}: `{name}` hides WGSL's own `{name}`, which the header needs: rename it")]
    Clash { name: String, line: u32 },
    #[error(
        "line {line}: `{function}` is given a pointer to part of a variable, which wgpu cannot \
         compile: copy that part to a `var` of its own, pass that, and copy it back"
    )]
    PartialPointer { function: String, line: u32 },
    #[error("a ray can have 1 to {MAX_HITS_PER_RAY} hits, not {count}")]
    HitsPerRay { count: u32 },
    #[error("two queries are named `{name}`")]
    SameName { name: String },
    #[error(
        "query `{query}`: the ray flags {bits:#x} contradict each other or hold an unknown bit"
    )]
    Flags { query: String, bits: u32 },
    #[error("query `{query}`: a stack has 1 to {MAX_STACK_ENTRIES} entries, not {size}")]
    StackSize { query: String, size: u32 },
    #[error("query `{query}`: LongStack always has 32 entries, so it takes no stack size")]
    LongStackSize { query: String },
    #[error("query `{query}`: the hook `{function}` must be declared as `{signature}`")]
    Hook { query: String, function: String, signature: String },
    #[error(
        "entry point `{entry_point}` traces, so it must first call `xrq_begin(local_invocation_index)`"
    )]
    MissingBegin { entry_point: String },
    #[error(
        "query `{query}` keeps its stack in workgroup memory, which `{entry_point}` lacks, as it is \
         no compute shader: use `StackStorage::Auto` or `Private`"
    )]
    NoWorkgroup { query: String, entry_point: String },
    #[error(
        "entry point `{entry_point}` has a workgroup size that is overridden, or larger than \
         `ShaderConfig::workgroup_size`: set that to the most invocations it will have"
    )]
    WorkgroupSize { entry_point: String },
    #[error(
        "query `{query}` keeps its stack in workgroup memory, so a header for it needs \
         `ShaderConfig::workgroup_size`"
    )]
    UnknownWorkgroupSize { query: String },
    #[error(
        "query `{query}`: its stack needs {needed} bytes of workgroup memory, and {free} are free"
    )]
    WorkgroupMemory { query: String, needed: u64, free: u32 },
    #[error(
        "`Backend::Hardware` was asked for, but {NOT_OFFERED}; start from `ShaderConfig::for_device`"
    )]
    NoHardware,
    #[error(
        "the shader's header is for format version {found:?}, and this library writes {VERSION}"
    )]
    Version { found: Option<u32> },
}

/// A report has several lines, which `unwrap` and a failing `main` should print as they are.
impl std::fmt::Debug for ShaderError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
