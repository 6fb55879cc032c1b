// Shares the header's module, which calls these functions.

#import materials::{is_solid}

struct Tally {
    boxes: u32,
}

fn any_hit(q: ptr<function, XboxRayQuery>, tally: ptr<function, Tally>) {
    if is_solid(xrq_candidate_primitive_index(q)) {
        xrq_commit_non_opaque_triangle_hit(q);
    }
}

fn intersection(q: ptr<function, XboxRayQuery>, tally: ptr<function, Tally>) {
    tally.boxes += 1u;
    xrq_commit_procedural_primitive_hit(q, 5.5);
}
