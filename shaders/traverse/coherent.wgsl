// The subgroup walks the TLAS together and enters its instances together; lanes part only inside a
// BLAS. Votes decide only who waits, and some voter is always free to go on, so the hits depend
// neither on which lanes vote nor on their rays, flags or TLASes.

@diagnostic(off, subgroup_uniformity)
fn QUERY__may_change_space(q: ptr<function, XboxRayQuery>) -> bool {
    let kind = xrq__kind(q.link);
    let any_in_blas = subgroupAny(kind != XRQ__KIND_TLAS_NODE && kind != XRQ__KIND_INSTANCE);
    let any_at_node = subgroupAny(kind == XRQ__KIND_TLAS_NODE);
    return !any_in_blas && (kind == XRQ__KIND_TLAS_NODE || !any_at_node);
}

// A lane that leaves even an untransformed instance stops at the TLAS and waits for the others.
fn QUERY__changed_space(q: ptr<function, XboxRayQuery>) {
    if xrq__kind(q.link) != XRQ__KIND_TLAS_NODE {
        q.node_mask = XRQ__KIND_MASK;
    }
}
