// Lets a pipeline work out a finished search's surface once, before it chooses a shader.
// A driver then compiles one copy of that code instead of one for each hit group.

struct XrqI_KeptSurface {
    surface: XrqSurface,
    is_known: bool,
}

fn xrq_i_keep_surface(q: ptr<function, XboxRayQuery>) {
    q.kept = XrqI_KeptSurface(xrq_i_surface(q.committed, q.ray, q.ray.t_max), true);
}

fn xrq_i_committed_surface(q: ptr<function, XboxRayQuery>) -> XrqSurface {
    if q.kept.is_known {
        return q.kept.surface;
    }
    return xrq_i_surface(q.committed, q.ray, q.ray.t_max);
}
