//! Each case of `xrq doctor` as a test.

use xrq::doctor::{CASES, Outcome};

use crate::rig::DOCTOR;

fn passes(name: &str) {
    let case = CASES.iter().find(|case| case.name == name).unwrap();
    let mut outcomes: Vec<_> = DOCTOR.tracers().into_iter().zip(DOCTOR.examine(case)).collect();
    outcomes.retain(|(_, outcome)| matches!(outcome, Outcome::Failed(_)));
    assert!(outcomes.is_empty(), "{outcomes:#?}");
}

macro_rules! tests {
    ($($name:ident,)*) => {
        $(
            #[test]
            fn $name() {
                passes(stringify!($name));
            }
        )*

        #[test]
        fn every_case_is_a_test() {
            let names: Vec<_> = CASES.iter().map(|case| case.name).collect();
            assert_eq!(names, [$(stringify!($name)),*]);
        }
    };
}

tests![
    origin_on_a_box_plane,
    negative_zero_direction,
    box_of_no_thickness,
    axis_parallel_ray_is_culled,
    shared_edge_never_leaks,
    shared_edge_counts_once,
    tiny_triangle,
    huge_coordinates,
    points_and_lines,
    nan_vertex_hides_nothing,
    nan_ray_misses_at_once,
    equal_centroids,
    many_copies_of_a_triangle,
    empty_and_tiny_trees,
    mirrored_instance,
    world_normal,
    singular_instance,
    split_triangle_counts_once,
    refitted_mesh_is_still_culled,
    replaced_mesh_is_still_culled,
    mesh_in_a_shared_buffer,
    interval_ends,
    wide_ground_keeps_distances,
    rays_climb_from_a_wide_ground,
    origin_on_a_surface_misses_it,
    road_keeps_small_shadows,
    depth_buffer_ignores_far_geometry,
    depth_buffer_keeps_what_is_not_traced,
    shared_edge_sweep_never_leaks,
    closed_meshes_never_leak,
];
