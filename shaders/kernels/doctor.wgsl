// What `src/doctor` asks about a ray: its committed hit, and its candidates, none of which it commits.

struct Question {
    tlas: u32,
    flags: u32,
}

struct Answer {
    hit: XrqHit,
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
        if answer.candidates == 0u || t < answer.hit.t {
            answer.hit = xrq_candidate_hit(&q);
        }
        answer.candidates += 1u;
        answer.farthest_t = max(answer.farthest_t, t);
    }
    if answer.candidates == 0u || xrq_committed_hit(&q).status != XRQ_HIT_MISS {
        answer.hit = xrq_committed_hit(&q);
    }
    answer.hit.iterations = xrq_current_num_iterations(&q);
    let normal = xrq_committed_triangle_world_normal(&q);
    answer.normal = array(normal.x, normal.y, normal.z);
    let surface = xrq_committed_triangle_surface(&q);
    answer.position = array(surface.position.x, surface.position.y, surface.position.z);
    answer.offset = surface.offset;
    answers[id.x] = answer;
}
