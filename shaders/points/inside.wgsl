// Whether a point is inside. `xrq_i_cross` is a configuration of rays that only this file uses.

// The count wraps below zero.
fn xrq_i_wind(once: ptr<function, XrqI_Once>, hit: XrqI_Hit) {
    once.count += select(1u, 0xffffffffu, xrq_i_front_face(hit));
}

fn xrq_i_count_crossing(q: ptr<function, XboxRayQuery>, once: ptr<function, XrqI_Once>) {
    if xrq_i_once_offer(q, once) {
        xrq_i_wind(once, q.candidate);
    }
}

struct XrqI_Side {
    is_inside: bool,
    // `XRQ_HIT_MISS`, unless a ray could not run or did not finish.
    status: u32,
}

// A ray votes for inside if it leaves more or fewer surfaces than it enters. On closed meshes all rays agree, so
// two opposite ones settle it. If those differ, two more pairs vote, and inside needs four votes of the six.
fn xrq_i_side(tlas: u32, mask: u32, point: vec3f) -> XrqI_Side {
    var votes = 0u;
    var rays = 0u;
    var status = XRQ_HIT_MISS;
    var direction = XRQ_I_VOTING_DIRECTION;
    var once = xrq_i_once(false, 0u, 0u);
    var is_settled = false;
    while !is_settled {
        var q: XboxRayQuery;
        let ray = xrq_i_once_ray(&once, XrqRay(point, 0.0, direction, XRQ_I_FARTHEST));
        xrq_i_start_at_root(&q, xrq_i_cross_I_NUMBER, tlas, xrq_i_cross_I_FLAGS, mask, ray);
        q.hole_flags = XRQ_RAY_FLAG_FORCE_OPAQUE;
        xrq_i_cross_proceed(&q, &once);
        status = max(status, xrq_i_final_status(&q, XRQ_HIT_MISS));
        let hit = xrq_i_once_take(&once);
        if hit.leaf != 0u {
            xrq_i_wind(&once, hit);
        } else {
            votes += u32(once.count != 0u);
            once.count = 0u;
            direction = -select(direction, direction.yzx, (rays & 1u) == 1u);
            rays += 1u;
            is_settled = (rays == 6u) | ((rays == 2u) & (votes != 1u));
        }
    }
    return XrqI_Side(2u * votes > rays, select(XRQ_HIT_CUT_SHORT, status, is_settled));
}

/// Whether `point` lies inside the scene's closed meshes. Where solids overlap, it is inside.
fn xrq_is_inside(tlas: u32, point: vec3f) -> bool {
    return xrq_is_inside_masked(tlas, 0xffu, point);
}

/// The same, among the instances whose masks share a bit with `mask`.
fn xrq_is_inside_masked(tlas: u32, mask: u32, point: vec3f) -> bool {
    return xrq_i_side(tlas, mask, point).is_inside;
}

/// The distance of `xrq_closest_point`, which is negative inside. Its size is at most `radius`.
fn xrq_signed_distance(tlas: u32, point: vec3f, radius: f32) -> f32 {
    return xrq_signed_distance_masked(tlas, 0xffu, point, radius);
}

/// The same, among the instances whose masks share a bit with `mask`.
fn xrq_signed_distance_masked(tlas: u32, mask: u32, point: vec3f, radius: f32) -> f32 {
    let size = xrq_closest_point_masked(tlas, mask, point, radius).distance;
    // An invalid radius comes back as it was given, and must not read as inside.
    return select(abs(size), -size, size > 0.0 && xrq_is_inside_masked(tlas, mask, point));
}
