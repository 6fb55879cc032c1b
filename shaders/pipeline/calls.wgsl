// TraceRay for a ray type with a payload. NAME stands for the type's name, RAY for its internal
// prefix and PAYLOAD for its payload.

/// Searches `tlas`, and then runs the closest-hit shader of what was hit, or a miss shader.
fn NAME_trace_ray(tlas: u32, flags: u32, mask: u32, contribution: u32, multiplier: u32, miss: u32, ray: XrqRay, payload: ptr<function, PAYLOAD>) -> XrqTraced {
    return RAY_trace(XrqI_Trace(tlas, XrqHandle(), false, flags, mask, contribution, multiplier, miss, ray), payload);
}

/// The short circuit: as `trace_ray`, but only the primitive that `handle` names is tested.
fn NAME_trace_handle(handle: XrqHandle, flags: u32, mask: u32, contribution: u32, multiplier: u32, miss: u32, ray: XrqRay, payload: ptr<function, PAYLOAD>) -> XrqTraced {
    return RAY_trace(XrqI_Trace(0u, handle, true, flags, mask, contribution, multiplier, miss, ray), payload);
}
