struct Settings {
    eye: vec3f,
    corner: vec3f,
    across: vec3f,
    down: vec3f,
    tlas: u32,
}

// The data of a record. `value` is a pattern's scale, or an index of refraction.
struct Material {
    colour: vec3f,
    value: f32,
}

// The payload. A mirror or glass hands the next ray back instead of tracing it, so any number of
// bounces needs only depth 2: one level for these rays, and one for their shadows.
struct Path {
    ray: XrqRay,
    weight: vec3f,
    light: vec3f,
    random: f32,
    goes_on: bool,
}

@group(0) @binding(1) var<uniform> settings: Settings;
@group(0) @binding(2) var<storage, read_write> sums: array<vec4f>;

const SUN = vec3(-0.48, 0.8, 0.36);
const FAR = 1e4;

fn generate() {
    let pixel = xrq_dispatch_rays_index().xy;
    let index = pixel.y * xrq_dispatch_rays_dimensions().x + pixel.x;
    let random = fract(sums[index].w * vec3(0.8191725, 0.6710436, 0.5497005) + dot(vec2f(pixel), vec2(0.7548777, 0.5698403)));
    let at = vec2f(pixel) + random.xy;
    let direction = normalize(settings.corner + settings.across * at.x + settings.down * at.y);
    var path = Path(XrqRay(settings.eye, 0.0, direction, FAR), vec3(1.0), vec3(0.0), random.z, true);
    for (var bounce = 0; bounce < 8 && path.goes_on; bounce++) {
        path.goes_on = false;
        path_trace_ray(settings.tlas, XRQ_RAY_FLAG_NONE, 0xffu, 0u, 0u, 0u, path.ray, &path);
    }
    sums[index] += vec4(path.light, 1.0);
}

fn sky(q: ptr<function, XboxRayQuery>, path: ptr<function, Path>) {
    let height = saturate(xrq_world_ray_direction(q).y * 2.5);
    path.light = path.weight * mix(vec3(0.8, 0.85, 0.9), xrq_record_data().colour, height);
}

// A ball of radius 1 around its instance's origin. Its attributes are the outward normal.
fn intersect_ball(q: ptr<function, XboxRayQuery>) {
    let origin = xrq_candidate_object_ray_origin(q);
    let direction = xrq_candidate_object_ray_direction(q);
    let middle = -dot(origin, direction) / dot(direction, direction);
    let nearest = origin + direction * middle;
    let half_squared = (1.0 - dot(nearest, nearest)) / dot(direction, direction);
    if half_squared >= 0.0 {
        let half = sqrt(half_squared);
        if !xrq_report_hit(q, middle - half, 0u, nearest - direction * half) {
            xrq_report_hit(q, middle + half, 1u, nearest + direction * half);
        }
    }
}

// Without a payload, this serves shadow rays too. Each triangle holds one pointed leaf.
fn cut_out_leaf(q: ptr<function, XboxRayQuery>) -> u32 {
    let weights = xrq_candidate_triangle_barycentrics(q);
    let along = weights.x + weights.y;
    return select(XRQ_IGNORE_HIT, XRQ_ACCEPT_HIT, abs(weights.x - weights.y) < along * (1.0 - along));
}

// The point hit, on a triangle or a ball, with a normal that faces the ray.
fn surface_of(q: ptr<function, XboxRayQuery>) -> XrqSurface {
    if xrq_hit_kind() >= XRQ_HIT_KIND_TRIANGLE_FRONT_FACE {
        return xrq_committed_triangle_surface(q);
    }
    let outward = normalize(xrq_hit_attributes());
    let position = xrq_committed_object_to_world_3x4(q) * vec4(outward, 1.0);
    return XrqSurface(position, 1e-4, select(outward, -outward, xrq_hit_kind() == 1u));
}

fn light(surface: XrqSurface, albedo: vec3f, cosine: f32, path: ptr<function, Path>) {
    var light = vec3(0.2, 0.25, 0.33) * (1.0 + 0.3 * surface.normal.y);
    let ray = XrqRay(xrq_spawn_point(surface, SUN), 0.0, SUN, FAR);
    if cosine > 0.0 && shadow_trace_ray(settings.tlas, XRQ_RAY_FLAG_NONE, 0xffu, 0u, 0u, ray).missed {
        light += vec3(1.0, 0.92, 0.75) * cosine;
    }
    path.light = path.weight * albedo * light;
}

fn go_on(surface: XrqSurface, direction: vec3f, path: ptr<function, Path>) {
    path.ray = XrqRay(xrq_spawn_point(surface, direction), 0.0, direction, FAR);
    path.weight *= xrq_record_data().colour;
    path.goes_on = true;
}

fn matte(q: ptr<function, XboxRayQuery>, path: ptr<function, Path>) {
    let surface = surface_of(q);
    let material = xrq_record_data();
    let tile = vec2i(floor(surface.position.xz * material.value));
    let albedo = material.colour * select(1.0, 0.45, ((tile.x + tile.y) & 1) != 0);
    light(surface, albedo, dot(surface.normal, SUN), path);
}

// A leaf that is lit from behind lets some of the light through.
fn leaf(q: ptr<function, XboxRayQuery>, path: ptr<function, Path>) {
    let surface = surface_of(q);
    let cosine = dot(surface.normal, SUN);
    light(surface, xrq_record_data().colour, max(cosine, -0.6 * cosine), path);
}

fn mirror(q: ptr<function, XboxRayQuery>, path: ptr<function, Path>) {
    let surface = surface_of(q);
    go_on(surface, reflect(xrq_world_ray_direction(q), surface.normal), path);
}

fn glass(q: ptr<function, XboxRayQuery>, path: ptr<function, Path>) {
    let surface = surface_of(q);
    let direction = xrq_world_ray_direction(q);
    let index = xrq_record_data().value;
    let bent = refract(direction, surface.normal, select(1.0 / index, index, xrq_hit_kind() == 1u));
    let outer_cosine = -dot(select(direction, bent, xrq_hit_kind() == 1u), surface.normal);
    let reflects = path.random < 0.04 + 0.96 * pow(saturate(1.0 - outer_cosine), 5.0);
    path.random = fract(path.random * 17.0);
    go_on(surface, select(bent, reflect(direction, surface.normal), reflects), path);
}
