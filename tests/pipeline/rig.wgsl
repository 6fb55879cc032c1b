@group(0) @binding(1) var<uniform> tlas: u32;
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;

alias Query = XboxRayQuery;

// Lanes 0 to 2 meet the instance of that index, and lane 3 meets nothing.
fn up(lane: u32) -> XrqRay {
    return XrqRay(vec3(10.0 * f32(lane) + 1.0, 2.0, 0.0), 0.0, vec3(0.0, 0.0, 1.0), 50.0);
}

fn shoot(lane: u32, flags: u32) -> vec4f {
    var payload: vec4f;
    xrq_trace_ray(tlas, flags, 0xffu, 0u, 0u, 0u, up(lane), &payload);
    return payload;
}

fn keep(value: vec4f) {
    let cell = xrq_dispatch_rays_index();
    let size = xrq_dispatch_rays_dimensions();
    out[cell.x + size.x * (cell.y + size.y * cell.z)] += value;
    _ = tlas;
}

fn cell() -> u32 {
    return xrq_dispatch_rays_index().x;
}

fn on_hit(q: ptr<function, Query>, payload: ptr<function, vec4f>) {
    *payload = vec4(1.0, xrq_ray_t_current(), f32(xrq_record_data()), payload.w);
}

fn on_miss(q: ptr<function, Query>, payload: ptr<function, vec4f>) {
    *payload = vec4(-1.0, xrq_ray_t_current(), f32(xrq_record_data()), payload.w);
}
