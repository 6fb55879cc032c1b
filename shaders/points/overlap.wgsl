// The listing of what touches a box or a sphere. `xrq_i_touch` is a configuration of the walk that only this file uses.

// Tests one triangle of a record.
fn xrq_i_touch_i_visit_triangles(q: ptr<function, XrqOverlapQuery>, pauses: bool) {
    let record = xrq_i_row(q.link);
    let second = (q.link & XRQ_I_SECOND) != 0u;
    let corners = transpose(xrq_i_region_corners(q, record));
    let third = select(corners[2], corners[3], second);
    var touches: bool;
    if q.is_box {
        touches = xrq_i_touches_box(corners[0], corners[1], third, q.low, q.high);
    } else {
        touches = bitcast<i32>(xrq_i_on_triangle(corners[0], corners[1], third).squared) <= q.reach;
    }
    if touches {
        q.candidate = xrq_i_region_triangle(q, record, second);
        q.candidate_record = record;
    }
    q.link |= XRQ_I_SECOND;
    if second {
        xrq_i_touch_i_leave_record(q);
    }
}

fn xrq_i_touch_i_visit_box(q: ptr<function, XrqOverlapQuery>, pauses: bool) {
    q.candidate = XrqI_Hit(q.instance, q.link, vec2(0.0));
}

// Of the copies of a split triangle, it is listed from the first whose leaf the search comes to.
fn xrq_i_touch_i_offer(q: ptr<function, XrqOverlapQuery>, state: ptr<function, xrq_i_touch_i_State>) {
    let record = q.candidate_record;
    if xrq_i_is_triangles(q.candidate.leaf) && (xrq_i_record_ids(record).bits & XRQ_I_SPLIT) != 0u {
        var place = xrq_i_record_ids(record).extra;
        var copy = xrq_i_copy_at(place);
        var is_later = false;
        for (; copy != record; copy = xrq_i_copy_at(place)) {
            is_later = copy < record && ((xrq_i_region_test_node(q, place & XRQ_I_NODE_MASK).bits >> (place & 3u)) & 1u) != 0u;
            if is_later {
                break;
            }
            place = xrq_i_record_ids(copy).extra;
        }
        if copy != record {
            q.candidate = XrqI_Hit();
            // Otherwise the driver ended the loop.
            q.cut_short |= !is_later;
        }
    } else if xrq_i_is_triangles(q.candidate.leaf) && xrq_i_has_loose_copies() {
        xrq_i_touch_i_park(q);
        if !xrq_i_is_first_copy(q) {
            q.candidate = XrqI_Hit();
        }
        xrq_i_touch_i_claim_stack(q);
    }
    q.candidate_record = 0u;
}

/// Starts a listing of the primitives that touch the box from `low` to `high`, among the instances whose masks
/// share a bit with `mask`. It drops any earlier one.
fn xrq_overlap_box(q: ptr<function, XrqOverlapQuery>, tlas: u32, mask: u32, low: vec3f, high: vec3f) {
    let is_number = max(xrq_i_magnitude(low), xrq_i_magnitude(high)) <= XRQ_I_INFINITY_BITS;
    let root = xrq_i_start_region(q, tlas, mask, vec3(0.0), 0.0, is_number && all(low <= high));
    xrq_i_go_to_root(q, root);
    q.low = clamp(low, vec3(-XRQ_I_LONGEST_RADIUS), vec3(XRQ_I_LONGEST_RADIUS));
    q.high = clamp(high, vec3(-XRQ_I_LONGEST_RADIUS), vec3(XRQ_I_LONGEST_RADIUS));
    q.is_box = true;
}

/// The same for a sphere, which is solid.
fn xrq_overlap_sphere(q: ptr<function, XrqOverlapQuery>, tlas: u32, mask: u32, centre: vec3f, radius: f32) {
    let root = xrq_i_start_region(q, tlas, mask, centre, radius, true);
    xrq_i_go_to_root(q, root);
}

/// Goes on to the next primitive. False means that the listing is over. Each triangle that touches comes once,
/// and each procedural primitive whose box may. Other queries can run between two calls.
fn xrq_overlap_proceed(q: ptr<function, XrqOverlapQuery>) -> bool {
    xrq_i_touch_i_walk(q);
    // The driver ended the loop before the candidate was told from its copies.
    if (q.candidate.leaf != 0u) & (q.candidate_record != 0u) {
        q.candidate = XrqI_Hit();
        q.cut_short = true;
        q.link = XRQ_I_NOTHING;
    }
    return q.candidate.leaf != 0u;
}

/// The primitive that the listing has come to.
fn xrq_overlap_primitive(q: ptr<function, XrqOverlapQuery>) -> XrqPrimitive {
    return xrq_i_primitive(q.candidate);
}

/// The vertices of the triangle that the listing has come to, in the world: one in each column.
fn xrq_overlap_positions(q: ptr<function, XrqOverlapQuery>) -> mat3x3f {
    let to_world = xrq_i_object_to_world(q.candidate);
    return xrq_i_linear(to_world) * xrq_i_corner_matrix(q.candidate) + mat3x3(to_world[3], to_world[3], to_world[3]);
}

/// After the last `xrq_overlap_proceed`: `XRQ_HIT_MISS` if the listing was whole, else `XRQ_HIT_INVALID` or
/// `XRQ_HIT_CUT_SHORT`.
fn xrq_overlap_status(q: ptr<function, XrqOverlapQuery>) -> u32 {
    return select(xrq_i_region_status(q, XrqI_Hit()), XRQ_HIT_CUT_SHORT, (q.link != XRQ_I_NOTHING) & (q.nodes_below != 0u));
}
