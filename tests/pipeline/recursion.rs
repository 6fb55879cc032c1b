//! Traces from closest-hit and miss shaders, whether or not they share their traversals.

use xrq::{Faults, HitGroup, PipelineError, RayPipelineDescriptor, Record, Table};

use crate::rig::{Rig, descriptor, traversals};

/// Each hit appends its t as a digit after those of the hits behind it.
const ONWARD: &str = "
    fn main() { keep(shoot(0u, 0u)); }
    fn onward(p: ptr<function, vec4f>) {
        var ray = up(0u);
        ray.t_min = xrq_ray_t_current();
        p.y += 1.0;
        if !(xrq_trace_ray(tlas, 0u, 0xffu, 0u, 1u, 0u, ray, p)).missed { p.z += 1.0; }
        p.x = p.x * 10.0 + xrq_ray_t_current();
        p.w = p.w * 10.0 + f32(xrq_recursion_depth() + xrq_record_data());
    }
    fn f(q: ptr<function, Query>, p: ptr<function, vec4f>) { onward(p); }
    // fn n() is only a comment here.
    fn n(q: ptr<function, Query>, p: ptr<function, vec4f>) { /* onward */ onward(p); }";

fn onward(max_recursion_depth: u32, shares_traversals: bool) -> RayPipelineDescriptor<'static> {
    let hit_groups = const { &[HitGroup::new("f"), HitGroup::new("n")] };
    RayPipelineDescriptor {
        hit_groups,
        max_recursion_depth,
        shares_traversals,
        ..descriptor(ONWARD)
    }
}

#[test]
fn p2_p9_hits_trace_down_to_the_declared_depth_and_no_further() {
    for (depth, shares, expected, faults) in [
        (0, true, [0.; 4], Faults::TOO_DEEP),
        (1, true, [1., 1., 1., 1.], Faults::TOO_DEEP),
        (2, false, [21., 2., 2., 71.], Faults::TOO_DEEP),
        (2, true, [21., 2., 2., 71.], Faults::TOO_DEEP),
        (4, true, [321., 3., 2., 371.], Faults::empty()),
    ] {
        let mut rig = Rig::new(&onward(depth, shares));
        let records = [Record::new(0), Record::new(1).with_data(&5u32), Record::new(0)];
        rig.pipeline.set_table(Table::HitGroups, &records).unwrap();
        rig.pipeline.fill_table(Table::Miss, Record::default()).unwrap();
        assert_eq!(rig.dispatch([1; 3]), (vec![expected], faults), "depth {depth}");
    }
}

#[test]
fn p2_a_miss_shader_traces_several_rays_that_depend_on_each_other() {
    let source = "
        fn main() { keep(shoot(3u, 0u)); }
        fn again(q: ptr<function, Query>, p: ptr<function, vec4f>) {
            let first = shoot(cell(), 0u);
            p.x = first.y;
            if first.y > 1.0 { p.y = f32(shadow_trace_ray(tlas, 0u, 0xffu, 0u, 0u, up(3u)).missed); }
            p.z = shoot(u32(first.y == 1.0), 0u).y;
            p.w = xrq_ray_t_current();
        }";
    for (shares_traversals, count) in [(true, 3), (false, 4)] {
        let descriptor = RayPipelineDescriptor {
            hit_groups: &[HitGroup::new("on_hit")],
            miss: &["again"],
            max_recursion_depth: 2,
            shares_traversals,
            ..descriptor(source)
        };
        assert_eq!(traversals(&descriptor).unwrap(), count);
        assert_eq!(Rig::new(&descriptor).run(2), [[1., 0., 5., 50.], [5., 1., 1., 50.]]);
    }
}

#[test]
fn p11_shared_traversals_grow_with_the_depth_alone() {
    assert_eq!([1, 2, 31].map(|depth| traversals(&onward(depth, true)).unwrap()), [1, 2, 31]);
    assert_eq!(traversals(&onward(4, false)).unwrap(), 15);
    let refused = traversals(&onward(31, false));
    assert!(matches!(refused, Err(PipelineError::TooManyTraversals { count: 0x7fff_ffff, .. })));
}

#[test]
fn a_shader_that_could_tell_is_not_run_twice() {
    // Each has two traces, so it would share a traversal if it could.
    for (body, expected) in [
        ("count += 1.0; shoot(3u, 0u); shoot(3u, 0u); p.x = count;", 3.),
        ("p.x = count; shoot(3u, 0u); shoot(3u, 0u); p.x += count;", 2.),
        ("for (var i = 0; i < 3; i++) { p.x += shoot(3u, 0u).y + shoot(3u, 0u).y; }", 6.),
        ("let step = shoot(3u, 0u).y + shoot(3u, 0u).y; while p.x < 7.0 { p.x += step; }", 8.),
    ] {
        let source = format!(
            "var<private> count: f32;
            fn main() {{ keep(shoot(0u, 0u)); }}
            fn tally(q: ptr<function, Query>, p: ptr<function, vec4f>) {{ count += 1.0; p.y = 1.0; }}
            fn shade(q: ptr<function, Query>, p: ptr<function, vec4f>) {{ {body} }}"
        );
        let descriptor = RayPipelineDescriptor {
            hit_groups: &[HitGroup::new("shade")],
            miss: &["tally"],
            max_recursion_depth: 2,
            ..descriptor(&source)
        };
        assert_eq!(traversals(&descriptor).unwrap(), 3, "{body}");
        assert_eq!(Rig::new(&descriptor).run(1), [[expected, 0., 0., 0.]], "{body}");
    }
}
