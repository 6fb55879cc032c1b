// Picks one of the copies of a triangle that no ring joins, as in an offline tree. A second search follows the
// triangle through the region, and the first copy that it comes to is the one. `xrq_i_copy` is a configuration
// of the walk that only this file uses. It looks for its `committed` hit, whose record is its `candidate_record`.

fn xrq_i_copy_box(corners: mat3x3f, node: u32, bits: u32, slot: u32) -> u32 {
    let is_met = ((bits >> slot) & 1u) != 0u
        && xrq_i_touches_box(corners[0], corners[1], corners[2], xrq_i_box_corner(node, slot), xrq_i_box_corner(node + XRQ_I_NODE_HIGH, slot));
    return u32(is_met) << slot;
}

// Those of the children in `bits` that the triangle touches.
fn xrq_i_copy_boxes(q: ptr<function, XrqOverlapQuery>, bits: u32) -> u32 {
    let corners = xrq_i_stored_triangle(q.candidate_record, (q.committed.leaf & XRQ_I_SECOND) != 0u);
    var met = 0u;
    var slot = 0u;
    for (; slot < 4u; slot++) {
        met |= xrq_i_copy_box(corners, xrq_i_row(q.link), bits, slot);
    }
    // A driver may end any loop.
    q.cut_short |= slot != 4u;
    return met;
}

fn xrq_i_copy_is(q: ptr<function, XrqOverlapQuery>, leaf: u32) -> bool {
    return all(xrq_i_name(xrq_i_original(XrqI_Hit(q.instance, leaf, vec2(0.0)), 0xffu)) == xrq_i_name(q.committed));
}

fn xrq_i_copy_i_visit_triangles(q: ptr<function, XrqOverlapQuery>, pauses: bool) {
    let leaf = XRQ_I_TRIANGLES | xrq_i_row(q.link);
    if xrq_i_copy_is(q, leaf) | xrq_i_copy_is(q, leaf | XRQ_I_SECOND) {
        q.candidate = XrqI_Hit(q.instance, leaf, vec2(0.0));
    }
    xrq_i_copy_i_leave_record(q);
}

fn xrq_i_copy_i_visit_box(q: ptr<function, XrqOverlapQuery>, pauses: bool) {}

fn xrq_i_copy_i_offer(q: ptr<function, XrqOverlapQuery>, state: ptr<function, xrq_i_copy_i_State>) {}

fn xrq_i_is_first_copy(listing: ptr<function, XrqOverlapQuery>) -> bool {
    var q = *listing;
    q.committed = listing.candidate;
    xrq_i_go_to_root(&q, xrq_i_instance_head(q.instance).entry);
    q.nodes_below = listing.nodes_below;
    xrq_i_copy_i_walk(&q);
    listing.cut_short |= q.cut_short;
    return !q.cut_short & ((q.candidate.leaf == 0u) | (xrq_i_row(q.candidate.leaf) == listing.candidate_record));
}
