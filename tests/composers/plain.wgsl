// A Proceed loop and the one-line helpers.

#import xrq::{
    XRQ_CANDIDATE_NON_OPAQUE_TRIANGLE, XRQ_RAY_FLAG_NONE, XboxRayQuery, XrqRay, xrq_begin,
    xrq_candidate_primitive_index, xrq_candidate_type, xrq_closest_hit,
    xrq_commit_non_opaque_triangle_hit, xrq_committed_ray_t, xrq_committed_triangle_surface,
    xrq_is_blocked, xrq_proceed, xrq_spawn_point, xrq_trace_ray_inline
}

@group(0) @binding(1) var<uniform> tlas: u32;
@group(0) @binding(2) var<storage, read_write> results: array<vec4f>;

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    let ray = XrqRay(vec3(0.25 + 8.0 * f32(lane), 0.0, 0.25), 0.0, vec3(0.0, 1.0, 0.0), 9.0);

    var q: XboxRayQuery;
    xrq_trace_ray_inline(&q, tlas, XRQ_RAY_FLAG_NONE, 0xFFu, ray);
    while xrq_proceed(&q) {
        if xrq_candidate_type(&q) == XRQ_CANDIDATE_NON_OPAQUE_TRIANGLE && xrq_candidate_primitive_index(&q) == 2u {
            xrq_commit_non_opaque_triangle_hit(&q);
        }
    }

    var nearest = xrq_closest_hit(tlas, ray);
    let beyond = xrq_spawn_point(xrq_committed_triangle_surface(&nearest), ray.direction);
    var next = xrq_closest_hit(tlas, XrqRay(beyond, 0.0, ray.direction, 9.0));
    let gap = select(0.0, round(xrq_committed_ray_t(&next)), lane == 0u);
    results[lane] = vec4(xrq_committed_ray_t(&q), xrq_committed_ray_t(&nearest), gap, f32(xrq_is_blocked(tlas, ray)));
}
