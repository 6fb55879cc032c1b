// Points on surfaces, and how far from them a new ray must start so as not to hit them again.
// The offsets bound the rounding errors, so they scale with the geometry and need no tuning.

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

fn xrq__surface(hit: Xrq__Hit) -> XrqSurface {
    if !xrq__is_triangles(hit.leaf) {
        return XrqSurface();
    }
    let corners = xrq__object_positions(hit);
    let uv = xrq__barycentrics(hit);
    let edge1 = corners[1] - corners[0];
    let edge2 = corners[2] - corners[0];
    let point = corners[0] + (edge1 * uv.x + edge2 * uv.y);

    // Each vector is brought near unit length before it is squared, so that no scale overflows.
    let size = max(xrq__longest(edge1), xrq__longest(edge2));
    let area = xrq__cross(edge1 / size, edge2 / size);
    let object_normal = normalize(area / xrq__longest(area));
    let to_world = xrq__object_to_world(hit);
    let to_object = xrq__matrix(hit.instance + XRQ__INSTANCE_TO_OBJECT);
    let gradient = object_normal * xrq__linear(to_object);
    let normal = normalize(gradient / xrq__longest(gradient));
    let position = xrq__linear(to_world) * point + to_world[3];

    // The triangle test errs in proportion to the triangle's size, and more so the thinner it is.
    let thinness = min(1.0 / xrq__longest(area), XRQ__MOST_CANCELLATION);
    // A driver turns a ray's origin before it takes the translation off, and so rounds that too.
    let reach = xrq__abs_times(to_world, abs(point)) + select(vec3(0.0), abs(to_world[3]), XRQ__HAS_HARDWARE);
    let object_error = size * (3.0 + thinness) + dot(abs(object_normal), xrq__abs_times(to_object, reach)) * 3.0;
    let error = object_error / dot(gradient, normal) + dot(abs(normal), abs(position));
    return XrqSurface(position, error * 0x1p-22f, normal);
}

// A cross product that does not vanish on the thinnest triangle.
fn xrq__cross(a: vec3f, b: vec3f) -> vec3f {
    let product = cross(a, b);
    return select(product, vec3(0.0, 0.0, 0x1p-100f), all(abs(product) < vec3(0x1p-100f)));
}

fn xrq__surface_facing_ray(hit: Xrq__Hit) -> XrqSurface {
    var surface = xrq__surface(hit);
    if !xrq__is_front(hit.leaf, 0u, xrq__ids(hit.leaf).y) {
        surface.normal = -surface.normal;
    }
    return surface;
}

/// A sample of a depth buffer.
struct XrqDepthSample {
    /// Where in the buffer, as `@builtin(position)` has it: the first pixel's centre is (0.5, 0.5).
    pixel: vec2f,
    /// The buffer's width and height.
    size: vec2f,
    /// The stored depth. It may be reversed, but must not be the background's.
    depth: f32,
    /// The format's step: 2^-16 or 2^-24 for a fixed-point buffer, 0 for `depth32float`.
    quantum: f32,
}

/// The surface that a rasteriser drew at `sample`, for rays into `tlas`. `clip_to_world` is the
/// inverse of the view-projection matrix, and `normal` the unit normal of the face, on either side.
fn xrq_surface_from_depth(tlas: u32, clip_to_world: mat4x4f, sample: XrqDepthSample, normal: vec3f) -> XrqSurface {
    let clip = vec4((sample.pixel / sample.size - 0.5) * vec2(2.0, -2.0), sample.depth, 1.0);
    let world = clip_to_world * clip;
    let position = world.xyz / world.w;

    // A rasteriser may snap vertices to a sixteenth of a pixel, and interpolates depth with a few
    // roundings. `slopes` is how fast the position leaves the surface as each coordinate changes.
    let steps = vec3(0.125 / sample.size, sample.quantum + sample.depth * 0x1p-21f);
    let slopes = vec4(normal, -dot(normal, position)) * clip_to_world;
    let magnitudes = mat4x4(abs(clip_to_world[0]), abs(clip_to_world[1]), abs(clip_to_world[2]), abs(clip_to_world[3]));
    let rounding = dot(vec4(abs(normal), abs(dot(normal, position))), magnitudes * abs(clip)) * 0x1p-22f;
    // The triangle is unknown, so its size is taken to be the scene's.
    let scene_size = xrq__floats(tlas).z;
    let offset = (dot(abs(slopes.xyz), steps) + rounding) / abs(world.w) + scene_size * 0x1p-21f;
    return XrqSurface(position, offset, normal);
}
