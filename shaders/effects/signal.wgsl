// One light's shadow or the occlusion, and a cell's estimate of it.

struct Signal {
    // The light's position as an offset, or the unit direction to the sun.
    light: vec3f,
    // The light's radius, or the sine of the sun's.
    radius: f32,
    axis: vec3f,
    least_cosine: f32,
    // How far the light reaches, or the occlusion looks.
    range: f32,
    kind: u32,
    mask: u32,
    layer: u32,
    // This frame's shift of the samples.
    shift: vec2u,
    has_history: u32,
}

const OCCLUSION = 0u;
const SUN = 1u;

@group(0) @binding(2) var<uniform> signal: Signal;

struct Estimate {
    // The share of rays that got through.
    value: f32,
    // One over the number of rays that it is worth. An estimate from no ray has 0.
    noise: f32,
    // One over the half width of the penumbra in cells, or 0 if no ray has shown it.
    sharpness: f32,
}

// 14 bits of value, then floats with 4 bits of exponent and 7 and 3 of fraction.
const NOISE_BIAS = 112u << 23u;
const SHARPNESS_BIAS = 117u << 23u;

fn pack_estimate(estimate: Estimate) -> vec4u {
    let noise = (bitcast<u32>(clamp(estimate.noise, exp2(-14f), 1.0)) - NOISE_BIAS + 0x8000u) >> 16u;
    let sharpness = (bitcast<u32>(clamp(estimate.sharpness, exp2(-9f), 32.0)) - SHARPNESS_BIAS + 0x80000u) >> 20u;
    let value = u32(saturate(estimate.value) * 16383.0 + 0.5);
    return vec4(value | select(0u, noise << 14u, estimate.noise > 0.0) | select(0u, sharpness << 25u, estimate.sharpness > 0.0));
}

fn unpack_estimate(texel: u32) -> Estimate {
    let bits = vec2((texel << 2u) & 0x7ff0000u, (texel >> 5u) & 0x7f00000u);
    let floats = select(bitcast<vec2f>(bits + vec2(NOISE_BIAS, SHARPNESS_BIAS)), vec2(0.0), bits == vec2(0u));
    return Estimate(f32(texel & 0x3fffu) * (1.0 / 16383.0), floats.x, floats.y);
}

// The variance of one more ray. Few rays that all agree do not make the next one certain.
fn ray_variance(estimate: Estimate) -> f32 {
    return min(estimate.value * (1.0 - estimate.value) + 0.5 * estimate.noise, 0.25);
}
