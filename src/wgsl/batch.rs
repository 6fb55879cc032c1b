//! The kernel that traces a buffer of rays into a buffer of hits.

use super::header::files;
use super::{
    Backend, Hooks, PointConfig, QueryConfig, Shader, ShaderConfig, ShaderError, Variant,
    check_name, compose,
};
use crate::RayFlags;
use crate::limits::MAX_HITS_PER_RAY;

/// The most hits for a ray that are kept in registers.
const FEW_HITS: u32 = 8;

/// The alpha test of a model's masks.
pub(crate) const ALPHA_WGSL: &str = include_str!("../../shaders/helpers/alpha.wgsl");

/// WGSL that decides about a batch's non-opaque triangles and procedural primitives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BatchHooks {
    /// The functions named below. Their bindings go in group 1.
    pub wgsl: String,
    /// A `fn(q: ptr<function, XboxRayQuery>) -> bool` that says whether a non-opaque triangle
    /// counts. Without it, all do.
    pub is_solid: Option<String>,
    /// A `fn(q: ptr<function, XboxRayQuery>)` that intersects and commits a procedural primitive.
    /// Without it, or when several hits are asked for, they are skipped.
    pub intersection: Option<String>,
}

impl BatchHooks {
    /// The test of an [`AlphaTable`](crate::model::AlphaTable), whose bind group the batch needs.
    pub fn alpha() -> Self {
        let is_solid = Some("xrq_alpha_is_solid".to_owned());
        Self { wgsl: ALPHA_WGSL.to_owned(), is_solid, intersection: None }
    }
}

/// What is fixed when a `BatchTracer` is compiled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BatchConfig {
    /// How rays walk the tree.
    pub variant: Variant,
    /// As [`QueryConfig::stack_size`].
    pub stack_size: Option<u32>,
    /// With `Some(n)`, each ray gets its n nearest triangles in order of t, instance, geometry and
    /// primitive, each once, and then misses. If the search is cut short, all n say so.
    pub nearest_hits: Option<u32>,
    /// What decides about candidates.
    pub hooks: BatchHooks,
    /// As [`ShaderConfig::backend`]. On hardware, hits have no iteration count and take no limit.
    pub backend: Backend,
}

/// What is known of a batch before its kernel is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fixed {
    /// Whether the host writes and reads the buffers itself, in their short forms.
    pub is_packed: bool,
    pub flags: RayFlags,
    pub is_limited: bool,
    pub counts_steps: bool,
    /// Whether each ray gets every triangle, or their number.
    pub finds_all: bool,
}

impl BatchConfig {
    /// The kernel's shader. Only the device's properties are taken from `device`.
    pub fn compose(&self, device: ShaderConfig) -> Result<Shader, ShaderError> {
        self.compose_for(device, None)
    }

    /// How many dispatches the kernel needs. Many hits take a second, which gives them all the status of the search.
    pub(crate) fn phases(&self) -> u32 {
        1 + u32::from(self.nearest_hits > Some(FEW_HITS))
    }

    /// The kernel for any flags, or for one that is `fixed`.
    pub(crate) fn compose_for(
        &self,
        device: ShaderConfig,
        fixed: Option<Fixed>,
    ) -> Result<Shader, ShaderError> {
        let finds_all = fixed.is_some_and(|fixed| fixed.finds_all);
        let kernel = match self.nearest_hits {
            None if finds_all => files!("kernels/each_triangle", "kernels/all_hits").to_owned(),
            None => files!("kernels/one_hit").to_owned(),
            Some(count @ 1..=FEW_HITS) => {
                files!("kernels/each_triangle", "kernels/batch_together", "kernels/few_hits")
                    .to_owned()
                    + &unrolled(count)
            }
            Some(1..=MAX_HITS_PER_RAY) => {
                files!("kernels/each_triangle", "kernels/many_hits").to_owned()
            }
            Some(count) => return Err(ShaderError::HitsPerRay { count }),
        };
        let BatchHooks { wgsl, is_solid, intersection } = &self.hooks;
        [is_solid, intersection]
            .into_iter()
            .flatten()
            .try_for_each(|name| check_name("a hook", name))?;
        let solid = is_solid.as_ref().map_or("true".to_owned(), |name| format!("{name}(xrq_i_q)"));
        let intersect = intersection.as_ref().map(|name| format!("{name}(xrq_i_q);"));
        let is_software = self.backend == Backend::Software || device.hardware_tlases == 0;
        let steps =
            match is_software && fixed.is_none_or(|fixed| fixed.counts_steps || fixed.is_limited) {
                true => files!("kernels/batch_steps"),
                false => files!("kernels/batch_no_steps"),
            };
        let buffers = match fixed {
            Some(Fixed { is_packed: true, .. }) => {
                files!("kernels/batch", "kernels/batch_packed", "kernels/batch_tally")
            }
            _ => files!("kernels/batch", "kernels/batch_plain"),
        };
        let source = format!(
            "{wgsl}\n{buffers}\n{kernel}\n{steps}\n\
             const XRQ_I_BATCH_IS_FIXED = {};\n\
             const XRQ_I_BATCH_FLAGS = {:#x}u;\n\
             const XRQ_I_BATCH_IS_LIMITED = {};\n\
             const XRQ_I_BATCH_TESTS_ALPHA = {};\n\
             fn xrq_i_batch_is_solid(xrq_i_q: ptr<function, XboxRayQuery>) -> bool {{ return {solid}; }}\n\
             fn xrq_i_batch_intersect(xrq_i_q: ptr<function, XboxRayQuery>, xrq_i_state: ptr<function, XrqI_BatchState>) {{ {} }}\n",
            fixed.is_some(),
            fixed.map_or(0, |fixed| fixed.flags.bits()),
            fixed.is_some_and(|fixed| fixed.is_limited),
            is_solid.is_some(),
            intersect.as_deref().unwrap_or_default(),
        );
        let wants_several = finds_all || self.nearest_hits.is_some();
        let hooks = Hooks {
            any_hit: (is_solid.is_some() || wants_several)
                .then(|| "xrq_i_batch_any_hit".to_owned()),
            // Hardware takes a search only if no candidate can come out of it.
            intersection: (intersect.is_some() || self.backend != Backend::Software)
                .then(|| "xrq_i_batch_intersect".to_owned()),
            state: Some("XrqI_BatchState".to_owned()),
        };
        let Self { variant, stack_size, backend, .. } = *self;
        let flags = fixed
            .map(|fixed| fixed.flags)
            .filter(|flags| flags.is_legal() && !wants_several)
            .unwrap_or(RayFlags::empty());
        let query = QueryConfig { flags, variant, stack_size, hooks, ..QueryConfig::default() };
        let config = ShaderConfig { group: 0, binding: 0, workgroup_size: None, backend, ..device };
        compose(&config.with_queries([query]), &source)
    }
}

/// The kernels for batches that cross the bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kernel {
    Rays(Fixed),
    Points { finds_closest: bool, finds_side: bool },
}

impl Kernel {
    pub fn compose(
        self,
        config: &BatchConfig,
        device: ShaderConfig,
    ) -> Result<Shader, ShaderError> {
        let (finds_closest, finds_side) = match self {
            Self::Rays(fixed) => return config.compose_for(device, Some(fixed)),
            Self::Points { finds_closest, finds_side } => (finds_closest, finds_side),
        };
        let source = format!(
            "{}\nconst XRQ_I_BATCH_FINDS_CLOSEST = {finds_closest};\nconst XRQ_I_BATCH_FINDS_SIDE = {finds_side};\n",
            files!("kernels/batch", "kernels/batch_tally", "kernels/points"),
        );
        let points = PointConfig {
            stack_size: config.stack_size,
            is_included: true,
            ..PointConfig::default()
        };
        compose(&ShaderConfig { queries: Vec::new(), points, ..device }, &source)
    }
}

/// What `few_hits.wgsl` does for each of `count` places.
fn unrolled(count: u32) -> String {
    let each = |line: fn(u32) -> String| (0..count).map(line).collect::<String>();
    format!(
        "const XRQ_I_BATCH_HITS = {count}u;\n\
         fn xrq_i_few_empty() -> XrqI_BatchState {{ return XrqI_BatchState(array({})); }}\n\
         fn xrq_i_few_insert(q: ptr<function, XboxRayQuery>, list: ptr<function, XrqI_BatchState>, moving: ptr<function, XrqI_Entry>) {{\n{}}}\n\
         fn xrq_i_few_store(q: ptr<function, XboxRayQuery>, index: u32, list: XrqI_BatchState) {{\n{}}}\n",
        "XRQ_I_NO_ENTRY, ".repeat(count as usize),
        each(|i| format!(
            "    list.entries[{i}] = xrq_i_few_order(q, list.entries[{i}], moving);\n"
        )),
        each(|i| format!("    xrq_i_few_answer(q, index, {i}u, list.entries[{i}]);\n")),
    )
}
