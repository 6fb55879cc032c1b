// What stands in for trace.wgsl at the declared depth.

fn CALLER_RAY_trace(trace: Xrq__Trace, payload: ptr<function, PAYLOAD>) -> XrqTraced {
    xrq__fault(XRQ__FAULT_TOO_DEEP);
    return XrqTraced(false, trace.ray.t_max, XrqHandle());
}
