// Stack entries in workgroup memory. Those of one height lie side by side, one for each
// invocation, so that neighbours never share a bank.

var<workgroup> xrq__workgroup_entries: array<u32, xrq__workgroup_stride * xrq__workgroup_depth>;
var<private> xrq__workgroup_owner: u32;

// False for an invocation that has not called `xrq_begin`, or lies past the size that was stated.
fn xrq__workgroup_has_room() -> bool {
    return xrq__invocation < xrq__workgroup_stride;
}

fn xrq__workgroup_offset() -> u32 {
    return min(xrq__invocation, xrq__workgroup_stride - 1u);
}
