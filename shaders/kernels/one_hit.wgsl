// One hit for each ray: the nearest, or the first found.

alias XrqI_BatchState = u32;

fn xrq_i_batch_any_hit(q: ptr<function, XboxRayQuery>, state: ptr<function, u32>) {
    if xrq_i_batch_is_solid(q) {
        xrq_commit_non_opaque_triangle_hit(q);
    }
}

fn xrq_i_batch_search(index: u32, flags: u32, is_limited: bool) {
    var q: XboxRayQuery;
    var state = 0u;
    xrq_trace_ray_inline(&q, xrq_i_batch.tlas, flags, xrq_i_batch.mask, xrq_i_batch_ray(index));
    if is_limited {
        xrq_i_batch_limit(&q);
    }
    xrq_i_walk(&q, false, &state);
    xrq_i_batch_answer(index, &q);
}

@compute @workgroup_size(64)
fn xrq_i_batch_main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x >= xrq_i_batch.count {
        return;
    }
    xrq_begin(lane);
    // Unless the flags are fixed, the usual searches get walks of their own, in which the flags that they lack cost nothing.
    const FIRST = XRQ_RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH;
    const FREE = XRQ_RAY_FLAG_FORCE_OPAQUE | XRQ_RAY_FLAG_SKIP_PROCEDURAL_PRIMITIVES;
    let flags = xrq_i_batch.flags;
    if XRQ_I_BATCH_IS_FIXED {
        xrq_i_batch_search(id.x, XRQ_I_BATCH_FLAGS, XRQ_I_BATCH_IS_LIMITED);
    } else if xrq_i_batch.max_iterations != 0xffffffffu || (flags & ~(FIRST | FREE)) != 0u {
        xrq_i_batch_search(id.x, flags, true);
    } else if (flags & FIRST) == 0u {
        xrq_i_batch_search(id.x, flags & FREE, false);
    } else {
        xrq_i_batch_search(id.x, (flags & FREE) | FIRST, false);
    }
}
