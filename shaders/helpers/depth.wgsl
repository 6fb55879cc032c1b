// Surfaces from a depth buffer.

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

// How far a rasteriser may misplace a triangle, as a share of the triangle's size. It rounds each
// corner on its way into clip space, in every direction, however far from the view that corner is.
const XRQ_I_RASTER_ERROR = exp2(-21f);

/// The surface that a rasteriser drew at `sample`, for rays into `tlas`. `clip_to_world` is the
/// inverse of the view-projection matrix, and `normal` the unit normal of the face, on either side.
fn xrq_surface_from_depth(tlas: u32, clip_to_world: mat4x4f, sample: XrqDepthSample, normal: vec3f) -> XrqSurface {
    let clip = vec4((sample.pixel / sample.size - 0.5) * vec2(2.0, -2.0), sample.depth, 1.0);
    let world = clip_to_world * clip;
    let position = world.xyz / world.w;

    // A rasteriser may snap vertices to a sixteenth of a pixel, and interpolates depth with a few
    // roundings. `slopes` is how fast the position leaves the surface as each coordinate changes.
    let steps = vec3(0.125 / sample.size, sample.quantum + sample.depth * exp2(-21f));
    let slopes = vec4(normal, -dot(normal, position)) * clip_to_world;
    let magnitudes = mat4x4(abs(clip_to_world[0]), abs(clip_to_world[1]), abs(clip_to_world[2]), abs(clip_to_world[3]));
    let rounding = dot(vec4(abs(normal), abs(dot(normal, position))), magnitudes * abs(clip)) * exp2(-22f);
    let surface = XrqSurface(position, (dot(abs(slopes.xyz), steps) + rounding) / abs(world.w), normal);

    // That bounds the error unless the triangle is vast. The scene's size only tells whether to look.
    let farthest = xrq_i_tlas_header(tlas).size * XRQ_I_RASTER_ERROR;
    if farthest <= 0.5 * surface.offset {
        return surface;
    }
    return xrq_i_settle_on_triangle(tlas, surface, farthest);
}
