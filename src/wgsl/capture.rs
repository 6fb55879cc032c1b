//! Puts the files of `shaders/capture` around a header. Without them it holds no trace of capture.

use super::header::{step_aside, with_members};

/// The shared functions that `record.wgsl` stands in front of.
const WRAPPED: [&str; 6] = [
    "xrq__start_at_tlas",
    "xrq__start_at_handle",
    "xrq_abort",
    "xrq_commit_non_opaque_triangle_hit",
    "xrq_commit_procedural_primitive_hit",
    "xrq_shorten_interval",
];

/// `header` with every trace of the queries called `names` recorded in the buffer at `group`.
pub(super) fn add<'a>(header: &str, group: u32, names: impl Iterator<Item = &'a str>) -> String {
    // The member is one more than the index of the query's record, or zero if it has none.
    let text = with_members(header, "captured: u32");
    let mut text = WRAPPED.into_iter().fold(text, |text, function| step_aside(&text, function));
    for name in names {
        text = step_aside(&text, &format!("{name}__walk"));
        text +=
            &include_str!("../../shaders/capture/walk.wgsl").replace("QUERY_", &format!("{name}_"));
    }
    format!(
        "{text}\n@group({group}) @binding(0) var<storage, read_write> xrq__capture: Xrq__Capture;\n{}",
        include_str!("../../shaders/capture/record.wgsl")
    )
}

/// What `source` needs so that its labels compile with capture off: nothing, if it has none.
pub(super) fn idle_labels(source: &str) -> &'static str {
    let has_labels = ["xrq_capture_pixel", "xrq_capture_tag"].iter().any(|f| source.contains(f));
    if has_labels { include_str!("../../shaders/capture/off.wgsl") } else { "" }
}
