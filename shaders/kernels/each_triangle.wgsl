// For the kernels that want several hits: a search that brings every triangle to their hook.

// The flags, in a form from which the compiler can see them if they are fixed.
fn xrq_i_batch_flags() -> u32 {
    return select(xrq_i_batch.flags, XRQ_I_BATCH_FLAGS, XRQ_I_BATCH_IS_FIXED);
}

// The ray is traced as non-opaque, and `xrq_i_batch_counts` applies the caller's flags.
fn xrq_i_batch_start(q: ptr<function, XboxRayQuery>, ray: XrqRay) {
    const FACES = XRQ_RAY_FLAG_CULL_BACK_FACING_TRIANGLES | XRQ_RAY_FLAG_CULL_FRONT_FACING_TRIANGLES | XRQ_RAY_FLAG_SKIP_TRIANGLES;
    let flags = xrq_i_batch_flags();
    xrq_trace_ray_inline_no_is(q, xrq_i_batch.tlas, (flags & FACES) | XRQ_RAY_FLAG_FORCE_NON_OPAQUE, xrq_i_batch.mask, ray);
    if !xrq_i_are_legal(flags) {
        q.invalid = true;
        xrq_abort(q);
    }
    q.hole_flags = flags;
    // A limit, even one that no ray meets, also shortens the walk's rounds, so that candidates wait less.
    xrq_i_batch_limit(q);
}

fn xrq_i_batch_counts(q: ptr<function, XboxRayQuery>) -> bool {
    let flags = xrq_i_batch_flags();
    let instance_flags = xrq_i_instance_flags(q.candidate.instance);
    let is_opaque = xrq_i_is_opaque(flags, instance_flags, xrq_i_ids(q.candidate.leaf).y);
    let is_settled = !XRQ_I_BATCH_TESTS_ALPHA || is_opaque
        || (xrq_i_coverage(q.candidate) == XRQ_I_SOLID && xrq_i_is_opaque(flags, instance_flags, XRQ_I_OPAQUE));
    return !xrq_i_is_culled_by_opacity(flags, is_opaque) && (is_settled || xrq_i_batch_is_solid(q));
}

// The order of two hits at the same t: negative, zero if they are one triangle, or positive.
fn xrq_i_batch_compare(a: XrqHit, b: XrqHit) -> i32 {
    return xrq_i_compare_names(vec3(a.instance, a.geometry, a.primitive), vec3(b.instance, b.geometry, b.primitive));
}
