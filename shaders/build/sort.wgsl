// Sorts each build's items along a Morton curve, by merging. A key is the code and the item's index,
// so no two are equal and an item's place is simply the number of keys below its own.

const NO_ITEM = 0xffffffffu;

var<workgroup> group_keys: array<u32, GROUP_SIZE>;

fn group_count(tree: Tree) -> u32 {
    // A rebuild with few items still has every node to mark.
    return (max(tree.item_count, tree.node_count) + GROUP_SIZE - 1u) / GROUP_SIZE;
}

// Each bit halves the side that is then longest, so a flat scene spends none on its thickness.
fn morton_code(item: Item) -> u32 {
    var at = (item.bounds.low + item.bounds.high) * 0.5;
    var side = item.tree_extent;
    var code = 0u;
    for (var bit = 0u; bit < 31u; bit++) {
        let is_x = side.x >= max(side.y, side.z);
        let axis = vec3(is_x, !is_x && side.y >= side.z, !is_x && side.y < side.z);
        side = select(side, side * 0.5, axis);
        let is_upper = axis & (at >= side);
        at = select(at, at - side, is_upper);
        code = code * 2u + u32(any(is_upper));
    }
    return code;
}

// Sorts runs of one workgroup's size, and marks every node unused.
@compute @workgroup_size(GROUP_SIZE)
fn sort_runs(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let task = task_of(id);
    let tree = tree_at(task.subject);
    if task.group >= group_count(tree) {
        return;
    }
    let index = task.group * GROUP_SIZE + lane;
    if index < tree.node_count {
        rows[tree.root + index * 8u + XRQ_I_NODE_CHILDREN] = vec4(XRQ_I_KIND_NOTHING);
    }
    var code = NO_ITEM;
    if index < tree.item_count {
        let item = item_at(tree, index);
        code = select(morton_code(item), NO_ITEM, item.link == XRQ_I_KIND_NOTHING);
    }
    group_keys[lane] = code;
    workgroupBarrier();
    var place = 0u;
    for (var other = 0u; other < GROUP_SIZE; other += 4u) {
        let codes = vec4(group_keys[other], group_keys[other + 1u], group_keys[other + 2u], group_keys[other + 3u]);
        let is_earlier = other + vec4(0u, 1u, 2u, 3u) < vec4(lane);
        place += dot(vec4u(select(codes < vec4(code), codes <= vec4(code), is_earlier)), vec4(1u));
    }
    keys[tree.first_item + task.group * GROUP_SIZE + place] = vec2(code, index);
}

// Where a build's keys are after `level` merges, of which it may need fewer than others.
fn keys_after(tree: Tree, level: u32) -> u32 {
    let needed = (firstLeadingBit(group_count(tree) * 2u - 1u) + 1u) / 2u;
    return tree.first_item + min(level, needed) % 2u * dispatch.items;
}

fn is_below(at: u32, end: u32, key: vec2u) -> bool {
    let other = keys[min(at, end - 1u)];
    return at < end && (other.x < key.x || (other.x == key.x && other.y < key.y));
}

// Merges each four runs into one.
@compute @workgroup_size(GROUP_SIZE)
fn merge_runs(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let task = task_of(id);
    let tree = tree_at(task.subject);
    let run = GROUP_SIZE << (2u * dispatch.value);
    let count = group_count(tree) * GROUP_SIZE;
    if task.group >= group_count(tree) || run >= count {
        return;
    }
    let index = task.group * GROUP_SIZE + lane;
    let source = keys_after(tree, dispatch.value);
    let key = keys[source + index];
    let first = index & ~(4u * run - 1u);
    let starts = source + first + run * vec4(0u, 1u, 2u, 3u);

    // Four binary searches side by side, so that their loads overlap.
    let end = source + count;
    var at = starts;
    for (var stride = run; stride > 0u; stride /= 2u) {
        let probe = at + stride - 1u;
        let below = vec4(is_below(probe.x, end, key), is_below(probe.y, end, key), is_below(probe.z, end, key), is_below(probe.w, end, key));
        at += select(vec4(0u), vec4(stride), below & (probe < starts + run));
    }
    keys[keys_after(tree, dispatch.value + 1u) + first + dot(at - starts, vec4(1u))] = key;
}
