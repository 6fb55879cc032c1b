// Adds each cell's sample to as much of its history as still holds.

@group(0) @binding(3) var samples: texture_2d<u32>;
@group(0) @binding(4) var carried: texture_2d<u32>;
@group(0) @binding(5) var limits: texture_2d<f32>;
@group(0) @binding(6) var history: texture_storage_2d<r32uint, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if !is_in_grid(vec2i(id.xy)) {
        return;
    }
    var now = unpack_estimate(textureLoad(samples, id.xy, 0).x);
    let last = unpack_estimate(textureLoad(carried, id.xy, 0).x);
    let kept = select(0.0, min(1.0 / last.noise, textureLoad(limits, id.xy / 4u, 0).x), last.noise > 0.0);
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
