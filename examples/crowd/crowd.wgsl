@group(0) @binding(3) var<uniform> tlas: u32;

const SKY = vec3(0.45, 0.62, 0.9);
const SUN = vec3(-0.66, 0.6, 0.45);

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    let sample = xrq_film_sample(id);
    var colour = SKY;

    var q = xrq_closest_hit(tlas, sample.ray);
    if xrq_committed_status(&q) == XRQ_COMMITTED_TRIANGLE_HIT {
        let surface = xrq_committed_triangle_surface(&q);
        let to_sun = SUN + xrq_sphere_direction(sample.random) * 0.03;
        let is_lit = !xrq_is_blocked(tlas, XrqRay(xrq_spawn_point(surface, surface.normal), 0.0, to_sun, 100.0));
        let hue = 0.5 + 0.4 * cos(f32(xrq_committed_instance_index(&q)) + vec3(0.0, 2.1, 4.2));
        let albedo = select(hue, vec3(0.7), surface.position.y < 0.001);
        colour = albedo * (SKY * 0.25 + select(0.0, max(dot(surface.normal, SUN), 0.0), is_lit) * vec3(1.3, 1.15, 0.9));
    }
    xrq_film_add(id, colour);
}
