// Each pixel spends some rounds in a loop, and then traces a ray through some layers, committing
// only the last. The host adds `search`, which calls one of the three forms.

struct Task {
    spent_rounds: u32,
    layers: u32,
}

struct Tally {
    count: u32,
    last: f32,
}

@group(0) @binding(1) var<uniform> tlas: u32;
@group(0) @binding(2) var<storage, read> tasks: array<Task>;
@group(0) @binding(3) var<storage, read_write> results: array<vec4u>;

fn judge(q: ptr<function, XboxRayQuery>, tally: ptr<function, Tally>) {
    tally.count += 1u;
    if abs(xrq_candidate_triangle_ray_t(q) - tally.last) < 0.25 {
        xrq_commit_non_opaque_triangle_hit(q);
    }
}

fn describe(q: ptr<function, XboxRayQuery>, count: u32) -> vec3u {
    let is_hit = xrq_committed_status(q) == XRQ_COMMITTED_TRIANGLE_HIT;
    return vec3(count, u32(is_hit), u32(xrq_was_cut_short(q)));
}

fn by_loop(ray: XrqRay, tally: ptr<function, Tally>) -> vec3u {
    var q: XboxRayQuery;
    plain_trace_ray_inline(&q, tlas, XRQ_RAY_FLAG_NONE, 0xffu, ray);
    while plain_proceed(&q) {
        judge(&q, tally);
    }
    return describe(&q, tally.count);
}

fn by_hook(ray: XrqRay, tally: ptr<function, Tally>) -> vec3u {
    var q: XboxRayQuery;
    hooked_trace_ray_inline(&q, tlas, XRQ_RAY_FLAG_NONE, 0xffu, ray);
    hooked_proceed(&q, tally);
    return describe(&q, tally.count);
}

// Nothing is committed, so the ray is blocked only if it was cut short.
fn by_helper(ray: XrqRay, tally: ptr<function, Tally>) -> vec3u {
    tally.last = -1.0;
    let is_blocked = hooked_is_blocked(tlas, ray, tally);
    return vec3(tally.count, 1u, u32(is_blocked));
}

fn run(index: u32) -> vec4u {
    let task = tasks[index];
    var hash = 1u;
    for (var i = 0u; i < task.spent_rounds; i++) {
        hash = (hash ^ (hash >> 15u)) * 0x846ca68bu;
    }
    var tally = Tally(0u, f32(task.layers));
    let ray = XrqRay(vec3(1.0, 2.0, 0.0), 0.0, vec3(0.0, 0.0, 1.0), tally.last + 0.5);
    return vec4(search(ray, &tally), hash);
}

@compute @workgroup_size(64)
fn compute(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    results[id.x] = run(id.x);
}
