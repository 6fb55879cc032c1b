// The holes in triangles: a micromap that knows most of each, and an alpha mask for the rest.

// The micromap's verdict at the barycentrics `uv`. Its cells are squares, row by row along u.
fn xrq_i_cell_coverage(micromap: u32, level: u32, uv: vec2f) -> u32 {
    let side = XRQ_I_FEWEST_CELLS << level;
    let cell = vec2u(uv * f32(side));
    let i = min(cell.x, side - 1u);
    let index = i * (2u * side + 1u - i) / 2u + min(cell.y, side - 1u - i);
    return (xrq_i_word(micromap, index / 16u) >> (index % 16u * 2u)) & 3u;
}

// The four texels around a point of an image, and the weights of the later ones across and down.
struct XrqI_Footprint {
    texels: vec4u,
    weights: vec2f,
}

fn xrq_i_wrap(texel: vec2f, size: f32, mode: u32) -> vec2u {
    let period = select(size, 2.0 * size, mode == XRQ_I_WRAP_MIRROR);
    let tiled = texel - floor((texel + 0.5) / period) * period;
    let wrapped = select(min(tiled, 2.0 * size - 1.0 - tiled), texel, mode == XRQ_I_WRAP_CLAMP);
    return vec2u(clamp(wrapped, vec2(0.0), vec2(size - 1.0)));
}

fn xrq_i_footprint(point: vec2f, size: vec2u, sampling: u32) -> XrqI_Footprint {
    let scaled = point * vec2f(size);
    let at = select(scaled - 0.5, floor(scaled), (sampling & XRQ_I_NEAREST) != 0u);
    let low = floor(at);
    var x = u32(low.x) + vec2(0u, 1u);
    var y = u32(low.y) + vec2(0u, 1u);
    if !all((low >= vec2(0.0)) & (low + 1.0 < vec2f(size))) {
        x = xrq_i_wrap(low.x + vec2(0.0, 1.0), f32(size.x), sampling & 3u);
        y = xrq_i_wrap(low.y + vec2(0.0, 1.0), f32(size.y), (sampling >> 2u) & 3u);
    }
    return XrqI_Footprint(x.xyxy + y.xxyy * size.x, at - low);
}

// The alpha in a footprint, given the word that holds each of its texels.
fn xrq_i_filter(footprint: XrqI_Footprint, words: vec4u) -> f32 {
    let alphas = vec4f((words >> (footprint.texels % 4u * 8u)) & vec4(0xffu)) / 255.0;
    let columns = alphas.xy + (alphas.zw - alphas.xy) * footprint.weights.y;
    return columns.x + (columns.y - columns.x) * footprint.weights.x;
}

// The texture coordinates, and the factor on alpha, between those of three corners.
fn xrq_i_mask_point(a: vec3f, b: vec3f, c: vec3f, uv: vec2f) -> vec3f {
    return a + (b - a) * uv.x + (c - a) * uv.y;
}

// The alpha test of the triangle whose `MaskedCorners` start at `row`.
fn xrq_i_passes_mask(row: u32, uv: vec2f) -> bool {
    let point = xrq_i_mask_point(xrq_i_floats(row).xyz, xrq_i_floats(row + 1u).xyz, xrq_i_floats(row + 2u).xyz, uv);
    let header = xrq_i_words(row - xrq_i_words(row).w);
    let footprint = xrq_i_footprint(point.xy, vec2(header.z & 0xffffu, header.z >> 16u), header.w);
    let at = footprint.texels / 4u;
    let words = vec4(xrq_i_word(header.x, at.x), xrq_i_word(header.x, at.y), xrq_i_word(header.x, at.z), xrq_i_word(header.x, at.w));
    return xrq_i_filter(footprint, words) * point.z >= bitcast<f32>(header.y);
}

// Whether a triangle is solid or clear where it was hit; mixed, if that is not the scene's to say.
fn xrq_i_coverage(hit: XrqI_Hit) -> u32 {
    let ids = xrq_i_record_ids(hit.leaf);
    var coverage = XRQ_I_MIXED;
    if (ids.bits & XRQ_I_HAS_HOLES) != 0u {
        let level = (ids.bits >> XRQ_I_LEVEL_SHIFT) & 3u;
        let has_mask = (ids.bits & XRQ_I_HAS_MASK) != 0u;
        // A geometry's triangles lie in order, each with its corners before its micromap.
        let corner_rows = select(0u, 3u, has_mask);
        let rows = corner_rows + ((XRQ_I_MICROMAP_ROWS >> (level * 8u)) & 0xffu);
        let micromap = ids.extra + (xrq_i_ids(hit.leaf).x - (ids.halves.x & XRQ_I_PRIMITIVE_MASK)) * rows;
        let uv = xrq_i_barycentrics(hit);
        coverage = xrq_i_cell_coverage(micromap, level, uv);
        if (coverage == XRQ_I_MIXED) & has_mask {
            coverage = select(XRQ_I_CLEAR, XRQ_I_SOLID, xrq_i_passes_mask(micromap - corner_rows, uv));
        }
    }
    return coverage;
}
