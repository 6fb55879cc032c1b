// A batch in software counts each ray's steps, and can limit them.

fn xrq_i_batch_limit(q: ptr<function, XboxRayQuery>) {
    xrq_set_max_num_iterations(q, xrq_i_batch.max_iterations);
}
