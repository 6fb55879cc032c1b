// Turns a grid that only the GPU knows into workgroup counts. The host adds MOST_WORKGROUPS,
// MOST_CELLS and GRID_TOO_LARGE.

@group(0) @binding(0) var<uniform> grid: vec3u;
@group(0) @binding(1) var<storage, read_write> workgroups: vec3u;
@group(0) @binding(2) var<storage, read_write> faults: u32;

@compute @workgroup_size(1)
fn plan() {
    workgroups = vec3(0u);
    if any(grid == vec3(0u)) {
        return;
    }
    if grid.x > MOST_CELLS / grid.y / grid.z {
        faults |= GRID_TOO_LARGE;
        return;
    }
    let tiles = xrq_i_tiles(grid);
    let count = tiles.x * tiles.y * tiles.z;
    let layers = (count - 1u) / (MOST_WORKGROUPS * MOST_WORKGROUPS) + 1u;
    let rows = (count - 1u) / layers / MOST_WORKGROUPS + 1u;
    let folded = vec3((count - 1u) / (layers * rows) + 1u, rows, layers);
    workgroups = select(folded, tiles, all(tiles <= vec3(MOST_WORKGROUPS)));
}
