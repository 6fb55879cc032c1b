// The pictures of `xrq render`. `src/bin/xrq/shading.rs` shades the same way on the host.

struct Lighting {
    light: vec3f,
    light_radius: f32,
    occlusion_radius: f32,
    tlas: u32,
    mode: u32,
    sky: vec3f,
    ambient: vec3f,
    lamp: vec3f,
    up: vec3f,
}

@group(0) @binding(3) var<uniform> lighting: Lighting;
@group(0) @binding(4) var<storage, read_write> cut_short: atomic<u32>;

const MODE_SHADOW = 1u;
const MODE_INSTANCE = 3u;
const MODE_NORMAL = 4u;

// The invocations past the picture's edge trace too, but nobody sees their rays.
fn count_if_cut_short(q: ptr<function, XboxRayQuery>, id: vec3u) {
    if xrq_was_cut_short(q) && all(id.xy + vec2(0u, xrq_i_film.first_row) < xrq_i_film.size) {
        atomicAdd(&cut_short, 1u);
    }
}

// Neighbouring indices get hues far apart.
fn instance_colour(index: u32) -> vec3f {
    let hue = f32((index * 0x9e3779b9u) >> 8u) * exp2(-24f);
    return 0.45 + 0.4 * cos(6.2831853 * (hue + vec3(0.0, 1.0, 2.0) / 3.0));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    let sample = xrq_film_sample(id);
    var colour = lighting.sky;
    var q = xrq_closest_hit(lighting.tlas, sample.ray);
    count_if_cut_short(&q, id);
    let surface = xrq_committed_triangle_surface(&q);
    if xrq_committed_status(&q) == XRQ_COMMITTED_NOTHING {
        // The sky.
    } else if lighting.mode == MODE_INSTANCE {
        colour = instance_colour(xrq_committed_instance_index(&q)) * (0.3 - 0.7 * dot(surface.normal, sample.ray.direction));
    } else if lighting.mode == MODE_NORMAL {
        let halved = surface.normal * 0.5 + 0.5;
        colour = halved * halved;
    } else {
        let origin = xrq_spawn_point(surface, surface.normal);
        var direction = xrq_cosine_direction(surface.normal, sample.random) * lighting.occlusion_radius;
        // Nothing occludes a smooth object, so it also darkens as it turns from the eye.
        var lit = lighting.lamp * (0.2 - 0.65 * dot(surface.normal, sample.ray.direction));
        if lighting.mode == MODE_SHADOW {
            direction = lighting.light + xrq_sphere_direction(sample.random) * lighting.light_radius - origin;
            lit = lighting.lamp * max(dot(surface.normal, normalize(direction / lighting.occlusion_radius)), 0.0);
        }
        colour = lighting.ambient * (0.75 + 0.25 * dot(surface.normal, lighting.up));
        if lit.x > 0.0 {
            // As `xrq_is_blocked`, but it keeps the query.
            var state = xrq_i_State();
            q = xrq_i_finish(lighting.tlas, XRQ_RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH, 0xffu, XrqRay(origin, 0.0, direction, 1.0), &state);
            count_if_cut_short(&q, id);
            colour += select(lit, vec3(0.0), xrq_i_is_blocked(&q));
        }
    }
    xrq_film_add(id, colour);
}
