// The first step of a build: makes an item, a leaf's link with its box, of each instance or record,
// and finds the bounds of them all.

var<workgroup> group_bounds: array<atomic<u32>, 6>;

// Maps floats to integers of the same order, all above zero.
fn ranked(v: vec3f) -> vec3u {
    let bits = bitcast<vec3u>(v);
    return select(bits | vec3(0x80000000u), ~bits, bits >= vec3(0x80000000u));
}

fn unranked(v: vec3u) -> vec3f {
    return bitcast<vec3f>(select(~v, v & vec3(0x7fffffffu), v >= vec3(0x80000000u)));
}

fn store_item(tree: Tree, index: u32, link: u32, bounds: Bounds) {
    let at = (tree.first_item + index) * 2u;
    scratch[at] = vec4(bitcast<vec3u>(bounds.low), link);
    scratch[at + 1u] = vec4(bitcast<vec3u>(bounds.high), 0u);
    if !is_empty(bounds) {
        let low = ranked(-bounds.low);
        let high = ranked(bounds.high);
        for (var axis = 0u; axis < 3u; axis++) {
            atomicMax(&group_bounds[axis], low[axis]);
            atomicMax(&group_bounds[axis + 3u], high[axis]);
        }
    }
}

fn add_group_bounds(tree: Tree, lane: u32) {
    workgroupBarrier();
    if lane < 6u {
        atomicMax(&totals[tree.totals + lane], atomicLoad(&group_bounds[lane]));
    }
}

struct Item {
    link: u32,
    // Scaled and moved so that the tree's longest side runs from 0 to 1.
    bounds: Bounds,
    tree_extent: vec3f,
}

fn item_at(tree: Tree, index: u32) -> Item {
    let first = scratch[(tree.first_item + index) * 2u];
    let bounds = Bounds(bitcast<vec3f>(first.xyz), bitcast<vec3f>(scratch[(tree.first_item + index) * 2u + 1u].xyz));
    if is_empty(bounds) {
        return Item(first.w, Bounds(vec3(2.0), vec3(-2.0)), vec3(1.0));
    }
    let at = tree.totals;
    let low = -unranked(vec3(atomicLoad(&totals[at]), atomicLoad(&totals[at + 1u]), atomicLoad(&totals[at + 2u])));
    let high = unranked(vec3(atomicLoad(&totals[at + 3u]), atomicLoad(&totals[at + 4u]), atomicLoad(&totals[at + 5u])));
    let scale = 1.0 / xrq_i_longest(high - low);
    return Item(first.w, Bounds((bounds.low - low) * scale, (bounds.high - low) * scale), (high - low) * scale);
}

@compute @workgroup_size(GROUP_SIZE)
fn gather_instances(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let task = task_of(id);
    let tree = tree_at(task.subject);
    let index = task.group * GROUP_SIZE + lane;
    if index < tree.item_count {
        let link = ((tree.leaves + index * 8u) << XRQ_I_ROW_SHIFT) | XRQ_I_KIND_INSTANCE;
        store_item(tree, index, link, place(tree, index).bounds);
    }
    add_group_bounds(tree, lane);
}

// Consecutive triangles as a possible pair.
struct Pair {
    // The area of their box over that of their boxes apart; 2 if they share no edge.
    looseness: f32,
    // The vertex numbers of the shared edge and of the two third corners.
    numbers: vec4u,
    // The order bits of both info words.
    orders: vec2u,
    bounds: Bounds,
}

fn half_area(bounds: Bounds) -> f32 {
    let side = max(bounds.high - bounds.low, vec3(0.0));
    return dot(side, side.yzx);
}

fn order_bits(corners: vec3u, stored: vec3u) -> u32 {
    let places = select(select(vec2(2u), vec2(1u), corners.yz == stored.yy), vec2(0u), corners.yz == stored.xx);
    return (places.x << XRQ_I_V1_SHIFT) | (places.y << XRQ_I_V2_SHIFT) | select(XRQ_I_FLIPPED, 0u, places.y == (places.x + 1u) % 3u);
}

fn is_among(v: vec3u, others: vec3u) -> vec3<bool> {
    return (v == others) | (v == others.yzx) | (v == others.zxy);
}

// The pair of triangle `first` and the next, among `count`.
fn pair_at(geometry: Geometry, first: u32, count: u32) -> Pair {
    var pair = Pair(2.0, vec4(0u), vec2(0u), EMPTY);
    if first >= count - 1u {
        return pair;
    }
    let p = corners_of(geometry, first);
    let q = corners_of(geometry, first + 1u);
    let p_shared = is_among(p, q);
    let q_shared = is_among(q, p);
    if dot(vec3u(p_shared), vec3(1u)) != 2u || any(p == p.yzx) || any(q == q.yzx) {
        return pair;
    }
    let turned = select(select(p, p.zxy, !p_shared.y), p.yzx, !p_shared.x);
    let numbers = vec4(turned, select(select(q.z, q.y, !q_shared.y), q.x, !q_shared.x));
    let a = point_at(geometry, numbers.x, 0u);
    let b = point_at(geometry, numbers.y, 0u);
    let one = triangle_bounds(a, b, point_at(geometry, numbers.z, 0u));
    let other = triangle_bounds(a, b, point_at(geometry, numbers.w, 0u));
    if is_empty(one) || is_empty(other) {
        return pair;
    }
    let bounds = joined(one, other);
    let looseness = half_area(bounds) / max(half_area(one) + half_area(other), 0x1p-126f);
    return Pair(looseness, numbers, vec2(order_bits(p, numbers.xyz), order_bits(q, numbers.xyw)), bounds);
}

// The looseness of the pair that starts at each triangle, with blanks before and after.
var<workgroup> loosenesses: array<f32, GROUP_SIZE + 3u>;

// A pair is made if it is tight, and tighter than the two that would share a triangle with it.
// Where they tie, pairs that start at even triangles win.
fn is_paired(triangle: u32, at: u32) -> bool {
    let rival = min(loosenesses[at - 1u], loosenesses[at + 1u]);
    return loosenesses[at] < 1.0 && select(loosenesses[at] < rival, loosenesses[at] <= rival, triangle % 2u == 0u);
}

// Each triangle has three rows of leaves and one of vertex numbers; a pair takes those of its first.
@compute @workgroup_size(GROUP_SIZE)
fn gather_triangles(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let task = task_of(id);
    let geometry = geometry_at(task.subject);
    let count = table[task.subject + 4u].z;
    let tree = tree_at(table[task.subject + 5u].x);
    let info = table[task.subject + 5u].y;
    let triangle = task.group * GROUP_SIZE + lane;

    // A workgroup's first triangle is never the second of a pair, so workgroups need not agree.
    let pair = pair_at(geometry, select(triangle, count, lane == GROUP_SIZE - 1u), count);
    loosenesses[lane + 2u] = pair.looseness;
    if lane < 3u {
        loosenesses[select(lane, GROUP_SIZE + 2u, lane == 2u)] = 2.0;
    }
    workgroupBarrier();

    if triangle < count {
        let index = table[task.subject + 4u].w + triangle;
        let row = tree.leaves + index * 3u;
        let link = (row << XRQ_I_ROW_SHIFT) | XRQ_I_TRIANGLES;
        if is_paired(triangle, lane + 2u) {
            rows[row + 3u] = vec4(triangle, info | pair.orders.x, triangle + 1u, info | pair.orders.y);
            rows[tree.vertex_numbers + index] = pair.numbers;
            store_item(tree, index, link | XRQ_I_PAIRS, pair.bounds);
        } else if is_paired(triangle - 1u, lane + 1u) {
            store_item(tree, index, XRQ_I_KIND_NOTHING, EMPTY);
        } else {
            let corners = corners_of(geometry, triangle);
            rows[row] = vec4(0u, 0u, 0u, triangle);
            rows[row + 1u] = vec4(0u, 0u, 0u, info | order_bits(vec3(0u, 1u, 2u), vec3(0u, 1u, 2u)));
            rows[tree.vertex_numbers + index] = corners.xyzx;
            let a = point_at(geometry, corners.x, 0u);
            store_item(tree, index, link, triangle_bounds(a, point_at(geometry, corners.y, 0u), point_at(geometry, corners.z, 0u)));
        }
    }
    add_group_bounds(tree, lane);
}
