// A point, a sphere or a box on its way through the trees, and its test against the boxes of a node.
//
// All is measured in the world: an instance's boxes and corners are brought there, and not the other way
// round. So distances are right under any transform.

/// One listing of the primitives that touch a box or a sphere. Declare it with `var` and pass it by pointer.
/// It has no public members.
struct XrqOverlapQuery {
    // Everything is measured from here: the centre of a sphere, or zero for a box.
    anchor: vec3f,
    // What is wanted lies within a distance of this box, which for a sphere is a point.
    low: vec3f,
    high: vec3f,
    is_box: bool,
    // The bits of that distance's square, and of the one up to which boxes are searched.
    squared: i32,
    reach: i32,
    mask: u32,
    // Whether only the nearest child of each node is visited.
    is_greedy: bool,

    // As in an `XboxRayQuery`.
    nodes_below: u32,
    instance: u32,
    link: u32,
    top: u32,
    parked: u32,
    ticket: u32,
    candidate: XrqI_Hit,
    committed: XrqI_Hit,
    invalid: bool,
    cut_short: bool,
    iterations: u32,
    is_limited: bool,
    // The row of the record in which the candidate was found, and a point on a committed procedural primitive.
    candidate_record: u32,
    procedural: XrqProceduralPoint,
}

// Squared distances that differ by up to this many last places may be equal but for rounding.
const XRQ_I_DISTANCE_SLACK = 32;

// Beyond this a radius reaches everything, and its square would soon overflow.
const XRQ_I_LONGEST_RADIUS = 9.223372036854775808e18f;

// Readies a search, and gives its root: nothing if it is invalid.
fn xrq_i_start_region(q: ptr<function, XrqOverlapQuery>, tlas: u32, mask: u32, anchor: vec3f, radius: f32, is_valid: bool) -> u32 {
    let header = xrq_i_tlas_header(tlas);
    *q = XrqOverlapQuery();
    q.anchor = anchor;
    q.mask = mask & 0xffu;
    q.invalid = !(is_valid & header.is_known & xrq_i_has_magnitude(anchor, 0.0, XRQ_MAX_COORDINATE) & (xrq_i_rank(radius) <= XRQ_I_INFINITY_BITS));
    let bounded = bitcast<f32>(min(xrq_i_rank(radius), bitcast<u32>(XRQ_I_LONGEST_RADIUS)));
    q.squared = bitcast<i32>(bounded * bounded);
    q.reach = q.squared + XRQ_I_DISTANCE_SLACK;
    // The parts of an opened instance have tighter boxes in the TLAS than they get here, so the copies of a
    // split triangle could not agree on which of them is reached.
    let root = select(header.root, xrq_i_whole_root(header), header.opened_within != 0u);
    return select(root, XRQ_I_NOTHING, q.invalid);
}

fn xrq_i_go_to_root(q: ptr<function, XrqOverlapQuery>, root: u32) {
    q.link = root;
    q.nodes_below = XRQ_I_KIND_INSTANCE;
    q.parked = XRQ_I_END_MARK;
    q.ticket = 0u;
}

fn xrq_i_region_change_space(q: ptr<function, XrqOverlapQuery>) -> bool {
    var enters = true;
    q.nodes_below = XRQ_I_KIND_INSTANCE;
    if q.link >= XRQ_I_KIND_INSTANCE {
        q.instance = xrq_i_row(q.link);
        let head = xrq_i_instance_head(q.instance);
        q.link = head.entry;
        enters = (head.bits & q.mask) != 0u;
        if enters & ((head.bits & XRQ_I_INSTANCE_IDENTITY) == 0u) {
            q.nodes_below = XRQ_I_KIND_TLAS_NODE;
        }
    }
    return enters;
}

// Four points: a column for each axis.
fn xrq_i_lanes(row: u32) -> mat3x4f {
    return mat3x4(xrq_i_floats(row), xrq_i_floats(row + 1u), xrq_i_floats(row + 2u));
}

// One coordinate, less the `anchor`'s, of the lowest corner of four boxes once they are transformed by a matrix's `row`.
// With `low` and `high` swapped, it is the highest. Each step keeps the order of its inputs, so a box still holds
// all that it held.
fn xrq_i_lowest(row: vec4f, anchor: f32, low: mat3x4f, high: mat3x4f) -> vec4f {
    let x = fma(vec4(row.x), select(low[0], high[0], row.x < 0.0), vec4(row.w - anchor));
    return fma(vec4(row.z), select(low[2], high[2], row.z < 0.0), fma(vec4(row.y), select(low[1], high[1], row.y < 0.0), x));
}

fn xrq_i_lowest_in_world(instance: u32, anchor: vec3f, low: mat3x4f, high: mat3x4f) -> mat3x4f {
    let m = xrq_i_lanes(instance + XRQ_I_INSTANCE_TO_WORLD);
    return mat3x4(xrq_i_lowest(m[0], anchor.x, low, high), xrq_i_lowest(m[1], anchor.y, low, high), xrq_i_lowest(m[2], anchor.z, low, high));
}

fn xrq_i_less(points: mat3x4f, point: vec3f) -> mat3x4f {
    return mat3x4(points[0] - point.x, points[1] - point.y, points[2] - point.z);
}

fn xrq_i_dots(a: mat3x4f, b: mat3x4f) -> vec4f {
    return fma(a[0], b[0], fma(a[1], b[1], a[2] * b[2]));
}

// The corners a, b, c and d of a record, from the anchor.
fn xrq_i_region_corners(q: ptr<function, XrqOverlapQuery>, record: u32) -> mat3x4f {
    let stored = xrq_i_lanes(record + 1u);
    if q.nodes_below == XRQ_I_KIND_INSTANCE {
        return xrq_i_less(stored, q.anchor);
    }
    return xrq_i_lowest_in_world(q.instance, q.anchor, stored, stored);
}

fn xrq_i_region_test_node(q: ptr<function, XrqOverlapQuery>, node: u32) -> XrqI_BoxHits {
    let stored_low = xrq_i_lanes(node);
    let stored_high = xrq_i_lanes(node + XRQ_I_NODE_HIGH);
    var low: mat3x4f;
    var high: mat3x4f;
    if q.nodes_below == XRQ_I_KIND_INSTANCE {
        low = xrq_i_less(stored_low, q.anchor);
        high = xrq_i_less(stored_high, q.anchor);
    } else {
        low = xrq_i_lowest_in_world(q.instance, q.anchor, stored_low, stored_high);
        high = xrq_i_lowest_in_world(q.instance, q.anchor, stored_high, stored_low);
    }
    let gaps = mat3x4(
        max(max(low[0] - q.high.x, q.low.x - high[0]), vec4(0.0)),
        max(max(low[1] - q.high.y, q.low.y - high[1]), vec4(0.0)),
        max(max(low[2] - q.high.z, q.low.z - high[2]), vec4(0.0)),
    );
    let squared = bitcast<vec4i>(xrq_i_dots(gaps, gaps)) & vec4(-8);
    let is_missed = (squared > vec4(q.reach)) | (xrq_i_children(node) == vec4(XRQ_I_NOTHING));

    // A point often lies in several boxes, and their middles then tell them apart. A shorter reach culls the
    // nearest child only along with all the others, which recovery relies on.
    let middles = low + high;
    let off_middle = abs(middles[0]) + abs(middles[1]) + abs(middles[2]);
    let distances = select(bitcast<vec4u>(squared) | vec4(0x80000000u), bitcast<vec4u>(off_middle), squared == vec4(0));
    let ranks = select((distances >> vec4(1u)) & vec4(0x7ffffffcu), vec4(0x80000000u), is_missed);
    let keys = ranks + vec4(0u, 1u, 2u, 3u);
    let nearest = min(min(min(keys.x, keys.y), keys.z), keys.w) & 3u;
    let bits = select(vec4(1u, 2u, 4u, 8u), vec4(0u), is_missed);
    return XrqI_BoxHits((bits.x | bits.y | bits.z | bits.w) & select(0xfu, 1u << nearest, q.is_greedy), nearest, ranks);
}

fn xrq_i_stored_triangle(record: u32, second: bool) -> mat3x3f {
    let stored = transpose(xrq_i_lanes(record + 1u));
    return mat3x3(stored[0], stored[1], select(stored[2], stored[3], second));
}

// The triangle in one half of a record, as the caller knows it. It is zero if the mask rules it out or it has no area.
fn xrq_i_region_triangle(q: ptr<function, XrqOverlapQuery>, record: u32, second: bool) -> XrqI_Hit {
    let corners = xrq_i_stored_triangle(record, second);
    let edges = xrq_i_scaled_edges(corners);
    var has_area = any(edges[0].yzx * edges[1].zxy != edges[0].zxy * edges[1].yzx);
    // A lone triangle's record has its first corner again for the second half's third.
    if !has_area && any(corners[2] != corners[0]) {
        has_area = any(xrq_i_exact_cross(edges[0], edges[1]) != vec3(0.0));
    }
    let leaf = XRQ_I_TRIANGLES | select(0u, XRQ_I_SECOND, second) | record;
    let hit = xrq_i_original(XrqI_Hit(q.instance, leaf, vec2(0.0)), q.mask);
    return XrqI_Hit(hit.instance, select(0u, hit.leaf, has_area), hit.weights);
}

/// A primitive that a point query has met.
struct XrqPrimitive {
    /// The positions of its instance, its geometry and itself.
    instance: u32,
    geometry: u32,
    primitive: u32,
    /// The instance's id and the geometry's user data.
    instance_id: u32,
    user_data: u32,
    /// Otherwise it is a triangle.
    is_procedural: bool,
    /// The instance's transform: `m * vec4(point, 1.0)`.
    object_to_world: mat4x3f,
}

/// The point of a procedural primitive that is nearest to some point, in the world.
struct XrqProceduralPoint {
    position: vec3f,
    /// False passes the primitive over.
    exists: bool,
    normal: vec3f,
}

fn xrq_i_primitive(hit: XrqI_Hit) -> XrqPrimitive {
    let ids = xrq_i_instance_ids(hit.instance);
    let is_procedural = xrq_i_kind(hit.leaf) == XRQ_I_KIND_BOX;
    return XrqPrimitive(ids.x, xrq_i_geometry_index(hit), xrq_i_ids(hit.leaf).x, ids.y, xrq_i_geometry_user_data(hit), is_procedural, xrq_i_object_to_world(hit));
}

fn xrq_i_region_status(q: ptr<function, XrqOverlapQuery>, hit: XrqI_Hit) -> u32 {
    let found = select(select(XRQ_HIT_PROCEDURAL, XRQ_HIT_TRIANGLE, xrq_i_is_triangles(hit.leaf)), XRQ_HIT_MISS, hit.leaf == 0u);
    return select(select(found, XRQ_HIT_CUT_SHORT, q.cut_short), XRQ_HIT_INVALID, q.invalid);
}
