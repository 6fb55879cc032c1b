// One hit for each ray: the nearest, or the first found.

fn xrq_i_batch_any_hit(q: ptr<function, XboxRayQuery>, state: ptr<function, u32>) {
    if xrq_i_batch_is_solid(q) {
        xrq_commit_non_opaque_triangle_hit(q);
    }
}

@compute @workgroup_size(64)
fn xrq_i_batch_main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x >= xrq_i_batch.count {
        return;
    }
    xrq_begin(lane);
    var q: XboxRayQuery;
    var state = 0u;
    xrq_trace_ray_inline(&q, xrq_i_batch.tlas, xrq_i_batch.flags, xrq_i_batch.mask, xrq_i_batch_ray(id.x));
    xrq_i_batch_limit(&q);
    xrq_i_walk(&q, false, &state);
    xrq_i_batch_store(id.x, xrq_committed_hit(&q));
}
