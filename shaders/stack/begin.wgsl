var<private> xrq_i_invocation: u32 = 0xffffffffu;

/// Tells the library which part of the workgroup's stack is this invocation's. A compute entry point
/// must call it before it traces, with `@builtin(local_invocation_index)`.
fn xrq_begin(local_invocation_index: u32) {
    xrq_i_invocation = local_invocation_index;
}
