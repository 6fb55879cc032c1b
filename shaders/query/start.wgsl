// Checks a trace's arguments and resets the query. Floats are judged by their bits, since a
// compiler may assume that no value is NaN.

const XRQ__INFINITY_BITS = 0x7f800000u;

// The bits of a float that is not negative, which order as it does. Negative numbers and NaN come
// out above infinity.
fn xrq__rank(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    return select(bits, 0u, bits == 0x80000000u);
}

fn xrq__is_ordered(low: f32, x: f32, high: f32) -> bool {
    return xrq__rank(low) <= xrq__rank(x) && xrq__rank(x) <= xrq__rank(high);
}

// Whether the longest component of `v` lies between two magnitudes, with no NaN beside it.
fn xrq__has_magnitude(v: vec3f, least: f32, most: f32) -> bool {
    let bits = bitcast<vec3u>(v) & vec3(0x7fffffffu);
    let longest = max(bits.x, max(bits.y, bits.z));
    return longest - bitcast<u32>(least) <= bitcast<u32>(most) - bitcast<u32>(least);
}

// Whether the origin, measured in lengths of the direction, is a number that the box test can hold.
fn xrq__is_in_reach(ray: XrqRay) -> bool {
    return xrq__longest(ray.origin) * XRQ__MIN_OBJECT_DIRECTION <= xrq__longest(ray.direction);
}

fn xrq__are_legal(flags: u32) -> bool {
    let sets = vec3(flags) & vec3(XRQ__EXCLUSIVE_OPACITY_FLAGS, XRQ__EXCLUSIVE_FACE_FLAGS, XRQ__EXCLUSIVE_SKIP_FLAGS);
    return (flags & ~XRQ__ALL_RAY_FLAGS) == 0u && all((sets & (sets - 1u)) == vec3(0u));
}

// `is_known` says whether `link` came from a valid TLAS or handle.
fn xrq__start(q: ptr<function, XboxRayQuery>, configuration: u32, link: u32, is_known: bool, flags: u32, mask: u32, ray: XrqRay) {
    let is_valid = all(vec4(
        is_known && xrq__are_legal(flags),
        xrq__has_magnitude(ray.origin, 0.0, XRQ_MAX_COORDINATE),
        xrq__has_magnitude(ray.direction, XRQ_MIN_DIRECTION, XRQ_MAX_DIRECTION) && xrq__is_in_reach(ray),
        xrq__rank(ray.t_min) <= xrq__rank(ray.t_max) && xrq__rank(ray.t_max) <= XRQ__INFINITY_BITS,
    ));
    *q = XboxRayQuery();
    q.ray = ray;
    // The box test compares bits, so -0 becomes 0.
    q.ray.t_min = bitcast<f32>(xrq__rank(ray.t_min));
    q.ray.t_max = bitcast<f32>(xrq__rank(ray.t_max));
    q.flags = flags;
    q.mask = mask & 0xffu;
    q.wanted = vec2(true);
    q.node_mask = XRQ__NOT_BLAS_NODE;
    q.link = select(XRQ__KIND_NOTHING, link, is_valid);
    q.started_by = configuration;
    q.invalid = !is_valid;
    q.max_iterations = 0xffffffffu;
}

fn xrq__start_at_root(q: ptr<function, XboxRayQuery>, configuration: u32, tlas: u32, flags: u32, mask: u32, ray: XrqRay) {
    let header = xrq__scene[tlas];
    // A tree that opens instances serves only rays that start near enough. Its twin takes the others.
    var root = header.x;
    if header.w != 0u && xrq__longest(ray.origin) > bitcast<f32>(header.w) {
        root = xrq__scene[tlas + 1u].x;
    }
    xrq__start(q, configuration, root, header.y == XRQ__TLAS_TAG, flags, mask, ray);
}

fn xrq__start_at_tlas(q: ptr<function, XboxRayQuery>, configuration: u32, tlas: u32, flags: u32, mask: u32, ray: XrqRay) {
    xrq__start_at_root(q, configuration, tlas, flags, mask, ray);
    q.fresh_tlas = tlas;
}

fn xrq__start_at_handle(q: ptr<function, XboxRayQuery>, configuration: u32, handle: XrqHandle, flags: u32, mask: u32, ray: XrqRay) {
    // Whatever a stale handle holds, it leads to one record and to no node.
    let is_triangle = xrq__is_triangles(handle.leaf);
    let is_leaf = is_triangle || xrq__kind(handle.leaf) == XRQ__KIND_BOX;
    let link = (handle.instance << XRQ__ROW_SHIFT) | XRQ__KIND_INSTANCE;
    xrq__start(q, configuration, link, is_leaf, flags, mask, ray);
    if xrq__has_work(q) {
        let leaf = handle.leaf & ~select(0u, XRQ__MORE_RECORDS, is_triangle);
        q.link = select(XRQ__KIND_NOTHING, leaf, xrq__change_space(q));
        q.wanted.y = (leaf & XRQ__SECOND) != 0u;
    }
}
