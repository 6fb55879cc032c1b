// A triangle against the origin, and against a box.

// The point of an edge that is nearest to the origin, and how far along it lies. It is measured from the
// nearer end, so that both triangles on the edge get the same bits.
fn xrq_i_on_edge(a: vec3f, b: vec3f) -> vec4f {
    let is_turned = dot(b, b) < dot(a, a);
    let start = select(a, b, is_turned);
    let edge = select(b, a, is_turned) - start;
    let share = saturate(-dot(start, edge) / max(dot(edge, edge), exp2(-126f)));
    return vec4(fma(edge, vec3(share), start), select(share, 1.0 - share, is_turned));
}

struct XrqI_OnTriangle {
    point: vec3f,
    squared: f32,
    // Those of the second corner and the third.
    weights: vec2f,
}

fn xrq_i_nearer(best: XrqI_OnTriangle, point: vec3f, weights: vec2f, counts: bool) -> XrqI_OnTriangle {
    let squared = dot(point, point);
    let is_nearer = counts & (squared < best.squared);
    return XrqI_OnTriangle(select(best.point, point, is_nearer), select(best.squared, squared, is_nearer), select(best.weights, weights, is_nearer));
}

// The point of a triangle that is nearest to the origin. The face is measured in a frame along its first edge,
// so that even on a sliver the errors are no more than if the corners had been rounded a few times.
fn xrq_i_on_triangle(a: vec3f, b: vec3f, c: vec3f) -> XrqI_OnTriangle {
    let ab = xrq_i_on_edge(a, b);
    let bc = xrq_i_on_edge(b, c);
    let ac = xrq_i_on_edge(a, c);
    var best = XrqI_OnTriangle(ab.xyz, dot(ab.xyz, ab.xyz), vec2(ab.w, 0.0));
    best = xrq_i_nearer(best, bc.xyz, vec2(1.0 - bc.w, bc.w), true);
    best = xrq_i_nearer(best, ac.xyz, vec2(0.0, ac.w), true);

    let first = b - a;
    let second = c - a;
    let inverse_length = inverseSqrt(max(dot(first, first), exp2(-126f)));
    let along = first * inverse_length;
    let foot = dot(second, along);
    let upward = cross(along, second - along * foot);
    let height_squared = dot(upward, upward);
    let inverse_height = inverseSqrt(max(height_squared, exp2(-126f)));
    let normal = upward * inverse_height;
    let v = -dot(a, cross(normal, along)) * inverse_height;
    let u = (-dot(a, along) - v * foot) * inverse_length;
    // Over the edge between two wide faces, one of them must still count.
    let is_over = (min(min(u, v), 1.0 - u - v) >= -exp2(-22f)) & (min(height_squared, dot(first, first)) > exp2(-126f));
    return xrq_i_nearer(best, normal * dot(normal, a), saturate(vec2(u, v)), is_over);
}

// Whether an axis lies between a triangle with a corner at the origin and a box. Both are of about unit size.
fn xrq_i_separates(axis: vec3f, edges: mat2x3f, low: vec3f, high: vec3f) -> bool {
    let corners = axis * edges;
    let slack = dot(abs(axis), vec3(exp2(-21f)));
    let is_above = dot(axis, select(low, high, axis < vec3(0.0))) > max(max(corners.x, corners.y), 0.0) + slack;
    return is_above | (dot(axis, select(high, low, axis < vec3(0.0))) < min(min(corners.x, corners.y), 0.0) - slack);
}

fn xrq_i_edge_separates(edge: vec3f, edges: mat2x3f, low: vec3f, high: vec3f) -> bool {
    return xrq_i_separates(vec3(0.0, edge.z, -edge.y), edges, low, high)
        | xrq_i_separates(vec3(-edge.z, 0.0, edge.x), edges, low, high)
        | xrq_i_separates(vec3(edge.y, -edge.x, 0.0), edges, low, high);
}

// By the thirteen axes that can separate them. Only the part of the box that lies in the triangle's own matters.
fn xrq_i_touches_box(a: vec3f, b: vec3f, c: vec3f, box_low: vec3f, box_high: vec3f) -> bool {
    let least = max(box_low, min(min(a, b), c));
    let most = min(box_high, max(max(a, b), c));
    if any(least > most) {
        return false;
    }
    let scale = xrq_i_power_of_two_to_range(max(abs(b - a), abs(c - a))) * exp2(-57f);
    let edges = mat2x3((b - a) * scale, (c - a) * scale);
    let low = (least - a) * scale;
    let high = (most - a) * scale;
    return !(xrq_i_separates(cross(edges[0], edges[1]), edges, low, high)
        | xrq_i_edge_separates(edges[0], edges, low, high)
        | xrq_i_edge_separates(edges[1], edges, low, high)
        | xrq_i_edge_separates(edges[1] - edges[0], edges, low, high));
}
