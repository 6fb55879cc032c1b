// Each lane moves between the two levels whenever it is ready.

fn QUERY_i_may_change_space(q: ptr<function, XboxRayQuery>) -> bool {
    return true;
}

fn QUERY_i_descend(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY_i_State>) {
    QUERY_i_take_turns(q, pauses, state);
}
