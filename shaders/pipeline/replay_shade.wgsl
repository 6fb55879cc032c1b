// The loop of replay.wgsl, for the shaders of one ray type.

fn REPLAY_RAY_shade(q: ptr<function, XboxRayQuery>, payload: ptr<function, PAYLOAD>) {
    var result: PAYLOAD;
    for (var run = 0u; ; run += 1u) {
        var query = *q;
        result = *payload;
        REPLAY_asked = 0u;
        REPLAY_answered = run;
        // Cleared, the last question need not be kept through its own traversal.
        REPLAY_question = XrqI_Trace();
        REPLAY_RAY_run(&query, &result);
        if REPLAY_asked <= REPLAY_answered {
            break;
        }
        REPLAY_RAY_answer_any();
    }
    // Only if a driver ended the loop early, as Mesa 22 can.
    if REPLAY_asked > REPLAY_answered {
        xrq_i_fault(XRQ_I_FAULT_CUT_SHORT);
    }
    *payload = result;
}
