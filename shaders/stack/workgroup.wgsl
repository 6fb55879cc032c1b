// Stack entries in workgroup memory. Those of one height lie side by side, one for each
// invocation, so that neighbours never share a bank.

var<workgroup> xrq__workgroup_entries: array<u32, xrq__workgroup_stride * xrq__workgroup_depth>;
var<private> xrq__workgroup_owner: u32;

fn xrq__workgroup_offset() -> u32 {
    return xrq__invocation;
}
