//! Fills in the placeholders of the pipeline's WGSL files, and writes switches.

use super::RayType;

macro_rules! files {
    ($($name:literal),+) => {
        concat!($("\n", include_str!(concat!("../../shaders/pipeline/", $name, ".wgsl"))),+)
    };
}
pub(super) use files;

/// The name of a ray type's query, which starts all its internal names.
pub(super) fn prefix(ray: &RayType<'_>) -> String {
    format!("xrq__ray_{}", ray.name)
}

/// `text` with each placeholder that starts a word or follows another replaced. It is one pass, so
/// a caller's name that holds a placeholder is left alone.
pub(super) fn fill(mut text: &str, values: &[(&str, &str)]) -> String {
    let mut filled = String::with_capacity(text.len());
    let mut may_start = true;
    while let Some(next) = text.chars().next() {
        let found = values.iter().find(|(key, _)| may_start && text.starts_with(key));
        let (taken, written) =
            found.copied().unwrap_or((&text[..next.len_utf8()], &text[..next.len_utf8()]));
        may_start = found.is_some() || !(next.is_alphanumeric() || next == '_');
        filled += written;
        text = &text[taken.len()..];
    }
    filled
}

/// `text` for one ray type, with `others` filled in too.
pub(super) fn for_ray(text: &str, ray: &RayType<'_>, others: &[(&str, &str)]) -> String {
    let (name, prefix) = (format!("{}_", ray.name), prefix(ray) + "_");
    let own = [("NAME_", &*name), ("RAY_", &prefix), ("PAYLOAD", ray.payload.unwrap_or("u32"))];
    fill(text, &[&own, others].concat())
}

/// A switch on `selector` that has each body once, under all of its numbers.
pub(super) fn switch(
    selector: &str,
    cases: impl IntoIterator<Item = (Vec<usize>, String)>,
) -> String {
    let mut text = format!("    switch {selector} {{\n");
    for (numbers, body) in cases.into_iter().filter(|(numbers, _)| !numbers.is_empty()) {
        let numbers: Vec<_> = numbers.iter().map(|number| format!("{number}u")).collect();
        text += &format!("        case {}: {{ {body} }}\n", numbers.join(", "));
    }
    text + "        default: {}\n    }\n"
}
