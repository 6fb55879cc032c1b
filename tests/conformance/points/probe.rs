//! Asks about points, in shaders and on the CPU.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use xrq::cpu::{PrimitiveRef, Tracer};
use xrq::glam::Vec3;
use xrq::{Aabb, ClosestPoint, HitStatus, PointConfig, PointOptions, Region, ShaderConfig};

use crate::harness::built::{Built, upload};
use crate::harness::kernel::{GPU, Kernel, Stage};
use crate::truth::world::Name;

/// A listing stops after so many.
pub const MOST_LISTED: usize = 256;

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Ask {
    pub point: Vec3,
    pub radius: f32,
    pub low: Vec3,
    pub mask: u32,
    pub high: Vec3,
    tlas: u32,
}

impl Ask {
    pub fn at(point: impl Into<Vec3>) -> Self {
        Self { point: point.into(), radius: f32::INFINITY, mask: 0xff, ..Self::zeroed() }
    }

    pub fn within(self, radius: f32) -> Self {
        Self { radius, ..self }
    }

    pub fn boxed(self, low: impl Into<Vec3>, high: impl Into<Vec3>) -> Self {
        Self { low: low.into(), high: high.into(), ..self }
    }

    pub fn masked(self, mask: u8) -> Self {
        Self { mask: mask.into(), ..self }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Answer {
    pub closest: ClosestPoint,
    pub signed_distance: f32,
    pub is_inside: u32,
    /// For the sphere and for the box.
    pub statuses: [u32; 2],
    pub counts: [u32; 2],
    pub sums: [f32; 2],
    listed: [[[u32; 4]; MOST_LISTED]; 2],
}

impl Answer {
    pub fn name(&self) -> Name {
        [self.closest.instance, self.closest.geometry, self.closest.primitive]
    }

    /// The triangles, or else the procedural primitives, of one listing, in order.
    pub fn names(&self, which: usize, are_procedural: bool) -> Vec<Name> {
        let listed = self.listed[which][..self.counts[which] as usize].iter();
        let mut names = Vec::from_iter(
            listed.filter(|item| (item[3] == 1) == are_procedural).map(|&[i, g, p, _]| [i, g, p]),
        );
        names.sort_unstable();
        names
    }
}

fn kernel(stack_size: Option<u32>, stage: Stage, has_dots: bool) -> Kernel {
    let points = PointConfig {
        stack_size,
        procedural: has_dots.then(|| "dot_on_z".to_owned()),
        ..PointConfig::default()
    };
    let wgsl = format!("const HAS_DOTS = {has_dots};\n{}", include_str!("probe.wgsl"));
    Kernel::with(&ShaderConfig { points, ..ShaderConfig::for_device(&GPU.device) }, &wgsl, stage)
}

static KERNELS: LazyLock<[Kernel; 3]> = LazyLock::new(|| {
    [
        kernel(None, Stage::Compute(64, 1), false),
        kernel(Some(1), Stage::Compute(8, 4), false),
        kernel(Some(7), Stage::Fragment, true),
    ]
});

/// Calls `check` with the answers of each shader and of the CPU, and with whether procedural primitives had their dots.
pub fn for_each(built: &Built, asks: &[Ask], mut check: impl FnMut(&[Answer], bool)) {
    let jobs =
        upload(&Vec::from_iter(asks.iter().map(|ask| Ask { tlas: built.tlases[0].id(), ..*ask })));
    for kernel in &*KERNELS {
        println!("{:?}, {:?}", built.builder, kernel.shader.config().points);
        let answers = GPU.zeroed::<Answer>(asks.len());
        kernel.run(
            &built.scene,
            asks.len(),
            [jobs.as_entire_binding(), answers.as_entire_binding()],
        );
        check(&GPU.read(&answers).unwrap(), kernel.shader.config().points.procedural.is_some());
    }
    let snapshot = GPU.receive(|encoder| built.scene.snapshot(encoder)).unwrap();
    let tracer = snapshot.cpu_tracer(built.tlases[0]).unwrap();
    for has_dots in [false, true] {
        println!("{:?}, on the CPU", built.builder);
        check(&Vec::from_iter(asks.iter().map(|ask| on_cpu(tracer, ask, has_dots))), has_dots);
    }
    let (points, mut found) =
        (Vec::from_iter(asks.iter().map(|ask| ask.point)), vec![ClosestPoint::NONE; asks.len()]);
    tracer.closest_points(&points, PointOptions::default(), &mut found);
    let singly = Vec::from_iter(
        points.iter().map(|&point| tracer.closest_point(point, PointOptions::default())),
    );
    assert!(bytemuck::cast_slice::<_, u32>(&found) == bytemuck::cast_slice::<_, u32>(&singly));
}

fn on_cpu(tracer: Tracer<'_>, ask: &Ask, has_dots: bool) -> Answer {
    let options = PointOptions { radius: ask.radius, mask: ask.mask as u8, is_signed: true };
    let dot = |found: &PrimitiveRef<'_>| {
        (has_dots && found.user_data != 0).then(|| {
            [found.instance.transform().transform_point3(Vec3::Z * found.user_data as f32), Vec3::Z]
        })
    };
    let closest = tracer.closest_point_with(ask.point, options, dot);
    let size = closest.distance.abs().min(ask.radius);
    let mut answer = Answer {
        closest: ClosestPoint { distance: size, ..closest },
        signed_distance: size.copysign(closest.distance),
        is_inside: (closest.distance < 0.0).into(),
        ..Answer::zeroed()
    };
    for (which, region) in
        [Region::Sphere(ask.point, ask.radius), Region::Box(Aabb::new(ask.low, ask.high))]
            .into_iter()
            .enumerate()
    {
        let Some(mut overlaps) = tracer.overlaps(region, options.mask) else {
            answer.statuses[which] = HitStatus::Invalid as u32;
            continue;
        };
        for (item, found) in answer.listed[which].iter_mut().zip(&mut overlaps) {
            *item = [
                found.instance.index,
                found.geometry,
                found.primitive,
                found.object_positions.is_none().into(),
            ];
            answer.counts[which] += 1;
            answer.sums[which] += found
                .object_positions
                .map_or(0.0, |corners| found.instance.transform().transform_point3(corners[1]).x);
        }
    }
    answer
}
