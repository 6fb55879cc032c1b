// A camera ray and a shadow ray for each pixel, from a fragment shader.

struct View {
    eye: vec3f,
    tlas: u32,
    // The direction through the top left corner, and its change for each point across and down.
    corner: vec3f,
    across: vec3f,
    down: vec3f,
    sun: vec3f,
    size: vec2f,
}

@group(0) @binding(1) var<uniform> view: View;

const SKY = vec3(0.4, 0.6, 1.0);
const SHADE = vec3(0.2, 0.2, 0.3);
const SUNLIGHT = vec3(0.8, 0.7, 0.4);

struct Fragment {
    @builtin(position) position: vec4f,
    // From 0 to 1, across and down.
    @location(0) at: vec2f,
}

// One triangle that covers the viewport.
@vertex
fn cover(@builtin(vertex_index) index: u32) -> Fragment {
    let at = vec2f(vec2(index & 1u, index >> 1u)) * 2.0;
    return Fragment(vec4(at.x * 2.0 - 1.0, 1.0 - at.y * 2.0, 0.0, 1.0), at);
}

@fragment
fn shade(fragment: Fragment) -> @location(0) vec4f {
    let point = fragment.at * view.size;
    var q = xrq_closest_hit(view.tlas, XrqRay(view.eye, 0.0, view.corner + view.across * point.x + view.down * point.y, 1e30));
    if xrq_committed_status(&q) == XRQ_COMMITTED_NOTHING {
        return vec4(SKY, 1.0);
    }
    let surface = xrq_committed_triangle_surface(&q);
    let is_blocked = xrq_is_blocked(view.tlas, XrqRay(xrq_spawn_point(surface, view.sun), 0.0, view.sun, 1e30));
    return vec4(SHADE + SUNLIGHT * select(max(dot(surface.normal, view.sun), 0.0), 0.0, is_blocked), 1.0);
}
