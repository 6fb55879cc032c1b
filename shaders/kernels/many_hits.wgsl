// More of the nearest triangles on each ray than registers can hold, kept sorted in the output buffer by an any-hit hook.

struct XrqI_BatchState {
    // The ray's first record in the output, and how many are filled.
    first: u32,
    count: u32,
}

fn xrq_i_nearest_load(index: u32) -> XrqHit {
    let at = xrq_i_batch.hit_words + 9u * index;
    let where_hit = bitcast<vec3f>(vec3(xrq_i_batch_hits[at], xrq_i_batch_hits[at + 1u], xrq_i_batch_hits[at + 2u]));
    return XrqHit(
        where_hit.x, where_hit.y, where_hit.z,
        xrq_i_batch_hits[at + 3u], xrq_i_batch_hits[at + 4u], xrq_i_batch_hits[at + 5u],
        xrq_i_batch_hits[at + 6u], xrq_i_batch_hits[at + 7u], 0u,
    );
}

fn xrq_i_batch_any_hit(q: ptr<function, XboxRayQuery>, list: ptr<function, XrqI_BatchState>) {
    if !xrq_i_batch_counts(q) {
        return;
    }
    let hit = xrq_candidate_hit(q);

    // A split triangle comes once for each of its boxes.
    var place = 0u;
    var is_new = true;
    var seen = 0u;
    for (; seen < list.count; seen++) {
        let other = xrq_i_nearest_load(list.first + seen);
        let order = xrq_i_batch_compare(other, hit);
        is_new = is_new && order != 0;
        place += u32(select(other.t < hit.t, order < 0, other.t == hit.t));
    }
    let saw_all = seen == list.count;
    var free = place;
    if is_new && place < xrq_i_batch.hits_per_ray {
        list.count = min(list.count + 1u, xrq_i_batch.hits_per_ray);
        for (free = list.count - 1u; free > place; free--) {
            xrq_i_batch_store(list.first + free, xrq_i_nearest_load(list.first + free - 1u));
        }
        xrq_i_batch_store(list.first + place, hit);
    }
    if !saw_all || free > place {
        // The driver ended one of the loops early.
        xrq_i_give_up(q);
    } else if list.count == xrq_i_batch.hits_per_ray {
        xrq_shorten_interval(q, xrq_i_nearest_load(list.first + list.count - 1u).t);
    }
}

// Copies how the search ended from a ray's first record to the others. It has a dispatch of its
// own, since a driver that ended the search's loops would end this one too.
fn xrq_i_nearest_spread(first: u32) {
    let status = xrq_i_batch_hits[xrq_i_batch.hit_words + 9u * first + 7u];
    let iterations = xrq_i_batch_hits[xrq_i_batch.hit_words + 9u * first + 8u];
    for (var i = 1u; i < xrq_i_batch.hits_per_ray; i++) {
        var hit = xrq_i_nearest_load(first + i);
        hit.status = select(hit.status, status, status >= XRQ_HIT_INVALID);
        hit.iterations = iterations;
        xrq_i_batch_store(first + i, hit);
    }
}

@compute @workgroup_size(64)
fn xrq_i_batch_main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x >= xrq_i_batch.count {
        return;
    }
    xrq_begin(lane);
    var list = XrqI_BatchState(id.x * xrq_i_batch.hits_per_ray, 0u);
    if xrq_i_batch.phase == 1u {
        xrq_i_nearest_spread(list.first);
        return;
    }
    var q: XboxRayQuery;
    let miss = xrq_committed_hit(&q);
    for (var i = 0u; i < xrq_i_batch.hits_per_ray; i++) {
        xrq_i_batch_store(list.first + i, miss);
    }

    xrq_i_batch_start(&q, xrq_i_batch_ray(id.x));
    q.may_repeat = true;
    xrq_proceed(&q, &list);

    var hit = xrq_i_nearest_load(list.first);
    hit.status = xrq_i_final_status(&q, hit.status);
    hit.iterations = q.iterations;
    xrq_i_batch_store(list.first, hit);
    xrq_i_batch_note(id.x, hit.status);
}
