// The watertight test of a ray against a triangle, or two that share an edge.
//
// The corners are sheared so that the ray becomes the z axis (Woop, Benthin and Wald, 2013). A
// corner gets the same bits in every triangle, and from there on the sign of each edge function,
// p.x * q.y - p.y * q.x, is exact. It is taken by comparing the two products, which no compiler can
// fuse, and by integer arithmetic where they round to the same value.

// Lanes x and y hold the shared edge, z and w the two third corners.
struct Xrq__Sheared {
    x: vec4f,
    y: vec4f,
    z: vec4f,
}

fn xrq__shear(ray: Xrq__LocalRay, record: u32) -> Xrq__Sheared {
    let rows = record + ((ray.near_bytes >> vec3(4u)) & vec3(3u));
    let z = xrq__floats(rows.z) - ray.origin.z;
    let x = fma(z, vec4(-ray.slope.x), xrq__floats(rows.x) - ray.origin.x);
    let y = fma(z, vec4(-ray.slope.y), xrq__floats(rows.y) - ray.origin.y);
    return Xrq__Sheared(x, y, z);
}

// For each of the two triangles, false if two of its edges certainly disagree.
fn xrq__may_hit(s: Xrq__Sheared) -> vec2<bool> {
    let shared_left = vec2(s.x.x * s.y.y);
    let shared_right = vec2(s.y.x * s.x.y);
    let out_left = s.x.y * s.y.zw;
    let out_right = s.y.y * s.x.zw;
    let back_left = s.x.zw * s.y.x;
    let back_right = s.y.zw * s.x.x;
    let positive = (shared_left > shared_right) | (out_left > out_right) | (back_left > back_right);
    let negative = (shared_left < shared_right) | (out_left < out_right) | (back_left < back_right);
    return !(positive & negative);
}

struct Xrq__TriangleHit {
    is_inside: bool,
    is_stored_front: bool,
    t: f32,
    weights: vec2f,
}

// Finishes the test of a triangle that `xrq__may_hit` let through.
fn xrq__test_triangle(ray: Xrq__LocalRay, s: Xrq__Sheared, second: bool) -> Xrq__TriangleHit {
    let x = vec3(s.x.xy, select(s.x.z, s.x.w, second));
    let y = vec3(s.y.xy, select(s.y.z, s.y.w, second));
    let z = vec3(s.z.xy, select(s.z.z, s.z.w, second));
    let left = x.yzx * y.zxy;
    let right = y.yzx * x.zxy;
    var edges = left - right;
    var is_inside = true;

    // Exact edges also keep t true on slivers and on triangles seen almost edge-on.
    let noise = max(max(abs(left.x), abs(left.y)), max(abs(left.z), 0x1p-100f));
    if any(left == right) | (abs(edges.x + edges.y + edges.z) * XRQ__MOST_CANCELLATION <= noise) {
        edges = xrq__exact_edges(x, y);
        is_inside = xrq__owns_point(edges, x, y);
    }

    let area = edges.x + edges.y + edges.z;
    let weights = edges.yz * (1.0 / area);
    let depth = z.x + weights.x * (z.y - z.x) + weights.y * (z.z - z.x);
    let is_stored_front = (area < 0.0) != (ray.inverse_direction.z < 0.0);
    return Xrq__TriangleHit(is_inside, is_stored_front, depth * ray.inverse_direction.z, weights);
}
