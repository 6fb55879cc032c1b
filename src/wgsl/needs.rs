//! How much of a device a shader takes.

use super::reflect::Entry;
use super::{Backend, ShaderConfig, StackStorage};

/// The most that any entry point needs of each thing that a device limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub storage_buffers: u32,
    pub uniform_buffers: u32,
    pub dynamic_uniform_buffers: u32,
    pub sampled_textures: u32,
    pub storage_textures: u32,
    pub bind_groups: u32,
    /// One more than the highest binding number.
    pub bindings: u32,
    pub workgroup_size: [u32; 3],
    pub invocations: u32,
    pub workgroup_bytes: u32,
    pub workgroups_across: u32,
}

impl Needs {
    /// Those of a shader with a settled `config`, whose draft had these `entries`.
    pub(super) fn of(config: &ShaderConfig, entries: &[Entry]) -> Self {
        let most = |of: &dyn Fn(&Entry) -> u32| entries.iter().map(of).max().unwrap_or(0);
        let shared = config.queries.iter().filter(|query| query.storage == StackStorage::Workgroup);
        let depth = shared.clone().filter_map(|query| query.stack_size).max().unwrap_or(0);
        let stack_bytes = |entry: &Entry| {
            let uses_stack = shared.clone().any(|query| entry.traces_with(query));
            u32::from(uses_stack) * 4 * depth * config.workgroup_size.unwrap_or(1)
        };
        Self {
            // The draft lacks the table that leads from the driver's hits to the scene's records.
            storage_buffers: most(&|entry| entry.storage_buffers)
                + u32::from(config.backend == Backend::Hardware),
            uniform_buffers: most(&|entry| entry.uniform_buffers),
            bind_groups: most(&|entry| {
                entry.groups.iter().max().map_or(0, |g| g.saturating_add(1))
            }),
            bindings: most(&|entry| entry.bindings),
            workgroup_size: [0, 1, 2].map(|axis| most(&|entry| entry.workgroup_size[axis])),
            invocations: most(&|entry| entry.invocations.unwrap_or(0)),
            workgroup_bytes: most(&|entry| {
                entry.workgroup_bytes.unwrap_or(0).saturating_add(stack_bytes(entry))
            }),
            ..Self::default()
        }
    }
}
