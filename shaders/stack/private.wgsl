// Stack entries in the invocation's own memory, for stages that have no workgroup.

const xrq__private_stride = 1u;
var<private> xrq__private_entries: array<u32, xrq__private_depth>;
var<private> xrq__private_owner: u32;

fn xrq__private_has_room() -> bool {
    return true;
}

fn xrq__private_offset() -> u32 {
    return 0u;
}
