//! `xrq trace`: rays from a file, hits to a file, a chunk at a time.

use std::path::PathBuf;

use anyhow::Result;
use xrq::import::npy::{HitWriter, RayReader};
use xrq::limits::MAX_HITS_PER_RAY;
use xrq::{Hit, RayFlags, TraceOptions};

use crate::load::load;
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
    let mut raycaster = load(Some(&arguments.scene), &arguments.tracer)?;

    let mut flags = match arguments.cull {
        None => RayFlags::empty(),
        Some(Face::Back) => RayFlags::CULL_BACK_FACING_TRIANGLES,
        Some(Face::Front) => RayFlags::CULL_FRONT_FACING_TRIANGLES,
    };
    flags.set(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH, arguments.any);
    flags.set(RayFlags::FORCE_OPAQUE, arguments.opaque);
    let options = TraceOptions { max_iterations: arguments.max_iterations, ..flags.into() };

    let bar = Progress::new("tracing");
    let each = arguments.hits.unwrap_or(1) as usize;
    let (mut done, mut hits) = (0, Vec::new());
    while done < rays.len() {
        let chunk = rays.read(HITS_PER_CHUNK / each, raycaster.origin())?;
        hits.resize(chunk.len() * each, Hit::MISS);
        raycaster.trace_local(&chunk, &options, arguments.hits, &mut hits)?;
        output.write(&hits)?;
        done += chunk.len() as u64;
        bar.set(done as f32 / rays.len() as f32);
    }
    drop(bar);
    raycaster.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(output.finish()?)
}
