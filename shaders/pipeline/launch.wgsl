// The entry point. RAY_GENERATION stands for the caller's function.

@compute @workgroup_size(64)
fn xrq_dispatch_rays(@builtin(workgroup_id) xrq__id: vec3u, @builtin(num_workgroups) xrq__launched: vec3u, @builtin(local_invocation_index) xrq__lane: u32) {
    if xrq__find_cell(xrq__id, xrq__launched, xrq__lane) {
        xrq_begin(xrq__lane);
        RAY_GENERATION();
    }
}

fn xrq__find_cell(id: vec3u, launched: vec3u, lane: u32) -> bool {
    let grid = xrq__header.grid;
    let tiles = xrq__tiles(grid);
    var tile = id;
    // A grid that is too long for the device was launched in another shape.
    if any(launched != tiles) {
        let index = id.x + launched.x * (id.y + launched.y * id.z);
        let row = index / tiles.x;
        tile = vec3(index % tiles.x, row % tiles.y, row / tiles.y);
    }
    let shift = xrq__tile_shift(grid);
    xrq__cell = (tile << shift) + vec3(lane & ((1u << shift.x) - 1u), lane >> shift.x, 0u);
    if false {
        // Keeps these bindings in the derived layout, whatever the shaders use.
        xrq__fault(xrq__tables.records[0].shader | xrq__scene[0].x);
    }
    return all(xrq__cell < grid);
}
