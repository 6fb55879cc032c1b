// What every pass knows of the camera and of the surfaces that it sees.
//
// Rays are traced from the cells of a grid, which are the viewport's pixels or every other one. Positions
// are offsets from an anchor at the camera, so that they stay exact far from the world's origin.

struct Lens {
    to_clip: mat4x4f,
    // These take (x, y, 1) of a cell to the start of its line of sight, and to its way per unit of distance.
    start: mat3x3f,
    way: mat3x3f,
    // The width of a cell at distance 0, and its growth per unit.
    footprint: vec2f,
    // A cell's x and y in clip space are `corner + cell * pitch`.
    corner: vec2f,
    pitch: vec2f,
    cells: vec2i,
}

struct View {
    lens: Lens,
    // The last frame's, about this frame's anchor.
    before: Lens,
    anchor: vec3f,
    tlas: u32,
    normal_to_world: mat3x3f,
    // A stored normal times x, plus y, is the normal. x is 0 if there are none.
    normal_coding: vec2f,
    // From a stored motion to clip space. It is 0 if there are none.
    motion_scale: vec2f,
    first_pixel: vec2i,
    pixels: vec2i,
    pixels_per_cell: i32,
    depth_quantum: f32,
    tolerance: f32,
    has_history: u32,
}

@group(0) @binding(1) var<uniform> view: View;

fn offset_at(lens: Lens, cell: vec2f, distance: f32) -> vec3f {
    return lens.start * vec3(cell, 1.0) + (lens.way * vec3(cell, 1.0)) * distance;
}

fn footprint_at(distance: f32) -> f32 {
    return view.lens.footprint.x + view.lens.footprint.y * distance;
}

fn is_in_grid(cell: vec2i) -> bool {
    return all(vec2u(cell) < vec2u(view.lens.cells));
}

// In a trail: its one cell is only near where the surface was.
const NEARBY = 16u;

// What tells one surface from another.
struct Guide {
    // Along the line of sight. The background has 0.
    distance: f32,
    face_normal: vec3f,
    normal: vec3f,
}

// An octahedral map, with 8 bits an axis.
fn pack_normal(normal: vec3f) -> u32 {
    let n = normal / dot(abs(normal), vec3(1.0));
    let folded = (1.0 - abs(n.yx)) * select(vec2(-1.0), vec2(1.0), n.xy >= vec2(0.0));
    return pack4x8snorm(vec4(select(n.xy, folded, n.z < 0.0), 0.0, 0.0));
}

fn unpack_normal(bits: u32) -> vec3f {
    let xy = unpack4x8snorm(bits).xy;
    let z = 1.0 - abs(xy.x) - abs(xy.y);
    return normalize(vec3(xy + min(z, 0.0) * sign(xy), z));
}

fn pack_guide(guide: Guide) -> vec4u {
    let bits = bitcast<u32>(guide.distance);
    return vec4(bits & 0xffffu, bits >> 16u, pack_normal(guide.face_normal), pack_normal(guide.normal));
}

fn unpack_guide(texel: vec4u) -> Guide {
    return Guide(bitcast<f32>(texel.x | (texel.y << 16u)), unpack_normal(texel.z), unpack_normal(texel.w));
}
