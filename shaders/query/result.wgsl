// A hit as a plain value, to store or to hand to the host.

/// All that most programs keep of a hit. It has the layout of `xrq::Hit`: 36 bytes.
struct XrqHit {
    /// Where along the ray. If nothing was hit, it is the end of the ray's interval.
    t: f32,
    /// The weights of the triangle's second and third vertices.
    u: f32,
    v: f32,
    /// The positions of the instance, geometry and primitive; 0xffffffff if nothing was hit.
    instance: u32,
    geometry: u32,
    primitive: u32,
    /// 1 if a triangle was hit on its front, else 0.
    front_face: u32,
    /// One of the `XRQ_HIT_` values.
    status: u32,
    /// The steps taken so far, in a shader that counts them; else 0.
    iterations: u32,
}

fn xrq_i_describe(q: ptr<function, XboxRayQuery>, hit: XrqI_Hit, t: f32) -> XrqHit {
    if hit.leaf == 0u {
        return XrqHit(t, 0.0, 0.0, 0xffffffffu, 0xffffffffu, 0xffffffffu, 0u, XRQ_HIT_MISS, q.iterations);
    }
    let uv = xrq_i_barycentrics(hit);
    let status = select(XRQ_HIT_PROCEDURAL, XRQ_HIT_TRIANGLE, xrq_i_is_triangles(hit.leaf));
    let instance = xrq_i_instance_ids(hit.instance).x;
    return XrqHit(t, uv.x, uv.y, instance, xrq_i_geometry_index(hit), xrq_i_ids(hit.leaf).x, u32(xrq_i_front_face(hit)), status, q.iterations);
}

// `status`, unless the search could not run or did not finish.
fn xrq_i_final_status(q: ptr<function, XboxRayQuery>, status: u32) -> u32 {
    return select(select(status, XRQ_HIT_CUT_SHORT, xrq_was_cut_short(q)), XRQ_HIT_INVALID, q.invalid);
}

/// The result of a search, after the last `proceed`.
fn xrq_committed_hit(q: ptr<function, XboxRayQuery>) -> XrqHit {
    var hit = xrq_i_describe(q, q.committed, q.ray.t_max);
    hit.status = xrq_i_final_status(q, hit.status);
    return hit;
}

/// The candidate. A procedural one has no t yet, and gives 0.
fn xrq_candidate_hit(q: ptr<function, XboxRayQuery>) -> XrqHit {
    return xrq_i_describe(q, q.candidate, xrq_candidate_triangle_ray_t(q));
}
