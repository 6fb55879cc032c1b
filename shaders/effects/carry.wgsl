// Fetches a cell's history from where its surface was in the last frame.

@group(0) @binding(6) var trails: texture_2d<u32>;
@group(0) @binding(7) var history: texture_2d<u32>;

struct Carried {
    estimate: Estimate,
    // The variance of the fetch's taps about the point, in cells squared.
    blur: f32,
}

fn carry(cell: vec2u) -> Carried {
    if signal.has_history == 0u {
        return Carried();
    }
    let trail = textureLoad(trails, cell, 0);
    let way = vec2f(vec2(trail.z & 0xffu, trail.z >> 8u)) / 256.0;
    var sum = vec3(0.0);
    var sharpness = vec2(0.0);
    for (var tap = 0u; tap < 4u; tap++) {
        let side = vec2(tap & 1u, tap >> 1u);
        let shares = select(1.0 - way, way, side == vec2(1u));
        let weight = shares.x * shares.y;
        if ((trail.w >> tap) & 1u) != 0u && weight > 0.0 {
            let last = unpack_estimate(textureLoad(history, trail.xy + side - 1u, 0).x);
            let count = weight / last.noise;
            sum += select(vec3(0.0), vec3(last.value * count, count, weight), last.noise > 0.0);
            sharpness += vec2(last.sharpness, f32(last.sharpness > 0.0)) * weight;
        }
    }
    if sum.z == 0.0 {
        return Carried();
    }
    let blur = select(dot(way, 1.0 - way), 3.0, trail.w >= NEARBY);
    let noise = sum.z / sum.y + 0.01 * blur + 0.02 * (1.0 - sum.z);
    return Carried(Estimate(sum.x / sum.y, noise, sharpness.x / max(sharpness.y, 1e-9)), blur);
}

// Each fetch between cells blurs, which a narrow penumbra counts as noise.
fn weighed(last: Carried, sample: Estimate) -> Estimate {
    if sample.noise == 0.0 || last.estimate.noise == 0.0 {
        return Estimate();
    }
    var estimate = last.estimate;
    let sharpness = max(estimate.sharpness, sample.sharpness);
    estimate.noise += 0.3 * min(sharpness * sharpness, 10.0) * last.blur;
    return estimate;
}
