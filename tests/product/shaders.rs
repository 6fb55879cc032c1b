//! Every shader that the library, the program and the examples compose, for other compilers to try.

use xrq::blocking::Film;
use xrq::model::AlphaTable;
use xrq::{
    Backend, BatchConfig, BatchHooks, QueryConfig, RayFlags, ShaderConfig, StackStorage, Target,
    compose, header,
};

use crate::rig::VARIANTS;

#[path = "../../examples/hit_groups/descriptor.rs"]
mod hit_groups;

/// The name and the WGSL of each one that needs no ray tracing hardware.
pub fn all(target: Target) -> Vec<(String, String)> {
    [
        library_shaders(target),
        program_shaders(target),
        pipeline_shaders(target),
        effect_shaders(target),
    ]
    .concat()
}

/// The same for those that do.
pub fn on_hardware() -> Vec<(String, String)> {
    let query = QueryConfig::default().with_any_hit("hook").with_intersection("hook");
    let shader = |hardware_culls| {
        let config = config(Target::Native, [query.clone()]).with_backend(Backend::Hardware);
        let config = ShaderConfig { hardware_tlases: 2, hardware_culls, ..config };
        let source = compose(&config, &caller(&query, false)).unwrap().source().to_owned();
        (format!("hardware, culls {hardware_culls}"), source)
    };
    [false, true].map(shader).into()
}

macro_rules! source {
    ($path:literal) => {
        include_str!(concat!("../../", $path))
    };
}

fn config(target: Target, queries: impl IntoIterator<Item = QueryConfig>) -> ShaderConfig {
    let config = ShaderConfig::default().with_queries(queries);
    ShaderConfig { target, ..config }
}

fn composed(
    target: Target,
    queries: impl IntoIterator<Item = QueryConfig>,
    parts: &[&str],
) -> String {
    compose(&config(target, queries), &parts.concat()).unwrap().source().to_owned()
}

/// A shader that uses every form of `query` from divergent code, in each stage that it can serve.
fn caller(query: &QueryConfig, counts_iterations: bool) -> String {
    let (parameter, argument) = match query.hooks.state {
        Some(_) => (", state: ptr<function, vec2f>", ", &state"),
        None => ("", ""),
    };
    let limit = "xrq_set_max_num_iterations(&q, xrq_current_num_iterations(&q) + 9u);";
    let limit = if counts_iterations { limit } else { "" };
    let fragment = "@fragment fn shade(@builtin(position) at: vec4f) { trace(at.x); }";
    let fragment = if query.storage == StackStorage::Private { fragment } else { "" };
    format!(
        "fn hook(q: ptr<function, XboxRayQuery>{parameter}) {{ xrq_abort(q); }}
        fn trace(x: f32) {{
            var state: vec2f;
            let ray = XrqRay(vec3(x), 0.0, vec3(1.0), 9.0);
            if x > 1.0 && xrq_is_blocked(8u, ray{argument}) {{ return; }}
            var q = xrq_closest_hit(8u, ray{argument});
            xrq_trace_handle_inline(&q, xrq_committed_handle(&q), 0u, 0xffu, ray);
            {limit}
            while xrq_proceed(&q{argument}) {{ xrq_commit_non_opaque_triangle_hit(&q); }}
        }}
        @compute @workgroup_size(64)
        fn main(@builtin(local_invocation_index) lane: u32) {{ xrq_begin(lane); trace(f32(lane)); }}
        {fragment}"
    )
}

fn library_shaders(target: Target) -> Vec<(String, String)> {
    let mut shaders = Vec::new();
    for variant in VARIANTS {
        let plain = QueryConfig::default().with_variant(variant);
        let both = plain.clone().with_any_hit("hook").with_intersection("hook");
        let forms = [
            plain.clone(),
            plain.clone().with_flags(RayFlags::FORCE_OPAQUE | RayFlags::SKIP_PROCEDURAL_PRIMITIVES),
            plain.clone().with_any_hit("hook"),
            plain.clone().with_intersection("hook"),
            both.with_state("vec2f"),
        ];
        for storage in [StackStorage::Workgroup, StackStorage::Private] {
            for (form, query) in forms.iter().enumerate() {
                let query = QueryConfig { storage, ..query.clone() };
                let source = caller(&query, form % 2 == 0);
                shaders.push((
                    format!("{query:?}").replace('"', ""),
                    composed(target, [query], &[&source]),
                ));
            }
        }
        let recording = ShaderConfig { capture: Some(1), ..config(target, [plain.clone()]) };
        let source = compose(&recording, &caller(&plain, false)).unwrap().source().to_owned();
        shaders.push((format!("capture {variant:?}"), source));
        for nearest_hits in [None, Some(4), Some(9)] {
            let batch = BatchConfig {
                variant,
                nearest_hits,
                hooks: BatchHooks::alpha(),
                ..BatchConfig::default()
            };
            let source = batch.compose(config(target, [])).unwrap().source().to_owned();
            shaders.push((format!("batch {variant:?} {nearest_hits:?}"), source));
        }
        let alone = ShaderConfig { workgroup_size: Some(64), ..config(target, [plain.clone()]) };
        let source = header(&alone, true).unwrap().source().to_owned() + &caller(&plain, true);
        shaders.push((format!("header {variant:?}"), source));
    }
    let points = "@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
        xrq_begin(i);
        var q: XrqOverlapQuery;
        xrq_overlap_sphere(&q, 1u, 0xffu, vec3f(), xrq_signed_distance(1u, vec3f(), 1.0));
        xrq_overlap_box(&q, 1u, 0xffu, vec3f(), vec3f());
        while xrq_overlap_proceed(&q) { _ = xrq_overlap_primitive(&q); _ = xrq_overlap_positions(&q); }
    }";
    shaders.push(("points".to_owned(), composed(target, [], &[points])));
    shaders
}

fn program_shaders(target: Target) -> Vec<(String, String)> {
    let plain = QueryConfig::default;
    let bench = "const WORKGROUP_SIZE = 64;
        fn judge(q: ptr<function, XboxRayQuery>) {}";
    let alpha = || plain().with_any_hit("xrq_alpha_test");
    let filmed =
        |queries, source| composed(target, queries, &[source, Film::WGSL, AlphaTable::WGSL]);
    let shadow = || QueryConfig::named("shadow");
    let spheres = plain().with_intersection("intersect_sphere").with_state("SphereHit");
    let shaders = [
        ("update", xrq::UPDATE_WGSL.to_owned()),
        ("scatter", xrq::SCATTER_WGSL.to_owned()),
        ("crowd", filmed(vec![plain()], source!("examples/crowd/crowd.wgsl"))),
        ("skin", source!("examples/crowd/skin.wgsl").to_owned()),
        ("doctor", composed(target, [plain()], &[source!("shaders/kernels/doctor.wgsl")])),
        ("depth", composed(target, [plain()], &[source!("shaders/kernels/doctor_depth.wgsl")])),
        ("unpack", composed(target, [plain()], &[source!("shaders/hardware/unpack.wgsl")])),
        (
            "bench",
            composed(
                target,
                [plain()],
                &[
                    source!("src/bin/xrq/bench/kernel.wgsl"),
                    source!("src/bin/xrq/bench/loop.wgsl"),
                    bench,
                ],
            ),
        ),
        ("render", filmed(vec![plain()], source!("shaders/kernels/render.wgsl"))),
        ("ao", filmed(vec![alpha()], source!("examples/ao/ao.wgsl"))),
        (
            "shadows",
            filmed(
                vec![QueryConfig::named("camera"), shadow()],
                source!("examples/shadows/shadows.wgsl"),
            ),
        ),
        ("eframe", composed(target, [plain()], &[source!("examples/eframe/eframe.wgsl")])),
        (
            "reflections",
            composed(target, [plain()], &[source!("examples/reflections/reflections.wgsl")]),
        ),
        (
            "foliage",
            filmed(
                vec![plain().with_any_hit("test_leaf")],
                source!("examples/foliage/foliage.wgsl"),
            ),
        ),
        ("path_tracer", filmed(vec![spheres], source!("examples/path_tracer/path_tracer.wgsl"))),
    ];
    shaders.map(|(name, source)| (name.to_owned(), source)).into()
}

fn effect_shaders(target: Target) -> Vec<(String, String)> {
    let read = |name: &str| {
        std::fs::read_to_string(format!(
            "{}/shaders/effects/{name}.wgsl",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    };
    let settings =
        "const STEP = 2; const IS_OCCLUSION = false; alias Input = texture_multisampled_2d<f32>;";
    let shader = |files: &str| {
        let source: String =
            ["view", "signal"].into_iter().chain(files.split(' ')).map(read).collect();
        (
            files.to_owned(),
            composed(target, ["xrq", "first"].map(QueryConfig::named), &[&source, settings]),
        )
    };
    ["inputs locate", "carry trace", "compare", "judge", "blend", "smooth", "inputs resolve"]
        .map(shader)
        .into()
}

fn pipeline_shaders(target: Target) -> Vec<(String, String)> {
    let example = hit_groups::descriptor();
    let coherent: Vec<_> = example.ray_types.iter().map(|ray| ray.coherent()).collect();
    let mut shaders = Vec::new();
    for (ray_types, shares_traversals) in [(example.ray_types, true), (&coherent, false)] {
        let descriptor = xrq::RayPipelineDescriptor {
            ray_types,
            shares_traversals,
            config: config(target, []),
            ..example.clone()
        };
        let source = descriptor.compose().unwrap().shader.source().to_owned();
        shaders.push((format!("hit_groups, shared {shares_traversals}"), source));
    }
    let indirect = [
        "const MOST_WORKGROUPS = 65535u; const MOST_CELLS = 1u << 30u; const GRID_TOO_LARGE = 32u;",
        source!("shaders/pipeline/grid.wgsl"),
        source!("shaders/pipeline/indirect.wgsl"),
    ];
    shaders.push(("indirect rays".to_owned(), indirect.concat()));
    shaders
}

#[test]
fn no_shader_keeps_a_placeholder_or_a_spelling_that_a_composer_refuses() {
    let placeholders =
        ["QUERY_", "STORAGE_", "WHICH", "INITIALIZE_", "NAME_", "PAYLOAD", "CALLER_", "REPLAY_"];
    for (name, source) in [all(Target::Native), on_hardware()].concat() {
        let code = source.lines().map(|line| line.split("//").next().unwrap());
        for word in code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_')) {
            let is_left = placeholders.iter().any(|placeholder| word.starts_with(placeholder));
            let is_hex_float = word.starts_with("0x1p") && name != "update";
            assert!(!is_left && !is_hex_float && !word.contains("__"), "{name}: {word}");
        }
    }
}
