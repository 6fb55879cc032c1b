// A picture that both pipelines draw. Each supplies `look`, which traces a ray.

const SIDE = 64u;
const EYE = vec3(0.0, 0.0, -6.0);

fn through(pixel: vec3u) -> vec3f {
    return vec3((vec2f(pixel.xy) + 0.5) / f32(SIDE) - 0.5, 1.0);
}

// The last component tells which shaders ran.
fn sky(direction: vec3f) -> vec4f {
    return vec4(direction, 0.0);
}

fn paint(weights: vec2f, primitive: u32) -> vec4f {
    return vec4(weights, f32(primitive), 1.0);
}

fn fog(t: f32, kind: u32) -> vec4f {
    return vec4(t, f32(kind), 0.0, 2.0);
}

// Mirrors have mask 2, and so do not see each other.
fn mirror(direction: vec3f, t: f32) -> vec4f {
    return look(EYE + direction * t, direction.zyx, 1u) + vec4(0.0, 0.0, 0.0, 3.0);
}
