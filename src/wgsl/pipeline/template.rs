//! Fills in the placeholders of the pipeline's WGSL files, and writes choices among shaders.

use super::RayType;
pub(super) use crate::wgsl::template::fill;

macro_rules! files {
    ($($name:literal),+) => {
        concat!($("\n", include_str!(concat!("../../../shaders/pipeline/", $name, ".wgsl"))),+)
    };
}
pub(super) use files;

/// The name of a ray type's query, which starts all its internal names.
pub(super) fn prefix(ray: &RayType<'_>) -> String {
    format!("xrq_i_ray_{}", ray.name)
}

/// `text` for one ray type, with `others` filled in too.
pub(super) fn for_ray(text: &str, ray: &RayType<'_>, others: &[(&str, &str)]) -> String {
    let (name, prefix) = (format!("{}_", ray.name), prefix(ray) + "_");
    let own = [("NAME_", &*name), ("RAY_", &prefix), ("PAYLOAD", ray.payload.unwrap_or("u32"))];
    fill(text, &[&own, others].concat())
}

/// Code that runs the body which has `selector` among its numbers, if any does. It holds each body
/// once. It is a tree of `if`s, since Direct3D's FXC fails on a `switch` whose cases hold a traversal.
pub(super) fn choice(
    selector: &str,
    cases: impl IntoIterator<Item = (Vec<usize>, String)>,
) -> String {
    let cases: Vec<_> = cases.into_iter().filter(|(numbers, _)| !numbers.is_empty()).collect();
    let mut text = format!("    var xrq_i_case = {}u;\n", cases.len());
    for (case, (numbers, _)) in cases.iter().enumerate() {
        // Groups that share a function mostly follow each other.
        for run in numbers.chunk_by(|a, b| a + 1 == *b) {
            let (first, count) = (run[0], run.len());
            text += &format!(
                "    xrq_i_case = select(xrq_i_case, {case}u, ({selector} - {first}u) < {count}u);\n"
            );
        }
    }
    let bodies: Vec<_> = cases.iter().map(|(_, body)| body.as_str()).chain([""]).collect();
    text + &format!("    {}\n", branches(0, &bodies))
}

fn branches(first: usize, bodies: &[&str]) -> String {
    if let [only] = bodies {
        return (*only).to_owned();
    }
    let (low, high) = bodies.split_at(bodies.len() / 2);
    let middle = first + low.len();
    let (low, high) = (branches(first, low), branches(middle, high));
    format!("if xrq_i_case < {middle}u {{ {low} }} else {{\n    {high} }}")
}
