// Answers a batch of points, as `src/batch/point_packing.rs` writes and reads it.

struct XrqI_Points {
    radius: f32,
    // For each answer: 0 if it is the bit for inside, 1 if it is the distance, or those of an `XrqClosestPoint`.
    answer_words: u32,
    // The points start at the second page.
    padding: array<u32, 1022>,
    numbers: array<f32>,
}

@group(0) @binding(2) var<storage, read> xrq_i_batch_points: XrqI_Points;

fn xrq_i_batch_store_words(at: u32, words: vec4u) {
    xrq_i_batch_hits[at] = words.x;
    xrq_i_batch_hits[at + 1u] = words.y;
    xrq_i_batch_hits[at + 2u] = words.z;
    xrq_i_batch_hits[at + 3u] = words.w;
}

@compute @workgroup_size(64)
fn xrq_i_batch_main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x >= xrq_i_batch.count {
        return;
    }
    xrq_begin(lane);
    let point = vec3(xrq_i_batch_points.numbers[3u * id.x], xrq_i_batch_points.numbers[3u * id.x + 1u], xrq_i_batch_points.numbers[3u * id.x + 2u]);
    var found = XrqClosestPoint();
    if XRQ_I_BATCH_FINDS_CLOSEST {
        found = xrq_closest_point_masked(xrq_i_batch.tlas, xrq_i_batch.mask, point, xrq_i_batch_points.radius);
    }
    var side = XrqI_Side();
    let is_found = found.instance != 0xffffffffu;
    if XRQ_I_BATCH_FINDS_SIDE && (found.status < XRQ_HIT_INVALID) && !(XRQ_I_BATCH_FINDS_CLOSEST && is_found && found.distance == 0.0) {
        side = xrq_i_side(xrq_i_batch.tlas, xrq_i_batch.mask, point);
    }
    let status = max(found.status, side.status);
    xrq_i_batch_note(id.x, status);

    // WGSL cannot be trusted with an infinity, so the distance is stored as bits.
    let size = select(XRQ_I_INFINITY_BITS, bitcast<u32>(found.distance), is_found) | (u32(side.is_inside) << 31u);
    if !XRQ_I_BATCH_FINDS_CLOSEST {
        xrq_i_batch_set_bit(id.x, side.is_inside);
    } else if xrq_i_batch_points.answer_words == 1u {
        xrq_i_batch_hits[id.x] = select(size, 0x7fc00000u, status == XRQ_HIT_INVALID);
    } else {
        let at = 16u * id.x;
        xrq_i_batch_store_words(at, vec4(bitcast<vec3u>(found.position), select(size, 0x7fc00000u, status == XRQ_HIT_INVALID)));
        xrq_i_batch_store_words(at + 4u, vec4(bitcast<vec3u>(found.normal), status));
        xrq_i_batch_store_words(at + 8u, vec4(bitcast<vec2u>(found.uv), found.instance, found.geometry));
        xrq_i_batch_store_words(at + 12u, vec4(found.primitive, found.instance_id, found.user_data, found.iterations));
    }
}
