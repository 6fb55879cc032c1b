// Each dispatch adds samples of a light and of the occlusion to each pixel. It finds the surface with a whole
// camera ray, and takes its own random directions.

struct Job {
    clip_to_world: mat4x4f,
    // The direction to the sun, or with a w of 1 a lamp's position.
    light: vec4f,
    size: vec2u,
    depths: vec2f,
    radius: f32,
    occlusion_radius: f32,
    tlas: u32,
}

@group(0) @binding(1) var<uniform> job: Job;
// The rays that reached the light, those that reached the sky, and how many there were of each.
@group(0) @binding(2) var<storage, read_write> sums: array<vec4f>;
@group(0) @binding(3) var depths: texture_2d<f32>;

fn around(axis: vec3f, cosine: f32, sine: f32, turn: f32) -> vec3f {
    let side = normalize(cross(axis, select(vec3(1.0, 0.0, 0.0), vec3(0.0, 1.0, 0.0), abs(axis.x) > 0.7)));
    return axis * cosine + (side * cos(6.2831853 * turn) + cross(axis, side) * sin(6.2831853 * turn)) * sine;
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    if any(id.xy >= job.size) {
        return;
    }
    let at = ((vec2f(id.xy) + 0.5) / vec2f(job.size) - 0.5) * vec2(2.0, -2.0);
    let near = job.clip_to_world * vec4(at, job.depths.x, 1.0);
    let far = job.clip_to_world * vec4(at, job.depths.y, 1.0);
    var q = xrq_closest_hit(job.tlas, XrqRay(near.xyz / near.w, 0.0, normalize(far.xyz * near.w - near.xyz * far.w), 1e30));
    if xrq_committed_status(&q) != XRQ_COMMITTED_TRIANGLE_HIT {
        return;
    }
    let surface = xrq_committed_triangle_surface(&q);
    // At the edge of a leaf, the rasteriser may have drawn another surface. There is then nothing to compare.
    let drawn = job.clip_to_world * vec4(at, textureLoad(depths, id.xy, 0).x, 1.0);
    if !(distance(drawn.xyz / drawn.w, surface.position) < 0.001 * xrq_committed_ray_t(&q)) {
        return;
    }
    let origin = xrq_spawn_point(surface, surface.normal);
    let index = id.y * job.size.x + id.x;
    let random = xrq_pixel_sample(id.xy, u32(sums[index].z));

    let to_light = job.light.xyz - origin * job.light.w;
    let sine = job.radius / length(to_light) * sqrt(random.x);
    let direction = around(normalize(to_light), sqrt(1.0 - sine * sine), sine, random.y);
    let end = select(1e30, length(to_light) - job.radius, job.light.w == 1.0);
    let is_lit = dot(direction, surface.normal) > 0.0 && !xrq_is_blocked(job.tlas, XrqRay(origin, 0.0, direction, end));
    let to_sky = around(surface.normal, sqrt(1.0 - random.z), sqrt(random.z), random.w);
    let is_open = !xrq_is_blocked(job.tlas, XrqRay(origin, 0.0, to_sky, job.occlusion_radius));
    sums[index] += vec4(f32(is_lit), f32(is_open), 1.0, 0.0);
}
