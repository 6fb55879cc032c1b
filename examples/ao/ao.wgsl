struct Settings {
    tlas: u32,
    radius: f32,
}

@group(0) @binding(3) var<uniform> settings: Settings;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    let sample = xrq_film_sample(id);
    var brightness = 1.0;

    var q = xrq_closest_hit(settings.tlas, sample.ray);
    if xrq_committed_status(&q) == XRQ_COMMITTED_TRIANGLE_HIT {
        let surface = xrq_committed_triangle_surface(&q);
        let direction = xrq_cosine_direction(surface.normal, sample.random);
        let ray = XrqRay(xrq_spawn_point(surface, direction), 0.0, direction, settings.radius);
        // Nothing occludes a smooth object, so it also darkens as it turns from the eye.
        brightness = select(0.18 - 0.52 * dot(surface.normal, sample.ray.direction), 0.02, xrq_is_blocked(settings.tlas, ray));
    }
    xrq_film_add(id, vec3(brightness));
}
