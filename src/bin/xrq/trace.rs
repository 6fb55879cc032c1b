//! `xrq trace`: rays from a file, hits to a file, a chunk at a time.

use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;
use xrq::blocking::Gpu;
use xrq::import::npy::{HitWriter, RayReader};
use xrq::limits::MAX_HITS_PER_RAY;
use xrq::{Batch, BatchConfig, BatchHooks, BatchTracer, Hit, Ray, RayFlags, TraceOptions};

use crate::load::{Device, Loaded, load, print_warnings};
use crate::options::{TracerOptions, check_output};
use crate::progress::Progress;

const HITS_PER_CHUNK: usize = 1 << 21;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Face {
    Back,
    Front,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The scene file.
    scene: PathBuf,
    /// An f32 or f64 array of shape (..., 6): origin and direction; or (..., 8), with tmin and tmax.
    #[arg(long, value_name = "R.npy")]
    rays: PathBuf,
    /// The structured array to write: t, u, v, instance, geometry, primitive, front_face, status
    /// (0 miss, 1 triangle, 2 procedural, 3 invalid ray, 4 cut short) and iterations.
    #[arg(long, value_name = "H.npy")]
    out: PathBuf,
    /// Stop at the first hit found, which need not be the nearest.
    #[arg(long, conflicts_with = "hits")]
    any: bool,
    /// Ignore triangles seen from this side.
    #[arg(long, value_enum)]
    cull: Option<Face>,
    /// Skip the alpha test.
    #[arg(long)]
    opaque: bool,
    /// Cut each ray short after this many steps.
    #[arg(long, value_name = "N")]
    max_iterations: Option<u32>,
    /// Add a last axis with the N nearest hits of each ray, in order, padded with misses.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_HITS_PER_RAY)))]
    hits: Option<u32>,
    #[command(flatten)]
    tracer: TracerOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    check_output(&arguments.out, [&*arguments.scene, &arguments.rays])?;
    let mut rays = RayReader::open(&arguments.rays)?;
    let shape = [rays.shape(), arguments.hits.map(u64::from).as_slice()].concat();
    let mut output = HitWriter::create(&arguments.out, &shape)?;
    let device = Device::for_backend(arguments.tracer.backend);
    let mut loaded = load(Some(&arguments.scene), arguments.tracer.builder, &device)?;

    let mut flags = match arguments.cull {
        None => RayFlags::empty(),
        Some(Face::Back) => RayFlags::CULL_BACK_FACING_TRIANGLES,
        Some(Face::Front) => RayFlags::CULL_FRONT_FACING_TRIANGLES,
    };
    flags.set(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH, arguments.any);
    flags.set(RayFlags::FORCE_OPAQUE, arguments.opaque);
    let options = TraceOptions { max_iterations: arguments.max_iterations, ..flags.into() };
    let backend = arguments.tracer.backend.on_gpu();
    let on_gpu = backend.map(|backend| gpu_tracer(device.gpu()?, backend, arguments, &mut loaded));
    let on_gpu = on_gpu.transpose()?;

    let bar = Progress::new("tracing");
    let chunk_size = HITS_PER_CHUNK / arguments.hits.unwrap_or(1) as usize;
    let (mut done, mut cut_short) = (0, 0);
    while done < rays.len() {
        let chunk = rays.read(chunk_size, loaded.model.origin)?;
        let hits = match &on_gpu {
            Some((tracer, alpha)) => {
                let batch = Batch { tlas: loaded.on_gpu().1, options, hook_bindings: Some(alpha) };
                device.gpu()?.trace(tracer, loaded.on_gpu_mut(), &batch, &chunk)?
            }
            None => trace_on_cpu(&loaded, options, arguments.hits, &chunk)?,
        };
        let firsts = hits.iter().step_by(hits.len() / chunk.len());
        cut_short += firsts.filter(|hit| hit.status() == xrq::HitStatus::CutShort).count();
        output.write(&hits)?;
        done += chunk.len() as u64;
        bar.set(done as f32 / rays.len() as f32);
    }
    if cut_short > 0 && arguments.max_iterations.is_none() {
        eprintln!(
            "warning: {cut_short} rays were cut short and have status 4; `--backend cpu` has no limits"
        );
    }
    Ok(output.finish()?)
}

fn gpu_tracer(
    gpu: &Gpu,
    mut backend: xrq::Backend,
    arguments: &Arguments,
    loaded: &mut Loaded,
) -> Result<(BatchTracer, wgpu::BindGroup)> {
    if backend != xrq::Backend::Software && arguments.max_iterations.is_some() {
        eprintln!("warning: the rays are traced in software, since hardware cannot limit steps");
        backend = xrq::Backend::Software;
    }
    loaded.upload(gpu, backend)?;
    let xrq::QueryConfig { variant, stack_size, .. } = arguments.tracer.query.config();
    let config = BatchConfig {
        variant,
        stack_size,
        nearest_hits: arguments.hits,
        hooks: BatchHooks::alpha(),
        backend: loaded.backend,
    };
    let (tracer, alpha) = gpu.checked(|| {
        let tracer = BatchTracer::new(&gpu.device, &config)?;
        let alpha = loaded.model.alpha.bind_group(&gpu.device, &tracer.hook_layout())?;
        Ok((tracer, alpha))
    })?;
    print_warnings(tracer.shader());
    Ok((tracer, alpha))
}

fn trace_on_cpu(
    loaded: &Loaded,
    options: TraceOptions,
    nearest: Option<u32>,
    rays: &[Ray],
) -> Result<Vec<Hit>> {
    let (tracer, alpha) = (loaded.scene.cpu_tracer(loaded.tlas)?, &loaded.model.alpha);
    let each = nearest.unwrap_or(1) as usize;
    let mut hits = vec![Hit::MISS; rays.len() * each];
    hits.par_chunks_mut(each).zip(rays).for_each(|(hits, &ray)| match nearest {
        Some(_) => tracer.nearest_hits(ray, options, hits, |candidate| alpha.is_solid(candidate)),
        None => hits[0] = tracer.trace_with(ray, options, |candidate| alpha.judge(candidate)).0,
    });
    Ok(hits)
}
