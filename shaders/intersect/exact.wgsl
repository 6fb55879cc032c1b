// Edge functions with exact signs, from 32-bit integers, which no compiler may reassociate.

// a * b - c * d with its exact sign, and an error below 2^-15 of itself.
fn xrq__exact_edge(a: f32, b: f32, c: f32, d: f32) -> f32 {
    let left = a * b;
    var edge = left - c * d;
    // The branch also keeps the three edges apart, which saves 8 registers on an NVIDIA H200.
    if abs(edge) * XRQ__MOST_CANCELLATION < abs(left) {
        // The products are nearly equal, so their exponents differ by at most two.
        let bits = bitcast<vec4i>(abs(vec4(a, b, c, d)));
        let exponents = (bits.xz >> vec2(23u)) + (bits.yw >> vec2(23u));
        let exponent = min(exponents.x, exponents.y);
        let mantissas = (bits & vec4(0x7fffff)) | vec4(0x800000);
        let m = mantissas.xz << vec2u(exponents - exponent);
        let n = mantissas.yw;
        // Floats give the high part closely enough that wrapping integers supply all that it lacks.
        let high = i32((f32(m.x) * f32(n.x) - f32(m.y) * f32(n.y)) * 0x1p-24f);
        let low = m.x * n.x - m.y * n.y - (high << 24u);
        let difference = f32(high + (low >> 24u)) * 0x1p24f + f32(low & 0xffffff);
        let unit = bitcast<f32>(max(exponent - 173, 1) << 23u);
        edge = difference * select(unit, -unit, left < 0.0);
    }
    return edge;
}

// The edge functions opposite each corner, all scaled by one power of two.
fn xrq__exact_edges(corner_x: vec3f, corner_y: vec3f) -> vec3f {
    // With the largest coordinate near 2^56, no product overflows and none that matters underflows.
    let largest = bitcast<i32>(xrq__longest(max(abs(corner_x), abs(corner_y)))) >> 23u;
    let scale = bitcast<f32>(min(310 - largest, 254) << 23u);
    let x = corner_x * scale;
    let y = corner_y * scale;
    return vec3(xrq__exact_edge(x.y, y.z, y.y, x.z), xrq__exact_edge(x.z, y.x, y.z, x.x), xrq__exact_edge(x.x, y.y, y.x, x.y));
}

// Whether the origin is inside the triangle. One that lies on an edge counts as moved by a tiny step
// along x and a far tinier one along y, so exactly one of the triangles around it owns it.
fn xrq__owns_point(edges: vec3f, x: vec3f, y: vec3f) -> bool {
    let on_edge = edges == vec3(0.0);
    let is_level = y.yzx == y.zxy;
    let positive = select(edges > vec3(0.0), select(y.yzx > y.zxy, x.zxy > x.yzx, is_level), on_edge);
    let negative = select(edges < vec3(0.0), select(y.yzx < y.zxy, x.zxy < x.yzx, is_level), on_edge);
    return all(positive) || all(negative);
}
