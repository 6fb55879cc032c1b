// The surface at each sample of a depth buffer, for `src/doctor`.

struct View {
    clip_to_world: mat4x4f,
    normal: vec3f,
    tlas: u32,
    size: vec2f,
}

@group(0) @binding(1) var<uniform> view: View;
// A pixel and its depth go in, and a position and its offset come out.
@group(0) @binding(2) var<storage, read_write> samples: array<vec4f>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&samples) {
        let sample = XrqDepthSample(samples[id.x].xy, view.size, samples[id.x].z, 0.0);
        let surface = xrq_surface_from_depth(view.tlas, view.clip_to_world, sample, view.normal);
        samples[id.x] = vec4(surface.position, surface.offset);
    }
}
