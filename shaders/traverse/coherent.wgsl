// The subgroup walks the TLAS together and enters its instances together; lanes part only inside a
// BLAS. Votes decide only who waits, and some voter is always free to go on, so the hits depend
// neither on which lanes vote nor on their rays, flags or TLASes.

@diagnostic(off, subgroup_uniformity)
fn QUERY__may_change_space(q: ptr<function, XboxRayQuery>) -> bool {
    let is_at_node = xrq__kind(q.link) == XRQ__KIND_TLAS_NODE;
    return is_at_node | !subgroupAny(is_at_node);
}

// A lane finishes its instance, and then waits for the others at the end of the inner loop.
fn QUERY__stays_in_blas(q: ptr<function, XboxRayQuery>) -> bool {
    return xrq__is_triangles(q.link) | (xrq__kind(q.link) == 0u);
}
