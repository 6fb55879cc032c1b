// The one reader of the scene's buffer. `docs/format.md` lays the rows out.

// Shifts, unlike a mask, cancel against the compiler's addressing.
fn xrq_i_row(link: u32) -> u32 {
    return (link << 4u) >> 4u;
}

fn xrq_i_kind(link: u32) -> u32 {
    return link & ~XRQ_I_ROW_MASK;
}

fn xrq_i_is_triangles(link: u32) -> bool {
    return i32(link) < 0;
}

fn xrq_i_words(row: u32) -> vec4u {
    return xrq_i_scene[row];
}

fn xrq_i_floats(row: u32) -> vec4f {
    return bitcast<vec4f>(xrq_i_scene[row]);
}

// As `TlasHeader` on the host.
struct XrqI_TlasHeader {
    root: u32,
    size: f32,
    // The bits of a float, which are zero unless the tree opens instances.
    opened_within: u32,
    row: u32,
    // Whether the scene is of this format, and has ever had such an id.
    is_known: bool,
}

// The header of a TLAS that was removed is empty.
fn xrq_i_tlas_header(tlas: u32) -> XrqI_TlasHeader {
    let directory = xrq_i_scene[XRQ_I_TLAS_DIRECTORY];
    let row = directory.y + (tlas & directory.z) * XRQ_I_TLAS_ROWS;
    let entry = xrq_i_scene[row];
    let words = select(vec4(XRQ_I_NOTHING, 0u, 0u, 0u), entry, entry.y == tlas);
    return XrqI_TlasHeader(words.x, bitcast<f32>(words.z), words.w, row, (directory.x == XRQ_I_DIRECTORY_TAG) & (tlas <= directory.w));
}

// Whether some BLAS may hold copies of a triangle that no ring joins.
fn xrq_i_has_loose_copies() -> bool {
    return xrq_i_scene[XRQ_I_REPEATS].x != 0u;
}

// The root of a TLAS's tree of whole instances, if it opens some.
fn xrq_i_whole_root(header: XrqI_TlasHeader) -> u32 {
    return xrq_i_scene[header.row + 1u].x;
}

// `node` is a row.
fn xrq_i_child(node: u32, slot: u32) -> u32 {
    return xrq_i_scene[node + XRQ_I_NODE_CHILDREN][slot];
}

fn xrq_i_children(node: u32) -> vec4u {
    return xrq_i_scene[node + XRQ_I_NODE_CHILDREN];
}

fn xrq_i_parent(node: u32) -> u32 {
    return xrq_i_scene[node + XRQ_I_NODE_PARENT].x;
}

// One side of all four boxes of a node, by the byte at which its row starts.
fn xrq_i_planes(byte: u32) -> vec4f {
    return xrq_i_floats(byte >> 4u);
}

// The low corner of one box of the node at `row`; with XRQ_I_NODE_HIGH added to that, the high one.
fn xrq_i_box_corner(row: u32, slot: u32) -> vec3f {
    return vec3(xrq_i_floats(row)[slot], xrq_i_floats(row + 1u)[slot], xrq_i_floats(row + 2u)[slot]);
}

// One coordinate of the corners a, b, c and d of a triangle record, by the record's row plus the axis.
fn xrq_i_coordinates(axis_row: u32) -> vec4f {
    return xrq_i_floats(axis_row + 1u);
}

// As `Ids` on the host.
struct XrqI_RecordIds {
    halves: vec2u,
    bits: u32,
    extra: u32,
}

fn xrq_i_record_ids(leaf: u32) -> XrqI_RecordIds {
    let words = xrq_i_scene[xrq_i_row(leaf)];
    return XrqI_RecordIds(words.xy, words.z, words.w);
}

// The primitive's index and its info word.
fn xrq_i_ids(leaf: u32) -> vec2u {
    let ids = xrq_i_record_ids(leaf);
    let half = select(ids.halves.x, ids.halves.y, (leaf & XRQ_I_SECOND) != 0u);
    let info = (half & ~XRQ_I_PRIMITIVE_MASK) | (ids.bits & XRQ_I_PRIMITIVE_MASK);
    return select(vec2(half & XRQ_I_PRIMITIVE_MASK, info), vec2(0u), leaf == 0u);
}

// A word of what starts at `row`.
fn xrq_i_word(row: u32, index: u32) -> u32 {
    return xrq_i_scene[row + index / 4u][index % 4u];
}

// The first row of an `InstanceRecord`.
struct XrqI_InstanceHead {
    entry: u32,
    bits: u32,
    parent: u32,
    trimmed_entry: u32,
}

fn xrq_i_instance_head(instance: u32) -> XrqI_InstanceHead {
    let words = xrq_i_scene[instance];
    return XrqI_InstanceHead(words.x, words.y, words.z, words.w);
}

fn xrq_i_user_data(instance: u32, geometry: u32) -> u32 {
    return xrq_i_word(xrq_i_scene[instance + XRQ_I_INSTANCE_IDS].w, geometry);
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
