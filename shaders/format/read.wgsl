// The one reader of the scene's buffer. `docs/format.md` lays the rows out.

fn xrq_i_row(link: u32) -> u32 {
    return link >> XRQ_I_ROW_SHIFT;
}

fn xrq_i_kind(link: u32) -> u32 {
    return link & XRQ_I_KIND_MASK;
}

fn xrq_i_is_triangles(link: u32) -> bool {
    return (link & XRQ_I_TRIANGLES) != 0u;
}

fn xrq_i_floats(row: u32) -> vec4f {
    return bitcast<vec4f>(xrq_i_scene[row]);
}

// As `TlasHeader` on the host.
struct XrqI_TlasHeader {
    root: u32,
    tag: u32,
    size: f32,
    // The bits of a float, which are zero unless the tree opens instances.
    opened_within: u32,
}

fn xrq_i_tlas_header(tlas: u32) -> XrqI_TlasHeader {
    let words = xrq_i_scene[tlas];
    return XrqI_TlasHeader(words.x, words.y, bitcast<f32>(words.z), words.w);
}

// `node` is an absolute link with no kind, and the links that these give are absolute too.
fn xrq_i_child(node: u32, slot: u32) -> u32 {
    return node + xrq_i_scene[xrq_i_row(node) + XRQ_I_NODE_CHILDREN][slot];
}

fn xrq_i_parent(node: u32) -> u32 {
    return node + xrq_i_scene[xrq_i_row(node) + XRQ_I_NODE_PARENT].x;
}

// One side of all four boxes of a node, by the byte at which its row starts.
fn xrq_i_planes(byte: u32) -> vec4f {
    return xrq_i_floats(byte >> 4u);
}

// The low corner of one box of the node at `row`; with XRQ_I_NODE_HIGH added to that, the high one.
fn xrq_i_box_corner(row: u32, slot: u32) -> vec3f {
    return vec3(xrq_i_floats(row)[slot], xrq_i_floats(row + 1u)[slot], xrq_i_floats(row + 2u)[slot]);
}

// One coordinate of the corners a, b, c and d of a triangle record, whose axes have a row each.
fn xrq_i_coordinates(axis_row: u32) -> vec4f {
    return xrq_i_floats(axis_row);
}

// The primitive's index and its info word.
fn xrq_i_ids(leaf: u32) -> vec2u {
    let row = xrq_i_row(leaf);
    if (leaf & XRQ_I_PAIRS) != 0u {
        let ids = xrq_i_scene[row + 3u];
        return select(ids.xy, ids.zw, (leaf & XRQ_I_SECOND) != 0u);
    }
    if xrq_i_is_triangles(leaf) {
        return vec2(xrq_i_scene[row].w, xrq_i_scene[row + 1u].w);
    }
    return select(xrq_i_scene[row].xy, vec2(0u), leaf == 0u);
}

// The first row of an `InstanceRecord`.
struct XrqI_InstanceHead {
    entry: u32,
    bits: u32,
    parent: u32,
    user_data_row: u32,
}

fn xrq_i_instance_head(instance: u32) -> XrqI_InstanceHead {
    let words = xrq_i_scene[instance];
    return XrqI_InstanceHead(words.x, words.y, words.z, words.w);
}

fn xrq_i_user_data(instance: u32, geometry: u32) -> u32 {
    return xrq_i_scene[xrq_i_instance_head(instance).user_data_row + geometry / 4u][geometry % 4u];
}

// The instance's index, id and hit group contribution.
fn xrq_i_instance_ids(instance: u32) -> vec3u {
    return xrq_i_scene[instance + XRQ_I_INSTANCE_IDS].xyz;
}

fn xrq_i_instance_flags(instance: u32) -> u32 {
    return xrq_i_instance_head(instance).bits >> XRQ_I_INSTANCE_FLAGS_SHIFT;
}

// Three rows as a matrix of four columns, which applies as `m * vec4(point, 1.0)`.
fn xrq_i_matrix(row: u32) -> mat4x3f {
    return transpose(mat3x4(xrq_i_floats(row), xrq_i_floats(row + 1u), xrq_i_floats(row + 2u)));
}
