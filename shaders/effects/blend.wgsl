// Adds each cell's sample to as much of its history as still holds.

@group(0) @binding(3) var samples: texture_2d<u32>;
@group(0) @binding(4) var carried: texture_2d<u32>;
@group(0) @binding(5) var limits: texture_2d<f32>;
@group(0) @binding(6) var history: texture_storage_2d<r32uint, write>;

// How many frames of a cell's history still hold, if a sharp edge has moved over it. Such an edge changes too few
// cells for the blocks to show. But it changes them the same way, and from values that had no doubt in them.
fn limit_at_edge(cell: vec2i, difference: f32) -> f32 {
    var along = 0.0;
    var variance = 0.4;
    for (var i = 0; i < 9; i++) {
        let at = clamp(cell + vec2(i % 3, i / 3) - 1, vec2(0), view.lens.cells - 1);
        let last = unpack_estimate(textureLoad(carried, at, 0).x);
        let other = select(0.0, unpack_estimate(textureLoad(samples, at, 0).x).value - last.value, last.noise > 0.0) * sign(difference);
        along += other;
        // A change the other way is a sign of noise.
        variance += last.value * (1.0 - last.value) - 4.0 * min(other, 0.0);
    }
    return max(32.0 * exp2(-4.0 * max(along * inverseSqrt(variance) - 1.8, 0.0)) - 1.0, 0.0);
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if !is_in_grid(vec2i(id.xy)) {
        return;
    }
    var now = unpack_estimate(textureLoad(samples, id.xy, 0).x);
    let last = unpack_estimate(textureLoad(carried, id.xy, 0).x);
    var kept = select(0.0, min(1.0 / last.noise, textureLoad(limits, id.xy / 4u, 0).x), last.noise > 0.0);
    if kept > 0.0 && max(now.sharpness, last.sharpness) > 1.0 && abs(now.value - last.value) > 0.1 {
        kept = min(kept, limit_at_edge(vec2i(id.xy), now.value - last.value));
    }
    if kept > 0.0 {
        now.noise = 1.0 / (kept + 1.0);
        now.value = mix(last.value, now.value, now.noise);
        if now.sharpness == 0.0 {
            now.sharpness = select(0.0, last.sharpness, now.value < 0.998);
        } else if last.sharpness > 0.0 {
            now.sharpness = exp2(mix(log2(last.sharpness), log2(now.sharpness), max(now.noise, 0.25)));
        }
    }
    textureStore(history, id.xy, pack_estimate(now));
}
