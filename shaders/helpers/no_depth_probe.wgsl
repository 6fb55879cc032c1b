// The function of depth_probe.wgsl, for a shader that never reaches it.

fn xrq_i_settle_on_triangle(tlas: u32, surface: XrqSurface, farthest: f32) -> XrqSurface {
    return surface;
}
