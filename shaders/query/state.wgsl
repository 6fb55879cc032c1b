// The query object that every configuration shares, and the calls that change it.

/// The points `origin + t * direction` for t between `t_min` and `t_max`.
struct XrqRay {
    origin: vec3f,
    t_min: f32,
    direction: vec3f,
    t_max: f32,
}

/// Names one primitive of one instance, until that instance changes or the scene's layout does.
/// Zero names nothing.
struct XrqHandle {
    instance: u32,
    leaf: u32,
}

const XRQ_CANDIDATE_NON_OPAQUE_TRIANGLE = 0u;
const XRQ_CANDIDATE_PROCEDURAL_PRIMITIVE = 1u;

const XRQ_COMMITTED_NOTHING = 0u;
const XRQ_COMMITTED_TRIANGLE_HIT = 1u;
const XRQ_COMMITTED_PROCEDURAL_PRIMITIVE_HIT = 2u;

// A hit is kept as little more than an address; the getters fetch the rest when asked.
struct XrqI_Hit {
    // The row of the instance record.
    instance: u32,
    // A link to the record, or zero for no hit. For a triangle it has XRQ_I_SECOND for the second of
    // the pair, and XRQ_I_STORED_FRONT if the ray sees the front of its stored corners.
    leaf: u32,
    // The weights of stored corners 1 and 2.
    weights: vec2f,
}

/// One ray's search. Declare it with `var` and pass it by pointer. Only the first two members are
/// public: set them between `trace_ray_inline` and the first `proceed`.
struct XboxRayQuery {
    /// Every primitive is opaque, whatever the flags say.
    disableAHS: bool,
    /// Procedural primitives are skipped.
    disableIS: bool,

    // The caller's ray. Its t_max falls as hits are committed.
    ray: XrqRay,
    flags: u32,
    // The flags that say whether holes count. They are the same, unless a kernel has forced its own.
    hole_flags: u32,
    mask: u32,
    // Whether a triangle at exactly t_max is still wanted.
    inclusive: bool,
    // Whether nobody will read t, so that it need only be on the right side of the interval's ends.
    ignores_t: bool,
    // Which triangles of a pair to test: both, except for a handle.
    wanted: vec2<bool>,
    // Whether every copy of a split triangle may offer it, which spares finding their owner.
    may_repeat: bool,

    local: XrqI_LocalRay,
    // The links below this are nodes that `local` can be tested against: those of both levels if it was
    // made from the untransformed ray.
    nodes_below: u32,
    // The row of the instance that was entered last.
    instance: u32,

    // What to visit next.
    link: u32,
    // The index at which this invocation's next stack entry goes.
    top: u32,
    // The newest entry, from when the query last let go of the stack.
    parked: u32,
    // Matches the stack's owner while no other query has used the stack.
    ticket: u32,

    candidate: XrqI_Hit,
    candidate_t: f32,
    // The row of the record in which it was found, which may be one of several copies.
    candidate_record: u32,
    committed: XrqI_Hit,

    // The TLAS, for as long as the whole search can still be handed to hardware.
    fresh_tlas: u32,
    used_hardware: bool,

    // The number of the configuration that started the search, from 1 up. No other may continue it.
    started_by: u32,
    invalid: bool,
    cut_short: bool,
    iterations: u32,
    is_limited: bool,
    max_iterations: u32,

    // For the optional parts, which a shader that lacks them never touches.
    capture_slot: u32,
    kept: XrqI_KeptSurface,
}

fn xrq_i_has_work(q: ptr<function, XboxRayQuery>) -> bool {
    return q.link != XRQ_I_NOTHING;
}

// Whether a triangle at `t` lies in the interval that is left.
fn xrq_i_is_inside(q: ptr<function, XboxRayQuery>, t: f32) -> bool {
    return (t > q.ray.t_min) & ((t < q.ray.t_max) | (q.inclusive & (t == q.ray.t_max)));
}

fn xrq_i_give_up(q: ptr<function, XboxRayQuery>) {
    q.cut_short = true;
    q.link = XRQ_I_NOTHING;
}

fn xrq_i_commit(q: ptr<function, XboxRayQuery>, hit: XrqI_Hit, t: f32) {
    q.committed = hit;
    q.ray.t_max = t;
    q.inclusive = false;
    if (q.flags & XRQ_RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH) != 0u {
        xrq_abort(q);
    }
}

/// Ends the search. The committed hit stays, and the candidate can still be committed.
fn xrq_abort(q: ptr<function, XboxRayQuery>) {
    let link = q.link;
    q.link = XRQ_I_NOTHING;
    xrq_i_on_abort(q, link);
}

/// Makes the triangle candidate the committed hit. Does nothing if there is none.
fn xrq_commit_non_opaque_triangle_hit(q: ptr<function, XboxRayQuery>) {
    if xrq_i_is_triangles(q.candidate.leaf) && q.candidate_t <= q.ray.t_max {
        xrq_i_commit(q, q.candidate, q.candidate_t);
    }
    xrq_i_on_result(q, 0u);
}

/// Commits the procedural candidate at `t`. Does nothing if there is none, or unless `t` lies
/// between the ray's `t_min` and the committed t, both included.
fn xrq_commit_procedural_primitive_hit(q: ptr<function, XboxRayQuery>, t: f32) {
    if xrq_i_kind(q.candidate.leaf) == XRQ_I_KIND_BOX && xrq_i_is_ordered(q.ray.t_min, t, q.ray.t_max) {
        xrq_i_commit(q, q.candidate, abs(t));
    }
    xrq_i_on_result(q, 0u);
}

/// Looks no farther than `t` from now on, but still offers triangles at exactly `t`, which a commit
/// would not. A committed hit beyond `t` is dropped. Does nothing unless `t` is below the committed t.
fn xrq_shorten_interval(q: ptr<function, XboxRayQuery>, t: f32) {
    if xrq_i_is_ordered(q.ray.t_min, t, q.ray.t_max) && t < q.ray.t_max {
        q.committed = XrqI_Hit();
        q.ray.t_max = abs(t);
        q.inclusive = true;
    }
    xrq_i_on_result(q, XRQ_I_NOTE_STEERED);
}

/// After the last `proceed`: whether part of the scene went unsearched, so that a hit may be
/// missing. The cause is the iteration limit, a LongStack that overflowed or was overwritten, a
/// driver that ends long loops, a transform that takes the ray out of range, or leaving the loop
/// early without `xrq_abort`.
fn xrq_was_cut_short(q: ptr<function, XboxRayQuery>) -> bool {
    return q.cut_short || (q.started_by != 0u && xrq_i_has_work(q));
}

/// Whether the search could not run: its ray, flags, TLAS or handle were refused, or it was continued
/// by another configuration than the one that started it.
fn xrq_is_invalid(q: ptr<function, XboxRayQuery>) -> bool {
    return q.invalid;
}

/// Whether ray tracing hardware ran the finished search.
fn xrq_used_hardware(q: ptr<function, XboxRayQuery>) -> bool {
    return q.used_hardware;
}

fn xrq_i_is_blocked(q: ptr<function, XboxRayQuery>) -> bool {
    return q.committed.leaf != 0u || q.cut_short || q.invalid;
}

// The node of a stack entry, and the slot to visit next.
fn xrq_i_node_of(entry: u32) -> u32 {
    return (entry & 0xffffff80u) >> 4u;
}

fn xrq_i_next_slot(entry: u32) -> u32 {
    return firstLeadingBit(entry & 0xfu);
}

const XRQ_I_NO_SLOT = 4u;
