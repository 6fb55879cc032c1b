// Reads what a hit refers to. A hit that is zero reads as zero: row 0 stands in for its instance,
// and the rows behind it are blank.

// The primitive's index and its info word.
fn xrq__ids(leaf: u32) -> vec2u {
    let row = xrq__row(leaf);
    if (leaf & XRQ__PAIRS) != 0u {
        let ids = xrq__scene[row + 3u];
        return select(ids.xy, ids.zw, (leaf & XRQ__SECOND) != 0u);
    }
    if xrq__is_triangles(leaf) {
        return vec2(xrq__scene[row].w, xrq__scene[row + 1u].w);
    }
    return select(xrq__scene[row].xy, vec2(0u), leaf == 0u);
}

fn xrq__geometry_index(hit: Xrq__Hit) -> u32 {
    return xrq__ids(hit.leaf).y & XRQ__GEOMETRY_MASK;
}

fn xrq__geometry_user_data(hit: Xrq__Hit) -> u32 {
    let geometry = xrq__geometry_index(hit);
    let user_data = xrq__scene[xrq__scene[hit.instance].w + geometry / 4u][geometry % 4u];
    return select(user_data, 0u, hit.leaf == 0u);
}

// The instance's index, id and hit group contribution.
fn xrq__instance_ids(hit: Xrq__Hit) -> vec3u {
    return xrq__scene[hit.instance + XRQ__INSTANCE_IDS].xyz;
}

fn xrq__instance_flags(instance: u32) -> u32 {
    return xrq__scene[instance].y >> XRQ__INSTANCE_FLAGS_SHIFT;
}

fn xrq__is_opaque(ray_flags: u32, instance_flags: u32, info: u32) -> bool {
    if (ray_flags & (XRQ_RAY_FLAG_FORCE_OPAQUE | XRQ_RAY_FLAG_FORCE_NON_OPAQUE)) != 0u {
        return (ray_flags & XRQ_RAY_FLAG_FORCE_OPAQUE) != 0u;
    }
    if (instance_flags & (XRQ__INSTANCE_FORCE_OPAQUE | XRQ__INSTANCE_FORCE_NON_OPAQUE)) != 0u {
        return (instance_flags & XRQ__INSTANCE_FORCE_OPAQUE) != 0u;
    }
    return (info & XRQ__OPAQUE) != 0u;
}

fn xrq__is_culled_by_opacity(ray_flags: u32, is_opaque: bool) -> bool {
    return (ray_flags & select(XRQ_RAY_FLAG_CULL_NON_OPAQUE, XRQ_RAY_FLAG_CULL_OPAQUE, is_opaque)) != 0u;
}

fn xrq__is_front(leaf: u32, instance_flags: u32, info: u32) -> bool {
    let is_front = ((leaf & XRQ__STORED_FRONT) != 0u) != ((info & XRQ__FLIPPED) != 0u);
    return is_front != ((instance_flags & XRQ__INSTANCE_TRIANGLE_FRONT_COUNTERCLOCKWISE) != 0u);
}

fn xrq__front_face(hit: Xrq__Hit) -> bool {
    return xrq__is_triangles(hit.leaf)
        && xrq__is_front(hit.leaf, xrq__instance_flags(hit.instance), xrq__ids(hit.leaf).y);
}

// The stored corners of the caller's second and third vertices.
fn xrq__corners(leaf: u32) -> vec2u {
    return (vec2(xrq__ids(leaf).y) >> vec2(XRQ__V1_SHIFT, XRQ__V2_SHIFT)) & vec2(3u);
}

fn xrq__barycentrics(hit: Xrq__Hit) -> vec2f {
    let corners = xrq__corners(hit.leaf);
    let first = max(1.0 - hit.weights.x - hit.weights.y, 0.0);
    let weights = select(select(vec2(first), hit.weights.xx, corners == vec2(1u)), hit.weights.yy, corners == vec2(2u));
    return select(vec2(0.0), weights, xrq__is_triangles(hit.leaf));
}

fn xrq__object_positions(hit: Xrq__Hit) -> array<vec3f, 3> {
    if !xrq__is_triangles(hit.leaf) {
        return array<vec3f, 3>();
    }
    let row = xrq__row(hit.leaf);
    let corners = xrq__corners(hit.leaf);
    let order = vec3(3u - corners.x - corners.y, corners);
    let lanes = order + select(vec3(0u), vec3(hit.leaf & XRQ__SECOND), order == vec3(2u));
    let x = xrq__floats(row);
    let y = xrq__floats(row + 1u);
    let z = xrq__floats(row + 2u);
    return array(
        vec3(x[lanes.x], y[lanes.x], z[lanes.x]),
        vec3(x[lanes.y], y[lanes.y], z[lanes.y]),
        vec3(x[lanes.z], y[lanes.z], z[lanes.z]),
    );
}

// Three rows as a matrix of four columns, which applies as `m * vec4(point, 1.0)`.
fn xrq__matrix(row: u32) -> mat4x3f {
    return transpose(mat3x4(xrq__floats(row), xrq__floats(row + 1u), xrq__floats(row + 2u)));
}

fn xrq__linear(m: mat4x3f) -> mat3x3f {
    return mat3x3(m[0], m[1], m[2]);
}

fn xrq__object_to_world(hit: Xrq__Hit) -> mat4x3f {
    return xrq__matrix(hit.instance + XRQ__INSTANCE_TO_WORLD);
}

fn xrq__world_to_object(hit: Xrq__Hit) -> mat4x3f {
    let m = xrq__matrix(hit.instance + XRQ__INSTANCE_TO_OBJECT);
    return mat4x3(m[0], m[1], m[2], -(xrq__linear(m) * m[3]));
}

// The translation comes off first, so an instance far from the origin loses no precision.
fn xrq__object_ray(instance: u32, ray: XrqRay) -> XrqRay {
    let m = xrq__matrix(instance + XRQ__INSTANCE_TO_OBJECT);
    return XrqRay(xrq__linear(m) * (ray.origin - m[3]), ray.t_min, xrq__linear(m) * ray.direction, ray.t_max);
}

fn xrq__handle(hit: Xrq__Hit) -> XrqHandle {
    return XrqHandle(hit.instance, hit.leaf & ~XRQ__STORED_FRONT);
}

fn xrq__candidate_t(q: ptr<function, XboxRayQuery>) -> f32 {
    return q.candidate_t;
}

fn xrq__committed_t(q: ptr<function, XboxRayQuery>) -> f32 {
    return q.ray.t_max;
}
