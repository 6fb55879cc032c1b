// A ring that overwrites its oldest entries, and finds them again by climbing the parent links.
// STORAGE stands for where the entries are kept.

fn QUERY__entry(height: u32) -> u32 {
    return height % (QUERY__DEPTH * STORAGE_stride);
}

fn QUERY__push(q: ptr<function, XboxRayQuery>) {
    // An invocation with no room loses each entry at once, and so climbs after every subtree.
    let has_room = !XRQ__TRACES_WITHOUT_STACK || STORAGE_has_room();
    if has_room {
        STORAGE_entries[QUERY__entry(q.top)] = q.group;
    }
    q.top += STORAGE_stride;
    q.bottom = select(q.top, u32(max(i32(q.bottom), i32(q.top - QUERY__DEPTH * STORAGE_stride))), has_room);
}

fn QUERY__can_pop(q: ptr<function, XboxRayQuery>) -> bool {
    return q.top != q.bottom;
}

fn QUERY__pop(q: ptr<function, XboxRayQuery>) {
    q.top -= STORAGE_stride;
    q.group = STORAGE_entries[QUERY__entry(q.top)];
}

// What is left to do when nothing can be popped.
fn QUERY__link_when_empty(q: ptr<function, XboxRayQuery>) -> u32 {
    return select(XRQ__KIND_CLIMB, XRQ__KIND_NOTHING, q.top < STORAGE_stride);
}

// If entries were lost, goes back up to the parent of the group's node.
fn QUERY__climb(q: ptr<function, XboxRayQuery>) -> bool {
    let climbs = xrq__kind(q.link) == XRQ__KIND_CLIMB;
    if climbs {
        // Instances share a BLAS, so the way up from where one was entered is in its record.
        let head = xrq__scene[q.instance];
        let node = q.group & XRQ__NODE_MASK;
        q.link = select(node + xrq__scene[xrq__row(node) + XRQ__NODE_PARENT].x, head.z, node == head.x);
    }
    return climbs;
}

// On coming back up to a node, makes the children that were not yet visited the group.
// It has its own copy of the box test, which keeps it out of the way down.
fn QUERY__resume(q: ptr<function, XboxRayQuery>) -> bool {
    let resumes = (q.link & q.node_mask) == XRQ__RESUME;
    if resumes {
        QUERY__count_step(q);
        let is_ordered = QUERY__wants_nearest(q);
        let hits = xrq__test_boxes(q.local, q.ray.t_min, q.ray.t_max, q.link & XRQ__NODE_MASK, is_ordered);
        let done = ~xrq__row(q.link) & 3u;
        var pending = hits.bits & ((1u << done) - 1u);
        if is_ordered {
            pending = select(pending, hits.bits, done == hits.nearest) & ~(1u << hits.nearest);
        }
        q.group = (q.link & XRQ__NODE_MASK) | pending;
        // Only a node whose entry was lost can have children left.
        if pending != 0u && q.top >= STORAGE_stride {
            q.top -= STORAGE_stride;
            q.bottom = q.top;
        }
    }
    return resumes;
}

fn QUERY__lose_entries(q: ptr<function, XboxRayQuery>) {
    q.bottom = q.top;
}
