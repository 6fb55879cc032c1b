// What the batch tracer's kernels share: their buffers, and the record of a hit.

struct XrqBatchHit {
    t: f32,
    u: f32,
    v: f32,
    instance: u32,
    geometry: u32,
    primitive: u32,
    front_face: u32,
    status: u32,
    iterations: u32,
}

struct XrqBatch {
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

@group(0) @binding(1) var<uniform> xrq__batch: XrqBatch;
@group(0) @binding(2) var<storage, read> xrq__batch_rays: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> xrq__batch_hits: array<u32>;

const XRQ__BATCH_INVALID = 3u;
const XRQ__BATCH_CUT_SHORT = 4u;

fn xrq__batch_ray(index: u32) -> XrqRay {
    let at = xrq__batch.ray_words / 4u + 2u * index;
    return XrqRay(xrq__batch_rays[at].xyz, xrq__batch_rays[at].w, xrq__batch_rays[at + 1u].xyz, xrq__batch_rays[at + 1u].w);
}

fn xrq__batch_miss() -> XrqBatchHit {
    // WGSL has no literal for infinity, so the bits are stored by `xrq__batch_store`.
    return XrqBatchHit(0.0, 0.0, 0.0, 0xffffffffu, 0xffffffffu, 0xffffffffu, 0u, 0u, 0u);
}

fn xrq__batch_describe(hit: Xrq__Hit, t: f32) -> XrqBatchHit {
    if hit.leaf == 0u {
        return xrq__batch_miss();
    }
    let uv = xrq__barycentrics(hit);
    let status = select(XRQ_COMMITTED_PROCEDURAL_PRIMITIVE_HIT, XRQ_COMMITTED_TRIANGLE_HIT, xrq__is_triangles(hit.leaf));
    let instance = xrq__instance_ids(hit).x;
    return XrqBatchHit(t, uv.x, uv.y, instance, xrq__geometry_index(hit), xrq__ids(hit.leaf).x, u32(xrq__front_face(hit)), status, 0u);
}

fn xrq__batch_status(q: ptr<function, XboxRayQuery>, status: u32) -> u32 {
    return select(select(status, XRQ__BATCH_CUT_SHORT, xrq_was_cut_short(q)), XRQ__BATCH_INVALID, xrq_is_invalid(q));
}

fn xrq__batch_store(index: u32, hit: XrqBatchHit) {
    let at = xrq__batch.hit_words + 9u * index;
    xrq__batch_hits[at] = select(bitcast<u32>(hit.t), XRQ__INFINITY_BITS, hit.instance == 0xffffffffu);
    xrq__batch_hits[at + 1u] = bitcast<u32>(hit.u);
    xrq__batch_hits[at + 2u] = bitcast<u32>(hit.v);
    xrq__batch_hits[at + 3u] = hit.instance;
    xrq__batch_hits[at + 4u] = hit.geometry;
    xrq__batch_hits[at + 5u] = hit.primitive;
    xrq__batch_hits[at + 6u] = hit.front_face;
    xrq__batch_hits[at + 7u] = hit.status;
    xrq__batch_hits[at + 8u] = hit.iterations;
}
