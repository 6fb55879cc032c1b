// A batch in a caller's buffers: whole rays in, whole hits out.

@group(0) @binding(2) var<storage, read> xrq_i_batch_rays: array<vec4f>;

fn xrq_i_batch_ray(index: u32) -> XrqRay {
    let at = xrq_i_batch.ray_words / 4u + 2u * index;
    return XrqRay(xrq_i_batch_rays[at].xyz, xrq_i_batch_rays[at].w, xrq_i_batch_rays[at + 1u].xyz, xrq_i_batch_rays[at + 1u].w);
}

fn xrq_i_batch_answer(index: u32, q: ptr<function, XboxRayQuery>) {
    xrq_i_batch_store(index, xrq_committed_hit(q));
}

fn xrq_i_batch_note(index: u32, status: u32) {}
