struct View {
    clip_to_world: mat4x4f,
    eye: vec3f,
    tlas: u32,
    to_sun: vec3f,
}

// The renderer's own buffers. Each instance has the place of its mesh's first part.
struct Corner { position: vec3f, u: f32, normal: vec3f, v: f32 }
struct Part { first_corner: u32, material: u32 }

@group(0) @binding(1) var<uniform> view: View;
@group(1) @binding(0) var<storage> first_parts: array<u32>;
@group(1) @binding(1) var<storage> parts: array<Part>;
@group(1) @binding(2) var<storage> corners: array<Corner>;
@group(1) @binding(3) var tiles: texture_2d<f32>;
@group(1) @binding(4) var depths: texture_2d<f32>;
@group(1) @binding(5) var normals: texture_2d<f32>;
@group(1) @binding(6) var materials: texture_2d<f32>;
@group(1) @binding(7) var bilinear: sampler;

fn sky(direction: vec3f) -> vec3f {
    return mix(vec3(0.75, 0.8, 0.9), vec3(0.2, 0.4, 0.85), saturate(2.0 * direction.y));
}

fn shade(origin: vec3f, normal: vec3f, uv: vec2f, material: u32) -> vec3f {
    let tint = 0.6 + 0.3 * cos(f32(material) * 2.4 + vec3(0.5, 1.3, 2.3));
    let cosine = dot(normal, view.to_sun);
    let is_lit = cosine > 0.0 && !xrq_is_blocked(view.tlas, XrqRay(origin, 0.0, view.to_sun, 1e30));
    let light = 0.25 * sky(normal) + vec3(1.0, 0.9, 0.75) * select(0.0, cosine, is_lit);
    return tint * textureSampleLevel(tiles, bilinear, fract(uv), 0.0).r * light;
}

fn reflection(ray: XrqRay) -> vec3f {
    var q = xrq_closest_hit(view.tlas, ray);
    if xrq_committed_status(&q) != XRQ_COMMITTED_TRIANGLE_HIT {
        return sky(ray.direction);
    }
    let part = parts[first_parts[xrq_committed_instance_index(&q)] + xrq_committed_geometry_index(&q)];
    let first = part.first_corner + 3u * xrq_committed_primitive_index(&q);
    let a = corners[first];
    let b = corners[first + 1u];
    let c = corners[first + 2u];
    let shading = xrq_committed_triangle_shading(&q, mat3x3(a.normal, b.normal, c.normal));
    let uv = mat3x2(a.u, a.v, b.u, b.v, c.u, c.v) * xrq_committed_triangle_weights(&q);
    return shade(shading.origin, shading.normal, uv, part.material);
}

// A fragment shader needs no `xrq_begin`: its stack is private.
@fragment
fn main(@builtin(position) at: vec4f) -> @location(0) vec4f {
    let pixel = vec2u(at.xy);
    let size = vec2f(textureDimensions(depths));
    let near = view.clip_to_world * vec4((at.xy / size - 0.5) * vec2(2.0, -2.0), 1.0, 1.0);
    let direction = normalize(near.xyz / near.w - view.eye);
    let depth = textureLoad(depths, pixel, 0).r;
    if depth == 0.0 {
        return vec4(sky(direction), 1.0);
    }
    // The rasteriser's surface is not quite the traced one. This bounds the gap, so no bias is tuned.
    // On these fine meshes the shading normal is close enough to the face's.
    let normal = normalize(textureLoad(normals, pixel, 0).xyz);
    let surface = xrq_surface_from_depth(view.tlas, view.clip_to_world, XrqDepthSample(at.xy, size, depth, 0.0), normal);
    let origin = xrq_spawn_point(surface, normal);

    let material = textureLoad(materials, pixel, 0);
    let shine = mix(0.3, 1.0, pow(1.0 - saturate(-dot(direction, normal)), 5.0));
    let mirrored = reflection(XrqRay(origin, 0.0, reflect(direction, normal), 1e30));
    return vec4(mix(shade(origin, normal, material.xy, u32(material.z)), mirrored, shine), 1.0);
}
