//! The part of the header that answers queries about points.

use super::header::{files, instantiate, walk_of};
use super::{PointConfig, QueryConfig, ShaderConfig};
use crate::RayFlags;
use crate::geometry::VOTING_DIRECTION;

/// The configurations that `shaders/points` walks with: for closest points, for overlaps, for copies, and for the rays of the inside test.
pub(super) fn queries(config: &PointConfig) -> Option<[QueryConfig; 4]> {
    let query = |name| QueryConfig {
        stack_size: config.stack_size,
        storage: config.storage,
        ..QueryConfig::named(name)
    };
    let flags = RayFlags::FORCE_NON_OPAQUE | RayFlags::SKIP_PROCEDURAL_PRIMITIVES;
    let cross = query("xrq_i_cross")
        .with_flags(flags)
        .with_any_hit("xrq_i_count_crossing")
        .with_state("XrqI_Once");
    config
        .is_included
        .then(|| [query("xrq_i_near"), query("xrq_i_touch"), query("xrq_i_copy"), cross])
}

/// For the settled `queries` of `config`. The rays are its configuration of this `number`.
pub(super) fn write(
    config: &ShaderConfig,
    [near, touch, copy, cross]: &[QueryConfig; 4],
    number: usize,
) -> String {
    let mut text = files!(
        "points/region",
        "points/triangle",
        "points/closest",
        "points/overlap",
        "points/copies",
        "points/inside"
    )
    .to_owned();
    for query @ QueryConfig { name, .. } in [near, touch, copy] {
        text += &walk_of(query, "XrqOverlapQuery", files!("points/steps"), "");
        let choices = [
            ("IS_ORDERED", query == near),
            ("MAY_PAUSE", query != near),
            ("SEEKS_COPY", query == copy),
        ];
        text.extend(choices.map(|(choice, is_on)| format!("const {name}_I_{choice} = {is_on};\n")));
    }
    let hook = config.points.procedural.as_ref();
    text += &format!(
        "const XRQ_I_VOTING_DIRECTION = vec3f({:?}, {:?}, {:?});\n\
         const XRQ_I_HAS_PROCEDURAL_POINTS = {};\n\
         fn xrq_i_procedural_point(xrq_i_which: XrqPrimitive, xrq_i_point: vec3f) -> XrqProceduralPoint {{ return {}; }}\n",
        VOTING_DIRECTION.x,
        VOTING_DIRECTION.y,
        VOTING_DIRECTION.z,
        hook.is_some(),
        hook.map_or("XrqProceduralPoint()".to_owned(), |hook| format!(
            "{hook}(xrq_i_which, xrq_i_point)"
        )),
    );
    text + &instantiate(cross, number, None)
}
