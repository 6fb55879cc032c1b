// Hardware can neither count steps nor limit them.

fn xrq_i_batch_limit(q: ptr<function, XboxRayQuery>) {}
