// Traces with the hooks of hooks.wgsl.

#import xrq::{
    Tally, XrqRay, hooked_closest_hit, hooked_is_blocked, xrq_begin, xrq_committed_ray_t,
    xrq_committed_status
}

@group(0) @binding(1) var<uniform> tlas: u32;
@group(0) @binding(2) var<storage, read_write> results: array<vec4f>;

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    let ray = XrqRay(vec3(0.25 + 8.0 * f32(lane), 0.0, 0.25), 0.0, vec3(0.0, 1.0, 0.0), 9.0);
    var tally = Tally();
    var q = hooked_closest_hit(tlas, ray, &tally);
    let is_blocked = hooked_is_blocked(tlas, ray, &tally);
    results[lane] = vec4(xrq_committed_ray_t(&q), f32(xrq_committed_status(&q)), f32(tally.boxes), f32(is_blocked));
}
