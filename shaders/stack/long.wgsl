// A plain stack. An entry that does not fit is dropped, and the query reports it.
// STORAGE stands for where the entries are kept.

fn QUERY__push(q: ptr<function, XboxRayQuery>) {
    if q.top >= QUERY__DEPTH * STORAGE_stride || !STORAGE_has_room() {
        q.cut_short = true;
    } else {
        STORAGE_entries[q.top] = q.group;
        q.top += STORAGE_stride;
    }
}

fn QUERY__can_pop(q: ptr<function, XboxRayQuery>) -> bool {
    return q.top >= STORAGE_stride;
}

fn QUERY__pop(q: ptr<function, XboxRayQuery>) {
    q.top -= STORAGE_stride;
    q.group = STORAGE_entries[q.top];
}

fn QUERY__link_when_empty(q: ptr<function, XboxRayQuery>) -> u32 {
    return XRQ__KIND_NOTHING;
}

fn QUERY__climb(q: ptr<function, XboxRayQuery>) -> bool {
    return false;
}

fn QUERY__resume(q: ptr<function, XboxRayQuery>) -> bool {
    return false;
}

fn QUERY__lose_entries(q: ptr<function, XboxRayQuery>) {
    if q.top >= STORAGE_stride && xrq__has_work(q) {
        xrq__give_up(q);
    }
}
