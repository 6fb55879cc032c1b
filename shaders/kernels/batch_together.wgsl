// Stores a hit for each invocation of a workgroup, with neighbours writing neighbouring words. If each wrote its
// own, four hits for a ray would take up to 70% longer on an NVIDIA H100. For one hit, the waiting costs more than this saves.

var<workgroup> xrq_i_batch_staged: array<u32, 64u * 9u>;

fn xrq_i_batch_stage(lane: u32, hit: XrqHit) {
    let at = 9u * lane;
    xrq_i_batch_staged[at] = xrq_i_batch_t(hit);
    xrq_i_batch_staged[at + 1u] = bitcast<u32>(hit.u);
    xrq_i_batch_staged[at + 2u] = bitcast<u32>(hit.v);
    xrq_i_batch_staged[at + 3u] = hit.instance;
    xrq_i_batch_staged[at + 4u] = hit.geometry;
    xrq_i_batch_staged[at + 5u] = hit.primitive;
    xrq_i_batch_staged[at + 6u] = hit.front_face;
    xrq_i_batch_staged[at + 7u] = hit.status;
    xrq_i_batch_staged[at + 8u] = hit.iterations;
}

fn xrq_i_batch_copy_word(first_ray: u32, place: u32, word: u32) {
    let ray = first_ray + word / 9u;
    if ray < xrq_i_batch.count {
        xrq_i_batch_hits[xrq_i_batch.hit_words + 9u * (ray * XRQ_I_BATCH_HITS + place) + word % 9u] = xrq_i_batch_staged[word];
    }
}

// Stores what was staged, at this `place` among each ray's hits. All invocations must call it. It has no loop,
// since a driver that ended the search's would end that too.
fn xrq_i_batch_flush(index: u32, place: u32) {
    let lane = index % 64u;
    workgroupBarrier();
    xrq_i_batch_copy_word(index - lane, place, lane);
    xrq_i_batch_copy_word(index - lane, place, lane + 64u);
    xrq_i_batch_copy_word(index - lane, place, lane + 128u);
    xrq_i_batch_copy_word(index - lane, place, lane + 192u);
    xrq_i_batch_copy_word(index - lane, place, lane + 256u);
    xrq_i_batch_copy_word(index - lane, place, lane + 320u);
    xrq_i_batch_copy_word(index - lane, place, lane + 384u);
    xrq_i_batch_copy_word(index - lane, place, lane + 448u);
    xrq_i_batch_copy_word(index - lane, place, lane + 512u);
    workgroupBarrier();
}
