// Step 3: a polished floor, by two queries of the shader's own.

@group(2) @binding(1) var<uniform> tlas: u32;

// The colour that is seen from `origin` in `direction`.
fn look(origin: vec3f, direction: vec3f) -> vec3f {
    var q = xrq_closest_hit(tlas, XrqRay(origin, 0.0, direction, 1000.0));
    if xrq_committed_status(&q) == XRQ_COMMITTED_NOTHING {
        return sky(direction);
    }
    let hit = xrq_committed_triangle_surface(&q);
    let to_sun = XrqRay(xrq_spawn_point(hit, view.to_sun), 0.0, view.to_sun, 1000.0);
    let sunlit = select(1.0, 0.0, xrq_is_blocked(tlas, to_sun));
    return shade(xrq_committed_instance_id(&q), hit.normal, sunlit, 1.0);
}

fn with_reflections(pixel: Pixel) -> vec3f {
    if pixel.material != FLOOR {
        return with_masks(pixel);
    }
    let sample = XrqDepthSample(pixel.at, view.size, pixel.depth, 0.0);
    let surface = xrq_surface_from_depth(tlas, view.clip_to_world, sample, pixel.normal);
    let mirrored = reflect(pixel.from_eye, pixel.normal);
    return mix(with_masks(pixel), look(xrq_spawn_point(surface, mirrored), mirrored), 0.45);
}
