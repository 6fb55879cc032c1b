// A stack that lets go of its oldest entries, and finds them again by climbing the parent links.
// STORAGE stands for where its words are kept.

// Starts the stack anew with the node above which all is lost, and the mark that says so.
fn QUERY_i_lose_above(q: ptr<function, SEARCH_TYPE>, entry: u32) {
    q.top = STORAGE_offset();
    QUERY_i_push(q, entry & ~0xfu);
    QUERY_i_push(q, XRQ_I_CLIMB_MARK);
}

fn QUERY_i_go_on_from_parked(q: ptr<function, SEARCH_TYPE>) {
    QUERY_i_lose_above(q, q.parked);
    if (q.parked & 0xfu) != 0u {
        QUERY_i_push(q, q.parked);
    }
}

// Keeps the newer half of the entries.
fn QUERY_i_overflow(q: ptr<function, SEARCH_TYPE>) {
    const KEPT = min(QUERY_I_DEPTH / 2u, QUERY_I_DEPTH - 2u - QUERY_I_NODE_TURNS);
    let oldest = q.top - KEPT * STORAGE_stride;
    QUERY_i_lose_above(q, STORAGE_load(oldest));
    for (var i = 0u; i < KEPT; i++) {
        QUERY_i_push(q, STORAGE_load(oldest + i * STORAGE_stride));
    }
}

// If the entries that were kept are used up, goes to the node above them, and gives the slot by which
// it came. Otherwise the answer is no slot.
fn QUERY_i_climb(q: ptr<function, SEARCH_TYPE>) -> u32 {
    var slot = XRQ_I_NO_SLOT;
    if q.link == XRQ_I_CLIMB {
        // Instances share a BLAS, so the way up from where one was entered is in its record.
        let node = xrq_i_node_of(STORAGE_load(STORAGE_offset()));
        let head = xrq_i_instance_head(q.instance);
        let parent = select(xrq_i_parent(node), head.parent, (node == head.entry) | (node == head.trimmed_entry));
        q.link = parent & ~3u;
        slot = select(parent & 3u, slot, parent == XRQ_I_NOTHING);
    }
    return slot;
}

// On coming up to a node by `slot`, makes an entry of the children that were not yet visited.
// It has its own copy of the box test, which keeps it out of the way down.
fn QUERY_i_resume(q: ptr<function, SEARCH_TYPE>, slot: u32) -> bool {
    if slot != XRQ_I_NO_SLOT {
        QUERY_i_count_step(q);
        let is_ordered = QUERY_i_wants_nearest(q);
        let hits = QUERY_i_test_node(q, is_ordered);
        var pending = hits.bits & ((1u << slot) - 1u);
        if is_ordered {
            pending = select(pending, hits.bits, slot == hits.nearest) & ~(1u << hits.nearest);
        }
        QUERY_i_lose_above(q, q.link * 16u);
        if pending != 0u {
            QUERY_i_push(q, q.link * 16u + pending);
        }
    }
    return slot != XRQ_I_NO_SLOT;
}
