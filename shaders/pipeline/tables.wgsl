// The shader tables, and which of their records a ray selects. GROUP stands for the bind group.

// Record 0 is null, and stands in for any index that is out of range.
struct Xrq__Record {
    // 0 for none; then the hit groups, and then the miss shaders, in the descriptor's order.
    @align(16) shader: u32,
    @align(16) data: RECORD_DATA,
}

struct Xrq__Header {
    grid: vec3u,
    // Of each table: its first record, how many it has, and its stride in records.
    hit_groups: vec3u,
    miss: vec3u,
}

struct Xrq__Tables {
    header: Xrq__Header,
    records: array<Xrq__Record>,
}

@group(GROUP) @binding(0) var<uniform> xrq__header: Xrq__Header;
@group(GROUP) @binding(1) var<storage, read> xrq__tables: Xrq__Tables;
@group(GROUP) @binding(2) var<storage, read_write> xrq__faults: atomic<u32>;

fn xrq__fault(fault: u32) {
    atomicOr(&xrq__faults, fault);
}

fn xrq__select_record(table: vec3u, index: u32) {
    let is_inside = index < table.y;
    if !is_inside {
        xrq__fault(XRQ__FAULT_INDEX_OUT_OF_RANGE);
    }
    xrq__call.record = select(0u, table.x + table.z * index, is_inside);
    xrq__call.shader = xrq__tables.records[xrq__call.record].shader;
}

fn xrq__hit_group_index(geometry: u32, instance_contribution: u32) -> u32 {
    return xrq__search.contribution + xrq__search.multiplier * geometry + instance_contribution;
}

fn xrq__triangle_kind(is_front: bool) -> u32 {
    return select(XRQ_HIT_KIND_TRIANGLE_BACK_FACE, XRQ_HIT_KIND_TRIANGLE_FRONT_FACE, is_front);
}

fn xrq__select_for_candidate(q: ptr<function, XboxRayQuery>, t: f32) {
    let contribution = xrq_candidate_instance_contribution_to_hit_group_index(q);
    xrq__select_record(xrq__header.hit_groups, xrq__hit_group_index(xrq_candidate_geometry_index(q), contribution));
    xrq__call.t = t;
    xrq__call.kind = xrq__triangle_kind(xrq_candidate_triangle_front_face(q));
    xrq__call.attributes = ATTRIBUTES();
}

// Selects the closest-hit or miss shader of a finished search, if it is to run one.
fn xrq__select_for_result(q: ptr<function, XboxRayQuery>, miss: u32) {
    let status = xrq_committed_status(q);
    xrq__call = Xrq__Call(xrq__call.depth, 0u, 0u, xrq_committed_ray_t(q), 0u, ATTRIBUTES());
    if status == XRQ_COMMITTED_NOTHING {
        if !xrq__is_blocked(q) {
            xrq__select_record(xrq__header.miss, miss & 0xffffu);
        }
    } else if (xrq_ray_flags(q) & XRQ_RAY_FLAG_SKIP_CLOSEST_HIT_SHADER) == 0u {
        let contribution = xrq_committed_instance_contribution_to_hit_group_index(q);
        xrq__select_record(xrq__header.hit_groups, xrq__hit_group_index(xrq_committed_geometry_index(q), contribution));
        xrq__call.kind = xrq__triangle_kind(xrq_committed_triangle_front_face(q));
        if status == XRQ_COMMITTED_PROCEDURAL_PRIMITIVE_HIT {
            xrq__call.kind = xrq__search.kind;
            xrq__call.attributes = xrq__search.attributes;
        }
    }
}
