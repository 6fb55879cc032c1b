// The nearest few triangles on each ray, kept sorted in the output buffer by an any-hit hook.

struct Xrq__Nearest {
    // The ray's first record in the output, and how many are filled.
    first: u32,
    count: u32,
}

fn xrq__nearest_load(index: u32) -> XrqBatchHit {
    let at = xrq__batch.hit_words + 9u * index;
    let where_hit = bitcast<vec3f>(vec3(xrq__batch_hits[at], xrq__batch_hits[at + 1u], xrq__batch_hits[at + 2u]));
    return XrqBatchHit(
        where_hit.x, where_hit.y, where_hit.z,
        xrq__batch_hits[at + 3u], xrq__batch_hits[at + 4u], xrq__batch_hits[at + 5u],
        xrq__batch_hits[at + 6u], xrq__batch_hits[at + 7u], 0u,
    );
}

fn xrq__nearest_is_same(a: XrqBatchHit, b: XrqBatchHit) -> bool {
    return a.instance == b.instance && a.geometry == b.geometry && a.primitive == b.primitive;
}

fn xrq__nearest_is_before(a: XrqBatchHit, b: XrqBatchHit) -> bool {
    if a.t != b.t {
        return a.t < b.t;
    }
    if a.instance != b.instance {
        return a.instance < b.instance;
    }
    return select(a.geometry < b.geometry, a.primitive < b.primitive, a.geometry == b.geometry);
}

fn xrq__batch_any_hit(q: ptr<function, XboxRayQuery>, list: ptr<function, Xrq__Nearest>) {
    // The ray is traced as non-opaque so that every triangle comes here; the caller's flags apply now.
    let is_opaque = xrq__is_opaque(xrq__batch.flags, xrq__instance_flags(q.candidate.instance), xrq__ids(q.candidate.leaf).y);
    if xrq__is_culled_by_opacity(xrq__batch.flags, is_opaque) || !(is_opaque || xrq__batch_is_solid(q)) {
        return;
    }
    let hit = xrq__batch_describe(q.candidate, xrq_candidate_triangle_ray_t(q));

    // A split triangle comes once for each of its boxes.
    var place = 0u;
    var is_new = true;
    var seen = 0u;
    for (; seen < list.count; seen++) {
        let other = xrq__nearest_load(list.first + seen);
        is_new = is_new && !xrq__nearest_is_same(hit, other);
        place += u32(xrq__nearest_is_before(other, hit));
    }
    let saw_all = seen == list.count;
    var free = place;
    if is_new && place < xrq__batch.hits_per_ray {
        list.count = min(list.count + 1u, xrq__batch.hits_per_ray);
        for (free = list.count - 1u; free > place; free--) {
            xrq__batch_store(list.first + free, xrq__nearest_load(list.first + free - 1u));
        }
        xrq__batch_store(list.first + place, hit);
    }
    if !saw_all || free > place {
        // The driver ended one of the loops early.
        xrq__give_up(q);
    } else if list.count == xrq__batch.hits_per_ray {
        xrq_shorten_interval(q, xrq__nearest_load(list.first + list.count - 1u).t);
    }
}

// Copies how the search ended from a ray's first record to the others. It has a dispatch of its
// own, since a driver that ended the search's loops would end this one too.
fn xrq__nearest_spread(first: u32) {
    let status = xrq__batch_hits[xrq__batch.hit_words + 9u * first + 7u];
    let iterations = xrq__batch_hits[xrq__batch.hit_words + 9u * first + 8u];
    for (var i = 1u; i < xrq__batch.hits_per_ray; i++) {
        var hit = xrq__nearest_load(first + i);
        hit.status = select(hit.status, status, status >= XRQ__BATCH_INVALID);
        hit.iterations = iterations;
        xrq__batch_store(first + i, hit);
    }
}

@compute @workgroup_size(64)
fn xrq__batch_main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x >= xrq__batch.count {
        return;
    }
    xrq_begin(lane);
    var list = Xrq__Nearest(id.x * xrq__batch.hits_per_ray, 0u);
    if xrq__batch.phase == 1u {
        xrq__nearest_spread(list.first);
        return;
    }
    for (var i = 0u; i < xrq__batch.hits_per_ray; i++) {
        xrq__batch_store(list.first + i, xrq__batch_miss());
    }

    let face_flags = XRQ_RAY_FLAG_CULL_BACK_FACING_TRIANGLES | XRQ_RAY_FLAG_CULL_FRONT_FACING_TRIANGLES | XRQ_RAY_FLAG_SKIP_TRIANGLES;
    // Illegal flags are passed on whole, to be refused.
    let flags = select(xrq__batch.flags, (xrq__batch.flags & face_flags) | XRQ_RAY_FLAG_FORCE_NON_OPAQUE, xrq__are_legal(xrq__batch.flags));
    var q: XboxRayQuery;
    xrq_trace_ray_inline_no_is(&q, xrq__batch.tlas, flags, xrq__batch.mask, xrq__batch_ray(id.x));
    xrq__batch_limit(&q);
    xrq_proceed(&q, &list);

    var hit = xrq__nearest_load(list.first);
    hit.status = xrq__batch_status(&q, hit.status);
    hit.iterations = xrq__batch_iterations(&q);
    xrq__batch_store(list.first, hit);
}
