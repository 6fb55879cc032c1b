// The alpha test of glTF's MASK materials, over the words of an `AlphaTable`.

@group(1) @binding(0) var<storage, read> xrq_i_alpha: array<u32>;

fn xrq_i_alpha_vertex(at: u32) -> vec3f {
    return bitcast<vec3f>(vec3(xrq_i_alpha[at], xrq_i_alpha[at + 1u], xrq_i_alpha[at + 2u]));
}

fn xrq_i_alpha_texel(image: u32, size: vec2f, wrap: vec2u, texel: vec2f) -> f32 {
    let period = select(size, 2.0 * size, wrap == vec2(2u));
    let tiled = texel - floor((texel + 0.5) / period) * period;
    let wrapped = select(min(tiled, 2.0 * size - 1.0 - tiled), texel, wrap == vec2(1u));
    let at = vec2u(clamp(wrapped, vec2(0.0), size - 1.0));
    let index = at.y * u32(size.x) + at.x;
    return f32((xrq_i_alpha[image + 2u + index / 4u] >> (index % 4u * 8u)) & 0xffu) / 255.0;
}

/// Whether the triangle candidate is solid where the ray meets it.
fn xrq_alpha_is_solid(q: ptr<function, XboxRayQuery>) -> bool {
    let mask = xrq_candidate_geometry_user_data(q);
    if mask == 0u {
        return true;
    }
    let image = xrq_i_alpha[mask];
    let cutoff = bitcast<f32>(xrq_i_alpha[mask + 1u]);
    let sampling = xrq_i_alpha[mask + 2u];
    let corners = mask + 3u + 9u * xrq_candidate_primitive_index(q);
    let weights = xrq_candidate_triangle_barycentrics(q);
    let first = xrq_i_alpha_vertex(corners);
    let point = first + (xrq_i_alpha_vertex(corners + 3u) - first) * weights.x + (xrq_i_alpha_vertex(corners + 6u) - first) * weights.y;

    let size = vec2f(vec2(xrq_i_alpha[image], xrq_i_alpha[image + 1u]));
    let wrap = vec2(sampling, sampling >> 2u) & vec2(3u);
    let at = select(point.xy * size - 0.5, floor(point.xy * size), (sampling & 16u) != 0u);
    let low = floor(at);
    let top = vec2(xrq_i_alpha_texel(image, size, wrap, low), xrq_i_alpha_texel(image, size, wrap, low + vec2(1.0, 0.0)));
    let bottom = vec2(xrq_i_alpha_texel(image, size, wrap, low + vec2(0.0, 1.0)), xrq_i_alpha_texel(image, size, wrap, low + 1.0));
    let columns = top + (bottom - top) * (at.y - low.y);
    return (columns.x + (columns.y - columns.x) * (at.x - low.x)) * point.z >= cutoff;
}

/// An any-hit hook that commits the candidate where it is solid.
fn xrq_alpha_test(q: ptr<function, XboxRayQuery>) {
    if xrq_alpha_is_solid(q) {
        xrq_commit_non_opaque_triangle_hit(q);
    }
}
