// The entry point. It calls the caller's ray generation shader.

@compute @workgroup_size(64)
fn xrq_dispatch_rays(@builtin(workgroup_id) xrq_i_id: vec3u, @builtin(num_workgroups) xrq_i_launched: vec3u, @builtin(local_invocation_index) xrq_i_lane: u32) {
    if xrq_i_find_cell(xrq_i_id, xrq_i_launched, xrq_i_lane) {
        xrq_begin(xrq_i_lane);
        LAUNCHED_SHADER();
    }
}

fn xrq_i_find_cell(id: vec3u, launched: vec3u, lane: u32) -> bool {
    let grid = xrq_i_header.grid;
    let tiles = xrq_i_tiles(grid);
    var tile = id;
    // A grid that is too long for the device was launched in another shape.
    if any(launched != tiles) {
        let index = id.x + launched.x * (id.y + launched.y * id.z);
        let row = index / tiles.x;
        tile = vec3(index % tiles.x, row % tiles.y, row / tiles.y);
    }
    let shift = xrq_i_tile_shift(grid);
    xrq_i_cell = (tile << shift) + vec3(lane & ((1u << shift.x) - 1u), lane >> shift.x, 0u);
    if false {
        // Keeps these bindings in the derived layout, whatever the shaders use.
        xrq_i_fault(xrq_i_tables.records[0].shader | xrq_i_tlas_header(0u).root);
    }
    return all(xrq_i_cell < grid);
}
