//! How long a large pipeline takes from its descriptor to its first finished dispatch.

use std::time::{Duration, Instant, SystemTime};

use xrq::{HitGroup, RayPipelineDescriptor, Record, Table};

use crate::rig::{GPU, Rig, descriptor, traversals};

const PATTERNS: [&str; 4] = [
    "0.5 + 0.5 * sin(dot(at, vec3(1.0, 2.0, 3.0)))",
    "noise(at) * 0.7 + noise(at * 2.1) * 0.3",
    "smoothstep(0.3, 0.6, fract(length(at.xz) + noise(at)))",
    "f32((i32(floor(at.x)) + i32(floor(at.y))) & 1)",
];

/// A textured GGX material that traces a shadow ray, and a mirror ray too if it `reflects`. No two
/// have the same constants, and `salt` keeps a driver from finding any in its cache.
fn material(index: usize, salt: u32, reflects: bool) -> String {
    let (pattern, scale) = (PATTERNS[index % 4], 1.0 + index as f64 + f64::from(salt) * 1e-6);
    let reflection = "if xrq_recursion_depth() + 1u < XRQ_MAX_RECURSION_DEPTH {
            let away = reflect(-view, surface.normal);
            var mirrored: vec4f;
            xrq_trace_ray(tlas, 0u, 0xffu, 0u, 1u, 0u, XrqRay(xrq_spawn_point(surface, away), 0.0, away, 99.0), &mirrored);
            *colour += mirrored * (1.0 - roughness);
        }";
    format!(
        "fn material_{index}(q: ptr<function, Query>, colour: ptr<function, vec4f>) {{
            let surface = xrq_committed_triangle_surface(q);
            let at = surface.position * {scale:?};
            let pattern = {pattern};
            let albedo = mix(unpack4x8unorm(xrq_record_data()).rgb, vec3(0.9, 0.{index}, 0.2), pattern);
            let roughness = mix(0.1{index}, 0.8, pattern);
            let view = -normalize(xrq_world_ray_direction(q));
            let to_lamp = vec3(3.0, 5.0, -9.0) - surface.position;
            *colour = vec4(albedo * 0.1, 1.0);
            if dot(to_lamp, surface.normal) > 0.0 {{
                let ray = XrqRay(xrq_spawn_point(surface, to_lamp), 0.0, to_lamp, 1.0);
                if shadow_trace_ray(tlas, 0u, 0xffu, 0u, 1u, ray).missed {{
                    *colour += vec4(ggx(surface.normal, view, normalize(to_lamp), albedo, roughness), 0.0);
                }}
            }}
            {}
        }}\n",
        if reflects { reflection } else { "" },
    )
}

/// The number of hit groups, the depth, whether they share traversals, and whether they reflect.
type Case = (usize, u32, bool, bool);

fn with_descriptor<T>(case: Case, then: impl FnOnce(RayPipelineDescriptor<'_>) -> T) -> T {
    let (groups, max_recursion_depth, shares_traversals, reflects) = case;
    let salt = SystemTime::UNIX_EPOCH.elapsed().unwrap().subsec_micros();
    let materials = (0..groups).map(|index| material(index, salt, reflects));
    let source = include_str!("materials.wgsl").to_owned() + &String::from_iter(materials);
    let names: Vec<_> = (0..groups).map(|index| format!("material_{index}")).collect();
    let hit_groups = &Vec::from_iter(names.iter().map(|name| HitGroup::new(name)));
    then(RayPipelineDescriptor {
        hit_groups,
        max_recursion_depth,
        shares_traversals,
        ..descriptor(&source)
    })
}

fn measure(case @ (groups, depth, shares, reflects): Case) -> Duration {
    with_descriptor(case, |descriptor| {
        let start = Instant::now();
        let mut rig = Rig::new(&descriptor);
        let records = Vec::from_iter((0..groups).map(Record::new));
        rig.pipeline.set_table(Table::HitGroups, &records).unwrap();
        assert!(rig.dispatch([1; 3]).0[0][3] >= 1.0, "no material ran");
        let time = start.elapsed();
        let count = traversals(&descriptor).unwrap();
        println!(
            "{groups} hit groups, depth {depth}, shared {shares}, mirror rays {reflects}: \
             {count} traversals, {time:.2?}, of which composing {:.2?}",
            start.elapsed() - time,
        );
        time
    })
}

#[test]
fn many_hit_groups_share_a_few_traversals() {
    for (case, expected) in [
        ((32, 2, true, false), 2),
        ((32, 3, true, true), 5),
        ((32, 2, false, false), 33),
        ((32, 2, false, true), 65),
    ] {
        assert_eq!(with_descriptor(case, |descriptor| traversals(&descriptor)).unwrap(), expected);
    }
}

#[test]
#[ignore = "it times a real driver: run it alone, with --ignored --nocapture"]
fn compile_time() {
    println!("{}", GPU.device.adapter_info().name);
    let time = measure((32, 2, true, false));
    measure((32, 1, true, false));
    measure((32, 3, true, false));
    measure((32, 3, true, true));
    measure((4, 2, true, false));
    measure((4, 2, false, false));
    measure((32, 2, false, false));
    assert!(time < Duration::from_secs(5), "32 hit groups at depth 2 took {time:?}");
}
