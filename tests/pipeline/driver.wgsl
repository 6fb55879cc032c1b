// The shaders of picture.wgsl as the stages of wgpu's own ray tracing pipeline.

@group(0) @binding(0) var tlas: acceleration_structure;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f>;

var<ray_payload> outgoing: vec4f;
var<incoming_ray_payload> incoming: vec4f;

fn look(origin: vec3f, direction: vec3f, mask: u32) -> vec4f {
    traceRay(tlas, RayDesc(0u, mask, 0.0, 99.0, origin, direction), &outgoing);
    return outgoing;
}

@ray_generation
fn main(@builtin(ray_invocation_id) id: vec3u) {
    out[id.x + id.y * SIDE] = look(EYE, through(id), 0xffu);
}

@miss @incoming_payload(incoming)
fn on_sky(@builtin(world_ray_direction) direction: vec3f) {
    incoming = sky(direction);
}

@closest_hit @incoming_payload(incoming)
fn on_paint(@builtin(hit_barycentrics) weights: vec2f, @builtin(primitive_index) primitive: u32) {
    incoming = paint(weights, primitive);
}

@closest_hit @incoming_payload(incoming)
fn on_fog(@builtin(ray_t_current_max) t: f32, @builtin(hit_kind) kind: u32) {
    incoming = fog(t, kind);
}

@closest_hit @incoming_payload(incoming)
fn on_mirror(@builtin(world_ray_direction) direction: vec3f, @builtin(ray_t_current_max) t: f32) {
    incoming = mirror(direction, t);
}
