//! Finds a caller's declaration that hides one of WGSL's own names from the header. The two share
//! one namespace, so the header would call the caller's `select` or `max` in place of the real one.

use std::collections::HashSet;

use super::tokens::{declarations, tokens};
use super::{ShaderConfig, ShaderError};

/// The address spaces and access modes, which are predeclared names too.
const ENUMERANTS: [&str; 6] = ["function", "private", "workgroup", "storage", "read", "read_write"];

/// The first name that `source` declares and `header` needs as WGSL defines it. naga does not let an
/// address space or access mode be hidden, and so those count only `with_enumerants`.
pub(super) fn find(
    source: &str,
    header: &str,
    config: &ShaderConfig,
    with_enumerants: bool,
) -> Option<ShaderError> {
    let words: Vec<_> = tokens(header).map(|(_, token)| token).collect();
    let mut needed: HashSet<_> = (words.windows(3))
        .filter(|around| match around {
            ["@" | "fn", ..] => false,
            [_, _, "("] | [":" | ">", _, "," | ")" | ";" | "{"] => true,
            [_, name, "<"] => ["array", "ptr", "bitcast", "atomic"].contains(name),
            ["<" | ",", name, "," | ">"] if ENUMERANTS.contains(name) => with_enumerants,
            ["<", name, "," | ">"] => name.starts_with(|c: char| c.is_ascii_lowercase()),
            _ => false,
        })
        .map(|around| around[1])
        .collect();
    // The header's own functions and locals, and the caller's hooks, are not WGSL's.
    for pair in words.windows(2) {
        if let ["fn" | "let" | "var" | "const" | "struct", name] | [name, ":"] = pair {
            needed.remove(name);
        }
    }
    for hooks in config.queries.iter().map(|query| &query.hooks) {
        for name in [&hooks.any_hit, &hooks.intersection, &hooks.state].into_iter().flatten() {
            needed.remove(name.as_str());
        }
    }
    config.points.procedural.iter().for_each(|hook| _ = needed.remove(hook.as_str()));
    let (at, name) = declarations(source).into_iter().find(|(_, name)| needed.contains(name))?;
    let line = naga::Span::from(at..at).location(source).line_number;
    Some(ShaderError::Clash { name: name.to_owned(), line })
}
