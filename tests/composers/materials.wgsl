// A module of the user's that a hook imports.

fn is_solid(primitive: u32) -> bool {
    return primitive == 1u;
}
