// DXR's getters that exist once. One that does not apply gives zero.

/// The configuration's flags joined with those of the trace.
fn xrq_ray_flags(q: ptr<function, XboxRayQuery>) -> u32 {
    return q.flags;
}

/// The ray's origin, as given.
fn xrq_world_ray_origin(q: ptr<function, XboxRayQuery>) -> vec3f {
    return q.ray.origin;
}

/// The ray's direction, as given.
fn xrq_world_ray_direction(q: ptr<function, XboxRayQuery>) -> vec3f {
    return q.ray.direction;
}

/// The start of the ray's interval, as given.
fn xrq_ray_t_min(q: ptr<function, XboxRayQuery>) -> f32 {
    return q.ray.t_min;
}

/// One of the `XRQ_CANDIDATE_` values.
fn xrq_candidate_type(q: ptr<function, XboxRayQuery>) -> u32 {
    return u32(xrq_i_kind(q.candidate.leaf) == XRQ_I_KIND_BOX);
}

/// Whether the procedural candidate is non-opaque, by the ray's, instance's and geometry's flags.
fn xrq_candidate_procedural_primitive_non_opaque(q: ptr<function, XboxRayQuery>) -> bool {
    let info = xrq_i_ids(q.candidate.leaf).y;
    return xrq_candidate_type(q) == XRQ_CANDIDATE_PROCEDURAL_PRIMITIVE
        && !(q.disableAHS || xrq_i_is_opaque(q.flags, xrq_i_instance_flags(q.candidate.instance), info));
}

/// Where along the ray the triangle candidate lies.
fn xrq_candidate_triangle_ray_t(q: ptr<function, XboxRayQuery>) -> f32 {
    return select(0.0, q.candidate_t, xrq_i_is_triangles(q.candidate.leaf));
}

/// One of the `XRQ_COMMITTED_` values.
fn xrq_committed_status(q: ptr<function, XboxRayQuery>) -> u32 {
    if q.committed.leaf == 0u {
        return XRQ_COMMITTED_NOTHING;
    }
    return select(XRQ_COMMITTED_PROCEDURAL_PRIMITIVE_HIT, XRQ_COMMITTED_TRIANGLE_HIT, xrq_i_is_triangles(q.committed.leaf));
}

/// Where along the ray the committed hit lies; the end of the interval if there is none.
fn xrq_committed_ray_t(q: ptr<function, XboxRayQuery>) -> f32 {
    return q.ray.t_max;
}
