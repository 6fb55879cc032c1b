// The same work as kernel.wgsl, for the driver's ray tracing pipeline.

enable wgpu_ray_tracing_pipeline;
enable primitive_index;

struct Found {
    t: f32,
    primitive: u32,
}

@group(0) @binding(0) var tlas: acceleration_structure;
@group(0) @binding(1) var<storage, read> rays: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> results: array<vec2u>;

var<ray_payload> found: Found;
var<incoming_ray_payload> incoming: Found;

fn ray_at(index: u32, flags: u32) -> RayDesc {
    let start = rays[2u * index];
    let end = rays[2u * index + 1u];
    return RayDesc(flags, 0xffu, start.w, end.w, start.xyz, end.xyz);
}

@ray_generation
fn closest(@builtin(ray_invocation_id) id: vec3u) {
    found = Found(1.0, 0u);
    traceRay(tlas, ray_at(id.x, RAY_FLAG_FORCE_OPAQUE), &found);
    results[id.x] = vec2(bitcast<u32>(found.t), found.primitive);
}

@ray_generation
fn any_hit(@builtin(ray_invocation_id) id: vec3u) {
    found = Found(1.0, 0u);
    traceRay(tlas, ray_at(id.x, RAY_FLAG_FORCE_OPAQUE | RAY_FLAG_TERMINATE_ON_FIRST_HIT | RAY_FLAG_SKIP_CLOSEST_HIT_SHADER), &found);
    results[id.x] = vec2(bitcast<u32>(found.t), 0u);
}

@miss @incoming_payload(incoming)
fn on_miss() {
    incoming.t = -1.0;
}

@closest_hit @incoming_payload(incoming)
fn on_hit(@builtin(ray_t_current_max) t: f32, @builtin(primitive_index) primitive: u32) {
    incoming = Found(t, primitive);
}
