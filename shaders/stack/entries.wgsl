// The stack that a configuration's walk uses. STORAGE stands for where its words are kept.
//
// An entry is a node's address in bytes, with a low bit for each slot that is yet to be visited.
// So a level of the tree takes at most one. The lowest entry is a mark, which leads to a link that says
// what to do next, so nothing ever asks whether the stack is empty.

fn QUERY_i_push(q: ptr<function, SEARCH_TYPE>, entry: u32) {
    STORAGE_store(q.top, entry);
    q.top += STORAGE_stride;
}

// Goes on to the child in `slot`, and keeps the entry's others for later.
fn QUERY_i_take(q: ptr<function, SEARCH_TYPE>, entry: u32, slot: u32) {
    let rest = entry ^ (1u << slot);
    STORAGE_store(q.top, rest);
    q.top += select(0u, STORAGE_stride, (rest & 0xfu) != 0u);
    q.link = xrq_i_child(xrq_i_node_of(entry), slot);
}

fn QUERY_i_advance(q: ptr<function, SEARCH_TYPE>) {
    q.top -= STORAGE_stride;
    let entry = STORAGE_load(q.top);
    QUERY_i_take(q, entry, xrq_i_next_slot(entry));
}

// Whether the next round, which can add an entry at each node, might not fit.
fn QUERY_i_is_full(q: ptr<function, SEARCH_TYPE>) -> bool {
    return q.top >= (QUERY_I_DEPTH + 1u - QUERY_I_NODE_TURNS) * STORAGE_stride;
}

// Queries share a stack. Before another can have it, this notes all that it takes to go on without.
fn QUERY_i_park(q: ptr<function, SEARCH_TYPE>) {
    let newest = STORAGE_load(max(q.top, STORAGE_stride) - STORAGE_stride);
    q.parked = select(newest, STORAGE_load(STORAGE_offset()), newest == XRQ_I_CLIMB_MARK);
}

// Makes the stack this query's, if it is new or another has used it.
fn QUERY_i_claim_stack(q: ptr<function, SEARCH_TYPE>) {
    if q.ticket != STORAGE_owner {
        q.top = STORAGE_offset();
        if q.parked == XRQ_I_END_MARK {
            QUERY_i_push(q, XRQ_I_END_MARK);
        } else {
            QUERY_i_go_on_from_parked(q);
        }
    }
    STORAGE_owner += 1u;
    q.ticket = STORAGE_owner;
}
