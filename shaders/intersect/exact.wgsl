// Edge functions with exact signs, from 32-bit integers, which no compiler may reassociate.

fn xrq_i_longest(v: vec3f) -> f32 {
    return max(max(abs(v.x), abs(v.y)), max(abs(v.z), exp2(-126f)));
}

// The factor that brings the longest component near 2^56, where no product overflows and none that
// matters underflows.
fn xrq_i_power_of_two_to_range(v: vec3f) -> f32 {
    return bitcast<f32>(min(310 - (bitcast<i32>(xrq_i_longest(v)) >> 23u), 254) << 23u);
}

// a * b - c * d with its exact sign, and an error of at most four roundings.
fn xrq_i_exact_edge(a: f32, b: f32, c: f32, d: f32) -> f32 {
    let left = a * b;
    let right = c * d;
    var edge = left - right;
    // The branch also keeps the three edges apart, which saves 8 registers on an NVIDIA H200.
    if abs(edge) * 2.0 < max(abs(left), abs(right)) {
        // The products are within a factor of two, so their exponents differ by at most two.
        let bits = bitcast<vec4i>(abs(vec4(a, b, c, d)));
        let exponents = (bits.xz >> vec2(23u)) + (bits.yw >> vec2(23u));
        let exponent = min(exponents.x, exponents.y);
        let mantissas = (bits & vec4(0x7fffff)) | vec4(0x800000);
        let m = mantissas.xz << vec2u(exponents - exponent);
        let n = mantissas.yw;
        // Floats give the high part closely enough that wrapping integers supply all that it lacks.
        let high = i32((f32(m.x) * f32(n.x) - f32(m.y) * f32(n.y)) * exp2(-24f));
        let low = m.x * n.x - m.y * n.y - (high << 24u);
        let difference = f32(high + (low >> 24u)) * exp2(24f) + f32(low & 0xffffff);
        let unit = bitcast<f32>(max(exponent - 173, 1) << 23u);
        edge = difference * select(unit, -unit, left < 0.0);
    }
    return edge;
}

fn xrq_i_exact_cross(x: vec3f, y: vec3f) -> vec3f {
    return vec3(xrq_i_exact_edge(x.y, y.z, y.y, x.z), xrq_i_exact_edge(x.z, y.x, y.z, x.x), xrq_i_exact_edge(x.x, y.y, y.x, x.y));
}

// The edge functions opposite each corner, all scaled by one power of two.
fn xrq_i_exact_edges(x: vec3f, y: vec3f) -> vec3f {
    let scale = xrq_i_power_of_two_to_range(max(abs(x), abs(y)));
    return xrq_i_exact_cross(x * scale, y * scale);
}

// Whether the origin is inside the triangle. One that lies on an edge counts as moved by a tiny step
// along x and a far tinier one along y, so exactly one of the triangles around it owns it.
fn xrq_i_owns_point(edges: vec3f, x: vec3f, y: vec3f) -> bool {
    let on_edge = edges == vec3(0.0);
    let is_level = y.yzx == y.zxy;
    let positive = select(edges > vec3(0.0), select(y.yzx > y.zxy, x.zxy > x.yzx, is_level), on_edge);
    let negative = select(edges < vec3(0.0), select(y.yzx < y.zxy, x.zxy < x.yzx, is_level), on_edge);
    return all(positive) || all(negative);
}
