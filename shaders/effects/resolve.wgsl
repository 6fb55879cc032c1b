// Writes each pixel's mask, from the cells around it that lie on its surface.

@group(0) @binding(5) var guides: texture_2d<u32>;
@group(0) @binding(6) var estimates: texture_2d<u32>;
@group(0) @binding(7) var shadows: texture_storage_2d_array<rgba8unorm, write>;
@group(0) @binding(8) var occlusion: texture_storage_2d<rgba8unorm, write>;

fn between_cells(pixel: vec2i) -> f32 {
    let depth = depth_at(pixel);
    if depth.distance == 0.0 {
        return 1.0;
    }
    let place = vec2f(pixel) / f32(view.pixels_per_cell);
    let offset = offset_at(view.lens, place, depth.distance);
    let per_slack = 1.0 / (0.25 * footprint_at(depth.distance) + depth.doubt);
    // A pixel with only the background around it is open.
    var sums = vec2(1e-30);
    for (var tap = 0; tap < 4; tap++) {
        let at = min(vec2i(place) + vec2(tap & 1, tap >> 1u), view.lens.cells - 1);
        let guide = unpack_guide(textureLoad(guides, at, 0));
        let shares = 1.001 - abs(vec2f(at) - place);
        let height = dot(offset_at(view.lens, vec2f(at), guide.distance) - offset, guide.face_normal) * per_slack;
        let unlikeness = 1.0 + height * height + 16.0 * (1.0 - dot(normal_at(pixel, guide.normal), guide.normal));
        let weight = select(shares.x * shares.y / (unlikeness * unlikeness), 0.0, guide.distance == 0.0);
        sums += vec2(unpack_estimate(textureLoad(estimates, at, 0).x).value, 1.0) * weight;
    }
    return sums.x / sums.y;
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let pixel = vec2i(id.xy);
    if any(pixel >= view.pixels) {
        return;
    }
    var value: f32;
    if view.pixels_per_cell == 1 {
        value = unpack_estimate(textureLoad(estimates, pixel, 0).x).value;
    } else {
        value = between_cells(pixel);
    }
    let grey = vec4(vec3(value), 1.0);
    if signal.kind == OCCLUSION {
        textureStore(occlusion, view.first_pixel + pixel, grey);
    } else {
        textureStore(shadows, view.first_pixel + pixel, signal.layer, grey);
    }
}
