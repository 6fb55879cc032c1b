// Reads the atlas that `atlas.rs` describes. It lies where Bevy binds its screen-space occlusion.

import bevy_pbr::render::{mesh_types::MESH_FLAGS_SHADOW_RECEIVER_BIT, mesh_view_bindings as bindings};

// The texel of a fragment, counted from the viewport's corner. A mask has one value for a pixel, which
// is that of its first sample. A fragment that shares its pixel with another surface therefore takes the
// neighbour whose depth is most like its own.
fn texel(frag_coord: vec4f) -> vec2i {
    let corner = vec2i(bindings::view.viewport.xy);
    var best = vec2i(frag_coord.xy);
    @if(MULTISAMPLED && DEPTH_PREPASS && SCREEN_SPACE_AMBIENT_OCCLUSION) {
        let pixel = best;
        let last = corner + vec2i(bindings::view.viewport.zw) - 1;
        var least = 0.25 * abs(textureLoad(bindings::depth_prepass_texture, pixel, 0) - frag_coord.z);
        for (var i = 0; i < 9; i++) {
            let near = clamp(pixel + vec2(i % 3, i / 3) - 1, corner, last);
            let gap = abs(textureLoad(bindings::depth_prepass_texture, near, 0) - frag_coord.z);
            if gap < least {
                least = gap;
                best = near;
            }
        }
    }
    return best - corner;
}

// How much of a directional light reaches `at`, or `untraced` if it has no traced shadow there.
fn directional(index: u32, at: vec2i, mesh_flags: u32, untraced: f32) -> f32 {
    // Blended and transmissive surfaces are not in the depth prepass, so the masks do not show them.
    @if(SCREEN_SPACE_AMBIENT_OCCLUSION && !STANDARD_MATERIAL_SPECULAR_TRANSMISSION) {
        let size = textureDimensions(bindings::screen_space_ambient_occlusion_texture);
        let height = u32(bindings::view.viewport.w);
        // Bevy's own texture is no higher than the viewport.
        if size.y > height && (mesh_flags & MESH_FLAGS_SHADOW_RECEIVER_BIT) != 0u {
            let entry = vec2(index % size.x, size.y - 1u - index / size.x);
            let channel = u32(round(255.0 * textureLoad(bindings::screen_space_ambient_occlusion_texture, entry, 0).r));
            if channel != 0u {
                let tile = vec2(0, i32(channel / 4u * height));
                return textureLoad(bindings::screen_space_ambient_occlusion_texture, tile + at, 0)[channel % 4u];
            }
        }
    }
    return untraced;
}

// The same for a point or spot light.
fn clustered(index: u32, at: vec2i, mesh_flags: u32, untraced: f32) -> f32 {
    return directional(u32(constants::MAX_DIRECTIONAL_LIGHTS) + index, at, mesh_flags, untraced);
}
