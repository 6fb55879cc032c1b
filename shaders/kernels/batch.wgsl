// What the batch tracer's kernels share: their parameters, and the storing of a hit.

struct XrqI_Batch {
    tlas: u32,
    flags: u32,
    mask: u32,
    max_iterations: u32,
    hits_per_ray: u32,
    count: u32,
    // Bindings start at aligned offsets, so each buffer has some words to skip.
    ray_words: u32,
    hit_words: u32,
    // Which of the kernel's dispatches over these rays this is.
    phase: u32,
}

@group(0) @binding(1) var<uniform> xrq_i_batch: XrqI_Batch;
@group(0) @binding(3) var<storage, read_write> xrq_i_batch_hits: array<u32>;

// WGSL cannot be trusted with an infinity, so a miss's t is stored as bits.
fn xrq_i_batch_t(hit: XrqHit) -> u32 {
    return select(bitcast<u32>(hit.t), XRQ_I_INFINITY_BITS, hit.instance == 0xffffffffu);
}

fn xrq_i_batch_store(index: u32, hit: XrqHit) {
    let at = xrq_i_batch.hit_words + 9u * index;
    xrq_i_batch_hits[at] = xrq_i_batch_t(hit);
    xrq_i_batch_hits[at + 1u] = bitcast<u32>(hit.u);
    xrq_i_batch_hits[at + 2u] = bitcast<u32>(hit.v);
    xrq_i_batch_hits[at + 3u] = hit.instance;
    xrq_i_batch_hits[at + 4u] = hit.geometry;
    xrq_i_batch_hits[at + 5u] = hit.primitive;
    xrq_i_batch_hits[at + 6u] = hit.front_face;
    xrq_i_batch_hits[at + 7u] = hit.status;
    xrq_i_batch_hits[at + 8u] = hit.iterations;
}
