// Reads the caller's vertices and indices.

@group(1) @binding(0) var<storage, read> vertex_words: array<u32>;
@group(1) @binding(1) var<storage, read> index_words: array<u32>;

const GEOMETRY_ROWS = 6u;

struct Geometry {
    row: u32,
    offset_words: u32,
    stride_words: u32,
    vertex_count: u32,
    buffer: u32,
    has_transform: bool,
}

fn geometry_at(row: u32) -> Geometry {
    let head = table[row];
    return Geometry(row, head.x, head.y, head.z, head.w >> 1u, (head.w & 1u) != 0u);
}

struct Vertex {
    position: vec3f,
    // It exists, is finite and lies within the limit.
    is_valid: bool,
}

// The point that starts `skip` words into element `index`.
fn point_at(geometry: Geometry, index: u32, skip: u32) -> Vertex {
    if index >= geometry.vertex_count {
        return Vertex();
    }
    let at = geometry.offset_words + index * geometry.stride_words + skip;
    var position = bitcast<vec3f>(vec3(vertex_words[at], vertex_words[at + 1u], vertex_words[at + 2u]));
    let is_finite = is_within(position, FAR);
    if geometry.has_transform {
        // Spelt out, so that a vertex gets the same bits wherever this is inlined.
        let x = bitcast<vec4f>(table[geometry.row + 1u]);
        let y = bitcast<vec4f>(table[geometry.row + 2u]);
        let z = bitcast<vec4f>(table[geometry.row + 3u]);
        position = fma(x.xyz, position.xxx, fma(y.xyz, position.yyy, fma(z.xyz, position.zzz, vec3(x.w, y.w, z.w))));
    }
    let is_valid = is_finite && is_within(position, XRQ_MAX_COORDINATE);
    return Vertex(select(vec3(0.0), position, is_valid), is_valid);
}

// The vertex numbers of a triangle.
fn corners_of(geometry: Geometry, triangle: u32) -> vec3u {
    // The indices' offset and size count in halves of words.
    let indices = table[geometry.row + 4u];
    let corners = 3u * triangle + vec3(0u, 1u, 2u);
    if indices.y == 0u {
        return corners;
    }
    let at = indices.x + corners * indices.y;
    let stored = vec3(index_words[at.x / 2u], index_words[at.y / 2u], index_words[at.z / 2u]);
    return select(stored, (stored >> (at % 2u * 16u)) & vec3(0xffffu), indices.y == 1u);
}

fn triangle_bounds(a: Vertex, b: Vertex, c: Vertex) -> Bounds {
    if !(a.is_valid && b.is_valid && c.is_valid) {
        return EMPTY;
    }
    return Bounds(min(a.position, min(b.position, c.position)), max(a.position, max(b.position, c.position)));
}
