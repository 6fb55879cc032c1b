//! Joins the WGSL files that a configuration needs, and writes the constants between them.

use std::collections::HashSet;

use super::template::fill;
use super::{Backend, QueryConfig, ShaderConfig, StackStorage, Variant, hardware, points, stack};
use crate::RayFlags;

macro_rules! files {
    ($($path:literal),+) => {
        concat!($("\n", include_str!(concat!("../../shaders/", $path, ".wgsl"))),+)
    };
}
pub(super) use files;

const SHARED: &str = files!(
    "layout",
    "format/read",
    "query/state",
    "query/start",
    "query/hit",
    "query/getters",
    "query/result",
    "query/once",
    "intersect/ray",
    "intersect/box",
    "intersect/triangle",
    "intersect/copies",
    "intersect/opacity",
    "intersect/exact",
    "intersect/plane",
    "helpers/surface",
    "helpers/shading",
    "helpers/depth",
    "helpers/sampling",
    "stack/begin"
);

/// What a shader does, of the things that cost something even where they are not done.
#[derive(Clone, Copy, Default)]
pub(super) struct Uses {
    pub counts_iterations: bool,
    pub limits_iterations: bool,
    pub shortens_intervals: bool,
    pub keeps_surfaces: bool,
    pub reads_depth: bool,
    pub enters_instances: bool,
    /// Whether the shader was not seen, so that the above are only what its author has stated. An
    /// invocation may then have no room for a stack.
    pub is_unseen: bool,
}

impl Uses {
    /// Those of a shader in which the functions called `reachable` can run.
    pub fn of(reachable: &HashSet<String>) -> Self {
        let calls = |function| reachable.contains(function);
        let limits_iterations = calls("xrq_set_max_num_iterations");
        Self {
            counts_iterations: limits_iterations || calls("xrq_current_num_iterations"),
            limits_iterations,
            shortens_intervals: calls("xrq_shorten_interval"),
            keeps_surfaces: calls("xrq_i_keep_surface"),
            reads_depth: calls("xrq_surface_from_depth"),
            enters_instances: calls("xrq_i_tlas_header") || calls("xrq_i_start_at_handle"),
            is_unseen: false,
        }
    }

    /// Those of a shader that was not seen: all that need no statement.
    pub fn unseen(counts_iterations: bool) -> Self {
        Self {
            counts_iterations,
            limits_iterations: counts_iterations,
            shortens_intervals: true,
            keeps_surfaces: false,
            reads_depth: true,
            enters_instances: true,
            is_unseen: true,
        }
    }
}

/// The header for `config`, whose queries have their storage and stack size settled.
pub(super) fn write(config: &ShaderConfig, uses: Uses) -> String {
    let ShaderConfig { group, binding, .. } = config;
    let mut text = format!(
        "\n// xrq {}\n\n\
         @group({group}) @binding({binding}) var<storage, read> xrq_i_scene: array<vec4u>;\n\
         const XRQ_I_HAS_HARDWARE = {};\n\
         const XRQ_I_RECORDS_RAYS = {};\n\
         const XRQ_I_TRACES_WITHOUT_STACK = {};\n\
         const XRQ_I_ENTERS_INSTANCES = {};\n\
         const XRQ_I_COUNTS_ITERATIONS = {};\n\
         const XRQ_I_LIMITS_ITERATIONS = {};\n{SHARED}",
        env!("CARGO_PKG_VERSION"),
        config.backend == Backend::Hardware,
        config.capture.is_some(),
        uses.is_unseen,
        uses.enters_instances,
        uses.counts_iterations || config.capture.is_some(),
        uses.limits_iterations,
    );
    if uses.counts_iterations || !uses.is_unseen {
        text += files!("query/iterations");
    }
    for which in ["candidate", "committed"] {
        let (public, internal) = (format!("xrq_{which}_"), format!("xrq_i_{which}_"));
        let values = [("xrq_WHICH_", &*public), ("xrq_i_WHICH_", &internal), ("WHICH", which)];
        text += &fill(files!("query/hit_getters"), &values);
    }
    text += match uses.keeps_surfaces {
        true => files!("query/kept_surface"),
        false => files!("query/fresh_surface"),
    };
    text += &match config.capture {
        Some(group) => format!(
            "\n@group({group}) @binding(0) var<storage, read_write> xrq_i_capture: XrqI_Capture;\n{}",
            files!("capture/record")
        ),
        None => files!("capture/off").to_owned(),
    };
    let probe = uses.reads_depth.then(depth_probe);
    let of_points = points::queries(&config.points);
    let depth = |storage| {
        let all = config.queries.iter().chain(&probe).chain(of_points.iter().flatten());
        all.filter(|q| q.storage == storage).map(stack::words).max()
    };
    if let Some(depth) = depth(StackStorage::Workgroup) {
        let stride = config.workgroup_size.unwrap_or(1);
        text += files!("stack/workgroup");
        text += &format!(
            "const xrq_i_workgroup_stride = {stride}u;\nconst xrq_i_workgroup_depth = {depth}u;\n"
        );
    }
    if let Some(depth) = depth(StackStorage::Private) {
        text += files!("stack/private");
        text += &format!("const xrq_i_private_depth = {depth}u;\n");
    }
    match &probe {
        Some(probe) => {
            text += files!("helpers/depth_probe");
            text += &instantiate(probe, config.queries.len() + 1, None);
        }
        None => text += files!("helpers/no_depth_probe"),
    }
    text.extend(of_points.map(|queries| points::write(config, &queries, config.queries.len() + 2)));
    let start = (config.backend == Backend::Hardware).then(|| hardware::start_of_search(config));
    if start.is_some() {
        text += &hardware::shared(config, uses.shortens_intervals);
    }
    text.extend(
        (1..).zip(&config.queries).map(|(n, query)| instantiate(query, n, start.as_deref())),
    );
    text
}

/// The configuration with which `helpers/depth_probe.wgsl` looks for a triangle.
fn depth_probe() -> QueryConfig {
    QueryConfig {
        flags: RayFlags::FORCE_NON_OPAQUE | RayFlags::SKIP_PROCEDURAL_PRIMITIVES,
        stack_size: Some(4),
        storage: StackStorage::Private,
        ..QueryConfig::named("xrq_i_probe")
    }
}

/// The walk and the stack for a query of the type `search`, with the `steps` that they call.
pub(super) fn walk_of(
    query: &QueryConfig,
    search: &str,
    steps: &str,
    hardware_start: &str,
) -> String {
    let name = &query.name;
    let storage = match query.storage {
        StackStorage::Private => "xrq_i_private_",
        _ => "xrq_i_workgroup_",
    };
    let overflow = match query.variant {
        Variant::LongStack => files!("stack/long"),
        _ => files!("stack/short"),
    };
    let values = [
        ("QUERY_", &*format!("{name}_")),
        ("STORAGE_", storage),
        ("SEARCH_TYPE", search),
        ("INITIALIZE_SEARCH", hardware_start),
    ];
    let (depth, turns) = (stack::words(query), stack::node_turns(query));
    fill(&[steps, files!("traverse/walk", "stack/entries"), overflow].concat(), &values)
        + &format!("\nconst {name}_I_DEPTH = {depth}u;\nconst {name}_I_NODE_TURNS = {turns}u;\n")
}

/// The functions of one configuration of rays: its files with the placeholders renamed, and the glue to its hooks.
pub(super) fn instantiate(
    query: &QueryConfig,
    number: usize,
    hardware_start: Option<&str>,
) -> String {
    let QueryConfig { name, flags, hooks, .. } = query;
    let steps = [
        files!("query/trace", "traverse/ray", "traverse/judge"),
        match hardware_start {
            Some(_) => files!("traverse/hardware"),
            None => files!("traverse/software"),
        },
        match hooks.state {
            Some(_) => files!("query/proceed_with_state"),
            None => files!("query/proceed"),
        },
    ];
    let mut text =
        walk_of(query, "XboxRayQuery", &steps.concat(), hardware_start.unwrap_or_default());

    let excluded = RayFlags::EXCLUSIVE.into_iter().filter(|set| set.intersects(*flags));
    let possible = RayFlags::all() - excluded.collect();
    text += &format!(
        "const {name}_I_FLAGS = {:#x}u;\nconst {name}_I_POSSIBLE_FLAGS = {:#x}u;\nconst {name}_I_NUMBER = {number}u;\n",
        flags.bits(),
        possible.bits(),
    );
    text += &format!("const {name}_I_MAY_PAUSE = {};\n", query.may_pause());
    if let Some(state) = &hooks.state {
        text += &format!("alias {name}_i_State = {state};\n");
    }
    let arguments = if hooks.state.is_some() { "xrq_i_q, xrq_i_state" } else { "xrq_i_q" };
    for (role, hook) in [("any_hit", &hooks.any_hit), ("intersection", &hooks.intersection)] {
        let call = hook.as_ref().map_or(String::new(), |hook| format!(" {hook}({arguments}); "));
        text += &format!(
            "const {name}_I_HAS_{} = {};\n\
             fn {name}_i_{role}(xrq_i_q: ptr<function, XboxRayQuery>, xrq_i_state: ptr<function, {name}_i_State>) {{{call}}}\n",
            role.to_uppercase(),
            hook.is_some(),
        );
    }
    text
}
