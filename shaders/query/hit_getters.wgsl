// The getters that exist twice: HIT stands for `candidate` and for `committed`. Where there is no
// such hit, or it is not a triangle and one is asked for, they give zero.

/// The instance's position in its TLAS.
fn xrq_HIT_instance_index(q: ptr<function, XboxRayQuery>) -> u32 {
    return xrq__instance_ids(q.HIT).x;
}

/// The instance's id.
fn xrq_HIT_instance_id(q: ptr<function, XboxRayQuery>) -> u32 {
    return xrq__instance_ids(q.HIT).y;
}

/// The instance's hit group contribution.
fn xrq_HIT_instance_contribution_to_hit_group_index(q: ptr<function, XboxRayQuery>) -> u32 {
    return xrq__instance_ids(q.HIT).z;
}

/// The geometry's position in its BLAS.
fn xrq_HIT_geometry_index(q: ptr<function, XboxRayQuery>) -> u32 {
    return xrq__geometry_index(q.HIT);
}

/// The value that the geometry was built with.
fn xrq_HIT_geometry_user_data(q: ptr<function, XboxRayQuery>) -> u32 {
    return xrq__geometry_user_data(q.HIT);
}

/// The primitive's position in its geometry.
fn xrq_HIT_primitive_index(q: ptr<function, XboxRayQuery>) -> u32 {
    return xrq__ids(q.HIT.leaf).x;
}

/// The ray's origin in the instance's space.
fn xrq_HIT_object_ray_origin(q: ptr<function, XboxRayQuery>) -> vec3f {
    return select(xrq__object_ray(q.HIT.instance, q.ray).origin, vec3(0.0), q.HIT.leaf == 0u);
}

/// The ray's direction in the instance's space. It is not normalised, so t means the same there.
fn xrq_HIT_object_ray_direction(q: ptr<function, XboxRayQuery>) -> vec3f {
    return select(xrq__object_ray(q.HIT.instance, q.ray).direction, vec3(0.0), q.HIT.leaf == 0u);
}

/// The instance's transform with 3 rows and 4 columns: `m * vec4(point, 1.0)`.
fn xrq_HIT_object_to_world_3x4(q: ptr<function, XboxRayQuery>) -> mat4x3f {
    return xrq__object_to_world(q.HIT);
}

/// The instance's transform with 4 rows and 3 columns: `vec4(point, 1.0) * m`.
fn xrq_HIT_object_to_world_4x3(q: ptr<function, XboxRayQuery>) -> mat3x4f {
    return transpose(xrq__object_to_world(q.HIT));
}

/// The inverse of the instance's transform with 3 rows and 4 columns: `m * vec4(point, 1.0)`.
fn xrq_HIT_world_to_object_3x4(q: ptr<function, XboxRayQuery>) -> mat4x3f {
    return xrq__world_to_object(q.HIT);
}

/// The inverse of the instance's transform with 4 rows and 3 columns: `vec4(point, 1.0) * m`.
fn xrq_HIT_world_to_object_4x3(q: ptr<function, XboxRayQuery>) -> mat3x4f {
    return transpose(xrq__world_to_object(q.HIT));
}

/// The weights of the triangle's second and third vertices.
fn xrq_HIT_triangle_barycentrics(q: ptr<function, XboxRayQuery>) -> vec2f {
    return xrq__barycentrics(q.HIT);
}

/// Whether the ray sees the triangle's front.
fn xrq_HIT_triangle_front_face(q: ptr<function, XboxRayQuery>) -> bool {
    return xrq__front_face(q.HIT);
}

/// The triangle's vertices in the instance's space, in the order in which they were given.
fn xrq_HIT_triangle_object_positions(q: ptr<function, XboxRayQuery>) -> array<vec3f, 3> {
    return xrq__object_positions(q.HIT);
}

/// The triangle's unit normal in world space, on the side where its vertices run counter-clockwise
/// in object space.
fn xrq_HIT_triangle_world_normal(q: ptr<function, XboxRayQuery>) -> vec3f {
    return xrq__world_normal(q.HIT);
}

/// The point hit on the triangle, with a normal that faces the ray: the start of further rays.
fn xrq_HIT_triangle_surface(q: ptr<function, XboxRayQuery>) -> XrqSurface {
    return xrq__surface(q.HIT, q.ray, xrq__HIT_t(q));
}

/// A name for the primitive and its instance, for `trace_handle_inline`.
fn xrq_HIT_handle(q: ptr<function, XboxRayQuery>) -> XrqHandle {
    return xrq__handle(q.HIT);
}
