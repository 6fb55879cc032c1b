// Morphs and then skins the vertices of one mesh, once for each job. The second workgroup index is the job.

// For each vertex its position; if `has_skin`, then its joints, then its weights; then its
// displacement in each morph target.
struct Rest { vertex_count: u32, has_skin: u32, rows: array<vec4f> }

// `first_number` is where its joints start in `numbers`, as three rows each. Its morph weights follow.
struct Job { first_vertex: u32, first_number: u32, joint_count: u32, target_count: u32 }

@group(0) @binding(0) var<storage> rest: Rest;
@group(0) @binding(1) var<storage> jobs: array<Job>;
@group(0) @binding(2) var<storage> numbers: array<f32>;
@group(0) @binding(3) var<storage, read_write> posed: array<vec4f>;

fn row(at: u32) -> vec4f {
    return vec4(numbers[at], numbers[at + 1u], numbers[at + 2u], numbers[at + 3u]);
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let count = rest.vertex_count;
    if id.x >= count {
        return;
    }
    let job = jobs[id.y];
    var position = rest.rows[id.x].xyz;
    for (var i = 0u; i < job.target_count; i++) {
        let weight = numbers[job.first_number + 12u * job.joint_count + i];
        if weight != 0.0 {
            position += weight * rest.rows[(1u + 2u * rest.has_skin + i) * count + id.x].xyz;
        }
    }
    if job.joint_count > 0u {
        let joints = min(vec4u(rest.rows[count + id.x]), vec4(job.joint_count - 1u));
        let weights = rest.rows[2u * count + id.x];
        let point = vec4(position, 1.0);
        position = vec3(0.0);
        for (var i = 0; i < 4; i++) {
            let at = job.first_number + 12u * joints[i];
            position += weights[i] * (point * mat3x4(row(at), row(at + 4u), row(at + 8u)));
        }
    }
    posed[job.first_vertex + id.x] = vec4(position, 1.0);
}
