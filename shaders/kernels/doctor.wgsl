// What `src/doctor` asks about a ray: its committed hit, and its candidates, none of which it commits.

struct Question {
    tlas: u32,
    flags: u32,
}

struct Answer {
    t: f32,
    u: f32,
    v: f32,
    instance: u32,
    geometry: u32,
    primitive: u32,
    front_face: u32,
    status: u32,
    iterations: u32,
    normal: array<f32, 3>,
    candidates: u32,
    farthest_t: f32,
    position: array<f32, 3>,
    offset: f32,
}

@group(0) @binding(1) var<uniform> question: Question;
@group(0) @binding(2) var<storage, read> rays: array<XrqRay>;
@group(0) @binding(3) var<storage, read_write> answers: array<Answer>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x >= arrayLength(&answers) {
        return;
    }
    xrq_begin(lane);
    var answer: Answer;
    var q: XboxRayQuery;
    xrq_trace_ray_inline(&q, question.tlas, question.flags, 0xffu, rays[id.x]);
    while xrq_proceed(&q) {
        let t = xrq_candidate_triangle_ray_t(&q);
        if answer.candidates == 0u || t < answer.t {
            let uv = xrq_candidate_triangle_barycentrics(&q);
            answer.t = t;
            answer.u = uv.x;
            answer.v = uv.y;
            answer.instance = xrq_candidate_instance_index(&q);
            answer.geometry = xrq_candidate_geometry_index(&q);
            answer.primitive = xrq_candidate_primitive_index(&q);
            answer.status = XRQ_COMMITTED_TRIANGLE_HIT;
        }
        answer.candidates += 1u;
        answer.farthest_t = max(answer.farthest_t, t);
    }
    if xrq_committed_status(&q) != XRQ_COMMITTED_NOTHING {
        let uv = xrq_committed_triangle_barycentrics(&q);
        let normal = xrq_committed_triangle_world_normal(&q);
        answer.t = xrq_committed_ray_t(&q);
        answer.u = uv.x;
        answer.v = uv.y;
        answer.instance = xrq_committed_instance_index(&q);
        answer.geometry = xrq_committed_geometry_index(&q);
        answer.primitive = xrq_committed_primitive_index(&q);
        answer.front_face = u32(xrq_committed_triangle_front_face(&q));
        answer.status = xrq_committed_status(&q);
        answer.normal = array(normal.x, normal.y, normal.z);
        let surface = xrq_committed_triangle_surface(&q);
        answer.position = array(surface.position.x, surface.position.y, surface.position.z);
        answer.offset = surface.offset;
    }
    answer.status = select(select(answer.status, 4u, xrq_was_cut_short(&q)), 3u, xrq_is_invalid(&q));
    answer.iterations = xrq_current_num_iterations(&q);
    answers[id.x] = answer;
}
