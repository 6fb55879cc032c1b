//! Mistakes in a descriptor or its source, and the messages that they get.

use xrq::{HitGroup, PipelineError, RayFlags, RayPipelineDescriptor, RayType, ShaderError};

use crate::rig::{descriptor, with_rig};

const SOURCE: &str = "\u{feff}fn main() {}\r
fn by_value(q: Query) {}
fn foreign(q: ptr<function, Query>, p: ptr<function, f32>) {}
fn traces(q: ptr<function, Query>) -> u32 {
    return u32(shoot(0u, 0u).x);
}
fn reports(q: ptr<function, Query>) {
    xrq_report_hit(q, 1.0, 0u, 0u);
}";

#[test]
fn p2_a_shader_that_does_not_fit_its_stage_is_named_with_its_line() {
    let source = with_rig(SOURCE);
    let none = HitGroup::default();
    for (group, expected) in [
        (HitGroup::new("absent"), "the closest-hit shader `absent` is not a function"),
        (HitGroup::new("by_value"), "line 2: the closest-hit shader `by_value` must be declared"),
        (HitGroup::new("foreign"), "line 3: no ray type has the payload of the closest-hit shader"),
        (HitGroup::new("traces"), "line 4: the closest-hit shader `traces` must be declared"),
        (none.with_any_hit("reports"), "line 7: the any-hit shader `reports` must be declared"),
        (none.with_intersection("foreign"), "line 3: the intersection shader `foreign` must be"),
        (none.with_any_hit("traces"), "line 5: the any-hit shader `traces` may not call TraceRay"),
        (
            HitGroup::new("reports"),
            "line 8: the closest-hit shader `reports` may not call `xrq_rep",
        ),
    ] {
        let descriptor = RayPipelineDescriptor { hit_groups: &[group], ..descriptor(&source) };
        let message = descriptor.compose().unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn wgsl_errors_point_at_the_callers_line() {
    for source in ["fn main() {\n\n  let x: u32 = 1.5;\n}", "fn main() {\n\n  let x ="] {
        let error = descriptor(source).compose().unwrap_err();
        let is_there =
            matches!(error, PipelineError::Shader(ShaderError::Wgsl { line: Some(3), .. }));
        assert!(is_there, "{error}");
    }
}

#[test]
fn bad_descriptors_are_refused() {
    let source = with_rig("fn main() {}");
    let good = || descriptor(&source);
    let twins = &[RayType::shadow("twin"); 2];
    for (descriptor, expected) in [
        (RayPipelineDescriptor { max_recursion_depth: 32, ..good() }, "0 to 31, not 32"),
        (RayPipelineDescriptor { flags: RayFlags::FORCE_OPAQUE, ..good() }, "not 0x1"),
        (RayPipelineDescriptor { attributes: "Absent", ..good() }, "the type `Absent` is not"),
        (RayPipelineDescriptor { record_data: "a b", ..good() }, "cannot name a type"),
        (RayPipelineDescriptor { ray_types: twins, ..good() }, "two ray types are named `twin`"),
        (RayPipelineDescriptor { table_group: 0, ..good() }, "bind group 0 is the pipeline's"),
        (RayPipelineDescriptor { ray_generation: "cell", ..good() }, "declared as `fn()`"),
    ] {
        let message = descriptor.compose().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
