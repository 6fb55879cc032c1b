// A ring that overwrites its oldest entries, and finds them again by climbing the parent links.
// STORAGE stands for where the entries are kept.

fn QUERY__entry(height: u32) -> u32 {
    return height % (QUERY__DEPTH * STORAGE_stride) + STORAGE_offset();
}

fn QUERY__push(q: ptr<function, XboxRayQuery>) {
    STORAGE_entries[QUERY__entry(q.top)] = q.group;
    q.top += STORAGE_stride;
    q.bottom = u32(max(i32(q.bottom), i32(q.top - QUERY__DEPTH * STORAGE_stride)));
}

// Takes the top entry as the group. Failing that, it sets `link` and returns false.
fn QUERY__pop(q: ptr<function, XboxRayQuery>) -> bool {
    if q.top != q.bottom {
        q.top -= STORAGE_stride;
        q.group = STORAGE_entries[QUERY__entry(q.top)];
        return true;
    }
    q.link = XRQ__KIND_NOTHING;
    if q.top != 0u {
        // Instances share a BLAS, so the way up from where one was entered is in its record.
        let head = xrq__scene[q.instance];
        let node = q.group & XRQ__NODE_MASK;
        q.link = select(node + xrq__scene[xrq__row(node)].x, head.z, node == head.x);
    }
    return false;
}

// On coming back up to a node, makes the children that were not yet visited the group.
fn QUERY__resume(q: ptr<function, XboxRayQuery>, slots: u32, first: u32) -> bool {
    if (q.link & XRQ__RESUME) == 0u {
        return false;
    }
    let done = xrq__row(q.link) & 3u;
    let pending = slots & ~(1u << first) & select(0xeu << done, 0xfu, done == first);
    q.group = (q.link & XRQ__NODE_MASK) | pending;
    if pending != 0u && q.top != 0u {
        q.top -= STORAGE_stride;
        q.bottom = q.top;
    }
    return true;
}

fn QUERY__lose_entries(q: ptr<function, XboxRayQuery>) {
    q.bottom = q.top;
}
