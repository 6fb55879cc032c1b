// `look` stands in for a rasteriser, and gives `xrq::effects` a depth texture. `shade` reads the masks.

struct Frame {
    world_to_clip: mat4x4f,
    eye: vec3f,
    corner: vec3f,
    across: vec3f,
    down: vec3f,
    lamp: vec3f,
    tlas: u32,
}

// The ray through a pixel's centre and its hit, for picking, and how much of the lamp's light it faces.
struct Pixel {
    ray: XrqRay,
    t: f32,
    instance: u32,
    geometry: u32,
    primitive: u32,
    cosine: f32,
}

@group(0) @binding(1) var<uniform> frame: Frame;
@group(0) @binding(2) var<storage, read_write> pixels: array<Pixel>;
@group(0) @binding(3) var depths: texture_storage_2d<r32float, write>;

@group(0) @binding(4) var shadows: texture_2d_array<f32>;
@group(0) @binding(5) var occlusion: texture_2d<f32>;
@group(0) @binding(6) var canvas: texture_storage_2d<rgba8unorm, write>;

const MISS = 0xffffffffu;
const SKY = vec3(0.45, 0.62, 0.9);
const LAMP = vec3(0.85, 0.72, 0.55);

@compute @workgroup_size(8, 8)
fn look(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    let size = textureDimensions(depths);
    if any(id.xy >= size) {
        return;
    }
    let at = vec2f(id.xy) + 0.5;
    let ray = XrqRay(frame.eye, 0.0, normalize(frame.corner + frame.across * at.x + frame.down * at.y), 0x1p127f);
    var q = xrq_closest_hit(frame.tlas, ray);
    let hit = xrq_committed_hit(&q);
    let surface = xrq_committed_triangle_surface(&q);
    let cosine = max(dot(surface.normal, normalize(frame.lamp - surface.position)), 0.0);
    pixels[id.y * size.x + id.x] = Pixel(ray, hit.t, hit.instance, hit.geometry, hit.primitive, cosine);
    let clip = frame.world_to_clip * vec4(surface.position, 1.0);
    textureStore(depths, id.xy, vec4(select(clip.z / clip.w, 0.0, hit.instance == MISS)));
}

@compute @workgroup_size(8, 8)
fn shade(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(canvas);
    if any(id.xy >= size) {
        return;
    }
    let pixel = pixels[id.y * size.x + id.x];
    let colour = SKY * (0.02 + 0.25 * textureLoad(occlusion, id.xy, 0).r) + LAMP * pixel.cosine * textureLoad(shadows, id.xy, 0, 0).r;
    textureStore(canvas, id.xy, vec4(pow(select(colour, SKY, pixel.instance == MISS), vec3(1.0 / 2.2)), 1.0));
}
