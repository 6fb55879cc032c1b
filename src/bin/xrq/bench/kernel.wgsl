// One ray for each invocation, through the public calls. A result is t and the primitive, or -1.
// The host adds WORKGROUP_SIZE, USES_LOOP and `judge`.

@group(0) @binding(1) var<storage, read> rays: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> results: array<vec2u>;
@group(0) @binding(3) var<uniform> tlas: u32;

fn ray_at(index: u32) -> XrqRay {
    let start = rays[2u * index];
    let end = rays[2u * index + 1u];
    return XrqRay(start.xyz, start.w, end.xyz, end.w);
}

fn search(flags: u32, ray: XrqRay) -> XboxRayQuery {
    var q: XboxRayQuery;
    xrq_trace_ray_inline(&q, tlas, flags, 0xffu, ray);
    while xrq_proceed(&q) {
        judge(&q);
    }
    return q;
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn closest(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x < arrayLength(&results) {
        xrq_begin(lane);
        var q: XboxRayQuery;
        if USES_LOOP {
            q = search(XRQ_RAY_FLAG_NONE, ray_at(id.x));
        } else {
            q = xrq_closest_hit(tlas, ray_at(id.x));
        }
        let t = select(xrq_committed_ray_t(&q), -1.0, xrq_committed_status(&q) == XRQ_COMMITTED_NOTHING);
        results[id.x] = vec2(bitcast<u32>(t), xrq_committed_primitive_index(&q));
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn any_hit(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x < arrayLength(&results) {
        xrq_begin(lane);
        var is_blocked: bool;
        if USES_LOOP {
            var q = search(XRQ_RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH, ray_at(id.x));
            is_blocked = xrq_committed_status(&q) != XRQ_COMMITTED_NOTHING;
        } else {
            is_blocked = xrq_is_blocked(tlas, ray_at(id.x));
        }
        results[id.x] = vec2(bitcast<u32>(select(-1.0, 1.0, is_blocked)), 0u);
    }
}
