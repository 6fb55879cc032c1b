struct Settings {
    lamp: vec3f,
    tlas: u32,
}

// What the alpha test needs to know of one triangle.
struct Leaf {
    uv: mat3x2f,
    layer: u32,
    cutoff: f32,
}

@group(0) @binding(3) var<uniform> settings: Settings;
@group(0) @binding(4) var<storage, read> leaves: array<Leaf>;
@group(0) @binding(5) var masks: texture_2d_array<f32>;
@group(0) @binding(6) var mask_sampler: sampler;

const SKY = vec3(0.45, 0.62, 0.9);
const LAMP_COLOUR = vec3(1.1, 1.0, 0.8);

// The InlineAHS hook. It runs inside the traversal loop, for non-opaque triangles only, and rejects
// one by doing nothing. A geometry's user data is the index of its first leaf.
fn test_leaf(q: ptr<function, XboxRayQuery>) {
    let leaf = leaves[xrq_candidate_geometry_user_data(q) + xrq_candidate_primitive_index(q)];
    let weights = xrq_candidate_triangle_barycentrics(q);
    let uv = leaf.uv * vec3(1.0 - weights.x - weights.y, weights);
    // A ray has no derivatives, so the mip level is explicit.
    if textureSampleLevel(masks, mask_sampler, uv, leaf.layer, 0.0).r >= leaf.cutoff {
        xrq_commit_non_opaque_triangle_hit(q);
    }
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    let sample = xrq_film_sample(id);
    var colour = SKY;

    var q = xrq_closest_hit(settings.tlas, sample.ray);
    if xrq_committed_status(&q) == XRQ_COMMITTED_TRIANGLE_HIT {
        let is_leaf = xrq_committed_geometry_user_data(&q) != 0u;
        let surface = xrq_committed_triangle_surface(&q);
        let to_lamp = settings.lamp - surface.position;
        // A leaf that is lit from behind lets some of the light through.
        let cosine = dot(surface.normal, normalize(to_lamp));
        var lit = max(cosine, select(0.0, -0.5 * cosine, is_leaf));
        let ray = XrqRay(xrq_spawn_point(surface, to_lamp), 0.0, to_lamp, 1.0);
        if lit > 0.0 && xrq_is_blocked(settings.tlas, ray) {
            lit = 0.0;
        }
        let albedo = select(vec3(0.8, 0.7, 0.55), vec3(0.2, 0.5, 0.08), is_leaf);
        colour = albedo * (SKY * (0.22 + 0.08 * surface.normal.y) + LAMP_COLOUR * lit);
    }
    xrq_film_add(id, colour);
}
