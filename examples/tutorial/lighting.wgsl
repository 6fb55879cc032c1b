// The renderer's lighting pass, as it is before the tutorial starts. The program adds `light`, which
// calls the function of the step that it draws.

struct View {
    clip_to_world: mat4x4f,
    eye: vec3f,
    to_sun: vec3f,
    size: vec2f,
}

@group(0) @binding(0) var<uniform> view: View;
@group(0) @binding(1) var depths: texture_2d<f32>;
@group(0) @binding(2) var normals: texture_2d<f32>;
@group(0) @binding(3) var materials: texture_2d<f32>;
@group(0) @binding(4) var<storage> colours: array<vec3f>;

const FLOOR = 0u;
const SUNLIGHT = vec3(1.1, 0.95, 0.75);
const AMBIENT = vec3(0.3, 0.34, 0.42);

// What the G-buffer holds for one pixel.
struct Pixel {
    at: vec2f,
    depth: f32,
    normal: vec3f,
    material: u32,
    from_eye: vec3f,
}

// `sunlit` is the share of the sun that the point sees, and `open` the share of the sky.
fn shade(material: u32, normal: vec3f, sunlit: f32, open: f32) -> vec3f {
    let direct = SUNLIGHT * max(dot(normal, view.to_sun), 0.0);
    return colours[material] * (direct * sunlit + AMBIENT * open);
}

fn unshadowed(pixel: Pixel) -> vec3f {
    return shade(pixel.material, pixel.normal, 1.0, 1.0);
}

fn sky(direction: vec3f) -> vec3f {
    return mix(vec3(0.7, 0.78, 0.9), vec3(0.3, 0.5, 0.9), saturate(3.0 * direction.y));
}

@fragment
fn main(@builtin(position) at: vec4f) -> @location(0) vec4f {
    let texel = vec2u(at.xy);
    let near = view.clip_to_world * vec4((at.xy / view.size - 0.5) * vec2(2.0, -2.0), 1.0, 1.0);
    let from_eye = normalize(near.xyz / near.w - view.eye);
    let depth = textureLoad(depths, texel, 0).r;
    if depth == 0.0 {
        return vec4(sky(from_eye), 1.0);
    }
    let normal = normalize(textureLoad(normals, texel, 0).xyz);
    let material = u32(textureLoad(materials, texel, 0).z);
    return vec4(light(Pixel(at.xy, depth, normal, material, from_eye)), 1.0);
}
