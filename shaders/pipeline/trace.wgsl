// TraceRay, as the shaders of one depth call it. CALLER stands for the prefix of their copies.

fn CALLER_RAY_trace(trace: XrqI_Trace, payload: ptr<function, PAYLOAD>) -> XrqTraced {
    let caller = xrq_i_call;
    xrq_i_call.depth = caller.depth + 1u;
    var q = RAY_search(trace, payload);
    let missed = !xrq_i_is_blocked(&q);
    let traced = XrqTraced(missed, xrq_committed_ray_t(&q), xrq_committed_handle(&q));
    if RAY_HAS_PAYLOAD {
        xrq_i_select_for_result(&q, trace.miss);
        xrq_i_keep_surface(&q);
        CALLER_RAY_shade(&q, payload);
    }
    xrq_i_call = caller;
    return traced;
}
