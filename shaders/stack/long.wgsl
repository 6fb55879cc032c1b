// A plain stack. An entry that does not fit is dropped, and the query reports it.
// STORAGE stands for where the entries are kept.

fn QUERY__push(q: ptr<function, XboxRayQuery>) {
    if q.top == QUERY__DEPTH * STORAGE_stride {
        q.cut_short = true;
    } else {
        STORAGE_entries[q.top + STORAGE_offset()] = q.group;
        q.top += STORAGE_stride;
    }
}

fn QUERY__pop(q: ptr<function, XboxRayQuery>) -> bool {
    if q.top == 0u {
        q.link = XRQ__KIND_NOTHING;
        return false;
    }
    q.top -= STORAGE_stride;
    q.group = STORAGE_entries[q.top + STORAGE_offset()];
    return true;
}

fn QUERY__resume(q: ptr<function, XboxRayQuery>, slots: u32, first: u32) -> bool {
    return false;
}

fn QUERY__lose_entries(q: ptr<function, XboxRayQuery>) {
    if q.top != 0u && xrq__has_work(q) {
        xrq__give_up(q);
    }
}
