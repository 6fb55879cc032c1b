// Points on surfaces, and how far from them a new ray must start so as not to hit them again.
// The offsets bound the rounding errors along the normal, axis by axis, so they need no tuning.

/// A point on a surface.
struct XrqSurface {
    position: vec3f,
    /// How far along the normal, either way, the true surface may be from `position`.
    offset: f32,
    /// The unit normal in world space.
    normal: vec3f,
}

/// Where to start a ray that leaves `surface` along `direction`, on either side. Use a `t_min` of 0.
fn xrq_spawn_point(surface: XrqSurface, direction: vec3f) -> vec3f {
    let offset = select(surface.offset, -surface.offset, dot(surface.normal, direction) < 0.0);
    return surface.position + surface.normal * offset;
}

fn xrq__abs_times(m: mat4x3f, v: vec3f) -> vec3f {
    return mat3x3(abs(m[0]), abs(m[1]), abs(m[2])) * v;
}

// A vector is brought near unit length before it is squared, so that no scale overflows.
fn xrq__unit(v: vec3f) -> vec3f {
    return normalize(v / xrq__longest(v));
}

fn xrq__corner_matrix(hit: Xrq__Hit) -> mat3x3f {
    let corners = xrq__object_positions(hit);
    return mat3x3(corners[0], corners[1], corners[2]);
}

// The front's unit normal in the instance's space. Rounding can flatten the edges of the thinnest
// triangles, and any normal then does.
fn xrq__object_normal(corners: mat3x3f) -> vec3f {
    let edges = xrq__scaled_edges(corners);
    let normal = xrq__exact_cross(edges[0], edges[1]);
    return xrq__unit(select(normal, vec3(0.0, 0.0, 1.0), all(abs(normal) < vec3(0x1p-100f))));
}

fn xrq__world_normal(hit: Xrq__Hit) -> vec3f {
    let gradient = xrq__object_normal(xrq__corner_matrix(hit)) * xrq__linear(xrq__world_to_object(hit));
    return select(vec3(0.0), xrq__unit(gradient), xrq__is_triangles(hit.leaf));
}

// The point at `t` on a ray that hits a triangle, with the normal that faces the ray.
fn xrq__surface(hit: Xrq__Hit, world_ray: XrqRay, t: f32) -> XrqSurface {
    if !xrq__is_triangles(hit.leaf) {
        return XrqSurface();
    }
    let corners = xrq__corner_matrix(hit);
    let weights = xrq__barycentrics(hit);
    let object_normal = xrq__object_normal(corners);
    let corner = xrq__nearest_corner(corners, weights);
    let shares = select(weights, weights - 1.0, weights > vec2(0.5));
    let way1 = (corners[1] - corners[0]) * shares.x;
    let way2 = (corners[2] - corners[0]) * shares.y;

    // The point is reached from the corner or, if that is far shorter and so errs less, along the ray.
    let ray = xrq__object_ray(hit.instance, world_ray);
    let travel = ray.direction * t;
    let spread = abs(way1) + abs(way2);
    let low = min(corners[0], min(corners[1], corners[2]));
    let high = max(corners[0], max(corners[1], corners[2]));
    let rough = clamp(select(corner + (way1 + way2), ray.origin + travel, 16.0 * xrq__longest(travel) < xrq__longest(spread)), low, high);

    // Its coordinate on the normal's longest axis is then taken from the plane.
    let size = abs(object_normal);
    let is_x = size.x >= max(size.y, size.z);
    let is_longest = vec3(is_x, !is_x && size.y >= size.z, !is_x && size.y < size.z);
    let aside = select(rough - corner, vec3(0.0), is_longest);
    let drop = dot(object_normal, aside) / dot(object_normal, vec3f(is_longest));
    let point = select(rough, corner - drop, is_longest);

    let to_world = xrq__object_to_world(hit);
    let to_object = xrq__world_to_object(hit);
    let gradient = object_normal * xrq__linear(to_object);
    let normal = xrq__unit(gradient);
    let position = xrq__linear(to_world) * point + to_world[3];

    // Each length below errs by at most 12 roundings, counting those of the next ray's test.
    var lengths = dot(size, max(spread, abs(point - corner)));
    if (xrq__scene[hit.instance].y & XRQ__INSTANCE_IDENTITY) == 0u {
        // A driver turns a ray's origin before it takes the translation off, and so rounds that too.
        let turned = xrq__abs_times(to_world, abs(point)) + select(vec3(0.0), abs(to_world[3]), XRQ__HAS_HARDWARE);
        lengths += dot(size, xrq__abs_times(to_object, turned));
    }
    if XRQ__HAS_HARDWARE {
        // A driver's triangle test may err in proportion to the triangle's size, and more on a sliver.
        let edges = xrq__scaled_edges(corners);
        let longest = max(xrq__longest(edges[0]), xrq__longest(edges[1]));
        let thinness = min(longest * longest / xrq__longest(xrq__plane_normal(edges).vector), XRQ__MOST_CANCELLATION);
        lengths += xrq__longest(high - low) * (1.0 + thinness / 3.0);
    }
    // The position's own share also takes the next ray out of a flat face's box.
    let error = 3.0 * lengths / dot(gradient, normal) + 2.0 * dot(abs(normal), abs(position));
    let is_front = xrq__is_front(hit.leaf, 0u, xrq__ids(hit.leaf).y);
    return XrqSurface(position, max(error * 0x1p-22f, 0x1p-99f), select(-normal, normal, is_front));
}
