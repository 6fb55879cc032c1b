// A batch that crosses the bus: only what differs between rays comes in, and only what is wanted goes out.
//
// Rays form a table. Each is the ray of its row plus that of its column, whose direction is first
// multiplied by the row's weight. `src/batch/packing.rs` writes all this.

struct XrqI_PackedRays {
    // What a row has in place of the parts that it lacks.
    usual: XrqRay,
    // The word of a row at which each part starts, or XRQ_I_ABSENT.
    origin_at: u32,
    direction_at: u32,
    interval_at: u32,
    weight_at: u32,
    row_words: u32,
    // The word at which the rows start. The columns come before them, with six words each.
    rows_at: u32,
    // Zero if each row is one ray.
    columns: u32,
    first_column: u32,
    // A bit for each word of an answer: those of an `XrqHit`, and then the normal's.
    fields: u32,
    words: array<u32>,
}

const XRQ_I_ABSENT = 0xffffffffu;

@group(0) @binding(2) var<storage, read> xrq_i_batch_rays: XrqI_PackedRays;

fn xrq_i_batch_number(at: u32) -> f32 {
    return bitcast<f32>(xrq_i_batch_rays.words[at]);
}

fn xrq_i_batch_vector(at: u32) -> vec3f {
    return vec3(xrq_i_batch_number(at), xrq_i_batch_number(at + 1u), xrq_i_batch_number(at + 2u));
}

fn xrq_i_batch_ray(index: u32) -> XrqRay {
    let columns = max(xrq_i_batch_rays.columns, 1u);
    let cell = index + xrq_i_batch_rays.first_column;
    let row = xrq_i_batch_rays.rows_at + cell / columns * xrq_i_batch_rays.row_words;
    var ray = xrq_i_batch_rays.usual;
    var weight = 1.0;
    if xrq_i_batch_rays.origin_at != XRQ_I_ABSENT {
        ray.origin = xrq_i_batch_vector(row + xrq_i_batch_rays.origin_at);
    }
    if xrq_i_batch_rays.direction_at != XRQ_I_ABSENT {
        ray.direction = xrq_i_batch_vector(row + xrq_i_batch_rays.direction_at);
    }
    if xrq_i_batch_rays.interval_at != XRQ_I_ABSENT {
        ray.t_min = xrq_i_batch_number(row + xrq_i_batch_rays.interval_at);
        ray.t_max = xrq_i_batch_number(row + xrq_i_batch_rays.interval_at + 1u);
    }
    if xrq_i_batch_rays.weight_at != XRQ_I_ABSENT {
        weight = xrq_i_batch_number(row + xrq_i_batch_rays.weight_at);
    }
    if xrq_i_batch_rays.columns != 0u {
        ray.origin += xrq_i_batch_vector(cell % columns * 6u);
        ray.direction += weight * xrq_i_batch_vector(cell % columns * 6u + 3u);
    }
    return ray;
}

// The word that follows the parts of a ray that is a row of its own.
fn xrq_i_batch_last_word(index: u32) -> u32 {
    return xrq_i_batch_rays.words[xrq_i_batch_rays.rows_at + (index + 1u) * xrq_i_batch_rays.row_words - 1u];
}

fn xrq_i_batch_field(first: u32, field: u32, word: u32) {
    let bit = 1u << field;
    if (xrq_i_batch_rays.fields & bit) != 0u {
        xrq_i_batch_hits[first + countOneBits(xrq_i_batch_rays.fields & (bit - 1u))] = word;
    }
}

// With no field wanted, the answer is one bit.
fn xrq_i_batch_answer(index: u32, q: ptr<function, XboxRayQuery>) {
    xrq_i_batch_note(index, xrq_i_final_status(q, XRQ_HIT_MISS));
    if xrq_i_batch_rays.fields == 0u {
        xrq_i_batch_set_bit(index, q.committed.leaf != 0u);
        return;
    }
    let first = index * countOneBits(xrq_i_batch_rays.fields);
    let hit = xrq_committed_hit(q);
    xrq_i_batch_field(first, 0u, xrq_i_batch_t(hit));
    xrq_i_batch_field(first, 1u, bitcast<u32>(hit.u));
    xrq_i_batch_field(first, 2u, bitcast<u32>(hit.v));
    xrq_i_batch_field(first, 3u, hit.instance);
    xrq_i_batch_field(first, 4u, hit.geometry);
    xrq_i_batch_field(first, 5u, hit.primitive);
    xrq_i_batch_field(first, 6u, hit.front_face);
    xrq_i_batch_field(first, 7u, hit.status);
    xrq_i_batch_field(first, 8u, hit.iterations);
    if xrq_i_batch_rays.fields >= 1u << 9u {
        let normal = bitcast<vec3u>(xrq_committed_triangle_world_normal(q));
        xrq_i_batch_field(first, 9u, normal.x);
        xrq_i_batch_field(first, 10u, normal.y);
        xrq_i_batch_field(first, 11u, normal.z);
    }
}
