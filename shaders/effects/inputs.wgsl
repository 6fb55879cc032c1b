// Reads the renderer's textures. The host declares `Input`, which is multisampled or not.

@group(0) @binding(3) var depths: Input;
@group(0) @binding(4) var normals: Input;

// The distance along a line of sight, and how far the depth's precision leaves it in doubt.
struct Depth {
    // The background has 0.
    distance: f32,
    doubt: f32,
}

fn depth_at(pixel: vec2i) -> Depth {
    let depth = textureLoad(depths, view.first_pixel + clamp(pixel, vec2(0), view.pixels - 1), 0).x;
    let cell = vec3(vec2f(pixel) / f32(view.pixels_per_cell), 1.0);
    let start = view.lens.to_clip * vec4(view.lens.start * cell, 1.0);
    let way = view.lens.to_clip * vec4(view.lens.way * cell, 0.0);
    let rate = way.z - depth * way.w;
    let distance = (depth * start.w - start.z) / rate;
    if !(depth > 0.0 && depth < 1.0 && distance > 0.0 && distance < exp2(60f)) || any(vec2u(pixel) >= vec2u(view.pixels)) {
        return Depth();
    }
    // The renderer rounds each term of its own product, in world space.
    let row = vec3(view.lens.to_clip[0].z, view.lens.to_clip[1].z, view.lens.to_clip[2].z);
    let rounding = (abs(start.z) + abs(way.z) * distance + dot(abs(row), abs(view.anchor))) * exp2(-21f);
    return Depth(distance, (view.depth_quantum * (start.w + way.w * distance) + rounding) / abs(rate));
}

// The renderer's unit normal on the side of `face_normal`, or that if it has none.
fn normal_at(pixel: vec2i, face_normal: vec3f) -> vec3f {
    if view.normal_coding.x == 0.0 {
        return face_normal;
    }
    let stored = textureLoad(normals, view.first_pixel + pixel, 0).xyz;
    let normal = view.normal_to_world * (stored * view.normal_coding.x + view.normal_coding.y);
    let square = dot(normal, normal);
    let side = select(1.0, -1.0, dot(normal, face_normal) < 0.0);
    return select(face_normal, normal * (side * inverseSqrt(square)), square > 0.01 && square < 100.0);
}
