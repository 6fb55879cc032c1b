// Translates between a query and wgpu's ray query, by the table of `src/gpu/layer/hardware`.

// Which of the driver's TLASes can take the search, or a number past them all.
fn xrq_i_driver_slot(q: ptr<function, XboxRayQuery>) -> u32 {
    var slot = XRQ_I_DRIVER_TLASES;
    for (var i = 0u; i < XRQ_I_DRIVER_TLASES; i++) {
        slot = select(slot, i, xrq_i_driver[XRQ_I_DRIVER_TLAS_ROW + i].x == q.fresh_tlas);
    }
    // Drivers promise nothing for the far ends of the range that directions may have here.
    let is_usual = xrq_i_has_magnitude(q.ray.direction, exp2(-30f), exp2(30f));
    return select(XRQ_I_DRIVER_TLASES, slot, q.fresh_tlas != 0u && xrq_i_has_work(q) && is_usual);
}

// wgpu's ray flags have DXR's values. `has_two_sided` says that an instance or a geometry disables culling.
fn xrq_i_driver_flags(q: ptr<function, XboxRayQuery>, flags: u32, judges_triangles: bool, wants_boxes: bool, has_two_sided: bool) -> u32 {
    const FACES = XRQ_RAY_FLAG_CULL_BACK_FACING_TRIANGLES | XRQ_RAY_FLAG_CULL_FRONT_FACING_TRIANGLES;
    const CULLS = XRQ_RAY_FLAG_CULL_OPAQUE | XRQ_RAY_FLAG_CULL_NON_OPAQUE;
    const OPACITIES = CULLS | XRQ_RAY_FLAG_FORCE_OPAQUE | XRQ_RAY_FLAG_FORCE_NON_OPAQUE;

    // An opaque hit beyond a shortened interval must not end the driver's search.
    var result = flags & ~select(0u, XRQ_RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH, XRQ_I_SHORTENS_INTERVALS);
    result &= ~select(XRQ_RAY_FLAG_SKIP_TRIANGLES, 0u, XRQ_I_DRIVER_CULLS);
    if !wants_boxes && (flags & XRQ_RAY_FLAG_SKIP_TRIANGLES) == 0u {
        result |= XRQ_RAY_FLAG_SKIP_PROCEDURAL_PRIMITIVES;
    }
    let culls_by_opacity = (flags & CULLS) != 0u;
    let ignored = select(FACES | XRQ_RAY_FLAG_SKIP_TRIANGLES, select(0u, FACES, has_two_sided), XRQ_I_DRIVER_CULLS);
    if (flags & ignored) != 0u || (q.disableAHS && culls_by_opacity) || !q.wanted.x {
        // The driver cannot be told of these, so every primitive comes up for judgement.
        return (result & ~(FACES | OPACITIES)) | XRQ_RAY_FLAG_FORCE_NON_OPAQUE;
    }
    return select((result & ~OPACITIES) | XRQ_RAY_FLAG_FORCE_OPAQUE, result, judges_triangles || culls_by_opacity);
}

fn xrq_i_is_driver_triangle(found: RayIntersection) -> bool {
    return found.kind == RAY_QUERY_INTERSECTION_TRIANGLE;
}

// The driver's hit as the software walk would have it. `instances` is the row of its TLAS's list.
fn xrq_i_driver_hit(instances: u32, found: RayIntersection) -> XrqI_Hit {
    let instance = xrq_i_driver[instances + found.instance_index];
    let word = select(instance.y, instance.z, found.geometry_index != 0u) + found.primitive_index;
    let entry = xrq_i_driver[word / 4u][word % 4u];
    if !xrq_i_is_triangles(entry) {
        return XrqI_Hit(instance.x, xrq_i_child(entry & XRQ_I_NODE_MASK, entry & 3u), vec2(0.0));
    }
    let corners = xrq_i_corners(entry);
    let uv = clamp(found.barycentrics, vec2(0.0), vec2(1.0));
    let first = vec2(max(1.0 - uv.x - uv.y, 0.0));
    let weights = select(select(first, uv.xx, corners.xx == vec2(1u, 2u)), uv.yy, corners.yy == vec2(1u, 2u));
    let is_stored_front = found.front_face != xrq_i_is_front(entry, xrq_i_instance_flags(instance.x), xrq_i_ids(entry).y);
    return XrqI_Hit(instance.x, entry | select(0u, XRQ_I_STORED_FRONT, is_stored_front), weights);
}
