// Each lane moves between the two levels whenever it is ready.

fn QUERY__may_change_space(q: ptr<function, XboxRayQuery>) -> bool {
    return true;
}

fn QUERY__descend(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY__State>) {
    QUERY__take_turns(q, pauses, state);
}
