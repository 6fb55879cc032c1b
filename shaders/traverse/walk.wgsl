// The one traversal loop: for both levels, all variants, and rays and points alike. QUERY stands for the
// configuration's name, STORAGE for where its stack is kept, and the query's type is filled in too.
// `ray.wgsl` and `points/steps.wgsl` have the tests that it calls.
//
// What is left to do is always in `link`, in the candidate and on the stack. So if a driver ends the
// loop early, as Mesa 22 does after 65,535 rounds, the query still knows.

// Children are visited from the last slot to the first; but unless any hit will do, the nearest goes before all.
fn QUERY_i_visit_node(q: ptr<function, SEARCH_TYPE>) {
    QUERY_i_count_step(q);
    let is_ordered = QUERY_i_wants_nearest(q);
    let hits = QUERY_i_test_node(q, is_ordered);
    var entry = q.link * 16u + hits.bits;
    q.top -= select(0u, STORAGE_stride, hits.bits == 0u);
    if hits.bits == 0u {
        entry = STORAGE_load(q.top);
    }
    QUERY_i_take(q, entry, select(xrq_i_next_slot(entry), hits.nearest, is_ordered & (hits.bits != 0u)));
}

fn QUERY_i_node_turn(q: ptr<function, SEARCH_TYPE>) {
    if (q.link < q.nodes_below) & QUERY_i_may_step(q) {
        QUERY_i_visit_node(q);
    }
}

fn QUERY_i_triangle_turn(q: ptr<function, SEARCH_TYPE>, pauses: bool) {
    if xrq_i_is_triangles(q.link) & QUERY_i_may_step(q) {
        QUERY_i_visit_triangles(q, pauses);
    }
}

// The lanes of a subgroup take each kind of step together, so the kinds take turns. Separate loops for
// nodes and for leaves leave lanes idle for longer.
fn QUERY_i_take_turns(q: ptr<function, SEARCH_TYPE>, pauses: bool) {
    QUERY_i_node_turn(q);
    QUERY_i_triangle_turn(q, pauses);
    // A longer round spreads the cost of looping. Rays need more turns for nodes than for triangles.
    if (QUERY_I_NODE_TURNS > 1u) & !q.is_limited {
        QUERY_i_node_turn(q);
        if QUERY_I_NODE_TURNS == 3u {
            QUERY_i_node_turn(q);
        }
        if QUERY_I_TRIANGLE_TURNS == 2u {
            QUERY_i_triangle_turn(q, pauses);
        }
    }
}

// Takes the steps that most rounds of the loop do not need.
fn QUERY_i_visit_other(q: ptr<function, SEARCH_TYPE>, pauses: bool) {
    let came_up_by = QUERY_i_climb(q);
    var is_done = false;
    if xrq_i_kind(q.link) == XRQ_I_KIND_BOX {
        QUERY_i_count_step(q);
        QUERY_i_visit_box(q, pauses);
        is_done = true;
    } else if XRQ_I_ENTERS_INSTANCES & (q.link >= q.nodes_below) & (q.link < XRQ_I_KIND_BOX) {
        if q.link >= XRQ_I_KIND_INSTANCE {
            QUERY_i_count_step(q);
        }
        is_done = !QUERY_i_cross_space(q);
    }
    if is_done | QUERY_i_resume(q, came_up_by) {
        QUERY_i_advance(q);
    }
    if QUERY_i_is_full(q) {
        QUERY_i_overflow(q);
    }
}

// Takes steps until none is left, or until a candidate waits for the caller.
fn QUERY_i_run(q: ptr<function, SEARCH_TYPE>, pauses: bool, state: ptr<function, QUERY_i_State>) {
    loop {
        if (i32(q.link) >= i32(q.nodes_below)) | QUERY_i_is_full(q) | !QUERY_i_may_step(q) {
            if q.candidate.leaf != 0u {
                QUERY_i_offer(q, state);
            }
            if !((q.link != XRQ_I_NOTHING) & QUERY_i_may_step(q)) {
                break;
            }
            QUERY_i_visit_other(q, pauses);
        }
        QUERY_i_take_turns(q, pauses);
    }
}
