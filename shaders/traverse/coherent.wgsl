// The subgroup walks the TLAS together and enters its instances together; lanes part only inside a
// BLAS. Votes decide only who waits, and some voter is always free to go on, so the hits depend
// neither on which lanes vote nor on their rays, flags or TLASes.

@diagnostic(off, subgroup_uniformity)
fn QUERY_i_may_change_space(q: ptr<function, XboxRayQuery>) -> bool {
    let is_at_node = xrq_i_kind(q.link) == XRQ_I_KIND_TLAS_NODE;
    return is_at_node | !subgroupAny(is_at_node);
}

// A lane finishes its instance, and then waits here for the others.
fn QUERY_i_descend(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY_i_State>) {
    loop {
        QUERY_i_take_turns(q, pauses, state);
        continuing {
            let is_in_blas = xrq_i_is_triangles(q.link) | ((q.link & XRQ_I_NOT_BLAS_NODE) == 0u);
            break if !(is_in_blas & QUERY_i_may_step(q));
        }
    }
}
