// Makes leaves of a workgroup's sorted triangles: pairs of those that share an edge, and singles. It writes
// each record's ids and vertex numbers; a refit supplies the corners.
//
// While it works, a lane's cluster holds its triangle's box, vertex numbers and geometry.

const PAIR_RADIUS = 24u;
const PAIR_ROUNDS = 3u;
const NO_LANE = 0xffffffffu;

// As `most_leaves` on the host, which makes room for their nodes.
fn most_leaves(triangles: u32) -> u32 {
    return (triangles * XRQ_I_LEAVES_IN_16 + 15u) / 16u;
}

fn order_bits(corners: vec3u, stored: vec3u) -> u32 {
    let places = select(select(vec2(2u), vec2(1u), corners.yz == stored.yy), vec2(0u), corners.yz == stored.xx);
    return (places.x << XRQ_I_V1_SHIFT) | (places.y << XRQ_I_V2_SHIFT) | select(XRQ_I_FLIPPED, 0u, places.y == (places.x + 1u) % 3u);
}

fn is_among(v: vec3u, others: vec3u) -> vec3<bool> {
    return (v == others) | (v == others.yzx) | (v == others.zxy);
}

// The item at `index` with its vertex numbers and geometry, or with no geometry if it cannot pair.
fn triangle_at(tree: Tree, index: u32) -> Cluster {
    let item = item_at(tree, index);
    let numbers = scratch[item_row(tree, index) + 2u].xyz;
    let can_pair = !is_empty(item.bounds) && all(numbers != numbers.yzx);
    return Cluster(item.bounds, vec4(numbers, select(NO_LANE, item.subject, can_pair)));
}

fn shares_edge(a: vec4u, b: vec4u) -> bool {
    return (dot(vec3u(is_among(a.xyz, b.xyz)), vec3(1u)) == 2u) & (a.w == b.w) & (a.w != NO_LANE);
}

// The area of a pair's box over that of its triangles' boxes. From 1 up they are better apart.
fn looseness_of(a: Bounds, b: Bounds) -> f32 {
    return half_area(joined(a, b)) / max(half_area(a) + half_area(b), 0x1p-126f);
}

// The box by which a triangle is sorted. It takes in the one before or after it in the mesh, if they make
// a good pair, so that they stay together however long they are.
fn sorting_bounds(tree: Tree, index: u32) -> Bounds {
    let own = triangle_at(tree, index);
    var bounds = own.bounds;
    var least = 1.0;
    for (var other = max(index, 1u) - 1u; other < min(index + 2u, tree.item_count); other++) {
        let neighbour = triangle_at(tree, other);
        let looseness = looseness_of(scaled(tree, own.bounds), scaled(tree, neighbour.bounds));
        if shares_edge(own.links, neighbour.links) && looseness < least {
            least = looseness;
            bounds = joined(own.bounds, neighbour.bounds);
        }
    }
    return bounds;
}

// For each edge of a lane's triangle, the rank of the tightest pair across it. A rank is the same from
// both sides: the pair's box over the triangles' boxes, and in the low 16 bits their lanes.
fn pair_ranks(lane: u32, count: u32) -> vec3u {
    let own = clusters[lane];
    var ranks = vec3(NO_LANE);
    for (var other = max(lane, PAIR_RADIUS) - PAIR_RADIUS; other < min(lane + PAIR_RADIUS + 1u, count); other++) {
        if shares_edge(own.links, clusters[other].links) {
            let is_shared = is_among(own.links.xyz, clusters[other].links.xyz);
            let looseness = looseness_of(own.bounds, clusters[other].bounds);
            let rank = (u32(min(looseness, 1.0) * 1024.0) << 16u) | (min(lane, other) << 8u) | max(lane, other);
            ranks = select(min(ranks, vec3(rank)), ranks, is_shared | vec3(looseness >= 1.0));
        }
    }
    return ranks;
}

// The lane whose triangle pairs with this one's, if any. In each round, those pair up that want each other.
fn partner_of(lane: u32, count: u32) -> u32 {
    var ranks = pair_ranks(lane, count);
    let others = ((ranks >> vec3(8u)) ^ ranks ^ vec3(lane)) & vec3(0xffu);
    var partner = NO_LANE;
    for (var round = 0u; round < PAIR_ROUNDS; round++) {
        let best = min(ranks.x, min(ranks.y, ranks.z));
        nearest[lane] = best;
        workgroupBarrier();
        let other = ((best >> 8u) ^ best ^ lane) & 0xffu;
        partner = select(NO_LANE, other, (best != NO_LANE) & (nearest[other] == best));
        workgroupBarrier();
        nearest[lane] = partner;
        workgroupBarrier();
        let is_taken = vec3(nearest[others.x], nearest[others.y], nearest[others.z]) != vec3(NO_LANE);
        ranks = select(ranks, vec3(NO_LANE), is_taken & (others != vec3(partner)));
        workgroupBarrier();
    }
    return partner;
}

// Writes the record in `slot` of the tree, for a lane's triangle and its partner's.
fn write_record(tree: Tree, slot: u32, first_key: u32, lane: u32, partner: u32) {
    let own = item_at(tree, keys[index_place(first_key + lane)].x);
    let p = clusters[lane].links.xyz;
    var numbers = p.xyzx;
    var halves = vec2(own.triangle | order_bits(vec3(0u, 1u, 2u), vec3(0u, 1u, 2u)));
    if partner != NO_LANE {
        let q = clusters[partner].links.xyz;
        let p_shared = is_among(p, q);
        let q_shared = is_among(q, p);
        let turned = select(select(p, p.zxy, !p_shared.y), p.yzx, !p_shared.x);
        numbers = vec4(turned, select(select(q.z, q.y, !q_shared.y), q.x, !q_shared.x));
        let other = item_at(tree, keys[index_place(first_key + partner)].x);
        halves = vec2(own.triangle | order_bits(p, numbers.xyz), other.triangle | order_bits(q, numbers.xyw));
    }
    let info = table[own.subject + 5u].yzw;
    rows[tree.leaves + slot * XRQ_I_RECORD_ROWS] = vec4(halves | vec2(info.x & XRQ_I_TWO_SIDED), info.x & ~XRQ_I_TWO_SIDED, info.y + own.triangle * info.z);
    rows[tree.leaves_end + slot] = numbers;
}

// The leaf that a lane ends up with, if any, as a cluster.
fn leaf_of(tree: Tree, group: u32, lane: u32) -> Cluster {
    let first = group * GROUP_SIZE;
    let first_key = keys_after(tree, 32u) + first;
    let count = min(max(tree.item_count, first) - first, GROUP_SIZE);
    var own = Cluster(EMPTY, vec4(NO_LANE));
    if lane < count {
        own = triangle_at(tree, keys[index_place(first_key + lane)].x);
        own.bounds = scaled(tree, own.bounds);
    }
    clusters[lane] = own;
    workgroupBarrier();
    let partner = partner_of(lane, count);

    // The singles' records come first, so that each two of those can make a leaf.
    let is_single = lane < count && partner == NO_LANE;
    var singles_before: u32;
    var pairs_before: u32;
    let singles = tally(is_single, lane, &singles_before);
    let pairs = tally(partner != NO_LANE && lane < partner, lane, &pairs_before);
    let slot = first + select(singles + pairs_before, singles_before, is_single);
    let has_record = lane < count && lane < partner;
    if has_record {
        write_record(tree, slot, first_key, lane, partner);
        own.bounds = joined(own.bounds, clusters[select(partner, lane, is_single)].bounds);
    }
    var link = select(XRQ_I_NOTHING, (tree.leaves + slot * XRQ_I_RECORD_ROWS) | XRQ_I_TRIANGLES, has_record);

    // If there is no room for the nodes of so many leaves, the closest singles share theirs.
    let excess = max(singles + pairs, most_leaves(count)) - most_leaves(count);
    workgroupBarrier();
    if excess > 0u {
        if is_single {
            clusters[singles_before].bounds = own.bounds;
        }
        workgroupBarrier();
        let couple = singles_before / 2u;
        let is_coupled = is_single && couple < singles / 2u;
        let bounds = joined(clusters[couple * 2u].bounds, clusters[min(couple * 2u + 1u, GROUP_SIZE - 1u)].bounds);
        if is_coupled && singles_before % 2u == 0u {
            nearest[couple] = bitcast<u32>(half_area(bounds));
        }
        workgroupBarrier();
        var closer = 0u;
        for (var other = 0u; other < singles / 2u; other++) {
            closer += u32(nearest[other] < nearest[couple] + u32(other < couple));
        }
        if is_coupled && closer < excess {
            own.bounds = bounds;
            link = select(XRQ_I_NOTHING, link + XRQ_I_ONE_RECORD, singles_before % 2u == 0u);
        }
        workgroupBarrier();
    }
    return Cluster(own.bounds, vec4(link, NO_LINKS.xyz));
}
