// Runs a job with wgpu's own ray query. Ray flags have the same values there.

struct Answer {
    hit: Brief,
    id: u32,
    count: u32,
    // The triangle candidates, and the boxes whose tile the ray meets.
    offered: array<vec4u, MOST_OFFERED>,
}

@group(0) @binding(0) var tlas: acceleration_structure;
@group(0) @binding(3) var<storage, read_write> answers: array<Answer>;

fn name_of(hit: RayIntersection) -> vec3u {
    return vec3(hit.instance_index, hit.geometry_index, hit.primitive_index);
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&jobs) {
        return;
    }
    let job = jobs[id.x];
    var query: ray_query;
    rayQueryInitialize(&query, tlas, RayDesc(job.flags, job.mask & 0xffu, job.t_min, job.t_max, job.origin, job.direction));
    var count = 0u;
    while rayQueryProceed(&query) {
        let candidate = rayQueryGetCandidateIntersection(&query);
        let name = name_of(candidate);
        if candidate.kind == RAY_QUERY_INTERSECTION_TRIANGLE {
            if accepts(job.accept, name) {
                rayQueryConfirmIntersection(&query);
            }
        } else {
            let origin = candidate.world_to_object * vec4(job.origin, 1.0);
            let direction = candidate.world_to_object * vec4(job.direction, 0.0);
            let t = tile_t(name.y * BOXES_PER_GEOMETRY + name.z, origin, direction);
            if t < job.t_min || t > job.t_max {
                continue;
            }
            // wgpu ignores this if it lies beyond the committed hit.
            if accepts(job.accept, name) {
                rayQueryGenerateIntersection(&query, t);
            }
        }
        answers[id.x].offered[min(count, MOST_OFFERED - 1u)] = vec4(name, 0u);
        count += 1u;
    }
    let hit = rayQueryGetCommittedIntersection(&query);
    answers[id.x].hit = Brief(name_of(hit), hit.kind, hit.barycentrics, hit.t, u32(hit.front_face), vec3f(), 0u);
    answers[id.x].id = hit.instance_custom_data;
    answers[id.x].count = count;
}
