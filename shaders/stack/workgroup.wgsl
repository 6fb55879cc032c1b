// Stack entries in workgroup memory. Those of one height lie side by side, one for each
// invocation, so that neighbours never share a bank.

var<workgroup> xrq_i_workgroup_entries: array<u32, xrq_i_workgroup_stride * xrq_i_workgroup_depth>;
var<private> xrq_i_workgroup_owner: u32;

// False for an invocation that has not called `xrq_begin`, or lies past the size that was stated.
fn xrq_i_workgroup_has_room() -> bool {
    return xrq_i_invocation < xrq_i_workgroup_stride;
}

fn xrq_i_workgroup_offset() -> u32 {
    return min(xrq_i_invocation, xrq_i_workgroup_stride - 1u);
}
