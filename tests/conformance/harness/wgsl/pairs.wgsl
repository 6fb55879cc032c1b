// What the kernels that run two searches share.

struct Summary {
    hit: Brief,
    candidates: u32,
    hash: u32,
    cut_short: u32,
}

struct Tally {
    accept: u32,
    candidates: u32,
    hash: u32,
}

@group(0) @binding(3) var<storage, read_write> summaries: array<array<Summary, 2>>;

fn tally_candidate(q: ptr<function, XboxRayQuery>, tally: ptr<function, Tally>) {
    let candidate = candidate_brief(q);
    if candidate.kind == XRQ_CANDIDATE_NON_OPAQUE_TRIANGLE + 1u {
        tally.candidates += 1u;
        tally.hash = (((((tally.hash * 31u) ^ candidate.name.x) * 31u) ^ candidate.name.y) * 31u) ^ candidate.name.z;
    }
    if accepts(tally.accept, candidate.name) {
        accept_candidate(q, candidate);
    }
}

fn summary(q: ptr<function, XboxRayQuery>, tally: Tally) -> Summary {
    return Summary(committed_brief(q), tally.candidates, tally.hash, u32(xrq_was_cut_short(q)));
}

// The job of the second search.
fn next_job(index: u32) -> Job {
    return jobs[(index + 1u) % arrayLength(&jobs)];
}
