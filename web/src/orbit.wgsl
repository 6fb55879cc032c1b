// Each dispatch adds a sample to every pixel: a camera ray, a shadow ray and an occlusion ray.

struct Frame {
    eye: vec3f,
    corner: vec3f,
    across: vec3f,
    down: vec3f,
    lamp: vec3f,
    distance: f32,
    tlas: u32,
    sample: u32,
}

// The ray through a pixel's centre and its hit, for picking, and the sum of its samples.
struct Pixel {
    ray: XrqRay,
    t: f32,
    instance: u32,
    geometry: u32,
    primitive: u32,
    sum: vec3f,
}

@group(0) @binding(1) var<uniform> frame: Frame;
@group(0) @binding(2) var<storage, read_write> pixels: array<Pixel>;
@group(0) @binding(3) var canvas: texture_storage_2d<rgba8unorm, write>;

const MISS = 0xffffffffu;
const SKY = vec3(0.45, 0.62, 0.9);
const LAMP = vec3(0.85, 0.72, 0.55);

// Two numbers from 0 up to 1.
fn random(seed: ptr<function, u32>) -> vec2f {
    *seed += 0x9e3779b9u;
    var x = (*seed ^ (*seed >> 16u)) * 0x7feb352du;
    x = (x ^ (x >> 15u)) * 0x846ca68bu;
    x ^= x >> 16u;
    return vec2f(vec2(x & 0xffffu, x >> 16u)) / 65536.0;
}

fn on_sphere(seed: ptr<function, u32>) -> vec3f {
    let point = random(seed);
    let height = 1.0 - 2.0 * point.x;
    let angle = 6.2831853 * point.y;
    return vec3(sqrt(1.0 - height * height) * vec2(cos(angle), sin(angle)), height);
}

fn shade(surface: XrqSurface, seed: ptr<function, u32>) -> vec3f {
    let origin = xrq_spawn_point(surface, surface.normal);
    let to_lamp = frame.lamp + on_sphere(seed) * frame.distance * 0.03 - origin;
    let to_sky = normalize(surface.normal + 0.9999 * on_sphere(seed)) * frame.distance * 0.15;
    var colour = SKY * 0.02;
    // Neither direction is normalised, so both rays end at t = 1.
    if !xrq_is_blocked(frame.tlas, XrqRay(origin, 0.0, to_sky, 1.0)) {
        colour += SKY * 0.25;
    }
    let cosine = dot(surface.normal, normalize(to_lamp));
    if cosine > 0.0 && !xrq_is_blocked(frame.tlas, XrqRay(origin, 0.0, to_lamp, 1.0)) {
        colour += LAMP * cosine;
    }
    return colour;
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    let size = textureDimensions(canvas);
    if any(id.xy >= size) {
        return;
    }
    let index = id.y * size.x + id.x;
    var seed = index * 0x2c1b3c6du + frame.sample * 0x297a2d39u;
    let at = vec2f(id.xy) + select(random(&seed), vec2(0.5), frame.sample == 0u);
    let ray = XrqRay(frame.eye, 0.0, normalize(frame.corner + frame.across * at.x + frame.down * at.y), 0x1p127f);

    var q = xrq_closest_hit(frame.tlas, ray);
    var pixel = Pixel(ray, xrq_committed_ray_t(&q), MISS, MISS, MISS, SKY);
    if xrq_committed_status(&q) == XRQ_COMMITTED_TRIANGLE_HIT {
        pixel.instance = xrq_committed_instance_index(&q);
        pixel.geometry = xrq_committed_geometry_index(&q);
        pixel.primitive = xrq_committed_primitive_index(&q);
        pixel.sum = shade(xrq_committed_triangle_surface(&q), &seed);
    }
    if frame.sample == 0u {
        pixels[index] = pixel;
    } else {
        pixels[index].sum += pixel.sum;
    }
    textureStore(canvas, id.xy, vec4(pow(pixels[index].sum / f32(frame.sample + 1u), vec3(1.0 / 2.2)), 1.0));
}
