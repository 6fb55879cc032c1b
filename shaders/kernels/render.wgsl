// The pictures of `xrq render`. `src/bin/xrq/render.rs` shades the same way on the host.

struct Lighting {
    light: vec3f,
    light_radius: f32,
    occlusion_radius: f32,
    tlas: u32,
    has_light: u32,
    sky: vec3f,
    ambient: vec3f,
    lamp: vec3f,
}

@group(0) @binding(3) var<uniform> lighting: Lighting;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    let sample = xrq_film_sample(id);
    var colour = lighting.sky;
    var q = xrq_closest_hit(lighting.tlas, sample.ray);
    if xrq_committed_status(&q) != XRQ_COMMITTED_NOTHING {
        let surface = xrq_committed_triangle_surface(&q);
        let origin = xrq_spawn_point(surface, surface.normal);
        var direction = xrq_cosine_direction(surface.normal, sample.random) * lighting.occlusion_radius;
        var lit = lighting.lamp;
        if lighting.has_light != 0u {
            direction = lighting.light + xrq_sphere_direction(sample.random) * lighting.light_radius - origin;
            lit *= max(dot(surface.normal, normalize(direction / lighting.occlusion_radius)), 0.0);
        }
        colour = lighting.ambient * (0.75 + 0.25 * surface.normal.y);
        if lit.x > 0.0 && !xrq_is_blocked(lighting.tlas, XrqRay(origin, 0.0, direction, 1.0)) {
            colour += lit;
        }
    }
    xrq_film_add(id, colour);
}
