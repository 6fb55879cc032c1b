// Averages each cell with those `STEP` away, as far as they lie on its surface, within its penumbra, and
// differ from it by no more than noise. The host runs it with growing steps.

@group(0) @binding(3) var guides: texture_2d<u32>;
@group(0) @binding(4) var rough: texture_2d<u32>;
@group(0) @binding(5) var smoothed: texture_storage_2d<r32uint, write>;

struct Centre {
    cell: vec2i,
    estimate: Estimate,
    variance: f32,
    least_weight: f32,
    guide: Guide,
    per_footprint: f32,
    // These give a point's height over the face from its step and its distance, in footprints.
    start_heights: vec3f,
    way_heights: vec3f,
}

struct Sums {
    // The values, the weights, and the weights' squares times the noises.
    weighted: vec3f,
    sharpness: f32,
}

fn load(cell: vec2i, way: vec2i) -> u32 {
    return textureLoad(rough, clamp(cell + way * STEP, vec2(0), view.lens.cells - 1), 0).x;
}

fn add(sums: ptr<function, Sums>, centre: Centre, way: vec2i, texel: u32) {
    let other = unpack_estimate(texel);
    let at = centre.cell + way * STEP;
    let seen = unpack_guide(textureLoad(guides, clamp(at, vec2(0), view.lens.cells - 1), 0));
    let step = vec3(vec2f(way * STEP), 1.0);
    let height = (dot(centre.start_heights, step) + dot(centre.way_heights, step) * seen.distance) / f32(STEP);
    let deeper = (seen.distance - centre.guide.distance) * centre.per_footprint;
    let sharpness = max(centre.estimate.sharpness, other.sharpness);
    let apart = (dot(step.xy, step.xy) + deeper * deeper) * sharpness * sharpness;
    let difference = other.value - centre.estimate.value;
    let bend = 1.0 - dot(seen.normal, centre.guide.normal);
    // How far the truth there may be from the truth here, as noise.
    let bias = 0.25 * apart + 0.5 * height * height + 2.0 * bend + 0.0001 * dot(step.xy, step.xy);
    let chance = centre.variance + ray_variance(other) * other.noise;
    let surprise = 0.2 * difference * difference / chance + 0.3 * apart + height * height + 4.0 * bend;
    let weight = select(0.0, exp2(-surprise) / (other.noise + bias) + centre.least_weight, other.noise > 0.0 && is_in_grid(at));
    (*sums).weighted += vec3(other.value, 1.0, weight * other.noise) * weight;
    (*sums).sharpness = max((*sums).sharpness, select(0.0, other.sharpness, weight > 0.01));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let cell = vec2i(id.xy);
    if !is_in_grid(cell) {
        return;
    }
    let texel = textureLoad(rough, cell, 0).x;
    let sides = vec4(load(cell, vec2(-1, 0)), load(cell, vec2(1, 0)), load(cell, vec2(0, -1)), load(cell, vec2(0, 1)));
    let corners = vec4(load(cell, vec2(-1, -1)), load(cell, vec2(1, -1)), load(cell, vec2(-1, 1)), load(cell, vec2(1, 1)));
    let own = unpack_estimate(texel);
    let is_even = all((((sides ^ vec4(texel)) | (corners ^ vec4(texel))) & vec4(0x3fffu)) == vec4(0u));
    if is_even || own.noise == 0.0 {
        textureStore(smoothed, cell, vec4(texel));
        return;
    }

    let guide = unpack_guide(textureLoad(guides, cell, 0));
    let per_footprint = 1.0 / footprint_at(guide.distance);
    let starts = (guide.face_normal * per_footprint) * view.lens.start;
    var ways = (guide.face_normal * per_footprint) * view.lens.way;
    ways.z += dot(ways.xy, vec2f(cell));
    // A cell that is alone on its surface does better to borrow a little from any other than to show one ray.
    let least_weight = select(0.0, 0.08 * own.noise * own.noise, signal.kind == OCCLUSION);
    let centre = Centre(cell, own, ray_variance(own) * own.noise, least_weight, guide, per_footprint, vec3(starts.xy, -ways.z * guide.distance), ways);
    var sums = Sums(vec3(own.value, 1.0, 1.0) / own.noise, 0.0);
    add(&sums, centre, vec2(-1, 0), sides.x);
    add(&sums, centre, vec2(1, 0), sides.y);
    add(&sums, centre, vec2(0, -1), sides.z);
    add(&sums, centre, vec2(0, 1), sides.w);
    add(&sums, centre, vec2(-1, -1), corners.x);
    add(&sums, centre, vec2(1, -1), corners.y);
    add(&sums, centre, vec2(-1, 1), corners.z);
    add(&sums, centre, vec2(1, 1), corners.w);
    let means = sums.weighted / sums.weighted.y;
    textureStore(smoothed, cell, pack_estimate(Estimate(means.x, means.z / sums.weighted.y, select(own.sharpness, sums.sharpness, own.sharpness == 0.0))));
}
