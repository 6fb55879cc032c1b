// What becomes of a primitive that the ray meets. QUERY stands for the configuration's name.

// Drops a hit, commits it, or makes it the candidate. `record` is the row in which it was found.
fn QUERY_i_judge(q: ptr<function, XboxRayQuery>, hit: XrqI_Hit, t: f32, is_triangle: bool, record: u32, pauses: bool) {
    let flags = QUERY_i_flags(q);
    let instance_flags = xrq_i_instance_flags(hit.instance);
    let info = xrq_i_ids(hit.leaf).y;
    var is_opaque = q.disableAHS || xrq_i_is_opaque(flags, instance_flags, info);
    let is_front = xrq_i_is_front(hit.leaf, instance_flags, info);
    let face = select(XRQ_RAY_FLAG_CULL_BACK_FACING_TRIANGLES, XRQ_RAY_FLAG_CULL_FRONT_FACING_TRIANGLES, is_front);
    let is_face_culled = ((flags & face) != 0u) & (((instance_flags & XRQ_I_INSTANCE_TRIANGLE_CULL_DISABLE) | (info & XRQ_I_TWO_SIDED)) == 0u);
    var is_dropped = xrq_i_is_culled_by_opacity(flags, is_opaque) | (is_triangle & is_face_culled);

    // A geometry with holes is never flagged opaque, so only a flag that forces it closes them.
    if is_triangle & !is_opaque & !is_dropped & !xrq_i_is_opaque(q.hole_flags, instance_flags, info) {
        let coverage = xrq_i_coverage(hit);
        is_dropped = coverage == XRQ_I_CLEAR;
        is_opaque = (coverage == XRQ_I_SOLID) & xrq_i_is_opaque(flags, instance_flags, XRQ_I_OPAQUE);
    }

    if is_dropped {
        // Nothing is left to do.
    } else if is_triangle & (is_opaque | !(pauses | QUERY_I_HAS_ANY_HIT)) {
        xrq_i_commit(q, hit, t);
    } else {
        q.candidate = hit;
        q.candidate_t = t;
        q.candidate_record = record;
    }
}

// Whether a hook decides about the candidate.
fn QUERY_i_has_hook(q: ptr<function, XboxRayQuery>) -> bool {
    return select(QUERY_I_HAS_INTERSECTION, QUERY_I_HAS_ANY_HIT, xrq_i_is_triangles(q.candidate.leaf));
}

// Drops the candidate if another copy of it is to be offered, or has a hook decide. Otherwise it stays,
// for the caller. This comes once a round, so that lanes run their hooks together.
fn QUERY_i_offer(q: ptr<function, XboxRayQuery>, state: ptr<function, QUERY_i_State>) {
    let is_triangle = xrq_i_is_triangles(q.candidate.leaf);
    if is_triangle && !q.may_repeat && !xrq_i_owns_record(q, q.candidate_record) {
        q.candidate = XrqI_Hit();
    } else if QUERY_i_has_hook(q) {
        QUERY_i_park(q);
        if is_triangle {
            QUERY_i_any_hit(q, state);
        } else {
            QUERY_i_intersection(q, state);
        }
        q.candidate = XrqI_Hit();
        QUERY_i_claim_stack(q);
    }
}

fn QUERY_i_wants_boxes(q: ptr<function, XboxRayQuery>, pauses: bool) -> bool {
    let is_skipped = q.disableIS || (QUERY_i_flags(q) & XRQ_RAY_FLAG_SKIP_PROCEDURAL_PRIMITIVES) != 0u;
    return (pauses || QUERY_I_HAS_INTERSECTION) && !is_skipped;
}
