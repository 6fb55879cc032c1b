// Traces one ray from each cell. `first` is a configuration that stops at the first hit.

@group(0) @binding(3) var guides: texture_2d<u32>;
@group(0) @binding(4) var origins: texture_2d<u32>;
@group(0) @binding(5) var samples: texture_storage_2d<r32uint, write>;
@group(0) @binding(8) var carried: texture_storage_2d<r32uint, write>;

const OPEN = Estimate(1.0, 1.0, 0.0);
// Where the light does not reach, there is nothing to average.
const UNREACHED = Estimate();

// The error of a packed normal's cosines.
const NORMAL_ERROR = 0.03;

// A lattice over the cells and the frames, chosen so that the samples of any small block of them spread evenly.
fn random_at(cell: vec2u) -> vec2f {
    let point = cell.x * vec2(0xa41f1bbdu, 0x72fbbeb3u) + cell.y * vec2(0x8f98b55fu, 0x1a6dee2du) + signal.shift;
    return vec2f(point >> vec2(8u)) * exp2(-24f);
}

// `spread` is the half width of the blur that a blocker casts, for each unit of its distance.
fn trace(ray: XrqRay, spread: f32, light_distance: f32, guide: Guide) -> Estimate {
    var q = first_closest_hit_masked(view.tlas, signal.mask, ray);
    if !xrq_i_is_blocked(&q) {
        return OPEN;
    }
    let t = xrq_committed_ray_t(&q);
    return Estimate(0.0, 1.0, footprint_at(guide.distance) * max(1.0 - t / light_distance, 0.01) / max(spread * t, 1e-20));
}

fn occlusion(origin: vec3f, guide: Guide, random: vec2f) -> Estimate {
    var direction = xrq_cosine_direction(guide.normal, random);
    // A bent normal must not send rays into their own face.
    direction += guide.face_normal * max(NORMAL_ERROR - dot(direction, guide.face_normal), 0.0);
    return trace(XrqRay(origin, 0.0, normalize(direction), signal.range), 1.0, exp2(100f), guide);
}

fn shadow(origin: vec3f, sizes: vec2f, guide: Guide, random: vec2f) -> Estimate {
    var axis = signal.light;
    var sine = signal.radius;
    var distance = exp2(100f);
    if signal.kind != SUN {
        axis -= origin - view.anchor;
        distance = length(axis);
        if distance <= signal.radius {
            return OPEN;
        }
        axis /= distance;
        sine /= distance;
        if distance > signal.range || -dot(axis, signal.axis) < signal.least_cosine {
            return UNREACHED;
        }
    }
    let direction = xrq_cone_direction(axis, sine, random);
    // The ray ends just before the light's ball, so that a bulb of that size casts no shadow.
    let aside = cross(axis, direction);
    let end = distance * (dot(axis, direction) - sqrt(max(sine * sine - dot(aside, aside), 0.0)));
    var ray = XrqRay(origin, 0.0, direction, select(0.9999 * end, distance, signal.kind == SUN));

    // Where a surface turns away from the light, the penumbra is taken to be that of a ball 40 cells in radius.
    let turned_away = Estimate(0.0, 1.0, 1.0 / max(40.0 * sine, 1e-6));
    let rise = dot(guide.face_normal, direction);
    if rise < -0.42 || (view.normal_coding.x != 0.0 && dot(guide.normal, direction) < -NORMAL_ERROR) {
        return turned_away;
    }
    if rise < NORMAL_ERROR {
        // Light that grazes a smooth mesh passes under its flat faces, which would cast a sawtooth. If the ray
        // soon comes out through a face that lies much like this one, it goes on from there.
        let under = XrqRay(origin - guide.face_normal * (2.1 * sizes.x), 0.0, direction, min(select(1.25, 2.0, view.normal_coding.x != 0.0) * sizes.y, ray.t_max));
        var q = xrq_closest_hit_masked(view.tlas, signal.mask, under);
        let exit = xrq_committed_triangle_surface(&q);
        if dot(exit.normal, guide.face_normal) < -0.5 {
            ray = XrqRay(xrq_spawn_point(exit, direction), 0.0, direction, ray.t_max - xrq_committed_ray_t(&q));
        } else if rise < -NORMAL_ERROR {
            return turned_away;
        }
    }
    return trace(ray, sine, distance, guide);
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    xrq_begin(lane);
    if !is_in_grid(vec2i(id.xy)) {
        return;
    }
    let guide = unpack_guide(textureLoad(guides, id.xy, 0));
    let last = carry(id.xy);
    var sample = Estimate(1.0, 0.0, 0.0);
    if guide.distance > 0.0 {
        let start = textureLoad(origins, id.xy, 0);
        let origin = bitcast<vec3f>(start.xyz);
        if IS_OCCLUSION {
            sample = occlusion(origin, guide, random_at(id.xy));
        } else {
            // A penumbra narrower than the history's blur cannot be gathered over frames. Rays near the light's centre then err least.
            let narrowing = 1.0 + 4.0 * last.blur * last.estimate.sharpness * last.estimate.sharpness;
            let sizes = bitcast<vec2f>(vec2(start.w << 16u, start.w & 0xffff0000u));
            sample = shadow(origin, sizes, guide, random_at(id.xy) / vec2(narrowing, 1.0));
        }
    }
    textureStore(carried, id.xy, pack_estimate(weighed(last, sample)));
    textureStore(samples, id.xy, pack_estimate(sample));
}
