// Moves each particle for one step, and keeps it out of the figure.

struct Particle {
    position: vec3f,
    velocity: vec3f,
}

@group(0) @binding(1) var<storage, read_write> particles: array<Particle>;
// The corners of a small tetrahedron for each, to draw it by.
@group(0) @binding(2) var<storage, read_write> corners: array<vec4f>;
@group(0) @binding(3) var<uniform> tlas: u32;

const RADIUS = 0.008;
const FIGURE = 1u;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    var velocity = particles[id.x].velocity + vec3(0.0, -9.8 * STEP, 0.0);
    var position = particles[id.x].position + velocity * STEP;

    // A fast particle or a swinging limb can leave it some way inside, so the search reaches further than its radius.
    let nearest = xrq_closest_point_masked(tlas, FIGURE, position, 0.1);
    if nearest.status == XRQ_HIT_TRIANGLE && (nearest.distance < RADIUS || xrq_is_inside_masked(tlas, FIGURE, position)) {
        position = nearest.position + nearest.normal * RADIUS;
        velocity -= 1.3 * min(dot(velocity, nearest.normal), 0.0) * nearest.normal;
    }
    if position.y < RADIUS {
        position.y = RADIUS;
        velocity *= vec3(0.8, -0.3, 0.8);
    }
    particles[id.x] = Particle(position, velocity);

    const TIPS = array(vec3(1.0, 1.0, 1.0), vec3(1.0, -1.0, -1.0), vec3(-1.0, 1.0, -1.0), vec3(-1.0, -1.0, 1.0));
    for (var i = 0u; i < 12u; i++) {
        corners[12u * id.x + i] = vec4(position + 0.7 * RADIUS * TIPS[(i / 3u + i % 3u) % 4u], 1.0);
    }
}
