//! What a caller can choose about a composed shader.

use crate::RayFlags;

/// The workgroup memory that WebGPU promises on every device.
const DEFAULT_WORKGROUP_BYTES: u32 = 16384;

/// How a query walks the tree. All variants find the same hits unless one reports being cut short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Variant {
    /// A short stack that recovers from overflow.
    #[default]
    ShortStack,
    /// The same code as `ShortStack`, since split triangles cost this format nothing. As on the
    /// console, it is refused on a scene that holds a BLAS from the offline builder.
    ShortStackNoMultibox,
    /// A plain stack of 32 entries. A ray that overflows it is cut short;
    /// [`fits_long_stack`](crate::HostScene::fits_long_stack) tells whether one can.
    LongStack,
    /// The console's HT, a hint that neighbouring rays are alike. It runs the same code as `ShortStack`,
    /// which such rays already take in step, so it costs nothing on the others.
    Coherent,
}

/// Where a query keeps its stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum StackStorage {
    /// In workgroup memory if only compute entry points use the query and it fits, else private.
    /// A `LongStack` is faster in private memory, and goes there.
    #[default]
    Auto,
    /// In workgroup memory, or an error.
    Workgroup,
    /// In each invocation's own memory. It works in every stage and needs no `xrq_begin`.
    Private,
}

/// The names of WGSL functions that decide about candidates inside the traversal loop.
///
/// A hook is `fn(q: ptr<function, XboxRayQuery>)`, with `state: ptr<function, State>` as a second
/// parameter if there is a state type. It may use every getter, commit and abort; doing nothing
/// rejects the candidate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Hooks {
    /// InlineAHS: called for each non-opaque triangle.
    pub any_hit: Option<String>,
    /// InlineIS: called for each procedural primitive.
    pub intersection: Option<String>,
    /// The name of the hooks' state type. `proceed` and the one-line helpers then take a pointer to
    /// one as their last argument.
    pub state: Option<String>,
}

/// One specialisation of the traversal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QueryConfig {
    /// The prefix of its functions: `shadow` gives `shadow_proceed`. The default is `xrq`.
    pub name: String,
    /// Flags that every trace has. The code that they make dead is left out.
    pub flags: RayFlags,
    /// How it walks the tree.
    pub variant: Variant,
    /// The entries in a short stack. Any number from 1 up gives the same hits, and fewer than 4 count as 4. By
    /// default it is 12, or fewer if the workgroup memory that the shader leaves free holds no more.
    pub stack_size: Option<u32>,
    /// Where the stack is kept.
    pub storage: StackStorage,
    /// The functions that run inside the loop.
    pub hooks: Hooks,
}

impl Default for QueryConfig {
    fn default() -> Self {
        Self::named("xrq")
    }
}

impl QueryConfig {
    /// A default configuration whose functions start with `name`.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            flags: RayFlags::empty(),
            variant: Variant::default(),
            stack_size: None,
            storage: StackStorage::default(),
            hooks: Hooks::default(),
        }
    }

    /// Whether some candidate can be left to the caller.
    pub(super) fn may_pause(&self) -> bool {
        let has_triangles = self.hooks.any_hit.is_none()
            && !self.flags.intersects(RayFlags::NO_TRIANGLE_CANDIDATES);
        has_triangles
            || (self.hooks.intersection.is_none()
                && !self.flags.contains(RayFlags::SKIP_PROCEDURAL_PRIMITIVES))
    }

    /// Sets the flags that every trace has.
    #[must_use]
    pub fn with_flags(self, flags: RayFlags) -> Self {
        Self { flags, ..self }
    }

    /// Sets the variant.
    #[must_use]
    pub fn with_variant(self, variant: Variant) -> Self {
        Self { variant, ..self }
    }

    /// Sets the InlineAHS hook.
    #[must_use]
    pub fn with_any_hit(mut self, function: &str) -> Self {
        self.hooks.any_hit = Some(function.to_owned());
        self
    }

    /// Sets the InlineIS hook.
    #[must_use]
    pub fn with_intersection(mut self, function: &str) -> Self {
        self.hooks.intersection = Some(function.to_owned());
        self
    }

    /// Sets the type of the hooks' state.
    #[must_use]
    pub fn with_state(mut self, type_name: &str) -> Self {
        self.hooks.state = Some(type_name.to_owned());
        self
    }
}

/// How a shader's closest points, inside tests and overlaps search. `compose` adds their code only if the shader calls them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PointConfig {
    /// As [`QueryConfig::stack_size`].
    pub stack_size: Option<u32>,
    /// Where the stack is kept. It is shared with the rays that keep theirs there.
    pub storage: StackStorage,
    /// The name of a `fn(primitive: XrqPrimitive, point: vec3f) -> XrqProceduralPoint` that gives the
    /// closest point of a procedural primitive. Without it, closest points pass over those.
    pub procedural: Option<String>,
    /// Whether the code is added even if no call is seen. Set it for [`header`](super::header), which sees none.
    pub is_included: bool,
}

/// The compiler that a shader is written for. They differ in what they refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// wgpu's own, naga.
    Native,
    /// A browser's.
    Browser,
}

/// What finds the primitives that a ray meets. A scene and the shaders that trace it each get one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Backend {
    /// The WGSL traversal, on any device.
    #[default]
    Software,
    /// wgpu's ray query, for each search that it can serve. The others stay in software. It needs
    /// the cargo feature `hardware` and a device with `Features::EXPERIMENTAL_RAY_QUERY`.
    Hardware,
    /// `Hardware` where it is to be had, else `Software`.
    Best,
}

/// Everything about a composed shader but the caller's own source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ShaderConfig {
    /// The bind group of the scene's buffer.
    pub group: u32,
    /// The binding of the scene's buffer.
    pub binding: u32,
    /// The configurations that the shader uses. There is one by default, named `xrq`.
    pub queries: Vec<QueryConfig>,
    /// The same for queries about points.
    pub points: PointConfig,
    /// The most invocations in a workgroup that traces. It is read from the entry points, and only
    /// needed if their sizes are overrides.
    pub workgroup_size: Option<u32>,
    /// The device's `max_compute_workgroup_storage_size`.
    pub workgroup_storage_bytes: u32,
    /// What traces. Anything that stays in software gets a [warning](super::Shader::warnings).
    pub backend: Backend,
    /// How many TLASes the device can bind for its ray tracing hardware: 0 if it has none.
    pub hardware_tlases: u32,
    /// Whether the device's ray query obeys the flags that cull faces and skip triangles. wgpu 31's
    /// does not on Metal, and the header then applies them itself.
    pub hardware_culls: bool,
    /// The compiler that will read the shader.
    pub target: Target,
    /// With `Some(group)`, every trace is recorded by the `inspect::Recorder` at
    /// binding 0 of that group. Vertex shaders cannot record.
    pub capture: Option<u32>,
}

impl Default for ShaderConfig {
    /// For any device: the scene at group 0, binding 0, and one default query.
    fn default() -> Self {
        Self {
            group: 0,
            binding: 0,
            queries: vec![QueryConfig::default()],
            points: PointConfig::default(),
            workgroup_size: None,
            workgroup_storage_bytes: DEFAULT_WORKGROUP_BYTES,
            backend: Backend::Software,
            hardware_tlases: 0,
            hardware_culls: false,
            target: if cfg!(target_family = "wasm") { Target::Browser } else { Target::Native },
            capture: None,
        }
    }
}

impl ShaderConfig {
    /// Sets the back end. The scene needs the same, from `Scene::set_backend`.
    #[must_use]
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Replaces the queries.
    #[must_use]
    pub fn with_queries(self, queries: impl IntoIterator<Item = QueryConfig>) -> Self {
        Self { queries: queries.into_iter().collect(), ..self }
    }
}
