// The calls of calls.wgsl, for a ray type without a payload.

/// Searches `tlas`. Any-hit and intersection shaders run; closest-hit and miss shaders do not.
fn NAME_trace_ray(tlas: u32, flags: u32, mask: u32, contribution: u32, multiplier: u32, ray: XrqRay) -> XrqTraced {
    var nothing: PAYLOAD;
    return RAY_trace(XrqI_Trace(tlas, XrqHandle(), false, flags, mask, contribution, multiplier, 0u, ray), &nothing);
}

/// The short circuit: as `trace_ray`, but only the primitive that `handle` names is tested.
fn NAME_trace_handle(handle: XrqHandle, flags: u32, mask: u32, contribution: u32, multiplier: u32, ray: XrqRay) -> XrqTraced {
    var nothing: PAYLOAD;
    return RAY_trace(XrqI_Trace(0u, handle, true, flags, mask, contribution, multiplier, 0u, ray), &nothing);
}
