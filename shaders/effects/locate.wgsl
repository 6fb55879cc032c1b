// Finds each cell's surface, where its rays start, and where it was in the last frame.
//
// A depth gives neither the face's normal nor its exact place, so a very short ray along the line of sight
// looks for the triangle that was drawn. That is why no bias needs tuning.

@group(0) @binding(5) var motions: Input;
@group(0) @binding(6) var last_guides: texture_2d<u32>;
@group(0) @binding(7) var guides: texture_storage_2d<rgba16uint, write>;
// The start of the rays, then the upper halves of its offset from the face and of the face's size.
@group(0) @binding(8) var origins: texture_storage_2d<rgba32uint, write>;
// One more than the first of the four cells that held the surface, the way to the others, and a bit for each that counts.
@group(0) @binding(9) var trails: texture_storage_2d<rgba16uint, write>;

// The secant of the most grazing view that the ray is long enough for.
const GRAZING = 32.0;

// The way to the neighbour along `axis` whose depth is the closer.
fn tangent(pixel: vec2i, axis: vec2i, distance: f32) -> vec3f {
    let both = vec2(depth_at(pixel + axis).distance, depth_at(pixel - axis).distance);
    let gaps = select(abs(both - distance), vec2(exp2(100f)), both == vec2(0.0));
    let side = select(1, -1, gaps.y < gaps.x);
    let other = select(select(both.x, both.y, side < 0), distance, all(both == vec2(0.0)));
    let scale = 1.0 / f32(view.pixels_per_cell);
    return (offset_at(view.lens, vec2f(pixel + axis * side) * scale, other) - offset_at(view.lens, vec2f(pixel) * scale, distance)) / footprint_at(distance);
}

struct Drawn {
    hit: XrqI_Hit,
    t: f32,
}

// The first triangle within `slack` of `expected`, or else the one closest to that. The scene may hold things
// that were not drawn, such as glass. Holes do not count, since the renderer has made its own alpha test.
fn find_drawn(ray: XrqRay, expected: f32, slack: f32) -> Drawn {
    var q: XboxRayQuery;
    xrq_trace_ray_inline(&q, view.tlas, XRQ_RAY_FLAG_FORCE_NON_OPAQUE, 0xffu, ray);
    q.may_repeat = true;
    q.hole_flags = XRQ_RAY_FLAG_FORCE_OPAQUE;
    var drawn = Drawn(XrqI_Hit(), exp2(100f));
    while xrq_proceed(&q) {
        let gaps = max(abs(vec2(q.candidate_t, drawn.t) - expected), vec2(slack));
        if gaps.x < gaps.y || (gaps.x == gaps.y && q.candidate_t < drawn.t) {
            drawn = Drawn(q.candidate, q.candidate_t);
        }
    }
    return drawn;
}

// Whether a cell of the last frame lay within `gap` of this face.
fn held(cell: vec2i, offset: vec3f, guide: Guide, gap: f32) -> bool {
    let last = unpack_guide(textureLoad(last_guides, clamp(cell, vec2(0), view.before.cells - 1), 0));
    let height = dot(offset_at(view.before, vec2f(cell), last.distance) - offset, guide.face_normal);
    return abs(height) <= gap && dot(last.normal, guide.normal) > 0.8 && last.distance > 0.0 && all(vec2u(cell) < vec2u(view.before.cells));
}

fn trail(cell: vec2i, pixel: vec2i, guide: Guide) -> vec4u {
    let offset = offset_at(view.lens, vec2f(cell), guide.distance);
    let clip = view.before.to_clip * vec4(offset, 1.0);
    var place = (clip.xy / clip.w - view.before.corner) / view.before.pitch;
    var slack = 0.0;
    if any(view.motion_scale != vec2(0.0)) {
        let motion = textureLoad(motions, view.first_pixel + pixel, 0).xy * view.motion_scale;
        let told = (view.lens.corner - view.before.corner + vec2f(cell) * view.lens.pitch - motion) / view.before.pitch;
        // What moves across the view of itself may have moved as far along it.
        slack = 2.0 * length(told - place);
        place = told;
    }
    if view.has_history == 0u || !(clip.w > 0.0 && all(place > vec2(-1.0)) && all(place < vec2f(view.before.cells))) {
        return vec4(0u);
    }
    let fixed = vec2u((place + 1.0) * 256.0 + 0.5);
    let first = vec2i(fixed >> vec2(8u)) - 1;
    let gap = (0.5 + slack) * footprint_at(guide.distance);
    var counted = 0u;
    for (var tap = 0u; tap < 4u; tap++) {
        counted |= u32(held(first + vec2i(vec2(tap & 1u, tap >> 1u)), offset, guide, gap)) << tap;
    }
    if counted == 0u {
        // A surface that is seen through gaps, as among leaves, was at most near there.
        for (var tap = 0; tap < 32; tap++) {
            let angle = 2.4 * f32(tap);
            let at = vec2i(round(place + vec2(cos(angle), sin(angle)) * sqrt(1.5 + 1.2 * f32(tap))));
            if held(at, offset, guide, gap) {
                return vec4(vec2u(at + 1), 0u, 1u | NEARBY);
            }
        }
    }
    return vec4(fixed >> vec2(8u), (fixed.x & 0xffu) | ((fixed.y & 0xffu) << 8u), counted);
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    let cell = vec2i(id.xy);
    if !is_in_grid(cell) {
        return;
    }
    // A cell of four pixels stands for the first that is not the background.
    var pixel = cell * view.pixels_per_cell;
    var depth = depth_at(pixel);
    for (var other = 1; depth.distance == 0.0 && other < view.pixels_per_cell * view.pixels_per_cell; other++) {
        pixel = cell * 2 + vec2(other & 1, other >> 1u);
        depth = depth_at(pixel);
    }
    if depth.distance == 0.0 {
        textureStore(guides, cell, vec4(0u));
        textureStore(trails, cell, vec4(0u));
        return;
    }

    // A rasteriser may snap a corner by a sixteenth of a pixel, and rounds it in proportion to the scene's size.
    let snapping = footprint_at(depth.distance) / f32(16 * view.pixels_per_cell);
    let rounding = (xrq_i_tlas_header(view.tlas).size + xrq_i_longest(view.anchor)) * XRQ_I_RASTER_ERROR;
    let reach = depth.doubt + GRAZING * (snapping + rounding) + 4.0 * view.tolerance;
    let nearest = max(depth.distance - reach, 0.25 * depth.distance);
    let place = vec2f(pixel) / f32(view.pixels_per_cell);
    let way = view.lens.way * vec3(place, 1.0);
    let ray = XrqRay(view.anchor + offset_at(view.lens, place, nearest), 0.0, way, depth.distance + reach - nearest);
    let drawn = find_drawn(ray, depth.distance - nearest, depth.doubt + 2.0 * snapping);

    var surface = xrq_i_surface(drawn.hit, ray, drawn.t);
    var distance = nearest + drawn.t;
    var size = 0.0;
    if drawn.hit.leaf != 0u {
        let corners = xrq_i_linear(xrq_i_object_to_world(drawn.hit)) * xrq_i_corner_matrix(drawn.hit);
        size = length(max(corners[0], max(corners[1], corners[2])) - min(corners[0], min(corners[1], corners[2])));
    } else {
        // What was drawn is not in the scene, or the ray slipped past its edge.
        distance = depth.distance;
        let across = xrq_i_unit_or(cross(tangent(pixel, vec2(1, 0), distance), tangent(pixel, vec2(0, 1), distance)), normalize(way));
        let position = view.anchor + offset_at(view.lens, place, distance - depth.doubt - 8.0 * snapping);
        surface = XrqSurface(position, 4.0 * snapping + rounding, normal_at(pixel, faceForward(across, way, across)));
    }
    let guide = Guide(distance, surface.normal, normal_at(pixel, surface.normal));
    let sizes = (bitcast<u32>(surface.offset) >> 16u) | (bitcast<u32>(size) & 0xffff0000u);
    textureStore(origins, cell, vec4(bitcast<vec3u>(xrq_spawn_point(surface, surface.normal)), sizes));
    textureStore(guides, cell, pack_guide(guide));
    textureStore(trails, cell, trail(cell, pixel, guide));
}
