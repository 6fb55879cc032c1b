//! Joins the WGSL files that a configuration needs, and writes the constants between them.

use super::{Backend, QueryConfig, ShaderConfig, StackStorage, Variant, hardware};
use crate::RayFlags;

macro_rules! files {
    ($($path:literal),+) => {
        concat!($("\n", include_str!(concat!("../../shaders/", $path, ".wgsl"))),+)
    };
}

const SHARED: &str = files!(
    "layout",
    "query/state",
    "query/start",
    "query/hit",
    "query/getters",
    "intersect/ray",
    "intersect/box",
    "intersect/triangle",
    "intersect/exact",
    "intersect/plane",
    "helpers/surface",
    "stack/begin"
);

/// The calls of a shader that cost something even where they are not made.
#[derive(Clone, Copy)]
pub(super) struct Uses {
    pub counts_iterations: bool,
    pub limits_iterations: bool,
    pub shortens_intervals: bool,
    pub keeps_surfaces: bool,
    pub reads_depth: bool,
    /// Whether the entry points were not checked, so that an invocation may have no room for a stack.
    pub traces_without_stack: bool,
}

impl Uses {
    pub fn of(source: &str) -> Self {
        let limits_iterations = source.contains("xrq_set_max_num_iterations");
        Self {
            counts_iterations: limits_iterations || source.contains("xrq_current_num_iterations"),
            limits_iterations,
            shortens_intervals: source.contains("xrq_shorten_interval"),
            keeps_surfaces: source.contains("xrq__keep_surface"),
            reads_depth: ["xrq_surface_from_depth", "XrqDepthSample"]
                .iter()
                .any(|name| source.contains(name)),
            traces_without_stack: false,
        }
    }
}

/// The header for `config`, whose queries have their storage and stack size settled.
pub(super) fn write(config: &ShaderConfig, uses: Uses) -> String {
    let ShaderConfig { group, binding, .. } = config;
    let mut text = format!(
        "\n// xrq {}\n\n\
         @group({group}) @binding({binding}) var<storage, read> xrq__scene: array<vec4u>;\n\
         const XRQ__HAS_HARDWARE = {};\n\
         const XRQ__RECORDS_RAYS = {};\n\
         const XRQ__TRACES_WITHOUT_STACK = {};\n\
         const XRQ__COUNTS_ITERATIONS = {};\n\
         const XRQ__LIMITS_ITERATIONS = {};\n{SHARED}",
        env!("CARGO_PKG_VERSION"),
        config.backend == Backend::Hardware,
        config.capture.is_some(),
        uses.traces_without_stack,
        uses.counts_iterations || config.capture.is_some(),
        uses.limits_iterations,
    );
    if uses.counts_iterations {
        text += files!("query/iterations");
    }
    for hit in ["candidate", "committed"] {
        text += &files!("query/hit_getters")
            .replace("_HIT_", &format!("_{hit}_"))
            .replace("q.HIT", &format!("q.{hit}"));
    }
    if uses.keeps_surfaces {
        text = step_aside(
            &with_members(&text, "surface: XrqSurface, has_surface: bool"),
            "xrq_committed_triangle_surface",
        );
        text += files!("query/kept_surface");
    }
    let probe = uses.reads_depth.then(depth_probe);
    let depth = |storage| {
        config
            .queries
            .iter()
            .chain(&probe)
            .filter(|q| q.storage == storage)
            .filter_map(|q| q.stack_size)
            .max()
    };
    if let Some(depth) = depth(StackStorage::Workgroup) {
        let stride = config.workgroup_size.unwrap_or(1);
        text += files!("stack/workgroup");
        text += &format!(
            "const xrq__workgroup_stride = {stride}u;\nconst xrq__workgroup_depth = {depth}u;\n"
        );
    }
    if let Some(depth) = depth(StackStorage::Private) {
        text += files!("stack/private");
        text += &format!("const xrq__private_depth = {depth}u;\n");
    }
    let mut search = files!("traverse/software").to_owned();
    if let Some(probe) = &probe {
        text += files!("helpers/depth");
        text += &instantiate(probe, config.queries.len() + 1, &search);
    }
    if config.backend == Backend::Hardware {
        text += &hardware::shared(config, uses.shortens_intervals);
        search = hardware::search(config);
    }
    text.extend((1..).zip(&config.queries).map(|(n, query)| instantiate(query, n, &search)));
    let names = config.queries.iter().map(|query| query.name.as_str());
    match config.capture {
        Some(group) => super::capture::add(&text, group, names),
        None => text,
    }
}

/// The name of the configuration with which `helpers/depth.wgsl` looks for a triangle.
pub(super) const DEPTH_PROBE: &str = "xrq__probe";

fn depth_probe() -> QueryConfig {
    QueryConfig {
        flags: RayFlags::FORCE_NON_OPAQUE | RayFlags::SKIP_PROCEDURAL_PRIMITIVES,
        stack_size: Some(4),
        storage: StackStorage::Private,
        ..QueryConfig::named(DEPTH_PROBE)
    }
}

/// `header` with more members in the query's type.
pub(super) fn with_members(header: &str, members: &str) -> String {
    header.replace("struct XboxRayQuery {", &format!("struct XboxRayQuery {{\n    {members},"))
}

/// `header` with `_itself` after a function's name, so that another can take its callers.
pub(super) fn step_aside(header: &str, function: &str) -> String {
    header.replace(&format!("fn {function}("), &format!("fn {function}_itself("))
}

/// The functions of one query: its files with the placeholders renamed, and the glue to its hooks.
fn instantiate(query: &QueryConfig, number: usize, hardware_search: &str) -> String {
    let QueryConfig { name, flags, variant, hooks, .. } = query;
    let storage = match query.storage {
        StackStorage::Private => "xrq__private_",
        _ => "xrq__workgroup_",
    };
    let mut text = [
        files!("query/trace", "traverse/walk"),
        hardware_search,
        match hooks.state {
            Some(_) => files!("query/proceed_with_state"),
            None => files!("query/proceed"),
        },
        match variant {
            Variant::LongStack => files!("stack/long"),
            _ => files!("stack/short"),
        },
        match variant {
            Variant::Coherent => files!("traverse/coherent"),
            _ => files!("traverse/divergent"),
        },
    ]
    .concat()
    .replace("STORAGE_", storage)
    .replace("QUERY_", &format!("{name}_"));

    let excluded = RayFlags::EXCLUSIVE.into_iter().filter(|set| set.intersects(*flags));
    let possible = RayFlags::all() - excluded.collect();
    text += &format!(
        "\nconst {name}__FLAGS = {:#x}u;\nconst {name}__POSSIBLE_FLAGS = {:#x}u;\nconst {name}__DEPTH = {}u;\n",
        flags.bits(),
        possible.bits(),
        query.stack_size.unwrap_or(1),
    );
    text += &format!("const {name}__NUMBER = {number}u;\n");
    if let Some(state) = &hooks.state {
        text += &format!("alias {name}__State = {state};\n");
    }
    let arguments = if hooks.state.is_some() { "xrq__q, xrq__state" } else { "xrq__q" };
    for (role, hook) in [("any_hit", &hooks.any_hit), ("intersection", &hooks.intersection)] {
        let call = hook.as_ref().map_or(String::new(), |hook| format!(" {hook}({arguments}); "));
        text += &format!(
            "const {name}__HAS_{} = {};\n\
             fn {name}__{role}(xrq__q: ptr<function, XboxRayQuery>, xrq__state: ptr<function, {name}__State>) {{{call}}}\n",
            role.to_uppercase(),
            hook.is_some(),
        );
    }
    text
}
