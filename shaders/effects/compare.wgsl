// Sums for each block of 4x4 cells how this frame's samples differ from the history.

@group(0) @binding(3) var samples: texture_2d<u32>;
@group(0) @binding(4) var carried: texture_2d<u32>;
// The sum of the differences and its variance, then the excess of their squares and its variance. The first
// variance is negated if every ray got through.
@group(0) @binding(5) var blocks: texture_storage_2d<rgba32float, write>;

fn terms_of(sample: Estimate, last: Estimate) -> vec4f {
    let difference = sample.value - last.value;
    let variance = ray_variance(last) * (1.0 + last.noise);
    // Evenly spread samples tend to differ from the few before them.
    let expected = max(variance, 0.7 * last.noise);
    let is_narrow = max(sample.sharpness, last.sharpness) > 0.3;
    return vec4(difference, variance, vec2(difference * difference - expected, 0.5 * expected) * f32(is_narrow));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var sums = vec4(0.0);
    var is_open = true;
    for (var i = 0u; i < 16u; i++) {
        let cell = 4u * id.xy + vec2(i & 3u, i >> 2u);
        let last = unpack_estimate(textureLoad(carried, cell, 0).x);
        let sample = unpack_estimate(textureLoad(samples, cell, 0).x);
        if is_in_grid(vec2i(cell)) && last.noise > 0.0 {
            sums += terms_of(sample, last);
            is_open &= sample.value == 1.0;
        }
    }
    sums.y *= select(1.0, -1.0, is_open);
    if is_in_grid(vec2i(4u * id.xy)) {
        textureStore(blocks, id.xy, sums);
    }
}
