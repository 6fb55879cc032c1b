// There is no hardware to hand a search to.

fn QUERY_i_try_hardware(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY_i_State>) {}
