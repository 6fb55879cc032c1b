// The declarations of kept_surface.wgsl, for a shader that keeps no surface.

struct XrqI_KeptSurface {
    unused: bool,
}

fn xrq_i_keep_surface(q: ptr<function, XboxRayQuery>) {}

fn xrq_i_committed_surface(q: ptr<function, XboxRayQuery>) -> XrqSurface {
    return xrq_i_surface(q.committed, q.ray, q.ray.t_max);
}
