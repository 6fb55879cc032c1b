// Hands a whole search to the driver's ray query. The driver only finds primitives: what becomes of
// each is decided by the code that the software walk uses.

// Finishes the search, unless it must be left to the software walk.
fn QUERY__try_hardware(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY__State>) {
    let flags = QUERY__flags(q);
    let offers_triangles = !q.disableAHS
        && (flags & (XRQ_RAY_FLAG_FORCE_OPAQUE | XRQ_RAY_FLAG_CULL_NON_OPAQUE | XRQ_RAY_FLAG_SKIP_TRIANGLES)) == 0u;
    let wants_triangles = q.wanted.x && (flags & XRQ_RAY_FLAG_SKIP_TRIANGLES) == 0u;
    let wants_boxes = QUERY__wants_boxes(q, pauses);
    let may_pause = pauses && ((offers_triangles && !QUERY__HAS_ANY_HIT) || (wants_boxes && !QUERY__HAS_INTERSECTION));
    let slot = xrq__driver_slot(q);
    q.fresh_tlas = 0u;
    if may_pause || slot >= XRQ__DRIVER_TLASES {
        return;
    }

    let tlas = xrq__driver[XRQ__DRIVER_TLAS_ROW + slot];
    let driver_flags = xrq__driver_flags(q, flags, offers_triangles && QUERY__HAS_ANY_HIT, wants_boxes, tlas.z != 0u);
    let ray = RayDesc(driver_flags, q.mask, q.ray.t_min, q.ray.t_max, q.ray.origin, q.ray.direction);
    var search: ray_query;
    // INITIALIZE
    while xrq__has_work(q) && rayQueryProceed(&search) {
        let found = rayQueryGetCandidateIntersection(&search);
        let is_triangle = xrq__is_driver_triangle(found);
        let hit = xrq__driver_hit(tlas.y, found);
        if select(wants_boxes && (xrq__ids(hit.leaf).y & XRQ__INACTIVE) == 0u, wants_triangles && xrq__is_inside(q, found.t), is_triangle) {
            QUERY__judge(q, hit, select(0.0, found.t, is_triangle), is_triangle, false, state);
        }
        if q.committed.leaf == hit.leaf && q.committed.instance == hit.instance {
            if is_triangle {
                rayQueryConfirmIntersection(&search);
            } else {
                rayQueryGenerateIntersection(&search, q.ray.t_max);
            }
        }
    }

    // wgpu tells of an opaque hit only now, which is as if it had been found last.
    if xrq__has_work(q) {
        let found = rayQueryGetCommittedIntersection(&search);
        if xrq__is_driver_triangle(found) && xrq__is_inside(q, found.t) {
            xrq__commit(q, xrq__driver_hit(tlas.y, found), found.t);
        }
    }
    q.link = XRQ__KIND_NOTHING;
    q.used_hardware = true;
}
