// The one traversal loop, for both levels and all variants. QUERY stands for the configuration's
// name and STORAGE for where its stack is kept.
//
// The loops have no exit but their conditions, and what is left to do is always in `link`. So if a
// driver ends them early, as Mesa 22 does after 65,535 rounds, the query still knows.

// The query's flags, in a form from which the compiler can see those that are fixed or ruled out.
fn QUERY__flags(q: ptr<function, XboxRayQuery>) -> u32 {
    return QUERY__FLAGS | (q.flags & QUERY__POSSIBLE_FLAGS);
}

fn QUERY__may_step(q: ptr<function, XboxRayQuery>) -> bool {
    return !XRQ__LIMITS_ITERATIONS || q.iterations < q.max_iterations;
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
    STORAGE_owner += 1u;
    q.ticket = STORAGE_owner;
}

// Moves on to slot `first` of the group, or with XRQ__NEXT to whatever is next in line.
fn QUERY__advance(q: ptr<function, XboxRayQuery>, first: u32) {
    var slot = first;
    if first == XRQ__NEXT {
        if (q.group & 0xfu) == 0u {
            if !QUERY__pop(q) {
                return;
            }
        }
        slot = firstTrailingBit(q.group);
    }
    q.group ^= 1u << slot;
    let node = q.group & XRQ__NODE_MASK;
    q.link = node + xrq__scene[xrq__row(node) + XRQ__NODE_CHILDREN][slot];
}

// Children are visited nearest first and then in slot order; or, if any hit will do, in slot order.
fn QUERY__visit_node(q: ptr<function, XboxRayQuery>) {
    QUERY__count_step(q);
    let node = q.link & XRQ__NODE_MASK;
    let is_ordered = (QUERY__flags(q) & XRQ_RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH) == 0u;
    let hits = xrq__test_boxes(q.local, q.ray.t_min, q.ray.t_max, xrq__row(node), is_ordered);
    var first = hits.first;
    if QUERY__resume(q, hits.slots, first) || hits.slots == 0u {
        first = XRQ__NEXT;
    } else {
        if (q.group & 0xfu) != 0u {
            QUERY__push(q);
        }
        q.group = node | hits.slots;
    }
    QUERY__advance(q, first);
}

// Tests one record, or one triangle of it if the ray may hit both. Gives the hit, if any, and its t.
fn QUERY__visit_triangles(q: ptr<function, XboxRayQuery>) -> Xrq__Found {
    let link = q.link;
    var found = Xrq__Found();
    if (QUERY__flags(q) & XRQ_RAY_FLAG_SKIP_TRIANGLES) != 0u {
        q.link &= ~XRQ__MORE_RECORDS;
        return found;
    }
    let sheared = xrq__shear(q.local, xrq__row(link));
    let may_hit = xrq__may_hit(sheared) & q.wanted & vec2((link & XRQ__SECOND) == 0u, (link & XRQ__PAIRS) != 0u);
    if any(may_hit) {
        let test = xrq__test_triangle(q.local, sheared, !may_hit.x);
        found.repeats = all(may_hit);
        if test.is_inside && test.t > q.ray.t_min && (test.t < q.ray.t_max || (q.inclusive && test.t == q.ray.t_max)) {
            let which = select(XRQ__SECOND, 0u, may_hit.x) | select(0u, XRQ__STORED_FRONT, test.is_stored_front);
            found.hit = Xrq__Hit(q.instance, (link & ~(XRQ__MORE_RECORDS | XRQ__SECOND)) | which, test.weights);
            found.t = test.t;
        }
    }
    return found;
}

// Drops a hit, commits it, or offers it to a hook or to the caller.
fn QUERY__judge(q: ptr<function, XboxRayQuery>, found: Xrq__Found, pauses: bool, state: ptr<function, QUERY__State>) {
    let flags = QUERY__flags(q);
    let is_triangle = xrq__is_triangles(found.hit.leaf);
    let instance_flags = xrq__instance_flags(found.hit.instance);
    let info = xrq__ids(found.hit.leaf).y;
    let is_opaque = q.disableAHS || xrq__is_opaque(flags, instance_flags, info);
    let is_front = xrq__is_front(found.hit.leaf, instance_flags, info);
    let face = select(XRQ_RAY_FLAG_CULL_BACK_FACING_TRIANGLES, XRQ_RAY_FLAG_CULL_FRONT_FACING_TRIANGLES, is_front);
    let is_face_culled = (flags & face) != 0u && (instance_flags & XRQ__INSTANCE_TRIANGLE_CULL_DISABLE) == 0u;
    if xrq__is_culled_by_opacity(flags, is_opaque) || (is_triangle && is_face_culled) {
        return;
    }
    if is_triangle && (is_opaque || !(pauses || QUERY__HAS_ANY_HIT)) {
        xrq__commit(q, found.hit, found.t);
        return;
    }
    q.candidate = found.hit;
    q.candidate_t = found.t;
    if is_triangle && QUERY__HAS_ANY_HIT {
        QUERY__any_hit(q, state);
    } else if !is_triangle && QUERY__HAS_INTERSECTION {
        QUERY__intersection(q, state);
    } else {
        return;
    }
    q.candidate = Xrq__Hit();
    QUERY__claim_stack(q);
}

fn QUERY__visit_leaf(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY__State>) {
    QUERY__count_step(q);
    var found = Xrq__Found();
    if xrq__is_triangles(q.link) {
        found = QUERY__visit_triangles(q);
    } else if (pauses || QUERY__HAS_INTERSECTION) && !q.disableIS
        && (QUERY__flags(q) & XRQ_RAY_FLAG_SKIP_PROCEDURAL_PRIMITIVES) == 0u {
        found.hit = Xrq__Hit(q.instance, q.link, vec2(0.0));
    }

    // The walk moves on before the hit is judged, since judging may end or pause it.
    if found.repeats {
        q.link |= XRQ__SECOND;
    } else if xrq__is_triangles(q.link) && (q.link & XRQ__MORE_RECORDS) != 0u {
        let rows = select(3u, 4u, (q.link & XRQ__PAIRS) != 0u);
        q.link = (q.link & ~XRQ__SECOND) + (rows << XRQ__ROW_SHIFT) - 2u;
    } else {
        QUERY__advance(q, XRQ__NEXT);
    }
    if found.hit.leaf != 0u {
        QUERY__judge(q, found, pauses, state);
    }
}

// Searches until the end, or, if it `pauses`, until a candidate waits for the caller.
fn QUERY__walk(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY__State>) -> bool {
    q.candidate = Xrq__Hit();
    if !q.started || STORAGE_offset() >= STORAGE_stride {
        q.invalid = q.started;
        xrq_abort(q);
    }
    QUERY__claim_stack(q);
    while xrq__has_work(q) && q.candidate.leaf == 0u && QUERY__may_step(q) {
        let kind = xrq__kind(q.link);
        if QUERY__may_change_space(q) && (kind == XRQ__KIND_INSTANCE || kind == XRQ__KIND_TLAS_NODE) {
            if kind == XRQ__KIND_INSTANCE {
                QUERY__count_step(q);
            }
            if xrq__change_space(q) {
                QUERY__changed_space(q);
            } else {
                QUERY__advance(q, XRQ__NEXT);
            }
        }
        while (q.link & q.node_mask) == 0u && QUERY__may_step(q) {
            QUERY__visit_node(q);
        }
        if (xrq__is_triangles(q.link) || xrq__kind(q.link) == XRQ__KIND_BOX) && QUERY__may_step(q) {
            QUERY__visit_leaf(q, pauses, state);
        }
    }
    if xrq__has_work(q) && q.candidate.leaf == 0u {
        xrq__give_up(q);
    }
    return q.candidate.leaf != 0u;
}
