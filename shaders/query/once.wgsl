// Counts each triangle on a ray exactly once.
//
// Mostly one search does that, since a ring picks one copy of a split triangle. An offline tree has no rings, and
// hardware may repeat a triangle too. The ray is then traced again and again, each time for the first triangle
// after the last, by t and by name.

struct XrqI_Once {
    is_ordered: bool,
    // The bits of the t of the last one that was counted, and its name.
    last_t: u32,
    last: vec3u,
    // The first that has been found after it.
    next_t: u32,
    next: XrqI_Hit,
    // For the caller.
    count: u32,
    end: u32,
}

fn xrq_i_once(may_use_hardware: bool, count: u32, end: u32) -> XrqI_Once {
    return XrqI_Once(may_use_hardware || xrq_i_has_loose_copies(), 0u, vec3u(), 0u, XrqI_Hit(), count, end);
}

// For the any-hit hook: whether to count the candidate now.
fn xrq_i_once_offer(q: ptr<function, XboxRayQuery>, once: ptr<function, XrqI_Once>) -> bool {
    if once.is_ordered {
        let t = bitcast<u32>(q.candidate_t);
        let name = xrq_i_name(q.candidate);
        let is_later = select(t > once.last_t, xrq_i_compare_names(name, once.last) > 0, t == once.last_t);
        let is_earlier = select(t < once.next_t, xrq_i_compare_names(name, xrq_i_name(once.next)) < 0, t == once.next_t);
        if is_later & (is_earlier | (once.next.leaf == 0u)) {
            once.next_t = t;
            once.next = q.candidate;
            xrq_shorten_interval(q, q.candidate_t);
        }
    }
    return !once.is_ordered;
}

// After a search: the hit that is to be counted now, at `last_t`. If there is one, another search must follow.
fn xrq_i_once_take(once: ptr<function, XrqI_Once>) -> XrqI_Hit {
    let hit = once.next;
    once.last_t = select(once.next_t, 0u, hit.leaf == 0u);
    once.last = xrq_i_name(hit);
    once.next = XrqI_Hit();
    return hit;
}

// What is left of `ray` for the next search.
fn xrq_i_once_ray(once: ptr<function, XrqI_Once>, ray: XrqRay) -> XrqRay {
    return XrqRay(ray.origin, select(bitcast<f32>(once.last_t - 1u), ray.t_min, once.last_t == 0u), ray.direction, ray.t_max);
}
