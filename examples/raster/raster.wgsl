struct View {
    world_to_clip: mat4x4f,
    eye: vec3f,
    lamp: vec3f,
}

@group(0) @binding(0) var<uniform> view: View;
@group(1) @binding(0) var shadows: texture_2d_array<f32>;
@group(1) @binding(1) var occlusion: texture_2d<f32>;

const AMBIENT = vec3(0.07, 0.1, 0.15);
const LAMP_COLOUR = vec3(0.9, 0.8, 0.65);

struct Fragment {
    @builtin(position) @invariant position: vec4f,
    @location(0) @interpolate(flat) normal: vec3f,
    @location(1) to_lamp: vec3f,
}

@vertex
fn vertex(@location(0) position: vec3f, @location(1) normal: vec3f) -> Fragment {
    let facing_eye = faceForward(normal, position - view.eye, normal);
    return Fragment(view.world_to_clip * vec4(position, 1.0), facing_eye, view.lamp - position);
}

@fragment
fn fragment(in: Fragment) -> @location(0) vec4f {
    let lit = textureLoad(shadows, vec2u(in.position.xy), 0, 0).r;
    let open = textureLoad(occlusion, vec2u(in.position.xy), 0).r;
    let cosine = max(dot(in.normal, normalize(in.to_lamp)), 0.0);
    return vec4(AMBIENT * (1.0 + 0.4 * in.normal.y) * open + LAMP_COLOUR * cosine * lit, 1.0);
}
