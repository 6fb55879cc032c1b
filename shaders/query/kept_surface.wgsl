// Lets a pipeline work out a finished search's surface once, before it chooses a shader.
// A driver then compiles one copy of that code instead of one for each hit group.

fn xrq__keep_surface(q: ptr<function, XboxRayQuery>) {
    q.surface = xrq_committed_triangle_surface_itself(q);
    q.has_surface = true;
}

fn xrq_committed_triangle_surface(q: ptr<function, XboxRayQuery>) -> XrqSurface {
    if q.has_surface {
        return q.surface;
    }
    return xrq_committed_triangle_surface_itself(q);
}
