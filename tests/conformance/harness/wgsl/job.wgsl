// A job as job.rs has it, and the rules by which every kernel accepts candidates.

struct Job {
    origin: vec3f,
    t_min: f32,
    direction: vec3f,
    t_max: f32,
    tlas: u32,
    flags: u32,
    mask: u32,
    start: u32,
    accept: u32,
    script: u32,
    at: u32,
    max_iterations: u32,
    values: vec2f,
    handle: vec2u,
    handle_name: vec3u,
}

struct Brief {
    name: vec3u,
    kind: u32,
    uv: vec2f,
    t: f32,
    front: u32,
    object_origin: vec3f,
    iterations: u32,
}

@group(0) @binding(1) var<storage, read> jobs: array<Job>;
@group(0) @binding(2) var<storage, read> tiles: array<array<vec4f, 2>>;

fn accepts(accept: u32, name: vec3u) -> bool {
    return accept == ACCEPT_ALL || (accept == ACCEPT_EVEN && (name.x + name.z) % 2u == 0u);
}

// Where the ray meets a tile, or a negative number.
fn tile_t(index: u32, origin: vec3f, direction: vec3f) -> f32 {
    let low = tiles[index][0];
    let high = tiles[index][1];
    if direction.z == 0.0 {
        return -1.0;
    }
    let t = (low.z - origin.z) / direction.z;
    let point = origin.xy + direction.xy * t;
    return select(-1.0, t, all(point > low.xy) && all(point < high.xy));
}
