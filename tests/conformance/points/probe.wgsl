// Asks all that can be asked about a point and a box.

struct Ask {
    point: vec3f,
    radius: f32,
    low: vec3f,
    mask: u32,
    high: vec3f,
    tlas: u32,
}

struct Answer {
    closest: XrqClosestPoint,
    signed_distance: f32,
    is_inside: u32,
    // For the sphere and for the box.
    statuses: vec2u,
    counts: vec2u,
    // The sum of the x of the listed triangles' second vertices.
    sums: vec2f,
    listed: array<array<vec4u, 256>, 2>,
}

@group(0) @binding(1) var<storage, read> jobs: array<Ask>;
@group(0) @binding(2) var<storage, read_write> answers: array<Answer>;

// Only a procedural primitive with user data has a shape: a dot, so far up the z axis of its instance.
fn dot_on_z(primitive: XrqPrimitive, point: vec3f) -> XrqProceduralPoint {
    let position = primitive.object_to_world * vec4(0.0, 0.0, f32(primitive.user_data), 1.0);
    return XrqProceduralPoint(position, HAS_DOTS && primitive.user_data != 0u, vec3(0.0, 0.0, 1.0));
}

fn run(index: u32) {
    let ask = jobs[index];
    answers[index].closest = xrq_closest_point_masked(ask.tlas, ask.mask, ask.point, ask.radius);
    answers[index].signed_distance = xrq_signed_distance_masked(ask.tlas, ask.mask, ask.point, ask.radius);
    // A driver that ends long loops may end this one before the box.
    answers[index].statuses = vec2(XRQ_HIT_CUT_SHORT);
    for (var which = 0u; which < 2u; which++) {
        var q: XrqOverlapQuery;
        if which == 0u {
            xrq_overlap_sphere(&q, ask.tlas, ask.mask, ask.point, ask.radius);
        } else {
            xrq_overlap_box(&q, ask.tlas, ask.mask, ask.low, ask.high);
        }
        var count = 0u;
        var sum = 0.0;
        while count < 256u && xrq_overlap_proceed(&q) {
            let found = xrq_overlap_primitive(&q);
            answers[index].listed[which][count] = vec4(found.instance, found.geometry, found.primitive, u32(found.is_procedural));
            sum += select(xrq_overlap_positions(&q)[1].x, 0.0, found.is_procedural);
            count += 1u;
            // A ray takes the stack in the middle of the listing.
            if count % 3u == 1u {
                _ = xrq_is_blocked(ask.tlas, XrqRay(ask.point, 0.0, vec3(1.0), 1.0));
            }
        }
        answers[index].statuses[which] = xrq_overlap_status(&q);
        answers[index].counts[which] = count;
        answers[index].sums[which] = sum;
    }
    answers[index].is_inside = u32(bitcast<i32>(answers[index].signed_distance) < 0);
}
