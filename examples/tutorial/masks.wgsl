// Step 2: lighting with the masks.

@group(1) @binding(0) var shadows: texture_2d_array<f32>;
@group(1) @binding(1) var occlusion: texture_2d<f32>;

fn with_masks(pixel: Pixel) -> vec3f {
    // Layer 0 belongs to the first light.
    let sunlit = textureLoad(shadows, vec2u(pixel.at), 0, 0).r;
    let open = textureLoad(occlusion, vec2u(pixel.at), 0).r;
    return shade(pixel.material, pixel.normal, sunlit, open);
}
