// The closest point. `xrq_i_near` is a configuration of the walk that only this file uses.

/// The point of a scene that is nearest to some point. It has the layout of `xrq::ClosestPoint`: 64 bytes.
struct XrqClosestPoint {
    /// In the world.
    position: vec3f,
    /// How far away it is. If nothing was found, this is the radius.
    distance: f32,
    /// The unit normal of the triangle's front, in the world.
    normal: vec3f,
    /// One of the `XRQ_HIT_` values.
    status: u32,
    /// The weights of the triangle's second and third vertices.
    uv: vec2f,
    /// The positions of the instance, geometry and primitive; 0xffffffff if nothing was found.
    instance: u32,
    geometry: u32,
    primitive: u32,
    /// The instance's id and the geometry's user data.
    instance_id: u32,
    user_data: u32,
    /// The steps taken.
    iterations: u32,
}

// From far away, all of a scene is equally near but for rounding. After this many steps, a search therefore
// looks only for what is clearly nearer.
const XRQ_I_PATIENCE = 4096u;

// Commits `hit` if it is nearer than the committed one, or as near and earlier in the scene.
fn xrq_i_near_commit(q: ptr<function, XrqOverlapQuery>, hit: XrqI_Hit, squared: i32) -> bool {
    var is_better = (hit.leaf != 0u) & (squared <= q.squared);
    if is_better & (squared == q.squared) & (q.committed.leaf != 0u) {
        is_better = xrq_i_compare_names(xrq_i_name(hit), xrq_i_name(q.committed)) < 0;
    }
    if is_better {
        q.committed = hit;
        q.squared = squared;
    }
    return is_better;
}

fn xrq_i_near_update_reach(q: ptr<function, XrqOverlapQuery>) {
    let is_late = (q.iterations > XRQ_I_PATIENCE) & (q.committed.leaf != 0u);
    q.reach = q.squared + select(XRQ_I_DISTANCE_SLACK, -XRQ_I_DISTANCE_SLACK, is_late);
}

fn xrq_i_near_i_visit_triangles(q: ptr<function, XrqOverlapQuery>, pauses: bool) {
    xrq_i_near_i_count_step(q);
    let record = xrq_i_row(q.link);
    let corners = transpose(xrq_i_region_corners(q, record));

    // No point of the record is nearer than its corners are along some one direction.
    let toward = corners[0] + corners[1];
    let depths = toward * corners;
    let least = max(min(min(depths.x, depths.y), min(depths.z, depths.w)), 0.0) * inverseSqrt(max(dot(toward, toward), exp2(-126f)));
    if bitcast<i32>(least * least) <= q.reach {
        let both = bitcast<vec2i>(vec2(
            xrq_i_on_triangle(corners[0], corners[1], corners[2]).squared,
            xrq_i_on_triangle(corners[0], corners[1], corners[3]).squared,
        ));
        if both.x <= q.squared {
            xrq_i_near_commit(q, xrq_i_region_triangle(q, record, false), both.x);
        }
        if both.y <= q.squared {
            xrq_i_near_commit(q, xrq_i_region_triangle(q, record, true), both.y);
        }
    }
    xrq_i_near_update_reach(q);
    xrq_i_near_i_leave_record(q);
}

fn xrq_i_near_i_visit_box(q: ptr<function, XrqOverlapQuery>, pauses: bool) {
    if XRQ_I_HAS_PROCEDURAL_POINTS {
        q.candidate = XrqI_Hit(q.instance, q.link, vec2(0.0));
    }
}

fn xrq_i_near_i_offer(q: ptr<function, XrqOverlapQuery>, state: ptr<function, xrq_i_near_i_State>) {
    if XRQ_I_HAS_PROCEDURAL_POINTS {
        xrq_i_near_i_park(q);
        let found = xrq_i_procedural_point(xrq_i_primitive(q.candidate), q.anchor);
        let way = found.position - q.anchor;
        if found.exists && xrq_i_has_magnitude(way, 0.0, XRQ_I_LONGEST_RADIUS) && xrq_i_near_commit(q, q.candidate, bitcast<i32>(dot(way, way))) {
            q.procedural = found;
        }
        xrq_i_near_update_reach(q);
        xrq_i_near_i_claim_stack(q);
    }
    q.candidate = XrqI_Hit();
}

fn xrq_i_near_result(q: ptr<function, XrqOverlapQuery>, radius: f32) -> XrqClosestPoint {
    var result = XrqClosestPoint();
    result.status = xrq_i_region_status(q, q.committed);
    result.iterations = q.iterations;
    result.distance = radius;
    var name = vec3(0xffffffffu);
    if q.committed.leaf != 0u {
        name = xrq_i_name(q.committed);
        result.instance_id = xrq_i_instance_ids(q.committed.instance).y;
        result.user_data = xrq_i_geometry_user_data(q.committed);
        result.distance = min(sqrt(bitcast<f32>(q.squared)), radius);
        result.position = q.procedural.position;
        result.normal = q.procedural.normal;
    }
    if xrq_i_is_triangles(q.committed.leaf) {
        let to_world = xrq_i_object_to_world(q.committed);
        let turned = xrq_i_linear(to_world) * xrq_i_corner_matrix(q.committed);
        let shift = to_world[3] - q.anchor;
        let found = xrq_i_on_triangle(turned[0] + shift, turned[1] + shift, turned[2] + shift);
        // The point is reached by the shorter way, which has the smaller error: from the anchor or from a corner.
        let across = (turned[1] - turned[0]) * found.weights.x + (turned[2] - turned[0]) * found.weights.y;
        result.position = select(q.anchor + found.point, turned[0] + to_world[3] + across, dot(across, across) < found.squared);
        result.normal = xrq_i_world_normal(q.committed);
        result.uv = found.weights;
    }
    result.instance = name.x;
    result.geometry = name.y;
    result.primitive = name.z;
    return result;
}

/// The point of the scene that is nearest to `point`, if one lies within `radius`. Of primitives that are equally
/// near, it is on the first by instance, geometry and index. Alpha masks and flags play no part.
fn xrq_closest_point(tlas: u32, point: vec3f, radius: f32) -> XrqClosestPoint {
    return xrq_closest_point_masked(tlas, 0xffu, point, radius);
}

/// The same, among the instances whose masks share a bit with `mask`.
fn xrq_closest_point_masked(tlas: u32, mask: u32, point: vec3f, radius: f32) -> XrqClosestPoint {
    var q: XrqOverlapQuery;
    let root = xrq_i_start_region(&q, tlas, mask, point, radius, true);
    // The stack keeps no distances, so whatever is pushed gets visited. A first way down to one leaf
    // shortens a long radius before anything is pushed.
    q.is_greedy = radius * 64.0 > xrq_i_tlas_header(tlas).size;
    var is_done = false;
    while !is_done {
        xrq_i_go_to_root(&q, root);
        xrq_i_near_i_walk(&q);
        is_done = !q.is_greedy;
        q.is_greedy = false;
    }
    q.cut_short |= !is_done;
    return xrq_i_near_result(&q, radius);
}
