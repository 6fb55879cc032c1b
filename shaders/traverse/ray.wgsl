// A ray's part in the walk. QUERY stands for the configuration's name and STORAGE for where its stack is kept.

// The query's flags, in a form from which the compiler can see those that are fixed or ruled out.
fn QUERY_i_flags(q: ptr<function, XboxRayQuery>) -> u32 {
    return QUERY_I_FLAGS | (q.flags & QUERY_I_POSSIBLE_FLAGS);
}

fn QUERY_i_wants_nearest(q: ptr<function, XboxRayQuery>) -> bool {
    return (QUERY_i_flags(q) & XRQ_RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH) == 0u;
}

fn QUERY_i_may_step(q: ptr<function, XboxRayQuery>) -> bool {
    return (q.candidate.leaf == 0u) & (!(XRQ_I_LIMITS_ITERATIONS & q.is_limited) | (q.iterations < q.max_iterations));
}

fn QUERY_i_count_step(q: ptr<function, XboxRayQuery>) {
    if XRQ_I_COUNTS_ITERATIONS {
        q.iterations += 1u;
    }
}

fn QUERY_i_test_node(q: ptr<function, XboxRayQuery>, is_ordered: bool) -> XrqI_BoxHits {
    return xrq_i_test_boxes(q.local, q.ray.t_min, q.ray.t_max, q.link, is_ordered);
}

fn QUERY_i_cross_space(q: ptr<function, XboxRayQuery>) -> bool {
    return xrq_i_change_space(q);
}

fn QUERY_i_visit_box(q: ptr<function, XboxRayQuery>, pauses: bool) {
    if QUERY_i_wants_boxes(q, pauses) {
        QUERY_i_judge(q, XrqI_Hit(q.instance, q.link, vec2(0.0)), 0.0, false, 0u, pauses);
    }
}

// Tests one record, or only its first triangle if the ray may hit both.
fn QUERY_i_visit_triangles(q: ptr<function, XboxRayQuery>, pauses: bool) {
    QUERY_i_count_step(q);
    let link = q.link;
    let record = xrq_i_row(link);
    let is_wanted = (QUERY_i_flags(q) & XRQ_RAY_FLAG_SKIP_TRIANGLES) == 0u;
    let sheared = xrq_i_shear(q.local, record);
    var may_hit = xrq_i_may_hit(sheared) & q.wanted & vec2(is_wanted);

    // The next record has one fewer after it. Past the last, the count borrows from the kind.
    q.link = (link & ~XRQ_I_SECOND) + XRQ_I_RECORD_ROWS - XRQ_I_ONE_RECORD;
    if any(may_hit) {
        may_hit.x &= (link & XRQ_I_SECOND) == 0u;
        q.link = select(q.link, link | XRQ_I_SECOND, all(may_hit));
        let test = xrq_i_test_triangle(q, record, sheared, !may_hit.x);
        if any(may_hit) & test.is_inside & xrq_i_is_inside(q, test.t) {
            let side = select(XRQ_I_SECOND, 0u, may_hit.x) | select(0u, XRQ_I_STORED_FRONT, test.is_stored_front);
            let hit = xrq_i_original(XrqI_Hit(q.instance, XRQ_I_TRIANGLES | side | record, test.weights), q.mask);
            if (q.mask == 0xffu) | (hit.leaf != 0u) {
                QUERY_i_judge(q, hit, test.t, true, record, pauses);
            }
        }
    }
    if q.link < XRQ_I_NOTHING {
        QUERY_i_advance(q);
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
    // An invocation that has no room must not write to another's.
    if xrq_i_has_work(q) {
        QUERY_i_claim_stack(q);
    }
    // Most static scenes are one tree, and their rays then never take the rare steps.
    if !q.is_limited && xrq_i_enter_in_place(q) {
        QUERY_i_count_step(q);
    }
    QUERY_i_run(q, pauses, state);
    // Finding that there is nothing above the root is no step, so no limit forbids it.
    if XRQ_I_LIMITS_ITERATIONS & q.is_limited & (q.candidate.leaf == 0u) {
        QUERY_i_climb(q);
    }
    if (q.candidate.leaf != 0u) & !QUERY_i_has_hook(q) {
        QUERY_i_park(q);
    } else if xrq_i_has_work(q) | (q.candidate.leaf != 0u) {
        q.candidate = XrqI_Hit();
        xrq_i_give_up(q);
    }
    xrq_i_on_result(q, 0u);
    return pauses & QUERY_I_MAY_PAUSE & (q.candidate.leaf != 0u);
}

const QUERY_I_TRIANGLE_TURNS = 2u;
