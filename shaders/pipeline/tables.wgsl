// The shader tables, and which of their records a ray selects. TABLE_GROUP stands for the bind group.

// Record 0 is null, and stands in for any index that is out of range.
struct XrqI_Record {
    // 0 for none; then the hit groups, and then the miss shaders, in the descriptor's order.
    @align(16) shader: u32,
    @align(16) data: RECORD_DATA,
}

struct XrqI_Header {
    grid: vec3u,
    // Of each table: its first record, how many it has, and its stride in records.
    hit_groups: vec3u,
    miss: vec3u,
}

struct XrqI_Tables {
    header: XrqI_Header,
    records: array<XrqI_Record>,
}

@group(TABLE_GROUP) @binding(0) var<uniform> xrq_i_header: XrqI_Header;
@group(TABLE_GROUP) @binding(1) var<storage, read> xrq_i_tables: XrqI_Tables;
@group(TABLE_GROUP) @binding(2) var<storage, read_write> xrq_i_faults: atomic<u32>;

fn xrq_i_fault(fault: u32) {
    atomicOr(&xrq_i_faults, fault);
}

fn xrq_i_select_record(table: vec3u, index: u32) {
    let is_inside = index < table.y;
    if !is_inside {
        xrq_i_fault(XRQ_I_FAULT_INDEX_OUT_OF_RANGE);
    }
    xrq_i_call.record = select(0u, table.x + table.z * index, is_inside);
    xrq_i_call.shader = xrq_i_tables.records[xrq_i_call.record].shader;
}

fn xrq_i_hit_group_index(geometry: u32, instance_contribution: u32) -> u32 {
    return xrq_i_search.contribution + xrq_i_search.multiplier * geometry + instance_contribution;
}

fn xrq_i_triangle_kind(is_front: bool) -> u32 {
    return select(XRQ_HIT_KIND_TRIANGLE_BACK_FACE, XRQ_HIT_KIND_TRIANGLE_FRONT_FACE, is_front);
}

fn xrq_i_select_for_candidate(q: ptr<function, XboxRayQuery>, t: f32) {
    let contribution = xrq_candidate_instance_contribution_to_hit_group_index(q);
    xrq_i_select_record(xrq_i_header.hit_groups, xrq_i_hit_group_index(xrq_candidate_geometry_index(q), contribution));
    xrq_i_call.t = t;
    xrq_i_call.kind = xrq_i_triangle_kind(xrq_candidate_triangle_front_face(q));
    xrq_i_call.attributes = ATTRIBUTES();
}

// Selects the closest-hit or miss shader of a finished search, if it is to run one.
fn xrq_i_select_for_result(q: ptr<function, XboxRayQuery>, miss: u32) {
    let status = xrq_committed_status(q);
    xrq_i_call = XrqI_Call(xrq_i_call.depth, 0u, 0u, xrq_committed_ray_t(q), 0u, ATTRIBUTES());
    if status == XRQ_COMMITTED_NOTHING {
        if !xrq_i_is_blocked(q) {
            xrq_i_select_record(xrq_i_header.miss, miss & 0xffffu);
        }
    } else if (xrq_ray_flags(q) & XRQ_RAY_FLAG_SKIP_CLOSEST_HIT_SHADER) == 0u {
        let contribution = xrq_committed_instance_contribution_to_hit_group_index(q);
        xrq_i_select_record(xrq_i_header.hit_groups, xrq_i_hit_group_index(xrq_committed_geometry_index(q), contribution));
        xrq_i_call.kind = xrq_i_triangle_kind(xrq_committed_triangle_front_face(q));
        if status == XRQ_COMMITTED_PROCEDURAL_PRIMITIVE_HIT {
            xrq_i_call.kind = xrq_i_search.kind;
            xrq_i_call.attributes = xrq_i_search.attributes;
        }
    }
}
