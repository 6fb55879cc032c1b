// What stands in for trace.wgsl at the declared depth.

fn CALLER_RAY_trace(trace: XrqI_Trace, payload: ptr<function, PAYLOAD>) -> XrqTraced {
    xrq_i_fault(XRQ_I_FAULT_TOO_DEEP);
    return XrqTraced(false, trace.ray.t_max, XrqHandle());
}
