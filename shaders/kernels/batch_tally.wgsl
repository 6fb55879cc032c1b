// Counts the queries of a batch that failed, so that the host need not look through the answers.

// It starts as zeros.
struct XrqI_Tally {
    invalid: atomic<u32>,
    cut_short: atomic<u32>,
    // The index of the first that is invalid, with every bit turned over.
    first_invalid: atomic<u32>,
    // A bit for each query, if that is its whole answer.
    bits: array<atomic<u32>>,
}

@group(0) @binding(4) var<storage, read_write> xrq_i_batch_tally: XrqI_Tally;

fn xrq_i_batch_note(index: u32, status: u32) {
    if status == XRQ_HIT_INVALID {
        atomicAdd(&xrq_i_batch_tally.invalid, 1u);
        atomicMax(&xrq_i_batch_tally.first_invalid, ~index);
    } else if status == XRQ_HIT_CUT_SHORT {
        atomicAdd(&xrq_i_batch_tally.cut_short, 1u);
    }
}

fn xrq_i_batch_set_bit(index: u32, is_set: bool) {
    if is_set & (index / 32u < arrayLength(&xrq_i_batch_tally.bits)) {
        atomicOr(&xrq_i_batch_tally.bits[index / 32u], 1u << (index % 32u));
    }
}
