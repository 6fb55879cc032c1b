// Packs an image's alpha into bytes, four to a word. Each row starts on a word.

struct Params { size: vec2u, step: u32, words_per_row: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var image: texture_2d<f32>;
@group(0) @binding(2) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.words_per_row || id.y >= params.size.y {
        return;
    }
    let last = textureDimensions(image) - 1u;
    var alpha: vec4f;
    for (var i = 0u; i < 4u; i++) {
        let texel = vec2(4u * id.x + i, id.y) * params.step + params.step / 2u;
        alpha[i] = textureLoad(image, min(texel, last), 0).a;
    }
    words[id.y * params.words_per_row + id.x] = pack4x8unorm(alpha);
}
