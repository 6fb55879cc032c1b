struct View {
    world_to_clip: mat4x4f,
    before: mat4x4f,
}

struct Material {
    number: u32,
    cutoff: f32,
}

struct Placement {
    to_world: mat4x4f,
    before: mat4x4f,
    normal_to_world: mat4x4f,
}

@group(0) @binding(0) var<uniform> view: View;
@group(0) @binding(1) var<storage> placements: array<Placement>;
@group(1) @binding(0) var<uniform> material: Material;
@group(1) @binding(1) var alpha: texture_2d<f32>;
@group(1) @binding(2) var bilinear: sampler;

struct Fragment {
    @builtin(position) position: vec4f,
    @location(0) normal: vec3f,
    @location(1) uv: vec2f,
    @location(2) now: vec3f,
    @location(3) before: vec3f,
}

struct Targets {
    @location(0) normal: vec4f,
    @location(1) motion: vec2f,
    @location(2) material: vec4f,
}

@vertex
fn vertex(@location(0) position_u: vec4f, @location(1) normal_v: vec4f, @builtin(instance_index) index: u32) -> Fragment {
    let placement = placements[index];
    let position = vec4(position_u.xyz, 1.0);
    let now = view.world_to_clip * (placement.to_world * position);
    let before = view.before * (placement.before * position);
    let normal = placement.normal_to_world * vec4(normal_v.xyz, 0.0);
    return Fragment(now, normal.xyz, vec2(position_u.w, normal_v.w), now.xyw, before.xyw);
}

@fragment
fn fragment(in: Fragment, @builtin(front_facing) is_front: bool) -> Targets {
    if textureSampleLevel(alpha, bilinear, in.uv, 0.0).r < material.cutoff {
        discard;
    }
    let motion = (in.now.xy / in.now.z - in.before.xy / in.before.z) * vec2(0.5, -0.5);
    let normal = normalize(in.normal) * select(-1.0, 1.0, is_front);
    return Targets(vec4(normal, 0.0), motion, vec4(fract(in.uv), f32(material.number), 0.0));
}
