// Records traces for `xrq inspect`. Each function here that the header also has stands in front of
// that one, which has been given the suffix `_itself`.
//
// A ray is written when its trace starts, and its result again after whatever can change it, so the
// record is current wherever the caller stops.

// As `CapturedRay` on the host.
struct Xrq__CapturedRay {
    ray: XrqRay,
    t: f32,
    u: f32,
    v: f32,
    instance: u32,
    geometry: u32,
    primitive: u32,
    front_face: u32,
    status: u32,
    iterations: u32,
    flags: u32,
    mask: u32,
    tag: u32,
    pixel: vec2u,
    tlas: u32,
    notes: u32,
}

struct Xrq__Capture {
    count: atomic<u32>,
    dropped_low: atomic<u32>,
    dropped_high: atomic<u32>,
    first_pixel: vec2u,
    last_pixel: vec2u,
    rays: array<Xrq__CapturedRay>,
}

const XRQ__NOTE_STEERED = 1u;
const XRQ__NOTE_NO_ANY_HIT = 2u;
const XRQ__NOTE_HANDLE = 4u;

var<private> xrq__capture_pixel: vec2u = vec2(0xffffffffu);
var<private> xrq__capture_tag: u32;

/// Says which pixel this invocation's later traces belong to.
fn xrq_capture_pixel(pixel: vec2u) {
    xrq__capture_pixel = pixel;
}

/// Gives this invocation's later traces a number by which they can be filtered.
fn xrq_capture_tag(tag: u32) {
    xrq__capture_tag = tag;
}

fn xrq__capture_start(q: ptr<function, XboxRayQuery>, tlas: u32, notes: u32) {
    let pixel = xrq__capture_pixel;
    if any(pixel < xrq__capture.first_pixel) || any(pixel > xrq__capture.last_pixel) {
        return;
    }
    // The count stops near the capacity, so it never wraps.
    let capacity = arrayLength(&xrq__capture.rays);
    var slot = atomicLoad(&xrq__capture.count);
    if slot < capacity {
        slot = atomicAdd(&xrq__capture.count, 1u);
    }
    if slot >= capacity {
        if atomicAdd(&xrq__capture.dropped_low, 1u) == 0xffffffffu {
            atomicAdd(&xrq__capture.dropped_high, 1u);
        }
        return;
    }
    var record = Xrq__CapturedRay();
    record.ray = q.ray;
    record.flags = q.flags;
    record.mask = q.mask;
    record.tag = xrq__capture_tag;
    record.pixel = pixel;
    record.tlas = tlas;
    xrq__capture.rays[slot] = record;
    q.captured = slot + 1u;
    xrq__capture_result(q, notes);
}

fn xrq__capture_result(q: ptr<function, XboxRayQuery>, notes: u32) {
    if q.captured == 0u {
        return;
    }
    let record = &xrq__capture.rays[q.captured - 1u];
    let weights = xrq_committed_triangle_barycentrics(q);
    let none = select(0u, 0xffffffffu, q.committed.leaf == 0u);
    record.t = xrq_committed_ray_t(q);
    record.u = weights.x;
    record.v = weights.y;
    record.instance = xrq_committed_instance_index(q) | none;
    record.geometry = xrq_committed_geometry_index(q) | none;
    record.primitive = xrq_committed_primitive_index(q) | none;
    record.front_face = u32(xrq_committed_triangle_front_face(q));
    record.status = select(select(xrq_committed_status(q), 4u, xrq_was_cut_short(q)), 3u, q.invalid);
    record.iterations = q.iterations;
    record.notes |= notes | select(0u, XRQ__NOTE_NO_ANY_HIT, q.disableAHS);
}

fn xrq__start_at_tlas(q: ptr<function, XboxRayQuery>, configuration: u32, tlas: u32, flags: u32, mask: u32, ray: XrqRay) {
    xrq__start_at_tlas_itself(q, configuration, tlas, flags, mask, ray);
    xrq__capture_start(q, tlas, 0u);
}

fn xrq__start_at_handle(q: ptr<function, XboxRayQuery>, configuration: u32, handle: XrqHandle, flags: u32, mask: u32, ray: XrqRay) {
    xrq__start_at_handle_itself(q, configuration, handle, flags, mask, ray);
    xrq__capture_start(q, 0u, XRQ__NOTE_HANDLE);
}

fn xrq_abort(q: ptr<function, XboxRayQuery>) {
    let has_first_hit = (q.flags & XRQ_RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH) != 0u && q.committed.leaf != 0u;
    let notes = select(0u, XRQ__NOTE_STEERED, xrq__has_work(q) && !has_first_hit);
    xrq_abort_itself(q);
    xrq__capture_result(q, notes);
}

fn xrq_commit_non_opaque_triangle_hit(q: ptr<function, XboxRayQuery>) {
    xrq_commit_non_opaque_triangle_hit_itself(q);
    xrq__capture_result(q, 0u);
}

fn xrq_commit_procedural_primitive_hit(q: ptr<function, XboxRayQuery>, t: f32) {
    xrq_commit_procedural_primitive_hit_itself(q, t);
    xrq__capture_result(q, 0u);
}

fn xrq_shorten_interval(q: ptr<function, XboxRayQuery>, t: f32) {
    xrq_shorten_interval_itself(q, t);
    xrq__capture_result(q, XRQ__NOTE_STEERED);
}
