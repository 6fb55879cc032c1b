// The main getters, and the way to accept a candidate.

fn ray_of(job: Job) -> XrqRay {
    return XrqRay(job.origin, job.t_min, job.direction, job.t_max);
}

fn candidate_brief(q: ptr<function, XboxRayQuery>) -> Brief {
    return Brief(
        vec3(xrq_candidate_instance_index(q), xrq_candidate_geometry_index(q), xrq_candidate_primitive_index(q)),
        xrq_candidate_type(q) + 1u,
        xrq_candidate_triangle_barycentrics(q),
        xrq_candidate_triangle_ray_t(q),
        u32(xrq_candidate_triangle_front_face(q)),
        xrq_candidate_object_ray_origin(q),
        iterations(q),
    );
}

fn committed_brief(q: ptr<function, XboxRayQuery>) -> Brief {
    return Brief(
        vec3(xrq_committed_instance_index(q), xrq_committed_geometry_index(q), xrq_committed_primitive_index(q)),
        xrq_committed_status(q),
        xrq_committed_triangle_barycentrics(q),
        xrq_committed_ray_t(q),
        u32(xrq_committed_triangle_front_face(q)),
        xrq_committed_object_ray_origin(q),
        iterations(q),
    );
}

fn accept_candidate(q: ptr<function, XboxRayQuery>, candidate: Brief) {
    if candidate.kind == XRQ_CANDIDATE_NON_OPAQUE_TRIANGLE + 1u {
        xrq_commit_non_opaque_triangle_hit(q);
    } else {
        let tile = xrq_candidate_geometry_user_data(q) + candidate.name.z;
        xrq_commit_procedural_primitive_hit(q, tile_t(tile, candidate.object_origin, xrq_candidate_object_ray_direction(q)));
    }
}
