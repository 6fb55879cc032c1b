// Reads what a hit refers to. A hit that is zero reads as zero: row 0 stands in for its instance,
// and the rows behind it are blank.

fn xrq_i_geometry_index(hit: XrqI_Hit) -> u32 {
    return xrq_i_ids(hit.leaf).y & XRQ_I_GEOMETRY_MASK;
}

fn xrq_i_geometry_user_data(hit: XrqI_Hit) -> u32 {
    return select(xrq_i_user_data(hit.instance, xrq_i_geometry_index(hit)), 0u, hit.leaf == 0u);
}

fn xrq_i_name(hit: XrqI_Hit) -> vec3u {
    return vec3(xrq_i_instance_ids(hit.instance).x, xrq_i_geometry_index(hit), xrq_i_ids(hit.leaf).x);
}

// The order of two primitives by instance, geometry and index: negative, zero or positive.
fn xrq_i_compare_names(a: vec3u, b: vec3u) -> i32 {
    return dot(vec3i(a > b) - vec3i(a < b), vec3(4, 2, 1));
}

fn xrq_i_is_opaque(ray_flags: u32, instance_flags: u32, info: u32) -> bool {
    if (ray_flags & (XRQ_RAY_FLAG_FORCE_OPAQUE | XRQ_RAY_FLAG_FORCE_NON_OPAQUE)) != 0u {
        return (ray_flags & XRQ_RAY_FLAG_FORCE_OPAQUE) != 0u;
    }
    if (instance_flags & (XRQ_I_INSTANCE_FORCE_OPAQUE | XRQ_I_INSTANCE_FORCE_NON_OPAQUE)) != 0u {
        return (instance_flags & XRQ_I_INSTANCE_FORCE_OPAQUE) != 0u;
    }
    return (info & XRQ_I_OPAQUE) != 0u;
}

fn xrq_i_is_culled_by_opacity(ray_flags: u32, is_opaque: bool) -> bool {
    return (ray_flags & select(XRQ_RAY_FLAG_CULL_NON_OPAQUE, XRQ_RAY_FLAG_CULL_OPAQUE, is_opaque)) != 0u;
}

fn xrq_i_is_front(leaf: u32, instance_flags: u32, info: u32) -> bool {
    let is_front = ((leaf & XRQ_I_STORED_FRONT) != 0u) != ((info & XRQ_I_FLIPPED) != 0u);
    return is_front != ((instance_flags & XRQ_I_INSTANCE_TRIANGLE_FRONT_COUNTERCLOCKWISE) != 0u);
}

fn xrq_i_front_face(hit: XrqI_Hit) -> bool {
    return xrq_i_is_triangles(hit.leaf)
        && xrq_i_is_front(hit.leaf, xrq_i_instance_flags(hit.instance), xrq_i_ids(hit.leaf).y);
}

// The stored corners of the caller's second and third vertices.
fn xrq_i_corners(leaf: u32) -> vec2u {
    return (vec2(xrq_i_ids(leaf).y) >> vec2(XRQ_I_V1_SHIFT, XRQ_I_V2_SHIFT)) & vec2(3u);
}

fn xrq_i_barycentrics(hit: XrqI_Hit) -> vec2f {
    let corners = xrq_i_corners(hit.leaf);
    let first = max(1.0 - hit.weights.x - hit.weights.y, 0.0);
    let weights = select(select(vec2(first), hit.weights.xx, corners == vec2(1u)), hit.weights.yy, corners == vec2(2u));
    return select(vec2(0.0), weights, xrq_i_is_triangles(hit.leaf));
}

fn xrq_i_object_positions(hit: XrqI_Hit) -> array<vec3f, 3> {
    if !xrq_i_is_triangles(hit.leaf) {
        return array<vec3f, 3>();
    }
    let row = xrq_i_row(hit.leaf);
    let corners = xrq_i_corners(hit.leaf);
    let order = vec3(3u - corners.x - corners.y, corners);
    let lanes = order + select(vec3(0u), vec3(u32((hit.leaf & XRQ_I_SECOND) != 0u)), order == vec3(2u));
    let x = xrq_i_coordinates(row);
    let y = xrq_i_coordinates(row + 1u);
    let z = xrq_i_coordinates(row + 2u);
    return array(
        vec3(x[lanes.x], y[lanes.x], z[lanes.x]),
        vec3(x[lanes.y], y[lanes.y], z[lanes.y]),
        vec3(x[lanes.z], y[lanes.z], z[lanes.z]),
    );
}

fn xrq_i_linear(m: mat4x3f) -> mat3x3f {
    return mat3x3(m[0], m[1], m[2]);
}

fn xrq_i_object_to_world(hit: XrqI_Hit) -> mat4x3f {
    return xrq_i_matrix(hit.instance + XRQ_I_INSTANCE_TO_WORLD);
}

fn xrq_i_world_to_object(hit: XrqI_Hit) -> mat4x3f {
    let m = xrq_i_matrix(hit.instance + XRQ_I_INSTANCE_TO_OBJECT);
    return mat4x3(m[0], m[1], m[2], -(xrq_i_linear(m) * m[3]));
}

// The translation comes off first, so an instance far from the origin loses no precision.
fn xrq_i_object_ray(instance: u32, ray: XrqRay) -> XrqRay {
    let m = xrq_i_matrix(instance + XRQ_I_INSTANCE_TO_OBJECT);
    return XrqRay(xrq_i_linear(m) * (ray.origin - m[3]), ray.t_min, xrq_i_linear(m) * ray.direction, ray.t_max);
}

fn xrq_i_handle(hit: XrqI_Hit) -> XrqHandle {
    return XrqHandle(hit.instance, xrq_i_first_copy(hit.leaf) & ~select(0u, XRQ_I_STORED_FRONT, xrq_i_is_triangles(hit.leaf)));
}

fn xrq_i_candidate_surface(q: ptr<function, XboxRayQuery>) -> XrqSurface {
    return xrq_i_surface(q.candidate, q.ray, q.candidate_t);
}
