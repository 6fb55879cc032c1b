// The one traversal loop, for both levels and all variants. QUERY stands for the configuration's
// name and STORAGE for where its stack is kept.
//
// The loops have no exit but their conditions, and what is left to do is always in `link`. So if a
// driver ends them early, as Mesa 22 does after 65,535 rounds, the query still knows.

// The query's flags, in a form from which the compiler can see those that are fixed or ruled out.
fn QUERY__flags(q: ptr<function, XboxRayQuery>) -> u32 {
    return QUERY__FLAGS | (q.flags & QUERY__POSSIBLE_FLAGS);
}

fn QUERY__wants_nearest(q: ptr<function, XboxRayQuery>) -> bool {
    return (QUERY__flags(q) & XRQ_RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH) == 0u;
}

fn QUERY__may_step(q: ptr<function, XboxRayQuery>) -> bool {
    return (q.candidate.leaf == 0u) & (!XRQ__LIMITS_ITERATIONS | (q.iterations < q.max_iterations));
}

fn QUERY__count_step(q: ptr<function, XboxRayQuery>) {
    if XRQ__COUNTS_ITERATIONS {
        q.iterations += 1u;
    }
}

// Queries share a stack. One that finds that another has used it treats that as an overflow.
fn QUERY__claim_stack(q: ptr<function, XboxRayQuery>) {
    if q.ticket != STORAGE_owner {
        QUERY__lose_entries(q);
    }
    // A new query has both at zero.
    q.top = max(q.top, STORAGE_offset());
    q.bottom = max(q.bottom, STORAGE_offset());
    STORAGE_owner += 1u;
    q.ticket = STORAGE_owner;
}

// Moves on to the group's child with bit number `chosen` or, without `has_chosen`, to the next in line.
fn QUERY__advance(q: ptr<function, XboxRayQuery>, has_chosen: bool, chosen: u32) {
    if ((q.group & 0xfu) == 0u) & QUERY__can_pop(q) {
        QUERY__pop(q);
    }
    let pending = q.group & 0xfu;
    q.link = QUERY__link_when_empty(q);
    if pending != 0u {
        let bit = select(firstLeadingBit(pending), chosen, has_chosen);
        let node = q.group & XRQ__NODE_MASK;
        q.group ^= 1u << bit;
        q.link = node + xrq__scene[xrq__row(node) + XRQ__NODE_CHILDREN][~bit & 3u];
    }
}

// Children are visited nearest first and then in slot order; or, if any hit will do, in slot order.
fn QUERY__visit_node(q: ptr<function, XboxRayQuery>) {
    QUERY__count_step(q);
    let node = q.link & XRQ__NODE_MASK;
    let is_ordered = QUERY__wants_nearest(q);
    let hits = xrq__test_boxes(q.local, q.ray.t_min, q.ray.t_max, node, is_ordered);
    let bits = hits.bits;
    if (bits != 0u) & ((q.group & 0xfu) != 0u) {
        QUERY__push(q);
    }
    q.group = select(q.group, node | bits, bits != 0u);
    QUERY__advance(q, is_ordered & (bits != 0u), hits.nearest);
}

// Drops a hit, commits it, or offers it to a hook or to the caller.
fn QUERY__judge(q: ptr<function, XboxRayQuery>, hit: Xrq__Hit, t: f32, is_triangle: bool, pauses: bool, state: ptr<function, QUERY__State>) {
    let flags = QUERY__flags(q);
    let instance_flags = xrq__instance_flags(hit.instance);
    let info = xrq__ids(hit.leaf).y;
    let is_opaque = q.disableAHS || xrq__is_opaque(flags, instance_flags, info);
    let is_front = xrq__is_front(hit.leaf, instance_flags, info);
    let face = select(XRQ_RAY_FLAG_CULL_BACK_FACING_TRIANGLES, XRQ_RAY_FLAG_CULL_FRONT_FACING_TRIANGLES, is_front);
    let is_face_culled = ((flags & face) != 0u) & ((instance_flags & XRQ__INSTANCE_TRIANGLE_CULL_DISABLE) == 0u);
    let has_hook = select(QUERY__HAS_INTERSECTION, QUERY__HAS_ANY_HIT, is_triangle);
    if xrq__is_culled_by_opacity(flags, is_opaque) | (is_triangle & is_face_culled) {
        // Dropped.
    } else if is_triangle & (is_opaque | !(pauses | has_hook)) {
        xrq__commit(q, hit, t);
    } else {
        q.candidate = hit;
        q.candidate_t = t;
        if has_hook {
            if is_triangle {
                QUERY__any_hit(q, state);
            } else {
                QUERY__intersection(q, state);
            }
            q.candidate = Xrq__Hit();
            QUERY__claim_stack(q);
        }
    }
}

// Tests one record, or only its first triangle if the ray may hit both.
fn QUERY__visit_triangles(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY__State>) {
    QUERY__count_step(q);
    let link = q.link;
    let is_pair = (link & XRQ__PAIRS) != 0u;
    let is_wanted = (QUERY__flags(q) & XRQ_RAY_FLAG_SKIP_TRIANGLES) == 0u;
    let sheared = xrq__shear(q.local, xrq__row(link));
    var may_hit = xrq__may_hit(sheared) & q.wanted & vec2(true, is_pair) & vec2(is_wanted);

    // The next record lies three or four rows on, and has one fewer after it.
    let next = (link & ~XRQ__SECOND) + select((3u << XRQ__ROW_SHIFT) - 2u, (4u << XRQ__ROW_SHIFT) - 2u, is_pair);
    q.link = select(next, XRQ__KIND_ADVANCE, (link & XRQ__MORE_RECORDS) == 0u);
    if any(may_hit) {
        may_hit.x &= (link & XRQ__SECOND) == 0u;
        q.link = select(q.link, link | XRQ__SECOND, all(may_hit));
        let leaf = (link & ~(XRQ__MORE_RECORDS | XRQ__SECOND)) | select(XRQ__SECOND, 0u, may_hit.x);
        let test = xrq__test_triangle(q, xrq__row(link), sheared, !may_hit.x);
        if any(may_hit) & test.is_inside & xrq__is_inside(q, test.t) {
            let front = select(0u, XRQ__STORED_FRONT, test.is_stored_front);
            QUERY__judge(q, Xrq__Hit(q.instance, leaf | front, test.weights), test.t, true, pauses, state);
        }
    }
    if q.link == XRQ__KIND_ADVANCE {
        QUERY__advance(q, false, 0u);
    }
}

// Separate loops for nodes and for leaves leave lanes idle for longer: 15% slower on an NVIDIA H200.
fn QUERY__visit_node_and_triangles(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY__State>) {
    if ((q.link & q.node_mask) == 0u) & QUERY__may_step(q) {
        QUERY__visit_node(q);
    }
    if xrq__is_triangles(q.link) & QUERY__may_step(q) {
        QUERY__visit_triangles(q, pauses, state);
    }
}

fn QUERY__take_turns(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY__State>) {
    QUERY__visit_node_and_triangles(q, pauses, state);
    // A second turn halves the cost of looping: 5% on an NVIDIA H200. It would copy the hook.
    if !QUERY__HAS_ANY_HIT {
        QUERY__visit_node_and_triangles(q, pauses, state);
    }
}

fn QUERY__wants_boxes(q: ptr<function, XboxRayQuery>, pauses: bool) -> bool {
    let is_skipped = q.disableIS || (QUERY__flags(q) & XRQ_RAY_FLAG_SKIP_PROCEDURAL_PRIMITIVES) != 0u;
    return (pauses || QUERY__HAS_INTERSECTION) && !is_skipped;
}

// Takes the steps that most rounds of the loop do not need.
fn QUERY__visit_other(q: ptr<function, XboxRayQuery>, may_change_space: bool, pauses: bool, state: ptr<function, QUERY__State>) {
    var is_done = false;
    if xrq__kind(q.link) == XRQ__KIND_BOX {
        QUERY__count_step(q);
        if QUERY__wants_boxes(q, pauses) {
            QUERY__judge(q, Xrq__Hit(q.instance, q.link, vec2(0.0)), 0.0, false, pauses, state);
        }
        is_done = q.link != XRQ__KIND_NOTHING;
    } else if !QUERY__climb(q) {
        if xrq__kind(q.link) != 0u && may_change_space {
            if xrq__kind(q.link) == XRQ__KIND_INSTANCE {
                QUERY__count_step(q);
            }
            is_done = !xrq__change_space(q);
        }
        is_done |= QUERY__resume(q);
    }
    if is_done {
        QUERY__advance(q, false, 0u);
    }
}

// Searches until the end, or, if it `pauses`, until a candidate waits for the caller.
fn QUERY__walk(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY__State>) -> bool {
    q.candidate = Xrq__Hit();
    if q.started_by != QUERY__NUMBER || !(XRQ__TRACES_WITHOUT_STACK || STORAGE_has_room()) {
        q.invalid = q.started_by != 0u;
        xrq_abort(q);
    }
    QUERY__try_hardware(q, pauses, state);
    QUERY__claim_stack(q);
    while xrq__has_work(q) & QUERY__may_step(q) {
        let may_change_space = QUERY__may_change_space(q);
        if !xrq__is_triangles(q.link) & ((q.link & q.node_mask) != 0u) {
            QUERY__visit_other(q, may_change_space, pauses, state);
        }
        QUERY__descend(q, pauses, state);
    }
    // A climb is no step, so the limit must not stop one that finds nothing left to do.
    if XRQ__LIMITS_ITERATIONS {
        QUERY__climb(q);
    }
    if xrq__has_work(q) && q.candidate.leaf == 0u {
        xrq__give_up(q);
    }
    return q.candidate.leaf != 0u;
}
