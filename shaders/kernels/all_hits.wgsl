// Every triangle on each ray, once. Phase 0 counts them. Phase 1 lists them as they are found, and
// each ray's last word says where its list ends.

alias XrqI_BatchState = XrqI_Once;

fn xrq_i_batch_list(q: ptr<function, XboxRayQuery>, list: ptr<function, XrqI_Once>, hit: XrqI_Hit, t: f32) {
    if list.count < list.end {
        xrq_i_batch_store(list.count, xrq_i_describe(q, hit, t));
    }
    list.count += 1u;
}

fn xrq_i_batch_any_hit(q: ptr<function, XboxRayQuery>, list: ptr<function, XrqI_Once>) {
    if xrq_i_batch_counts(q) && xrq_i_once_offer(q, list) {
        xrq_i_batch_list(q, list, q.candidate, q.candidate_t);
    }
}

@compute @workgroup_size(64)
fn xrq_i_batch_main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x >= xrq_i_batch.count {
        return;
    }
    xrq_begin(lane);
    var list = xrq_i_once(XRQ_I_HAS_HARDWARE, 0u, 0u);
    if xrq_i_batch.phase == 1u {
        list.count = select(xrq_i_batch_last_word(max(id.x, 1u) - 1u), 0u, id.x == 0u);
        list.end = xrq_i_batch_last_word(id.x);
    }
    let first = list.count;
    var status = XRQ_HIT_TRIANGLE;
    var steps = 0u;
    var is_done = false;
    while !is_done {
        var q: XboxRayQuery;
        xrq_i_batch_start(&q, xrq_i_once_ray(&list, xrq_i_batch_ray(id.x)));
        q.iterations = steps;
        xrq_proceed(&q, &list);
        steps = q.iterations;
        status = max(status, xrq_i_final_status(&q, status));
        let hit = xrq_i_once_take(&list);
        is_done = hit.leaf == 0u;
        if !is_done {
            xrq_i_batch_list(&q, &list, hit, bitcast<f32>(list.last_t));
        }
    }
    status = select(XRQ_HIT_CUT_SHORT, status, is_done);
    if xrq_i_batch.phase == 0u {
        xrq_i_batch_hits[id.x] = list.count;
        xrq_i_batch_note(id.x, status);
    } else if first < list.end {
        // The host spreads these to the rest of the list.
        xrq_i_batch_hits[9u * first + 7u] = status;
        xrq_i_batch_hits[9u * first + 8u] = steps;
    }
}
