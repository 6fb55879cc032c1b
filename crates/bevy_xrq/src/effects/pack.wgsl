// Fills the tiles of the atlas. The third workgroup index is the tile.

struct Params { size: vec2u, shadows_corner: vec2u, occlusion_corner: vec2u }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var shadows: texture_2d_array<f32>;
@group(0) @binding(2) var occlusion: texture_2d<f32>;
@group(0) @binding(3) var atlas: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= params.size) {
        return;
    }
    // Either input may be one white texel.
    let at = min(params.shadows_corner + id.xy, textureDimensions(shadows) - 1u);
    var channels = vec4(1.0);
    for (var i = 0u; i < 4u; i++) {
        let channel = 4u * id.z + i;
        if channel == 0u {
            channels[i] = textureLoad(occlusion, min(params.occlusion_corner + id.xy, textureDimensions(occlusion) - 1u), 0).r;
        } else if channel <= textureNumLayers(shadows) {
            channels[i] = textureLoad(shadows, at, channel - 1u, 0).r;
        }
    }
    textureStore(atlas, vec2(id.x, id.y + id.z * params.size.y), channels);
}
