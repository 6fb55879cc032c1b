// How a grid of cells is covered by workgroups. The host's twin is in src/gpu/layer/pipeline/dispatch.rs.

// The cells of one workgroup of 64: a row in a grid of one row, else a square.
fn xrq_i_tile_shift(grid: vec3u) -> vec3u {
    return select(vec3(3u, 3u, 0u), vec3(6u, 0u, 0u), grid.y == 1u);
}

fn xrq_i_tiles(grid: vec3u) -> vec3u {
    return ((grid - 1u) >> xrq_i_tile_shift(grid)) + 1u;
}
