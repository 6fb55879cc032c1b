// Every triangle on each ray, once. Phase 0 counts them. Phase 1 lists them as they are found, and
// each ray's last word says where its list ends.

struct XrqI_BatchState {
    next: u32,
    end: u32,
}

fn xrq_i_batch_any_hit(q: ptr<function, XboxRayQuery>, list: ptr<function, XrqI_BatchState>) {
    if xrq_i_batch_counts(q) {
        if list.next < list.end {
            xrq_i_batch_store(list.next, xrq_candidate_hit(q));
        }
        list.next += 1u;
    }
}

@compute @workgroup_size(64)
fn xrq_i_batch_main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x >= xrq_i_batch.count {
        return;
    }
    xrq_begin(lane);
    var list = XrqI_BatchState();
    if xrq_i_batch.phase == 1u {
        list = XrqI_BatchState(select(xrq_i_batch_last_word(max(id.x, 1u) - 1u), 0u, id.x == 0u), xrq_i_batch_last_word(id.x));
    }
    let first = list.next;
    var q: XboxRayQuery;
    xrq_i_batch_start(&q, id.x);
    xrq_proceed(&q, &list);
    let status = xrq_i_final_status(&q, XRQ_HIT_TRIANGLE);
    if xrq_i_batch.phase == 0u {
        xrq_i_batch_hits[id.x] = list.next;
        xrq_i_batch_note(id.x, status);
    } else if first < list.end {
        // The host spreads these to the rest of the list.
        xrq_i_batch_hits[9u * first + 7u] = status;
        xrq_i_batch_hits[9u * first + 8u] = q.iterations;
    }
}
