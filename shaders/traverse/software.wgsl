// There is no hardware to hand a search to.

fn QUERY__try_hardware(q: ptr<function, XboxRayQuery>, pauses: bool, state: ptr<function, QUERY__State>) {}
