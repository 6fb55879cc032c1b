// Each lane moves between the two levels whenever it is ready.

fn QUERY__may_change_space(q: ptr<function, XboxRayQuery>) -> bool {
    return true;
}

fn QUERY__stays_in_blas(q: ptr<function, XboxRayQuery>) -> bool {
    return false;
}
