// Decides for each block how many frames of its history still hold.
//
// If nothing has changed, the samples differ from the history by chance alone. The sum of the differences
// shows a broad change, however faint. Where a shadow has shifted they cancel, so the squares are summed
// too: those of the blocks for a soft shadow, and those of the cells for a thin one.

@group(0) @binding(3) var blocks: texture_2d<f32>;
@group(0) @binding(4) var limits: texture_storage_2d<r32float, write>;

const MOST_FRAMES = 32.0;

// In standard deviations.
fn surprise(sums: vec4f) -> f32 {
    return max(abs(sums.x) * inverseSqrt(sums.y + 0.1), 0.7 * sums.z * inverseSqrt(sums.w + 0.1));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = (vec2u(view.lens.cells) + 3u) / 4u;
    if any(id.xy >= size) {
        return;
    }
    var near = vec4(0.0);
    var wide = vec4(0.0);
    var patches = vec2(0.0);
    var is_open = true;
    for (var y = -2; y <= 2; y++) {
        for (var x = -2; x <= 2; x++) {
            let at = vec2u(vec2i(id.xy) + vec2(x, y));
            if all(at < size) {
                var block = textureLoad(blocks, at, 0);
                is_open &= block.y <= 0.0;
                block.y = abs(block.y);
                wide += block;
                // Evenly spread samples differ by less than random ones would.
                patches += vec2(block.x * block.x - 0.5 * block.y, block.y * block.y);
                near += block * f32(max(abs(x), abs(y)) < 2);
            }
        }
    }
    let worst = max(max(surprise(near), surprise(wide)), patches.x * inverseSqrt(patches.y + 1.0));
    let excess = max(worst - 2.5, 0.0);
    // A shadow of a few cells is too little for those sums. If no ray near it is blocked, it fades fast.
    let most = select(MOST_FRAMES, 1.5, is_open && near.x > 0.25);
    textureStore(limits, id.xy, vec4(max(most * exp2(-3.0 * excess) - 1.0, 0.0)));
}
