// Poses every figure. Each vertex of a limb is weighted between its upper and its lower bone.

struct Vertex {
    position: vec3f,
    limb: u32,
}

@group(0) @binding(0) var<storage, read> rest: array<Vertex>;
@group(0) @binding(1) var<storage, read_write> posed: array<vec4f>;
@group(0) @binding(2) var<uniform> seconds: f32;

// Swings a point forward about a joint at `height`.
fn swing(point: vec3f, height: f32, angle: f32) -> vec3f {
    let arm = point.yz - vec2(height, 0.0);
    return vec3(point.x, height + cos(angle) * arm.x + sin(angle) * arm.y, cos(angle) * arm.y - sin(angle) * arm.x);
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let count = arrayLength(&rest);
    if id.x >= count {
        return;
    }
    let vertex = rest[id.x];
    var position = vertex.position;
    if vertex.limb != 0u {
        let is_arm = vertex.limb > 2u;
        let phase = seconds * 6.0 + f32(id.y) * 2.4 + 3.14159 * f32(vertex.limb / 2u % 2u);
        let joints = select(vec2(0.9, 0.48), vec2(1.4, 1.12), is_arm);
        let bend = select(-0.9 * max(cos(phase), 0.0), 0.7 + 0.3 * sin(phase), is_arm);
        let weight = smoothstep(-0.08, 0.08, joints.y - position.y);
        position = swing(mix(position, swing(position, joints.y, bend), weight), joints.x, 0.5 * sin(phase));
    }
    posed[id.y * count + id.x] = vec4(position, 1.0);
}
