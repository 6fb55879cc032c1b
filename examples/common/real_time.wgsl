// Lights a G-buffer with the masks.

struct Lighting {
    clip_to_world: mat4x4f,
    lamp: vec3f,
    has_lamp: u32,
}

@group(0) @binding(0) var<uniform> lighting: Lighting;
@group(0) @binding(1) var depths: texture_2d<f32>;
@group(0) @binding(2) var normals: texture_2d<f32>;
@group(0) @binding(3) var shadows: texture_2d_array<f32>;
@group(0) @binding(4) var occlusion: texture_2d<f32>;

const SKY = vec3(0.45, 0.62, 0.9);
const LAMP_COLOUR = vec3(0.9, 0.8, 0.65);

@fragment
fn main(@builtin(position) at: vec4f) -> @location(0) vec4f {
    let pixel = vec2u(at.xy);
    let depth = textureLoad(depths, pixel, 0).r;
    let open = textureLoad(occlusion, pixel, 0).r;
    if lighting.has_lamp == 0u {
        return vec4(vec3(select(mix(0.02, 0.85, open), 1.0, depth == 0.0)), 1.0);
    }
    if depth == 0.0 {
        return vec4(SKY, 1.0);
    }
    let position = lighting.clip_to_world * vec4((at.xy / vec2f(textureDimensions(depths)) - 0.5) * vec2(2.0, -2.0), depth, 1.0);
    let normal = textureLoad(normals, pixel, 0).xyz;
    let cosine = max(dot(normal, normalize(lighting.lamp - position.xyz / position.w)), 0.0);
    return vec4(SKY * (0.13 + 0.04 * normal.y) * open + LAMP_COLOUR * cosine * textureLoad(shadows, pixel, 0, 0).r, 1.0);
}
