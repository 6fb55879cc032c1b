// The searches of kernel.wgsl, as the one-line helpers.

fn nearest(ray: XrqRay) -> XboxRayQuery {
    return xrq_closest_hit(tlas, ray);
}

fn is_blocked(ray: XrqRay) -> bool {
    return xrq_is_blocked(tlas, ray);
}
