// The nearest few triangles on each ray, kept sorted in registers. Registers have no index, so the host
// writes `xrq_i_few_empty`, `xrq_i_few_insert` and `xrq_i_few_store`, with a call for each place in the list.

struct XrqI_Entry {
    // The bits of t, which order as it does.
    t: u32,
    hit: XrqI_Hit,
}

const XRQ_I_NO_ENTRY = XrqI_Entry(0xffffffffu, XrqI_Hit());

struct XrqI_BatchState {
    entries: array<XrqI_Entry, XRQ_I_BATCH_HITS>,
}

// Gives the earlier of the two, and leaves the later in `moving`. A split triangle comes once for
// each of its boxes, always with the same t, and only one copy is kept.
fn xrq_i_few_order(q: ptr<function, XboxRayQuery>, placed: XrqI_Entry, moving: ptr<function, XrqI_Entry>) -> XrqI_Entry {
    var earlier = placed;
    var is_before = moving.t < placed.t;
    if (moving.t == placed.t) & (placed.hit.leaf != 0u) {
        let order = xrq_i_batch_compare(xrq_i_describe(q, moving.hit, 0.0), xrq_i_describe(q, placed.hit, 0.0));
        is_before = order < 0;
        if order == 0 {
            *moving = XRQ_I_NO_ENTRY;
        }
    }
    if is_before {
        earlier = *moving;
        *moving = placed;
    }
    return earlier;
}

fn xrq_i_few_answer(q: ptr<function, XboxRayQuery>, index: u32, place: u32, entry: XrqI_Entry) {
    var hit = xrq_i_describe(q, entry.hit, bitcast<f32>(entry.t));
    hit.status = xrq_i_final_status(q, hit.status);
    xrq_i_batch_stage(index % 64u, hit);
    xrq_i_batch_flush(index, place);
}

fn xrq_i_batch_any_hit(q: ptr<function, XboxRayQuery>, list: ptr<function, XrqI_BatchState>) {
    if xrq_i_batch_counts(q) {
        var moving = XrqI_Entry(bitcast<u32>(q.candidate_t), q.candidate);
        xrq_i_few_insert(q, list, &moving);
        if list.entries[XRQ_I_BATCH_HITS - 1u].hit.leaf != 0u {
            xrq_shorten_interval(q, bitcast<f32>(list.entries[XRQ_I_BATCH_HITS - 1u].t));
        }
    }
}

@compute @workgroup_size(64)
fn xrq_i_batch_main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    var list = xrq_i_few_empty();
    var q: XboxRayQuery;
    if id.x < xrq_i_batch.count {
        xrq_i_batch_start(&q, xrq_i_batch_ray(id.x));
        q.may_repeat = true;
        xrq_proceed(&q, &list);
        xrq_i_batch_note(id.x, xrq_i_final_status(&q, XRQ_HIT_MISS));
    }
    xrq_i_few_store(&q, id.x, list);
}
