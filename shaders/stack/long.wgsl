// A plain stack. An entry that does not fit is dropped, and the query reports it.
// STORAGE stands for where the entries are kept.

fn QUERY_i_push(q: ptr<function, XboxRayQuery>) {
    if q.top >= QUERY_I_DEPTH * STORAGE_stride || !STORAGE_has_room() {
        q.cut_short = true;
    } else {
        STORAGE_entries[q.top] = q.group;
        q.top += STORAGE_stride;
    }
}

fn QUERY_i_can_pop(q: ptr<function, XboxRayQuery>) -> bool {
    return q.top >= STORAGE_stride;
}

fn QUERY_i_pop(q: ptr<function, XboxRayQuery>) {
    q.top -= STORAGE_stride;
    q.group = STORAGE_entries[q.top];
}

fn QUERY_i_link_when_empty(q: ptr<function, XboxRayQuery>) -> u32 {
    return XRQ_I_KIND_NOTHING;
}

fn QUERY_i_climb(q: ptr<function, XboxRayQuery>) -> bool {
    return false;
}

fn QUERY_i_resume(q: ptr<function, XboxRayQuery>) -> bool {
    return false;
}

fn QUERY_i_lose_entries(q: ptr<function, XboxRayQuery>) {
    if q.top >= STORAGE_stride && xrq_i_has_work(q) {
        xrq_i_give_up(q);
    }
}
