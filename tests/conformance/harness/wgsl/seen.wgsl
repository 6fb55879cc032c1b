// Calls every getter. HIT stands for `candidate` and for `committed`.

fn HIT_head(q: ptr<function, XboxRayQuery>) -> Head {
    let handle = xrq_HIT_handle(q);
    return Head(HIT_brief(q), vec3(handle.instance, handle.leaf, u32(xrq_candidate_procedural_primitive_non_opaque(q))));
}

fn HIT_details(q: ptr<function, XboxRayQuery>) -> Details {
    let positions = xrq_HIT_triangle_object_positions(q);
    let surface = xrq_HIT_triangle_surface(q);
    let to_world = xrq_HIT_object_to_world_4x3(q);
    let to_object = xrq_HIT_world_to_object_4x3(q);
    let differ = is_nonzero(to_world - transpose(xrq_HIT_object_to_world_3x4(q)))
        || is_nonzero(to_object - transpose(xrq_HIT_world_to_object_3x4(q)));
    return Details(
        to_world,
        to_object,
        mat3x4(vec4(positions[0], 0.0), vec4(positions[1], 0.0), vec4(positions[2], 0.0)),
        vec4(xrq_HIT_instance_id(q), xrq_HIT_instance_contribution_to_hit_group_index(q), xrq_HIT_geometry_user_data(q), u32(differ)),
        mat3x4(vec4(xrq_HIT_object_ray_direction(q), 0.0), vec4(xrq_HIT_triangle_world_normal(q), 0.0), vec4(surface.normal, 0.0)),
        vec4(surface.position, surface.offset),
    );
}
