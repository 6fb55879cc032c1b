// A ring that overwrites its oldest entries, and finds them again by climbing the parent links.
// STORAGE stands for where the entries are kept.

fn QUERY_i_entry(height: u32) -> u32 {
    return height % (QUERY_I_DEPTH * STORAGE_stride);
}

fn QUERY_i_push(q: ptr<function, XboxRayQuery>) {
    // An invocation with no room loses each entry at once, and so climbs after every subtree.
    let has_room = !XRQ_I_TRACES_WITHOUT_STACK || STORAGE_has_room();
    if has_room {
        STORAGE_entries[QUERY_i_entry(q.top)] = q.group;
    }
    q.top += STORAGE_stride;
    q.bottom = select(q.top, u32(max(i32(q.bottom), i32(q.top - QUERY_I_DEPTH * STORAGE_stride))), has_room);
}

fn QUERY_i_can_pop(q: ptr<function, XboxRayQuery>) -> bool {
    return q.top != q.bottom;
}

fn QUERY_i_pop(q: ptr<function, XboxRayQuery>) {
    q.top -= STORAGE_stride;
    q.group = STORAGE_entries[QUERY_i_entry(q.top)];
}

// What is left to do when nothing can be popped.
fn QUERY_i_link_when_empty(q: ptr<function, XboxRayQuery>) -> u32 {
    return select(XRQ_I_KIND_CLIMB, XRQ_I_KIND_NOTHING, q.top < STORAGE_stride);
}

// If entries were lost, goes back up to the parent of the group's node.
fn QUERY_i_climb(q: ptr<function, XboxRayQuery>) -> bool {
    let climbs = xrq_i_kind(q.link) == XRQ_I_KIND_CLIMB;
    if climbs {
        // Instances share a BLAS, so the way up from where one was entered is in its record.
        let head = xrq_i_instance_head(q.instance);
        let node = q.group & XRQ_I_NODE_MASK;
        q.link = select(xrq_i_parent(node), head.parent, node == head.entry);
    }
    return climbs;
}

// On coming back up to a node, makes the children that were not yet visited the group.
// It has its own copy of the box test, which keeps it out of the way down.
fn QUERY_i_resume(q: ptr<function, XboxRayQuery>) -> bool {
    let resumes = (q.link & q.node_mask) == XRQ_I_RESUME;
    if resumes {
        QUERY_i_count_step(q);
        let is_ordered = QUERY_i_wants_nearest(q);
        let hits = xrq_i_test_boxes(q.local, q.ray.t_min, q.ray.t_max, q.link & XRQ_I_NODE_MASK, is_ordered);
        let done = ~xrq_i_row(q.link) & 3u;
        var pending = hits.bits & ((1u << done) - 1u);
        if is_ordered {
            pending = select(pending, hits.bits, done == hits.nearest) & ~(1u << hits.nearest);
        }
        q.group = (q.link & XRQ_I_NODE_MASK) | pending;
        // Only a node whose entry was lost can have children left.
        if pending != 0u && q.top >= STORAGE_stride {
            q.top -= STORAGE_stride;
            q.bottom = q.top;
        }
    }
    return resumes;
}

fn QUERY_i_lose_entries(q: ptr<function, XboxRayQuery>) {
    q.bottom = q.top;
}
