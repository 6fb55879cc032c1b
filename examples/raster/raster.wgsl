struct View {
    world_to_clip: mat4x4f,
    clip_to_world: mat4x4f,
    eye: vec3f,
    tlas: u32,
    lamp: vec3f,
    size: vec2f,
}

@group(0) @binding(1) var<uniform> view: View;

const AMBIENT = vec3(0.05, 0.07, 0.11);
const LAMP_COLOUR = vec3(0.9, 0.8, 0.65);

struct Fragment {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(flat) normal: vec3f,
}

@vertex
fn vertex(@location(0) position: vec3f, @location(1) normal: vec3f) -> Fragment {
    let facing_eye = faceForward(normal, position - view.eye, normal);
    return Fragment(view.world_to_clip * vec4(position, 1.0), facing_eye);
}

// A fragment shader needs no `xrq_begin`: its stack is private.
@fragment
fn fragment(in: Fragment) -> @location(0) vec4f {
    // The rasteriser's surface is not quite the traced one. This bounds the gap, so no bias is tuned.
    let sample = XrqDepthSample(in.position.xy, view.size, in.position.z, 0.0);
    let surface = xrq_surface_from_depth(view.tlas, view.clip_to_world, sample, in.normal);
    let origin = xrq_spawn_point(surface, in.normal);
    let to_lamp = view.lamp - origin;
    let cosine = dot(in.normal, normalize(to_lamp));

    var colour = AMBIENT * (1.0 + 0.4 * in.normal.y);
    if cosine > 0.0 && !xrq_is_blocked(view.tlas, XrqRay(origin, 0.0, to_lamp, 1.0)) {
        colour += LAMP_COLOUR * cosine;
    }
    return vec4(colour, 1.0);
}
