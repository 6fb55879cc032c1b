// The conservative test of a ray against the four boxes of a node.

struct Xrq__BoxHits {
    // Bit i is set if the ray meets child i.
    slots: u32,
    // The child to visit first: the nearest, or XRQ__NEXT if the order does not matter.
    first: u32,
}

fn xrq__test_boxes(ray: Xrq__LocalRay, t_min: f32, t_max: f32, node: u32, is_ordered: bool) -> Xrq__BoxHits {
    let near = node + XRQ__NODE_PLANES + ray.near_planes;
    let far = node + XRQ__NODE_PLANES + (ray.near_planes ^ vec3(1u));
    // Subtracting first keeps the error relative to t, however far the ray is from the origin.
    let near_x = (xrq__floats(near.x) - ray.origin.x) * ray.inverse_direction.x;
    let near_y = (xrq__floats(near.y) - ray.origin.y) * ray.inverse_direction.y;
    let near_z = (xrq__floats(near.z) - ray.origin.z) * ray.inverse_direction.z;
    let far_x = (xrq__floats(far.x) - ray.origin.x) * ray.inverse_direction.x;
    let far_y = (xrq__floats(far.y) - ray.origin.y) * ray.inverse_direction.y;
    let far_z = (xrq__floats(far.z) - ray.origin.z) * ray.inverse_direction.z;
    let enter = max(max(near_x, near_y), max(near_z, vec4(t_min)));
    let leave = min(min(far_x, far_y), min(far_z, vec4(t_max)));

    // Floats that are not negative order as their bits do. With the slot in the low bits, keys never
    // tie, and a shorter interval can cull the nearest child only along with all the others.
    var keys = bitcast<vec4i>(enter);
    if is_ordered {
        keys = (keys & vec4(0x7ffffffc)) | vec4(0, 1, 2, 3);
    }
    let is_hit = keys <= bitcast<vec4i>(fma(leave, vec4(XRQ__BOX_SLACK), vec4(0x1p-126f)));
    let bits = select(vec4(0u), vec4(1u, 2u, 4u, 8u), is_hit);
    keys = select(vec4(0x7fffffff), keys, is_hit);
    let nearest = u32(min(min(keys.x, keys.y), min(keys.z, keys.w))) & 3u;
    return Xrq__BoxHits(bits.x | bits.y | bits.z | bits.w, select(XRQ__NEXT, nearest, is_ordered));
}
