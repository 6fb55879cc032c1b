//! What a header needs to hand searches to wgpu's ray query, and which searches it cannot.

use super::reflect::Entry;
use super::{Backend, QueryConfig, ShaderConfig, ShaderError};
use crate::RayFlags;
use crate::limits::MAX_HARDWARE_TLASES;

/// Why a device gives no hardware, for the end of a sentence.
pub(crate) const NOT_OFFERED: &str = if cfg!(feature = "hardware") {
    "the device lacks `Features::EXPERIMENTAL_RAY_QUERY` or limits for acceleration structures"
} else {
    "xrq was built without its `hardware` feature"
};

/// The binding of the driver's table in the scene's group. Its TLASes follow. They lie far from the
/// caller's own bindings, so that one shader serves both back ends.
pub(crate) const TABLE_BINDING: u32 = 900;

/// The row of the table that describes the driver's first TLAS.
pub(crate) const TLAS_ROW: u32 = 1;

/// Makes the back end of `config` `Hardware` or `Software`, and says why if it is not as asked.
pub(super) fn settle(
    config: &mut ShaderConfig,
    counts_iterations: bool,
) -> Result<Option<String>, ShaderError> {
    config.hardware_tlases = config.hardware_tlases.min(MAX_HARDWARE_TLASES);
    let obstacle = match config.backend {
        Backend::Software => return Ok(None),
        Backend::Hardware if config.hardware_tlases == 0 => return Err(ShaderError::NoHardware),
        _ if config.hardware_tlases == 0 => Some(NOT_OFFERED),
        _ if config.capture.is_some() => Some("a capture records each ray's steps"),
        _ => counts_iterations.then_some("hardware can neither count nor limit iterations"),
    };
    config.backend = if obstacle.is_some() { Backend::Software } else { Backend::Hardware };
    Ok(obstacle.map(|why| format!("every query runs in software, since {why}")))
}

/// The searches of a hardware shader's entry points that stay in software.
pub(super) fn exceptions(config: &ShaderConfig, entries: &[Entry]) -> Vec<String> {
    let mut warnings = Vec::new();
    for QueryConfig { name, flags, hooks, .. } in &config.queries {
        let calls =
            |function| entries.iter().any(|e| e.calls.contains(&format!("{name}_{function}")));
        let may_pause = (hooks.any_hit.is_none()
            && !flags.intersects(RayFlags::NO_TRIANGLE_CANDIDATES))
            || (hooks.intersection.is_none()
                && !flags.contains(RayFlags::SKIP_PROCEDURAL_PRIMITIVES));
        if may_pause && calls("proceed") {
            warnings.push(format!(
                "query `{name}` runs in software wherever `{name}_proceed` could return a \
                 candidate, since hardware cannot pause: give it hooks, or flags that rule them out"
            ));
        }
        if calls("trace_handle_inline") {
            warnings.push(format!(
                "`{name}_trace_handle_inline` runs in software, since hardware cannot start at a \
                 primitive"
            ));
        }
    }
    warnings
}

/// The bindings, and the functions that all queries share.
pub(super) fn shared(config: &ShaderConfig, shortens_intervals: bool) -> String {
    let ShaderConfig { group, hardware_tlases, hardware_culls, .. } = *config;
    let tlas = |slot| {
        let binding = TABLE_BINDING + 1 + slot;
        format!(
            "@group({group}) @binding({binding}) var xrq_i_driver_{slot}_tlas: acceleration_structure;\n"
        )
    };
    format!(
        "\n@group({group}) @binding({TABLE_BINDING}) var<storage, read> xrq_i_driver: array<vec4u>;\n{}\
         const XRQ_I_DRIVER_TLASES = {hardware_tlases}u;\n\
         const XRQ_I_DRIVER_CULLS = {hardware_culls};\n\
         const XRQ_I_DRIVER_TLAS_ROW = {TLAS_ROW}u;\n\
         const XRQ_I_SHORTENS_INTERVALS = {shortens_intervals};\n\n{}",
        (0..hardware_tlases).map(tlas).collect::<String>(),
        include_str!("../../shaders/hardware/driver.wgsl"),
    )
}

/// The statement that starts a search in the TLAS of the chosen slot.
pub(super) fn start_of_search(config: &ShaderConfig) -> String {
    let choice = |slot| {
        format!(
            "if slot == {slot}u {{ rayQueryInitialize(&search, xrq_i_driver_{slot}_tlas, ray); }}"
        )
    };
    let choices: Vec<_> = (0..config.hardware_tlases).map(choice).collect();
    choices.join(" else ")
}
