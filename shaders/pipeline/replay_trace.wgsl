// One ray type's part in replay.wgsl: the TraceRay that shaders call, and the one that answers it.

var<private> REPLAY_RAY_question: PAYLOAD;
var<private> REPLAY_RAY_answers: array<PAYLOAD, REPLAY_MOST>;

fn REPLAY_RAY_trace(trace: XrqI_Trace, payload: ptr<function, PAYLOAD>) -> XrqTraced {
    let turn = min(REPLAY_asked, REPLAY_MOST - 1u);
    REPLAY_asked += 1u;
    if REPLAY_asked <= REPLAY_answered {
        *payload = REPLAY_RAY_answers[turn];
        return REPLAY_answers[turn];
    }
    if turn == REPLAY_answered {
        REPLAY_question = trace;
        REPLAY_ray_type = RAY_NUMBER;
        REPLAY_RAY_question = *payload;
    }
    // The rest of this run is thrown away. A miss is an answer that any shader must cope with.
    return XrqTraced(true, trace.ray.t_max, XrqHandle());
}

fn REPLAY_RAY_answer() {
    let turn = min(REPLAY_answered, REPLAY_MOST - 1u);
    var payload = REPLAY_RAY_question;
    REPLAY_answers[turn] = CALLER_RAY_trace(REPLAY_question, &payload);
    REPLAY_RAY_answers[turn] = payload;
}
