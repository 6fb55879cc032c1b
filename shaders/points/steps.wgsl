// A point's or a region's part in the walk. QUERY stands for the configuration's name and STORAGE for
// where its stack is kept.

struct QUERY_i_State {
    unused: u32,
}

fn QUERY_i_may_step(q: ptr<function, XrqOverlapQuery>) -> bool {
    return q.candidate.leaf == 0u;
}

fn QUERY_i_count_step(q: ptr<function, XrqOverlapQuery>) {
    q.iterations += 1u;
}

fn QUERY_i_wants_nearest(q: ptr<function, XrqOverlapQuery>) -> bool {
    return QUERY_I_IS_ORDERED;
}

fn QUERY_i_test_node(q: ptr<function, XrqOverlapQuery>, is_ordered: bool) -> XrqI_BoxHits {
    var hits = xrq_i_region_test_node(q, xrq_i_row(q.link));
    if QUERY_I_SEEKS_COPY {
        hits.bits = xrq_i_copy_boxes(q, hits.bits);
    }
    return hits;
}

fn QUERY_i_cross_space(q: ptr<function, XrqOverlapQuery>) -> bool {
    return xrq_i_region_change_space(q);
}

// Goes on to the leaf's next record, which has one fewer after it. Past the last, the count borrows from the kind.
fn QUERY_i_leave_record(q: ptr<function, XrqOverlapQuery>) {
    q.link = (q.link & ~XRQ_I_SECOND) + XRQ_I_RECORD_ROWS - XRQ_I_ONE_RECORD;
    if q.link < XRQ_I_NOTHING {
        QUERY_i_advance(q);
    }
}

// Searches until the end, or until a candidate waits for the caller.
fn QUERY_i_walk(q: ptr<function, XrqOverlapQuery>) {
    var state = QUERY_i_State();
    q.candidate = XrqI_Hit();
    if !(XRQ_I_TRACES_WITHOUT_STACK || STORAGE_has_room()) {
        q.invalid = true;
        q.link = XRQ_I_NOTHING;
    }
    // A query that was never started has no link either.
    if q.nodes_below == 0u {
        q.link = XRQ_I_NOTHING;
    }
    if q.link != XRQ_I_NOTHING {
        QUERY_i_claim_stack(q);
    }
    QUERY_i_run(q, true, &state);
    if (q.candidate.leaf != 0u) & QUERY_I_MAY_PAUSE {
        QUERY_i_park(q);
    } else if (q.link != XRQ_I_NOTHING) | (q.candidate.leaf != 0u) {
        q.cut_short = true;
        q.link = XRQ_I_NOTHING;
    }
}

// A second copy of the long test of triangles costs 25% on an NVIDIA H100.
const QUERY_I_TRIANGLE_TURNS = 1u;
