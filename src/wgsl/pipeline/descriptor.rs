//! What a caller says about a pipeline: which of its WGSL functions are which shaders.

use crate::{RayFlags, ShaderConfig, Variant};

/// One kind of ray. It gives the shaders `NAME_trace_ray` and `NAME_trace_handle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RayType<'a> {
    /// The prefix of its functions.
    pub name: &'a str,
    /// The WGSL type of its payload. Without one, it runs no closest-hit or miss shader.
    pub payload: Option<&'a str>,
    /// Flags that every trace has. The code that they make dead is left out.
    pub flags: RayFlags,
    /// How it walks the tree.
    pub variant: Variant,
    /// The entries in its short stack, as in [`QueryConfig`](crate::QueryConfig).
    pub stack_size: Option<u32>,
}

impl<'a> RayType<'a> {
    /// Rays that carry a `payload`.
    pub const fn new(name: &'a str, payload: &'a str) -> Self {
        Self { payload: Some(payload), flags: RayFlags::empty(), ..Self::shadow(name) }
    }

    /// Rays without a payload, which end at the first hit.
    pub const fn shadow(name: &'a str) -> Self {
        let flags =
            RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH.union(RayFlags::SKIP_CLOSEST_HIT_SHADER);
        Self { name, payload: None, flags, variant: Variant::ShortStack, stack_size: None }
    }

    /// Adds flags that every trace has.
    #[must_use]
    pub const fn with_flags(self, flags: RayFlags) -> Self {
        Self { flags: self.flags.union(flags), ..self }
    }

    /// The console's coherent rays hint: it selects [`Variant::Coherent`].
    #[must_use]
    pub const fn coherent(self) -> Self {
        Self { variant: Variant::Coherent, ..self }
    }
}

/// The shaders of one kind of surface, by name.
///
/// Each is `fn(q: ptr<function, XboxRayQuery>)`. A closest-hit or any-hit shader may take
/// `payload: ptr<function, Payload>` next, and then serves only the ray types with that payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct HitGroup<'a> {
    /// Runs once, for the committed hit. It may trace.
    pub closest_hit: Option<&'a str>,
    /// Runs for non-opaque hits, and returns `XRQ_ACCEPT_HIT`, `XRQ_IGNORE_HIT` or
    /// `XRQ_ACCEPT_HIT_AND_END_SEARCH`. Without one they are accepted.
    pub any_hit: Option<&'a str>,
    /// Runs for procedural primitives, and calls `xrq_report_hit`. Without one they are never hit.
    pub intersection: Option<&'a str>,
}

impl<'a> HitGroup<'a> {
    /// A group with only a closest-hit shader.
    pub const fn new(closest_hit: &'a str) -> Self {
        Self { closest_hit: Some(closest_hit), any_hit: None, intersection: None }
    }

    /// Sets the any-hit shader.
    #[must_use]
    pub const fn with_any_hit(self, function: &'a str) -> Self {
        Self { any_hit: Some(function), ..self }
    }

    /// Sets the intersection shader, which makes this a group for procedural geometry.
    #[must_use]
    pub const fn with_intersection(self, function: &'a str) -> Self {
        Self { intersection: Some(function), ..self }
    }
}

/// Everything about a `RayPipeline` but its tables.
#[derive(Clone, Debug)]
pub struct RayPipelineDescriptor<'a> {
    /// The WGSL that declares the functions and types named below.
    pub source: &'a str,
    /// The `fn()` that runs for each cell of the grid.
    pub ray_generation: &'a str,
    /// The kinds of ray that the shaders trace.
    pub ray_types: &'a [RayType<'a>],
    /// The hit groups. A [`Record`](super::Record) names one by its position here.
    pub hit_groups: &'a [HitGroup<'a>],
    /// The miss shaders, which are declared as closest-hit shaders are. A record names one by its
    /// position here.
    pub miss: &'a [&'a str],
    /// The WGSL type that `xrq_report_hit` takes and `xrq_hit_attributes` gives.
    pub attributes: &'a str,
    /// The WGSL type that `xrq_record_data` gives.
    pub record_data: &'a str,
    /// How deep traces nest, from 0 to 31: with 1, only the ray generation shader traces.
    pub max_recursion_depth: u32,
    /// `SKIP_TRIANGLES` or `SKIP_PROCEDURAL_PRIMITIVES`, for all rays. Shaders do not see them.
    pub flags: RayFlags,
    /// Whether shaders share their traversals where that cannot change the result. They then run
    /// once more for each ray that they trace, but compile far faster.
    pub shares_traversals: bool,
    /// The bind group that the pipeline keeps for its tables.
    pub table_group: u32,
    /// The scene's binding, the device's abilities, and any inline queries that the shaders use.
    pub config: ShaderConfig,
}

impl<'a> RayPipelineDescriptor<'a> {
    /// A pipeline of depth 1 with no rays yet, `u32` attributes and data, and its tables in group 3.
    pub fn new(source: &'a str, ray_generation: &'a str) -> Self {
        Self {
            source,
            ray_generation,
            ray_types: &[],
            hit_groups: &[],
            miss: &[],
            attributes: "u32",
            record_data: "u32",
            max_recursion_depth: 1,
            flags: RayFlags::empty(),
            shares_traversals: true,
            table_group: 3,
            config: ShaderConfig::default(),
        }
    }
}
