// Stands in front of a query's walk, and records where it got to.

fn QUERY__walk(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY__State>) -> bool {
    let has_candidate = QUERY__walk_itself(q, pauses, state);
    xrq__capture_result(q, 0u);
    return has_candidate;
}
