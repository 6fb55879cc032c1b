// Traces one ray for each pixel of a 16 by 16 picture, in the way that the pixel's column chooses.

@group(0) @binding(1) var<uniform> tlas: u32;
@group(0) @binding(2) var<storage> rays: array<XrqRay>;

fn is_solid(q: ptr<function, XboxRayQuery>) -> bool {
    return xrq_candidate_primitive_index(q) % 3u != 0u;
}

fn any_hit(q: ptr<function, XboxRayQuery>) {
    if is_solid(q) {
        xrq_commit_non_opaque_triangle_hit(q);
    }
}

fn intersection(q: ptr<function, XboxRayQuery>) {
    xrq_commit_procedural_primitive_hit(q, 0.75);
}

fn run(pixel: vec2u) {
    let way = pixel.x % 8u;
    let ray = rays[pixel.y * 16u + pixel.x];
    xrq_capture_pixel(pixel);
    xrq_capture_tag(way);
    var q: XboxRayQuery;
    if way == 0u {
        q = hooked_closest_hit(tlas, ray);
    } else if way == 1u {
        _ = hooked_is_blocked(tlas, ray);
    } else if way == 2u {
        xrq_trace_ray_inline_no_ahs_no_is(&q, tlas, XRQ_RAY_FLAG_CULL_BACK_FACING_TRIANGLES, 1u, ray);
        xrq_proceed(&q);
    } else {
        xrq_trace_ray_inline_no_is(&q, tlas, select(0u, 3u, way == 7u), 0xffu, ray);
        while way != 6u && xrq_proceed(&q) {
            if is_solid(&q) {
                xrq_commit_non_opaque_triangle_hit(&q);
                if way == 5u {
                    xrq_abort(&q);
                }
                if way >= 4u {
                    break;
                }
            }
        }
    }
}

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    run(id.xy);
}

@vertex
fn vertex(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
    return vec4(vec2f(vec2(i & 1u, i >> 1u)) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn fragment(@builtin(position) at: vec4f) -> @location(0) vec4f {
    run(vec2u(at.xy));
    return at;
}
