// The one traversal loop, for both levels and all variants. QUERY stands for the configuration's
// name and STORAGE for where its stack is kept.
//
// The loops have no exit but their conditions, and what is left to do is always in `link`. So if a
// driver ends them early, as Mesa 22 does after 65,535 rounds, the query still knows.

// The query's flags, in a form from which the compiler can see those that are fixed or ruled out.
fn QUERY_i_flags(q: ptr<function, XboxRayQuery>) -> u32 {
    return QUERY_I_FLAGS | (q.flags & QUERY_I_POSSIBLE_FLAGS);
}

fn QUERY_i_wants_nearest(q: ptr<function, XboxRayQuery>) -> bool {
    return (QUERY_i_flags(q) & XRQ_RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH) == 0u;
}

fn QUERY_i_may_step(q: ptr<function, XboxRayQuery>) -> bool {
    return (q.candidate.leaf == 0u) & (!XRQ_I_LIMITS_ITERATIONS | (q.iterations < q.max_iterations));
}

fn QUERY_i_count_step(q: ptr<function, XboxRayQuery>) {
    if XRQ_I_COUNTS_ITERATIONS {
        q.iterations += 1u;
    }
}

// Queries share a stack. One that finds that another has used it treats that as an overflow.
fn QUERY_i_claim_stack(q: ptr<function, XboxRayQuery>) {
    if q.ticket != STORAGE_owner {
        QUERY_i_lose_entries(q);
    }
    // A new query has both at zero.
    q.top = max(q.top, STORAGE_offset());
    q.bottom = max(q.bottom, STORAGE_offset());
    STORAGE_owner += 1u;
    q.ticket = STORAGE_owner;
}

// Moves on to the group's child with bit number `chosen` or, without `has_chosen`, to the next in line.
fn QUERY_i_advance(q: ptr<function, XboxRayQuery>, has_chosen: bool, chosen: u32) {
    if ((q.group & 0xfu) == 0u) & QUERY_i_can_pop(q) {
        QUERY_i_pop(q);
    }
    let pending = q.group & 0xfu;
    q.link = QUERY_i_link_when_empty(q);
    if pending != 0u {
        let bit = select(firstLeadingBit(pending), chosen, has_chosen);
        let node = q.group & XRQ_I_NODE_MASK;
        q.group ^= 1u << bit;
        q.link = xrq_i_child(node, ~bit & 3u);
    }
}

// Children are visited nearest first and then in slot order; or, if any hit will do, in slot order.
fn QUERY_i_visit_node(q: ptr<function, XboxRayQuery>) {
    QUERY_i_count_step(q);
    let node = q.link & XRQ_I_NODE_MASK;
    let is_ordered = QUERY_i_wants_nearest(q);
    let hits = xrq_i_test_boxes(q.local, q.ray.t_min, q.ray.t_max, node, is_ordered);
    let bits = hits.bits;
    if (bits != 0u) & ((q.group & 0xfu) != 0u) {
        QUERY_i_push(q);
    }
    q.group = select(q.group, node | bits, bits != 0u);
    QUERY_i_advance(q, is_ordered & (bits != 0u), hits.nearest);
}

// Drops a hit, commits it, or offers it to a hook or to the caller.
fn QUERY_i_judge(q: ptr<function, XboxRayQuery>, hit: XrqI_Hit, t: f32, is_triangle: bool, pauses: bool, state: ptr<function, QUERY_i_State>) {
    let flags = QUERY_i_flags(q);
    let instance_flags = xrq_i_instance_flags(hit.instance);
    let info = xrq_i_ids(hit.leaf).y;
    let is_opaque = q.disableAHS || xrq_i_is_opaque(flags, instance_flags, info);
    let is_front = xrq_i_is_front(hit.leaf, instance_flags, info);
    let face = select(XRQ_RAY_FLAG_CULL_BACK_FACING_TRIANGLES, XRQ_RAY_FLAG_CULL_FRONT_FACING_TRIANGLES, is_front);
    let is_face_culled = ((flags & face) != 0u) & ((instance_flags & XRQ_I_INSTANCE_TRIANGLE_CULL_DISABLE) == 0u);
    let has_hook = select(QUERY_I_HAS_INTERSECTION, QUERY_I_HAS_ANY_HIT, is_triangle);
    if xrq_i_is_culled_by_opacity(flags, is_opaque) | (is_triangle & is_face_culled) {
        // Dropped.
    } else if is_triangle & (is_opaque | !(pauses | has_hook)) {
        xrq_i_commit(q, hit, t);
    } else {
        q.candidate = hit;
        q.candidate_t = t;
        if has_hook {
            if is_triangle {
                QUERY_i_any_hit(q, state);
            } else {
                QUERY_i_intersection(q, state);
            }
            q.candidate = XrqI_Hit();
            QUERY_i_claim_stack(q);
        }
    }
}

// Tests one record, or only its first triangle if the ray may hit both.
fn QUERY_i_visit_triangles(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY_i_State>) {
    QUERY_i_count_step(q);
    let link = q.link;
    let is_pair = (link & XRQ_I_PAIRS) != 0u;
    let is_wanted = (QUERY_i_flags(q) & XRQ_RAY_FLAG_SKIP_TRIANGLES) == 0u;
    let sheared = xrq_i_shear(q.local, xrq_i_row(link));
    var may_hit = xrq_i_may_hit(sheared) & q.wanted & vec2(true, is_pair) & vec2(is_wanted);

    // The next record lies three or four rows on, and has one fewer after it.
    let next = (link & ~XRQ_I_SECOND) + select((3u << XRQ_I_ROW_SHIFT) - 2u, (4u << XRQ_I_ROW_SHIFT) - 2u, is_pair);
    q.link = select(next, XRQ_I_KIND_ADVANCE, (link & XRQ_I_MORE_RECORDS) == 0u);
    if any(may_hit) {
        may_hit.x &= (link & XRQ_I_SECOND) == 0u;
        q.link = select(q.link, link | XRQ_I_SECOND, all(may_hit));
        let leaf = (link & ~(XRQ_I_MORE_RECORDS | XRQ_I_SECOND)) | select(XRQ_I_SECOND, 0u, may_hit.x);
        let test = xrq_i_test_triangle(q, xrq_i_row(link), sheared, !may_hit.x);
        if any(may_hit) & test.is_inside & xrq_i_is_inside(q, test.t) {
            let front = select(0u, XRQ_I_STORED_FRONT, test.is_stored_front);
            QUERY_i_judge(q, XrqI_Hit(q.instance, leaf | front, test.weights), test.t, true, pauses, state);
        }
    }
    if q.link == XRQ_I_KIND_ADVANCE {
        QUERY_i_advance(q, false, 0u);
    }
}

// Separate loops for nodes and for leaves leave lanes idle for longer: 15% slower on an NVIDIA H200.
fn QUERY_i_visit_node_and_triangles(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY_i_State>) {
    if ((q.link & q.node_mask) == 0u) & QUERY_i_may_step(q) {
        QUERY_i_visit_node(q);
    }
    if xrq_i_is_triangles(q.link) & QUERY_i_may_step(q) {
        QUERY_i_visit_triangles(q, pauses, state);
    }
}

fn QUERY_i_take_turns(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY_i_State>) {
    QUERY_i_visit_node_and_triangles(q, pauses, state);
    // A second turn halves the cost of looping: 5% on an NVIDIA H200. It would copy the hook.
    if !QUERY_I_HAS_ANY_HIT {
        QUERY_i_visit_node_and_triangles(q, pauses, state);
    }
}

fn QUERY_i_wants_boxes(q: ptr<function, XboxRayQuery>, pauses: bool) -> bool {
    let is_skipped = q.disableIS || (QUERY_i_flags(q) & XRQ_RAY_FLAG_SKIP_PROCEDURAL_PRIMITIVES) != 0u;
    return (pauses || QUERY_I_HAS_INTERSECTION) && !is_skipped;
}

// Takes the steps that most rounds of the loop do not need.
fn QUERY_i_visit_other(q: ptr<function, XboxRayQuery>, may_change_space: bool, pauses: bool, state: ptr<function, QUERY_i_State>) {
    var is_done = false;
    if xrq_i_kind(q.link) == XRQ_I_KIND_BOX {
        QUERY_i_count_step(q);
        if QUERY_i_wants_boxes(q, pauses) {
            QUERY_i_judge(q, XrqI_Hit(q.instance, q.link, vec2(0.0)), 0.0, false, pauses, state);
        }
        is_done = q.link != XRQ_I_KIND_NOTHING;
    } else if !QUERY_i_climb(q) {
        if xrq_i_kind(q.link) != 0u && may_change_space {
            if xrq_i_kind(q.link) == XRQ_I_KIND_INSTANCE {
                QUERY_i_count_step(q);
            }
            is_done = !xrq_i_change_space(q);
        }
        is_done |= QUERY_i_resume(q);
    }
    if is_done {
        QUERY_i_advance(q, false, 0u);
    }
}

// Searches until the end, or, if it `pauses`, until a candidate waits for the caller.
fn QUERY_i_walk(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY_i_State>) -> bool {
    q.candidate = XrqI_Hit();
    if q.started_by != QUERY_I_NUMBER || !(XRQ_I_TRACES_WITHOUT_STACK || STORAGE_has_room()) {
        q.invalid = q.started_by != 0u;
        xrq_abort(q);
    }
    QUERY_i_try_hardware(q, pauses, state);
    QUERY_i_claim_stack(q);
    while xrq_i_has_work(q) & QUERY_i_may_step(q) {
        let may_change_space = XRQ_I_ENTERS_INSTANCES & QUERY_i_may_change_space(q);
        if !xrq_i_is_triangles(q.link) & ((q.link & q.node_mask) != 0u) {
            QUERY_i_visit_other(q, may_change_space, pauses, state);
        }
        QUERY_i_descend(q, pauses, state);
    }
    // A climb is no step, so the limit must not stop one that finds nothing left to do.
    if XRQ_I_LIMITS_ITERATIONS {
        QUERY_i_climb(q);
    }
    if xrq_i_has_work(q) && q.candidate.leaf == 0u {
        xrq_i_give_up(q);
    }
    xrq_i_on_result(q, 0u);
    return q.candidate.leaf != 0u;
}
