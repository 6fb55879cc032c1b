//! Respells a header so that shader composers can import it. `tests/composers` tries both.

use super::ShaderConfig;

pub(super) fn respell(header: String, config: &ShaderConfig) -> String {
    // naga_oil 0.23 refuses a module with `__` in a name.
    let names = config.queries.iter().map(|query| query.name.as_str());
    let header = names
        .chain([super::header::DEPTH_PROBE, "xrq", "Xrq", "XRQ"])
        .fold(header, |text, prefix| {
            text.replace(&format!("{prefix}__"), &format!("{prefix}_internal_"))
        });
    // wesl 0.6 silently reads `0x1p3f` as a power of 16.
    (-126..=127).fold(header, |text, exponent| {
        text.replace(&format!("0x1p{exponent}f"), &format!("{:e}f", 2f64.powi(exponent)))
    })
}
