// TraceRay, as the shaders of one depth call it. CALLER stands for the prefix of their copies.

fn CALLER_RAY_trace(trace: Xrq__Trace, payload: ptr<function, PAYLOAD>) -> XrqTraced {
    let caller = xrq__call;
    xrq__call.depth = caller.depth + 1u;
    var q = RAY_search(trace, payload);
    let missed = !xrq__is_blocked(&q);
    let traced = XrqTraced(missed, xrq_committed_ray_t(&q), xrq_committed_handle(&q));
    if RAY_HAS_PAYLOAD {
        xrq__select_for_result(&q, trace.miss);
        xrq__keep_surface(&q);
        CALLER_RAY_shade(&q, payload);
    }
    xrq__call = caller;
    return traced;
}
