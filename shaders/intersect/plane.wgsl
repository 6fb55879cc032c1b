// The distance to a triangle's plane, measured from the corner nearest to the hit.
//
// Every rounding error here is a share of a length along one axis, and counts only as far as the
// normal points along that axis. So on a level face the size of the face costs no accuracy.

// The corner that has more than half of the weight, else the first. `weights` are those of the
// second and third corners.
fn xrq_i_nearest_corner(corners: mat3x3f, weights: vec2f) -> vec3f {
    return select(select(corners[0], corners[1], weights.x > 0.5), corners[2], weights.y > 0.5);
}

// The edges from the first corner, scaled by a power of two so that no product of theirs overflows.
fn xrq_i_scaled_edges(corners: mat3x3f) -> mat2x3f {
    let edge1 = corners[1] - corners[0];
    let edge2 = corners[2] - corners[0];
    let scale = xrq_i_power_of_two_to_range(max(abs(edge1), abs(edge2))) * exp2(-36f);
    return mat2x3(edge1 * scale, edge2 * scale);
}

struct XrqI_Normal {
    vector: vec3f,
    // Each component errs by at most two roundings of this.
    magnitude: vec3f,
}

// The cross product of two edges. Each factor is split in two, so that the products of the upper
// halves are exact and may cancel freely, as they do on a sliver.
fn xrq_i_plane_normal(edges: mat2x3f) -> XrqI_Normal {
    let a = bitcast<vec3f>(bitcast<vec3u>(edges[0]) & vec3(0xfffff000u));
    let b = bitcast<vec3f>(bitcast<vec3u>(edges[1]) & vec3(0xfffff000u));
    let a_rest = edges[0] - a;
    let b_rest = edges[1] - b;
    let left = a.yzx * b.zxy;
    // The limit is never reached. It keeps a compiler from mixing the two sums.
    let upper = min(left - a.zxy * b.yzx, vec3(exp2(100f)));
    let rest = a.yzx * b_rest.zxy - a.zxy * b_rest.yzx + a_rest.yzx * edges[1].zxy - a_rest.zxy * edges[1].yzx;
    let normal = upper + rest;
    return XrqI_Normal(normal, abs(normal) + abs(left) * exp2(-9f));
}

// How far along the ray's z axis the plane is: exactly zero if the origin lies on it, as nearly as
// rounding can tell. If the direction lies in it, the answer is `estimate`.
fn xrq_i_plane_depth(ray: XrqI_LocalRay, corners: mat3x3f, weights: vec2f, estimate: f32) -> f32 {
    let to_corner = xrq_i_nearest_corner(corners, weights) - ray.origin;
    let normal = xrq_i_plane_normal(xrq_i_scaled_edges(corners));
    let height = dot(normal.vector, to_corner);
    let descent = dot(normal.vector.xy, ray.slope) + normal.vector.z;
    let is_on_plane = abs(height) <= dot(normal.magnitude, abs(to_corner)) * XRQ_I_ON_PLANE;
    let is_edge_on = abs(descent) <= (dot(normal.magnitude.xy, abs(ray.slope)) + normal.magnitude.z) * XRQ_I_EDGE_ON;
    return select(select(height / descent, 0.0, is_on_plane), estimate, is_edge_on);
}
