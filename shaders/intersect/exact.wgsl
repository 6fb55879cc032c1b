// Edge functions with exact signs, from 32-bit integers, which no compiler may reassociate.

// Three products, each exactly (high * 2^24 + low) * 2^exponent, up to a factor common to all.
struct Xrq__Products {
    high: vec3i,
    low: vec3i,
    exponent: vec3i,
}

fn xrq__exponent(v: vec3f) -> vec3i {
    return (bitcast<vec3i>(v) >> vec3(23u)) & vec3(0xff);
}

fn xrq__signed_mantissa(v: vec3f) -> vec3i {
    let bits = bitcast<vec3i>(v);
    let mantissa = (bits & vec3(0x7fffff)) | vec3(0x800000);
    return select(select(mantissa, -mantissa, bits < vec3(0)), vec3(0), xrq__exponent(v) == vec3(0));
}

fn xrq__exact_products(a: vec3f, b: vec3f) -> Xrq__Products {
    let m = xrq__signed_mantissa(a);
    let n = xrq__signed_mantissa(b);
    // A float product is close enough that the wrapped integer one supplies all that it lacks.
    let high = vec3i(vec3f(m) * vec3f(n) * 0x1p-24f);
    let exponent = select(xrq__exponent(a) + xrq__exponent(b), vec3(-64), high == vec3(0));
    return Xrq__Products(high, m * n - high * 0x1000000, exponent);
}

// The edge functions opposite each corner, all scaled by one power of two.
fn xrq__exact_edges(x: vec3f, y: vec3f) -> vec3f {
    let left = xrq__exact_products(x.yzx, y.zxy);
    let right = xrq__exact_products(y.yzx, x.zxy);

    // Products within a factor of 2^4 are aligned and subtracted exactly. Others cannot cancel, so
    // the smaller may lose its low bits.
    let exponent = max(left.exponent, right.exponent) - 4;
    let left_limbs = xrq__align(left, exponent);
    let right_limbs = xrq__align(right, exponent);
    let low = left_limbs.low - right_limbs.low;
    let high = left_limbs.high - right_limbs.high + (low >> vec3(24u));
    let edges = vec3f(high) * 0x1p24f + vec3f(low & vec3(0xffffff));

    let nonzero = select(exponent, vec3(-128), edges == vec3(0.0));
    let largest = max(nonzero.x, max(nonzero.y, nonzero.z));
    return edges * bitcast<vec3f>((clamp(exponent - largest, vec3(-120), vec3(0)) + 127) << vec3(23u));
}

fn xrq__align(p: Xrq__Products, exponent: vec3i) -> Xrq__Products {
    let up = vec3u(max(p.exponent - exponent, vec3(0)));
    let down = vec3u(clamp(exponent - p.exponent, vec3(0), vec3(31)));
    return Xrq__Products((p.high << up) >> down, (p.low << up) >> down, exponent);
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
