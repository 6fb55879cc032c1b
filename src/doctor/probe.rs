//! Puts the same question to a compiled variant or to the host's tracer.

use bytemuck::{Pod, Zeroable};
use encase::ShaderType;
use glam::{Mat4, Vec2, Vec3, Vec4};
use rayon::prelude::*;

use crate::blocking::Gpu;
use crate::cpu::{Surface, Tracer, Verdict};
use crate::{
    Hit, HitStatus, QueryConfig, Ray, RayFlags, Readback, Scene, Shader, ShaderConfig, TlasHandle,
    TraceError, Variant, compose, storage_buffer, uniform_buffer, wgpu,
};

const WORKGROUP_SIZE: usize = 64;

/// More rounds than any case needs.
const MANY_ROUNDS: u32 = 1 << 20;

#[derive(ShaderType)]
struct Question {
    tlas: u32,
    flags: u32,
}

/// What became of a ray whose candidates were all left uncommitted.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(super) struct Answer {
    /// The committed hit, else the nearest candidate. Only the status tells a miss.
    pub hit: Hit,
    /// The committed triangle's normal in world space.
    pub normal: Vec3,
    pub candidates: u32,
    pub farthest_t: f32,
    /// The committed point, and how far from it a new ray must start.
    pub position: Vec3,
    pub offset: f32,
}

#[derive(Debug)]
pub(super) enum Probe {
    Device { shader: Box<Shader>, pipeline: wgpu::ComputePipeline },
    Host,
}

impl Probe {
    pub fn compile(
        gpu: &Gpu,
        variant: Variant,
        stack_size: Option<u32>,
    ) -> Result<Self, TraceError> {
        let query = QueryConfig { variant, stack_size, ..QueryConfig::default() };
        let config = ShaderConfig::for_device(&gpu.device).with_queries([query]);
        let shader = compose(&config, include_str!("../../shaders/kernels/doctor.wgsl"))?;
        shader.check_limits(&gpu.device)?;
        let pipeline = gpu.checked(|| Ok(shader.create_compute_pipeline(&gpu.device, "main")))?;
        Ok(Self::Device { shader: shader.into(), pipeline })
    }

    pub fn is_no_multibox(&self) -> bool {
        matches!(self, Self::Device { shader, .. }
            if shader.config().queries[0].variant == Variant::ShortStackNoMultibox)
    }

    /// `scene` must be prepared, and `rays` few enough for one dispatch.
    pub fn ask(
        &self,
        gpu: &Gpu,
        (scene, tlas): (&Scene, TlasHandle),
        flags: RayFlags,
        rays: &[Ray],
    ) -> Result<Vec<Answer>, TraceError> {
        let Self::Device { shader, pipeline } = self else {
            let snapshot = gpu.receive(|encoder| scene.snapshot(encoder))?;
            let tracer = snapshot.cpu_tracer(tlas)?;
            return Ok(rays.par_iter().map(|&ray| ask_host(tracer, flags, ray)).collect());
        };
        gpu.receive(|encoder| {
            let question = Question { tlas: tlas.id(), flags: flags.bits() };
            let buffers = [
                uniform_buffer(&gpu.device, &question)?,
                storage_buffer(&gpu.device, rays)?,
                gpu.zeroed::<Answer>(rays.len()),
            ];
            let resources = buffers.iter().map(wgpu::Buffer::as_entire_binding);
            let group = scene.bind_group(shader, &pipeline.get_bind_group_layout(0), resources)?;
            dispatch(encoder, pipeline, &group, rays.len().div_ceil(WORKGROUP_SIZE) as u32);
            Ok(Readback::record(&gpu.device, encoder, [buffers[2].slice(..)]))
        })
    }
}

fn ask_host(tracer: Tracer<'_>, flags: RayFlags, ray: Ray) -> Answer {
    let mut answer = Answer::zeroed();
    let (hit, committed) = tracer.trace_with(ray, flags.into(), |candidate| {
        if answer.candidates == 0 || candidate.hit.t < answer.hit.t {
            answer.hit = candidate.hit;
        }
        answer.candidates += 1;
        answer.farthest_t = answer.farthest_t.max(candidate.hit.t);
        Verdict::Ignore
    });
    if answer.candidates == 0 || hit.status() != HitStatus::Miss {
        answer.hit = hit;
    }
    answer.hit.iterations = hit.iterations;
    // The host's normal faces the ray, and the shader's follows the winding.
    let side = if hit.front_face == 1 { 1.0 } else { -1.0 };
    if let Some(Surface { position, offset, normal }) = committed.map(|hit| hit.surface()) {
        (answer.position, answer.offset, answer.normal) = (position, offset, normal * side);
    }
    answer
}

/// A depth buffer of one flat face.
#[derive(Clone, Copy, ShaderType)]
pub(super) struct DepthView {
    pub clip_to_world: Mat4,
    pub normal: Vec3,
    pub tlas: u32,
    pub size: Vec2,
}

/// The position and offset that `xrq_surface_from_depth` gives for each pixel and depth.
pub(super) fn surfaces_from_depth(
    gpu: &Gpu,
    scene: &Scene,
    view: DepthView,
    samples: &[Vec4],
) -> Result<Vec<Vec4>, TraceError> {
    let source = include_str!("../../shaders/kernels/doctor_depth.wgsl");
    let shader = compose(&ShaderConfig::for_device(&gpu.device), source)?;
    gpu.receive(|encoder| {
        let pipeline = shader.create_compute_pipeline(&gpu.device, "main");
        let buffers = [uniform_buffer(&gpu.device, &view)?, storage_buffer(&gpu.device, samples)?];
        let resources = buffers.iter().map(wgpu::Buffer::as_entire_binding);
        let group = scene.bind_group(&shader, &pipeline.get_bind_group_layout(0), resources)?;
        dispatch(encoder, &pipeline, &group, samples.len().div_ceil(WORKGROUP_SIZE) as u32);
        Ok(Readback::record(&gpu.device, encoder, [buffers[1].slice(..)]))
    })
}

/// How many rounds a long loop ran, if the driver ended it early.
pub(super) fn loop_limit(gpu: &Gpu) -> Result<Option<u32>, TraceError> {
    // The hash keeps a compiler from replacing the loop by its result.
    const SOURCE: &str = "
        @group(0) @binding(1) var<storage, read_write> words: array<u32, 2>;
        @compute @workgroup_size(1)
        fn main() {
            var rounds = 0u;
            var hash = 1u;
            for (; rounds < words[0] && hash != 0u; rounds++) {
                hash = (hash ^ (hash >> 15u)) * 0x846ca68bu;
            }
            words[1] = rounds;
        }";
    let shader = compose(&ShaderConfig::default().with_queries([]), SOURCE)?;
    let words: Vec<u32> = gpu.receive(|encoder| {
        let pipeline = shader.create_compute_pipeline(&gpu.device, "main");
        let words = storage_buffer(&gpu.device, &[MANY_ROUNDS, 0])?;
        let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 1, resource: words.as_entire_binding() }],
        });
        dispatch(encoder, &pipeline, &group, 1);
        Ok(Readback::record(&gpu.device, encoder, [words.slice(..)]))
    })?;
    Ok(words.last().copied().filter(|&rounds| rounds < MANY_ROUNDS))
}

fn dispatch(
    encoder: &mut wgpu::CommandEncoder,
    pipeline: &wgpu::ComputePipeline,
    group: &wgpu::BindGroup,
    workgroups: u32,
) {
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(pipeline);
    pass.set_bind_group(0, group, &[]);
    pass.dispatch_workgroups(workgroups, 1, 1);
}
