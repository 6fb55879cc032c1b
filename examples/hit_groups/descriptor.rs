//! Which functions of hit_groups.wgsl are which shaders.

use xrq::{HitGroup, RayPipelineDescriptor, RayType};

const RAY_TYPES: [RayType<'_>; 2] = [RayType::new("path", "Path"), RayType::shadow("shadow")];

const HIT_GROUPS: [HitGroup<'_>; 6] = [
    HitGroup::new("matte"),
    HitGroup::new("mirror"),
    HitGroup::new("leaf").with_any_hit("cut_out_leaf"),
    HitGroup::new("matte").with_intersection("intersect_ball"),
    HitGroup::new("mirror").with_intersection("intersect_ball"),
    HitGroup::new("glass").with_intersection("intersect_ball"),
];

pub fn descriptor() -> RayPipelineDescriptor<'static> {
    RayPipelineDescriptor {
        ray_types: &RAY_TYPES,
        hit_groups: &HIT_GROUPS,
        miss: &["sky"],
        attributes: "vec3f",
        record_data: "Material",
        max_recursion_depth: 2,
        ..RayPipelineDescriptor::new(include_str!("hit_groups.wgsl"), "generate")
    }
}
