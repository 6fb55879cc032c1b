// Runs one job's script and reports all that the query says. It has a single call of Proceed, since
// each is a copy of the traversal to compile. probe.rs supplies what differs between probes.

struct Head {
    brief: Brief,
    handle_and_non_opaque: vec3u,
}

struct Details {
    to_world: mat3x4f,
    to_object: mat3x4f,
    positions: mat3x4f,
    numbers: vec4u,
    directions: mat3x4f,
    position_and_offset: vec4f,
}

struct Seen {
    head: Head,
    details: Details,
}

struct Step {
    candidate: Seen,
    committed: Brief,
}

struct Ending {
    committed: Seen,
    spawn_back: vec4f,
    spawn_through: vec4f,
    started: vec4u,
    finished: vec4u,
    ray: XrqRay,
    flags: u32,
    candidates: u32,
    pauses: u32,
    cut_short: u32,
    invalid: u32,
    has_candidate: u32,
    used_hardware: u32,
}

struct State {
    job: Job,
    index: u32,
    candidates: u32,
    leaves: bool,
}

@group(0) @binding(3) var<storage, read_write> endings: array<Ending>;
@group(0) @binding(4) var<storage, read_write> steps: array<Step>;

fn is_nonzero(m: mat3x4f) -> bool {
    let bits = bitcast<vec4u>(m[0]) | bitcast<vec4u>(m[1]) | bitcast<vec4u>(m[2]);
    return any((bits << vec4(1u)) != vec4(0u));
}

fn has_candidate(q: ptr<function, XboxRayQuery>) -> bool {
    let head = candidate_head(q);
    if !ALL_GETTERS {
        return any(head.handle_and_non_opaque.xy != vec2(0u));
    }
    let brief = head.brief;
    let more = candidate_details(q);
    return any((vec4(head.handle_and_non_opaque, brief.front) | vec4(brief.name, brief.kind - 1u) | more.numbers) != vec4(0u))
        || is_nonzero(more.to_world) || is_nonzero(more.to_object) || is_nonzero(more.positions) || is_nonzero(more.directions)
        || is_nonzero(mat3x4(vec4(brief.object_origin, brief.t), more.position_and_offset, brief.uv.xyxy));
}

fn glance(q: ptr<function, XboxRayQuery>) -> vec4u {
    return vec4(xrq_committed_status(q), bitcast<u32>(xrq_committed_ray_t(q)), iterations(q), xrq_committed_handle(q).leaf);
}

fn judge(q: ptr<function, XboxRayQuery>, state: ptr<function, State>) {
    let job = state.job;
    let seen = candidate_head(q);
    let room = arrayLength(&steps) / arrayLength(&jobs);
    let place = state.index * room + min(state.candidates, room - 1u);
    steps[place].candidate.head = seen;
    if ALL_GETTERS {
        steps[place].candidate.details = candidate_details(q);
    }

    let script = select(0u, job.script, job.at == state.candidates || job.at == EVERY_CANDIDATE);
    if (script & ABORT) != 0u {
        xrq_abort(q);
    }
    if accepts(job.accept, seen.brief.name) {
        accept_candidate(q, seen.brief);
    }
    if (script & COMMIT_TRIANGLE) != 0u {
        xrq_commit_non_opaque_triangle_hit(q);
    }
    if (script & COMMIT_FIRST_VALUE) != 0u {
        xrq_commit_procedural_primitive_hit(q, job.values.x);
    }
    if (script & COMMIT_SECOND_VALUE) != 0u {
        xrq_commit_procedural_primitive_hit(q, job.values.y);
    }
    if (script & (SHORTEN_TO_VALUE | SHORTEN_TO_CANDIDATE)) != 0u {
        xrq_shorten_interval(q, select(seen.brief.t, job.values.x, (script & SHORTEN_TO_VALUE) != 0u));
    }
    if (script & (ABORT_AFTERWARDS | select(0u, LEAVE, HAS_HOOKS))) != 0u {
        xrq_abort(q);
    }
    state.leaves = (script & LEAVE) != 0u;
    steps[place].committed = committed_brief(q);
    state.candidates += 1u;
}

fn start(q: ptr<function, XboxRayQuery>, job: Job) {
    let ray = ray_of(job);
    switch job.start {
        case START_NEVER: {}
        case START_NO_AHS: { xrq_trace_ray_inline_no_ahs(q, job.tlas, job.flags, job.mask, ray); }
        case START_NO_IS: { xrq_trace_ray_inline_no_is(q, job.tlas, job.flags, job.mask, ray); }
        case START_NO_AHS_NO_IS: { xrq_trace_ray_inline_no_ahs_no_is(q, job.tlas, job.flags, job.mask, ray); }
        case START_HANDLE: { xrq_trace_handle_inline(q, XrqHandle(job.handle.x, job.handle.y), job.flags, job.mask, ray); }
        default: { xrq_trace_ray_inline(q, job.tlas, job.flags, job.mask, ray); }
    }
    if job.start == START_MEMBER_AHS {
        q.disableAHS = true;
    }
    if job.start == START_MEMBER_IS {
        q.disableIS = true;
    }
    if job.max_iterations != NO_LIMIT {
        limit_iterations(q, job.max_iterations);
    }
    if (job.script & ABORT_AT_START) != 0u {
        xrq_abort(q);
    }
}

fn commit_outside(q: ptr<function, XboxRayQuery>, job: Job) {
    if (job.script & COMMIT_OUTSIDE) != 0u {
        xrq_commit_non_opaque_triangle_hit(q);
        xrq_commit_procedural_primitive_hit(q, job.values.x);
    }
}

// The trace that REUSE_QUERY leaves behind: from further back, into the same TLAS.
fn earlier_job(job: Job) -> Job {
    let origin = job.origin - job.direction;
    return Job(origin, 0.0, job.direction, 1e30, job.tlas, XRQ_RAY_FLAG_FORCE_NON_OPAQUE, 0xffu, START_INLINE, ACCEPT_ALL, LEAVE, 0u, NO_LIMIT, vec2f(), vec2u(), vec3u());
}

fn run(index: u32) {
    let job = jobs[index];
    if job.start == START_IDLE {
        return;
    }
    var q: XboxRayQuery;
    var state: State;
    var pauses = 0u;
    // Round 0 is the earlier trace, round 1 the job, and round 2 one more Proceed.
    for (var round = u32((job.script & REUSE_QUERY) == 0u); round < 3u; round++) {
        if round < 2u {
            state = State(job, index, 0u, false);
            if round == 0u {
                state.job = earlier_job(job);
            }
            start(&q, state.job);
            pauses = 0u;
        }
        commit_outside(&q, job);
        endings[index].finished = glance(&q);
        if round == 1u {
            endings[index].started = glance(&q);
        }
        while !state.leaves && proceed(&q, &state) {
            pauses += 1u;
        }
        if round == 0u {
            q.disableAHS = true;
            q.disableIS = true;
            limit_iterations(&q, 1u);
        }
    }

    let end = &endings[index];
    end.committed.head = committed_head(&q);
    if ALL_GETTERS {
        let surface = xrq_committed_triangle_surface(&q);
        end.committed.details = committed_details(&q);
        end.spawn_back = vec4(xrq_spawn_point(surface, surface.normal), 0.0);
        end.spawn_through = vec4(xrq_spawn_point(surface, -surface.normal), 0.0);
    }
    end.ray = XrqRay(xrq_world_ray_origin(&q), xrq_ray_t_min(&q), xrq_world_ray_direction(&q), 0.0);
    end.flags = xrq_ray_flags(&q);
    end.candidates = state.candidates;
    end.pauses = pauses;
    end.cut_short = u32(xrq_was_cut_short(&q));
    end.invalid = u32(xrq_is_invalid(&q));
    end.used_hardware = u32(xrq_used_hardware(&q));
    end.has_candidate = u32(has_candidate(&q));
}
