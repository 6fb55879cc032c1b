// One hit for each ray: the nearest, or the first found.

fn xrq__batch_any_hit(q: ptr<function, XboxRayQuery>, state: ptr<function, u32>) {
    if xrq__batch_is_solid(q) {
        xrq_commit_non_opaque_triangle_hit(q);
    }
}

@compute @workgroup_size(64)
fn xrq__batch_main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x >= xrq__batch.count {
        return;
    }
    xrq_begin(lane);
    var q: XboxRayQuery;
    var state = 0u;
    xrq_trace_ray_inline(&q, xrq__batch.tlas, xrq__batch.flags, xrq__batch.mask, xrq__batch_ray(id.x));
    xrq__batch_limit(&q);
    xrq__walk(&q, false, &state);

    var hit = xrq__batch_describe(q.committed, xrq_committed_ray_t(&q));
    hit.status = xrq__batch_status(&q, hit.status);
    hit.iterations = xrq__batch_iterations(&q);
    xrq__batch_store(id.x, hit);
}
